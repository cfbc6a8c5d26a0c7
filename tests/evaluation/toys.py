"""A learner and scenarios so small that their results can be worked out by hand."""

import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import faultstream as fs


@dataclass(kw_only=True, eq=False, repr=False)
class NearestLevel(fs.ContinualLearner):
    """Keeps each cell's mean level, for the last ``memory_size`` cells."""

    memory_size: int = 100
    bias: float = 0.0
    failing_seed: int | None = None
    shape: Callable | None = None

    def build(self):
        self.levels_ = []

    def learn_stage(self, stage):
        note_stage(self)
        if self.random_state == self.failing_seed:
            raise RuntimeError("diverged")
        samples = stage.samples
        for cell in np.unique(samples.cells):
            level = float(samples.values[samples.cells == cell].mean())
            self.levels_.append([level + self.bias, self.cells_[cell][0]])
        self.levels_ = self.levels_[-self.memory_size :]
        self.history_.append({"stage": self.n_stages_, "phase": "fit", "epoch": 0, "level": level})

    def infer(self, windows):
        levels, classes = torch.tensor(self.levels_, device=windows.device).T
        distance, nearest = (windows.mean((1, 2))[:, None] - levels).abs().min(1)
        chosen = torch.eye(len(self.labels_), device=windows.device)[classes[nearest].long()]
        return {"probabilities": chosen, "novelty": distance, "needs_review": distance > 0.5}

    def features(self, windows):
        return windows.flatten(1)


def note_stage(learner):
    """Log each first stage to $TOY_LOG, and die at the one that $TOY_DIES_AT counts to."""
    if learner.n_stages_ or "TOY_LOG" not in os.environ:
        return
    log = Path(os.environ["TOY_LOG"])
    with log.open("a") as file:
        file.write(f"{learner.bias} {learner.random_state} {os.getpid()}\n")
    if str(len(log.read_text().splitlines())) == os.environ.get("TOY_DIES_AT"):
        os.kill(os.getpid(), signal.SIGKILL)


def recording(level, label, condition=None, noise=0.01):
    values = np.random.default_rng(int(level * 10)).normal(level, noise, (1, 400))
    return fs.Recording(values, label=label, condition=condition)


def classes(noise=0.01, labels=("ok", "a", "b", "c"), shots=5):
    """Levels 0 and 1, then 2, then 3."""
    recordings = [recording(level, label, noise=noise) for level, label in enumerate(labels)]
    return fs.class_incremental(
        recordings, window=8, healthy=labels[0], shots=shots, healthy_shots=10, test_windows=10
    )


def conditions():
    """Healthy and faulty at levels 0 and 1, then at 0.2 and 1.2, then at 5 and 6."""
    recordings = [
        recording(offset + level, label, speed)
        for speed, offset in {600: 0, 900: 0.2, 1200: 5}.items()
        for level, label in enumerate(["ok", "worn"])
    ]
    return fs.condition_incremental(recordings, window=8, first_shots=5, shots=5, test_windows=10)
