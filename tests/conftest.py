import os
from pathlib import Path

import matplotlib
import pytest
import torch
from hypothesis import settings

os.environ["FAULTSTREAM_OFFLINE"] = "1"  # no test downloads from the publishers
matplotlib.use("Agg")
if torch.cuda.is_available():
    torch.cuda.init()  # before a test hides the GPU from the processes that it starts
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Only tests marked cuda see a GPU. Others need exact repeats, or tensors on the host."""
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("cuda"):
            patch.setattr(torch.cuda, "is_available", lambda: False)
            patch.setattr(torch.cuda, "device_count", lambda: 0)
            patch.setenv("CUDA_VISIBLE_DEVICES", "")
        return (yield)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def data_root():
    """The folder that holds hit/, cwru/, tep/ and nppad/."""
    root = os.environ.get("FAULTSTREAM_DATA")
    if not root or not Path(root).is_dir():
        pytest.skip("needs the public data: set FAULTSTREAM_DATA to its folder")
    return Path(root)
