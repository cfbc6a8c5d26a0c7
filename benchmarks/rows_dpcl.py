"""A DP-CL increment, beside the same code rerunning the frozen layers and the teacher each step.

Both sides transform each window once and train for all 50 epochs, on the simulated drivetrain.
"""

import copy
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from harness import Row, race, require

import faultstream as fs
from faultstream.strategies.dpcl import learner as dpcl
from faultstream.strategies.dpcl.adaptation import Adaptation


def cached(learner: fs.DPCL, new) -> fs.DPCL:
    # A stage replaces the state and never edits it, so a shallow copy leaves `learner` alone.
    return copy.copy(learner).learn(new.X, new.y, condition=new.condition)


def rerunning(learner: fs.DPCL, new, memory_inputs: torch.Tensor) -> fs.DPCL:
    inputs = torch.cat([memory_inputs, learner.cached_inputs(torch.from_numpy(new.X))[:]])

    class Rerunning(Adaptation):
        def features(self, rows):
            with torch.no_grad():
                trunks = self.network.trunks(self.network.encoder(inputs[rows]))
                teacher = learner.network_(inputs[rows])
            return self.network.tops(trunks), teacher

    with mock.patch.object(dpcl, "Adaptation", Rerunning):
        return cached(learner, new)


def rows(data: Path | None) -> Iterator[Row]:
    # The paper's network takes most of a minute per hundred windows on a CPU, so it gets few.
    presets = {
        "default": (fs.DPCL(patience=50), 50),
        "paper": (
            fs.DPCL.paper(patience=50, disentangle_epochs=1, prototype_epochs=1, batch_size=8),
            1,
        ),
    }
    for name, (learner, shots) in presets.items():
        scenario = fs.load_benchmark("drivetrain", first_shots=shots, shots=shots, test_windows=4)
        first, second = scenario.stages(0)[:2]
        learner.learn(first.train.X, first.train.y, condition=first.train.condition)
        inputs = learner.cached_inputs(torch.from_numpy(first.train.X))
        gaps = torch.cdist(learner.memory_.values, inputs.map(learner.network_.encoder))
        seconds, models = race(
            {
                "ours": partial(cached, learner, second.train),
                "peer": partial(rerunning, learner, second.train, inputs[gaps.argmin(1)]),
            },
            rounds=3 if shots > 1 else 1,
            warm_up=False,
        )
        same = np.mean(
            models["ours"].predict(second.test.X) == models["peer"].predict(second.test.X)
        )
        yield Row(
            f"DP-CL increment of {len(second.train)} windows, {name} network",
            "no caching",
            seconds["ours"],
            seconds["peer"],
            require(same >= 0.85, f"{same:.0%} of labels equal"),
        )
