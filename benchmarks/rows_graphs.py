"""On a GPU: fine-tuning by CUDA graphs, beside plain steps and two other ways to launch less."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from harness import Row, race, require

import faultstream as fs
from faultstream.backbones import ScalogramCNN


class Plain(fs.FineTune):
    """A subclass does not inherit `steady_steps`."""


def compiled(channels: int) -> ScalogramCNN:
    backbone = ScalogramCNN(channels)
    backbone.compile()
    return backbone


def rows(data: Path | None) -> Iterator[Row]:
    if not torch.cuda.is_available():
        return
    (stage,) = fs.load_benchmark("drivetrain", stages=1).stages(0)
    scalogram = fs.preprocessing.Scalogram()
    learners = {
        "ours": fs.FineTune(),
        "plain steps": Plain(),
        "plain steps in bfloat16": Plain(precision="bfloat16"),
        "plain steps with fused Adam": Plain(optimizer=partial(torch.optim.Adam, fused=True)),
        "plain steps with torch.compile": Plain(transform=scalogram, backbone=compiled),
        "graphs in bfloat16": fs.FineTune(precision="bfloat16"),
    }
    sides = {
        name: partial(learner.set_params(epochs=5).fit, stage.train.X, stage.train.y)
        for name, learner in learners.items()
    }
    seconds, _ = race(sides, rounds=3)
    scores = {name: 100 * each.score(stage.test.X, stage.test.y) for name, each in learners.items()}
    for name in list(learners)[1:]:
        text = f"accuracy {scores['ours']:.1f} against {scores[name]:.1f}"
        check = require(scores["ours"] > scores[name] - 3, text)
        work = f"FineTune: 5 epochs on {len(stage.train):,} windows"
        yield Row(work, name, seconds["ours"], seconds[name], check)
