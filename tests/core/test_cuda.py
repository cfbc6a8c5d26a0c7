from unittest import mock

import pytest
import torch

import faultstream as fs
from faultstream.core import training
from faultstream.preprocessing import MorletCWT
from faultstream.testing.trial import Trial, lesson, probe, stream, teach

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("error:RNN module weights")]
step = training.step


def step_without_waiting(*arguments):
    torch.cuda.set_sync_debug_mode("error")
    try:
        return step(*arguments)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("name", fs.LEARNER_NAMES)
def test_a_model_trained_on_a_gpu_without_stalls_goes_on_on_the_cpu(name, tmp_path):
    generator = torch.cuda.get_rng_state()
    with mock.patch.object(training, "step", step_without_waiting):
        learner = teach(Trial(getattr(fs, name)()).fresh(device="cuda"), stream())
    assert torch.cuda.get_rng_state().equal(generator)
    learner.save(tmp_path / "model")
    on_cpu = fs.load(tmp_path / "model", device="cpu")
    assert on_cpu.predict_proba(probe()) == pytest.approx(learner.predict_proba(probe()), abs=0.05)
    assert 7 in on_cpu.learn(**lesson([7])).classes_


@pytest.mark.parametrize("frames", [None, 32])
def test_the_wavelet_transform_matches_the_cpu(frames):
    windows, cwt = torch.randn(4, 2, 2000), MorletCWT(frames=frames)
    torch.testing.assert_close(cwt(windows.cuda()).cpu(), cwt(windows), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "shape"), [("DPCL", (1, 2000)), ("TimeFrequencySCLIFD", (23, 50))]
)
def test_the_paper_presets_learn(name, shape):
    data = lesson([0, 4], 32, condition=["slow", "fast"] * 32, shape=shape)
    learner = getattr(fs, name).paper(device="cuda", epochs=20).learn(**data)
    learner.learn(**lesson([0, 4], condition="idle", shape=shape, seed=1))
    assert learner.score(data["X"], data["y"]) > 0.9
