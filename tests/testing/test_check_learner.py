import runpy
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import faultstream as fs
from faultstream.core.training import backward
from faultstream.testing import CHECKS, BrokenPromise, check_learner, state

EXAMPLE = Path(__file__).parents[2] / "examples" / "custom_strategy.py"


@pytest.fixture(scope="module")
def other_process():
    """One for all the built-in learners to resume in, since importing torch takes seconds."""
    with state.ProcessPoolExecutor(1) as process:
        yield process


@pytest.mark.parametrize("name", fs.LEARNER_NAMES)
def test_every_built_in_learner_keeps_every_promise(name, other_process, monkeypatch):
    monkeypatch.setattr(state, "ProcessPoolExecutor", lambda _: nullcontext(other_process))
    learner = getattr(fs, name)()
    if "trees" in learner.get_params():
        learner.set_params(trees=20)
    check_learner(learner)
    assert not hasattr(learner, "classes_")


def test_the_example_strategy_keeps_every_promise():
    check_learner(runpy.run_path(EXAMPLE)["ERACE"]())


class Undecorated(fs.FineTune):
    strength: float = 1.0


class FixedWidth(fs.FineTune):
    def features(self, windows):
        return super().features(windows[:, :3])


class LabelsAsIndices(fs.FineTune):
    def predict(self, X):
        return self.predict_proba(X).argmax(1)


class NeedsPairs(fs.FineTune):
    def before_training(self):
        self.gap_ = self.pool.features()[1] - self.pool.features()[0]


class ZeroesGaps(fs.FineTune):
    def learn(self, X, y, **options):
        return super().learn(np.nan_to_num(X), y, **options)


class DropsLevel(fs.FineTune):
    def to_inputs(self, windows):
        return super().to_inputs(nn.functional.normalize(windows, dim=2))


class GlobalNoise(fs.FineTune):
    def training_rows(self):
        return np.random.permutation(super().training_rows())[:-1]  # noqa: NPY002


class CentresInPlace(fs.FineTune):
    def before_training(self):
        self.stage.samples.values.sub_(1)


class BatchStatistics(fs.FineTune):
    def features(self, windows):
        return super().features(windows - windows.mean(0))


class Nostalgic(fs.FineTune):
    def fit(self, X, y, **options):
        return super().set_params(epochs=1).learn(X, y, **options)


class HiddenCounter(fs.FineTune):
    """Keeps state under a name that is neither rolled back nor saved."""

    def training_rows(self):
        vars(self).setdefault("stages", []).append(1)
        return super().training_rows()[len(self.stages) :]


class Hoarder(fs.ICaRL):
    def rows_to_remember(self):
        return self.training_rows()


class TrainingTeacher(fs.LwF):
    def loss(self, batch):
        if self.teacher is not None:
            self.teacher.train()(batch.inputs)
        return super().loss(batch)


class DetachedDistillation(fs.LwF):
    def loss(self, batch):
        terms = super().loss(batch)
        return {k: v.detach() if k == "distillation" else v for k, v in terms.items()}


class SwallowsErrors(fs.FineTune):
    def run_phase(self, phase):
        try:
            super().run_phase(phase)
        except ValueError:
            self.history_.append({})


class HostTensor(fs.FineTune):
    def loss(self, batch):
        return {"weighted": (torch.ones(len(batch), 1) * batch.logits).mean()}


class Stalls(fs.FineTune):
    def loss(self, batch):
        return super().loss(batch) if batch.logits.max() > -1e9 else {}


class CopiesToDevice(fs.FineTune):
    def loss(self, batch):
        return {"weighted": (torch.ones(1).to(batch.logits.device) * batch.logits).mean()}


class CopiesToHost(fs.FineTune):
    def loss(self, batch):
        self.seen = batch.labels.to("cpu")
        return super().loss(batch)


class HiddenProjector(fs.FineTune):
    def before_training(self):
        projector = nn.Linear(64, 1)
        self._project = lambda features: projector(features)

    def loss(self, batch):
        return super().loss(batch) | {"size": self._project(batch.features).square().mean()}


class ForgetsToStep(fs.FineTune):
    def step(self, batch, optimizer):
        return backward(self.loss(batch))


class ThawsBatchNorm(fs.FineTune):
    def before_training(self):
        self.backbone_.requires_grad_(False)

    def loss(self, batch):
        self.network_.train()
        return super().loss(batch)


class DecaysFrozenWeight(fs.FineTune):
    def before_training(self):
        self.network_.head.weight.requires_grad_(False)

    def after_epoch(self, epoch):
        self.network_.head.weight.mul_(0.9)


class SlightBatchStatistics(fs.FineTune):
    def features(self, windows):
        return super().features(windows) * (1 + 0.005 / len(windows))


class SpoilsItsTeacher:
    def run_phase(self, phase):
        def spoil(epoch):
            for teacher in phase.teachers[-1:]:
                (teacher if torch.is_tensor(teacher) else next(teacher.parameters())).mul_(0.9)

        super().run_phase(replace(phase, before_epoch=spoil))


BROKEN = [
    (type("DPCL", (SpoilsItsTeacher, fs.DPCL), {}), "frozen_teacher"),
    (type("SCLIFD", (SpoilsItsTeacher, fs.SCLIFD), {}), "frozen_teacher"),
    (HiddenProjector, "weights_move"),
    (ForgetsToStep, "weights_move"),
    (ThawsBatchNorm, "frozen_weights"),
    (DecaysFrozenWeight, "frozen_weights"),
    (SlightBatchStatistics, "pure_prediction"),
    (Undecorated, "estimator"),
    (FixedWidth, "window_kinds"),
    (LabelsAsIndices, "labels_and_conditions"),
    (NeedsPairs, "small_stages"),
    (ZeroesGaps, "bad_input"),
    (DropsLevel, "signal_level"),
    (GlobalNoise, "own_randomness"),
    (CentresInPlace, "callers_arrays"),
    (BatchStatistics, "pure_prediction"),
    (Nostalgic, "fit_forgets"),
    (HiddenCounter, "interruption"),
    (Hoarder, "bounded_memory"),
    (TrainingTeacher, "frozen_teacher"),
    (DetachedDistillation, "distillation_matters"),
    (SwallowsErrors, "diverging_loss"),
    (HostTensor, "one_device"),
    (Stalls, "one_device"),
    (CopiesToDevice, "one_device"),
    (CopiesToHost, "one_device"),
    (HiddenCounter, "exact_resume"),
]


@pytest.mark.parametrize(("kind", "check"), BROKEN)
def test_a_broken_learner_fails_and_the_promise_is_named(kind, check):
    with pytest.raises(BrokenPromise, match=f"{kind.__name__} fails the check '{check}'") as caught:
        check_learner(kind(), only=[check])
    assert CHECKS[check].__doc__ in str(caught.value)


def test_every_check_has_a_learner_that_fails_it():
    assert {check for _, check in BROKEN} == set(CHECKS)
