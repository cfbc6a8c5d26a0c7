from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest import mock

import pytest
import torch

import faultstream as fs
from faultstream.core import gradient, training
from faultstream.core.gradient import GradientLearner
from faultstream.preprocessing import MorletCWT
from faultstream.testing.trial import Trial, lesson, probe, stream, teach

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("error:RNN module weights")]
step = training.step


def plainly(phase):
    """In place of `graphed`, with the same optimiser, so that rounding does not set them apart."""
    return nullcontext(replace(phase, optimizer=partial(torch.optim.Adam, fused=True)))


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


BASELINES = [name for name in fs.LEARNER_NAMES if issubclass(getattr(fs, name), GradientLearner)]


@pytest.mark.parametrize("name", BASELINES)
def test_steps_replayed_as_graphs_learn_what_plain_steps_do(name, monkeypatch):
    def taught():
        learner = getattr(fs, name)(device="cuda", epochs=4, batch_size=7, warm_up=5)
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            return teach(learner, stream())

    replay = torch.cuda.CUDAGraph.replay
    with mock.patch.object(
        torch.cuda.CUDAGraph, "replay", autospec=True, side_effect=replay
    ) as spy:
        replayed = taught()
    assert spy.called
    monkeypatch.setattr(gradient, "graphed", plainly)
    plain = taught()
    assert replayed.history_ == [pytest.approx(row, rel=1e-3, abs=1e-5) for row in plain.history_]
    assert replayed.predict_proba(probe()) == pytest.approx(plain.predict_proba(probe()), abs=1e-3)


def test_graphs_leave_no_memory_behind():
    def reserved():
        teach(fs.FineTune(device="cuda", epochs=3, batch_size=8), stream())
        return torch.cuda.memory_reserved()

    first, *_, last = (reserved() for _ in range(4))
    assert last <= first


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
