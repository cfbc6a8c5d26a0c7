import time

import numpy as np
import pytest
import torch
from torch import nn

import faultstream as fs
from faultstream.backbones import ScalogramCNN
from faultstream.core import training
from faultstream.preprocessing import Scalogram
from faultstream.testing.trial import lesson

PLAIN = [name for name in fs.LEARNER_NAMES if "plain_first_stage" in vars(getattr(fs, name))]


def stages(shape=(3, 24)):
    parts = [[lesson(y, 6, shape=shape, seed=seed) for seed in (0, 1)] for y in ([0, 4], [18])]
    return [[(side["X"], side["y"]) for side in part] for part in parts]


def dropping(channels):
    return nn.Sequential(nn.Conv1d(channels, 4, 3), nn.BatchNorm1d(4), nn.Dropout(), nn.Flatten())


def compare(learners, shape=(3, 24), seeds=(0,)):
    return fs.compare(learners, stages(shape), seeds=seeds, keep_probabilities=True, progress=False)


@pytest.fixture
def phases(monkeypatch):
    """Counts the first stages that are trained. Each takes 1000 s by a clock that is made up."""
    trained, train = [], training.train

    def counted(phase, **options):
        trained.extend([] if phase.teachers else [phase])
        return train(phase, **options)

    monkeypatch.setattr(training, "train", counted)
    monkeypatch.setattr(time, "perf_counter", lambda: 1000.0 * len(trained))
    return trained


def test_a_plain_first_stage_is_trained_once_with_the_results_and_time_of_running_alone(phases):
    learners = [getattr(fs, name)(epochs=2, batch_size=4, backbone=dropping) for name in PLAIN]
    learners.append(fs.Replay(epochs=2, batch_size=4, backbone=dropping, memory_size=6))
    together = compare(learners)
    assert len(phases) == 1
    assert together.summary()["learn_seconds"].tolist() == [1000] * len(learners)
    for learner, run in zip(learners, together.runs, strict=True):
        for train, _ in stages():
            learner.learn(*train)
        tests = np.concatenate([test[0] for _, test in stages()])
        assert run.history == learner.history_
        np.testing.assert_allclose(
            run.probabilities[-1]["values"], learner.predict_proba(tests), 1e-4
        )


def test_dpcl_ablations_share_a_first_stage_with_the_results_of_running_alone(phases):
    class Mine(fs.DPCL):
        pass

    small = {"epochs": 1, "encoder_widths": (4, 4, 4), "separator_widths": (16, 16, 8)}
    ablations = [{}, {"distillation": False}, {"two_step": False, "memory_size": 6}]
    learners = [fs.DPCL(**small, **settings) for settings in ablations]
    together = compare(learners)
    assert [phase.name for phase in phases] == ["disentangle", "prototypes"]
    for learner, run in zip(learners[1:], together.runs[1:], strict=True):
        alone = compare([learner]).runs[0]
        assert (run.history, run.probabilities) == (alone.history, alone.probabilities)
    phases.clear()
    compare([learners[0], fs.DPCL(**small, loss_weights={"class_pull": 2}), Mine(**small)])
    assert len(phases) == 6


def test_another_setting_seed_or_subclass_trains_its_own(phases):
    class Mine(fs.FineTune):
        pass

    others = [{"learning_rate": 0.01}, {"augment": fs.preprocessing.Jitter()}, {"shuffle": False}]
    learners = [fs.FineTune(epochs=1, **settings) for settings in [{}, *others]]
    compare([*learners, Mine(epochs=1), fs.EEIL(epochs=1, gradient_noise=0.1)], seeds=[0, 1])
    assert len(phases) == 12


def test_a_second_learner_transforms_nothing_again(monkeypatch):
    counts, forward = [], Scalogram.forward
    monkeypatch.setattr(
        Scalogram, "forward", lambda self, x: counts.append(len(x)) or forward(self, x)
    )
    first, second = (kind(epochs=1, transform=Scalogram()) for kind in (fs.FineTune, fs.LwF))
    alone = compare([second], (1, 256)).runs[0]
    once = sum(counts)
    together = compare([first, second], (1, 256)).runs[1]
    assert sum(counts) == 2 * once
    assert together.probabilities == alone.probabilities


def test_a_shared_first_stage_is_tested_once_and_later_stages_by_each_run(monkeypatch):
    counts, forward = [], ScalogramCNN.forward

    def counted(self, inputs):
        counts.append(len(inputs) * torch.is_inference_mode_enabled())
        return forward(self, inputs)

    monkeypatch.setattr(ScalogramCNN, "forward", counted)
    alone = compare([fs.LwF(epochs=1)]).runs[0]
    once, first_test = sum(counts), len(stages()[0][1][0])
    together = compare([fs.FineTune(epochs=1), fs.LwF(epochs=1)]).runs[1]
    assert sum(counts) - once == 2 * once - first_test
    assert together.probabilities == alone.probabilities


@pytest.mark.cuda
def test_sharing_on_a_gpu_carries_its_random_stream_over():
    first, second = (
        kind(epochs=2, backbone=dropping, device="cuda") for kind in (fs.FineTune, fs.LwF)
    )
    together, alone = compare([first, second]).runs[1], compare([second]).runs[0]
    torch.testing.assert_close(
        *(run.probabilities[-1]["values"] for run in (together, alone)), atol=0.02, rtol=0
    )
    assert together.stages[0]["peak_memory_bytes"] > 0
