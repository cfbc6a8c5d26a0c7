"""A study cut down to seconds, to find its mistakes before a night is spent on it."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone

from faultstream.data.ready_cut import ReadyCut
from faultstream.data.scenario import Stage
from faultstream.data.windows import Windows
from faultstream.evaluation.run import StageSource
from faultstream.evaluation.studies.study import Entry, Study

_BRIEF = {"epochs": 1, "trees": 10}


def shrink(study: Study) -> Study:
    """One seed, one epoch, ten trees, and two each of stages, tuning trials and windows per cell.

    A stage keeps at most two classes and two conditions. The scores mean nothing.
    """
    seed = study.seeds[0]
    sample = cache(lambda scenario: _sample(scenario, seed))
    entries = [
        Entry(entry.labels, _brief(entry.learner), sample(entry.scenario), entry.candidates[:2])
        for entry in study.entries
    ]
    return Study(entries, [seed], study.extras)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Sample(ReadyCut):
    whole: StageSource

    def validation(self) -> ReadyCut:
        return _sample(self.whole.validation(), 0)


def _sample(scenario: StageSource, seed: int) -> _Sample:
    drawn = [_thin(stage, scenario.healthy) for stage in scenario.stages(seed)[:2]]
    return _Sample(scenario.name, drawn, scenario.healthy, scenario.channels, whole=scenario)


def _brief(learner: Any) -> Any:
    sizes = {name: size for name, size in _BRIEF.items() if name in learner.get_params()}
    return clone(learner).set_params(**sizes) if sizes else learner


def _thin(stage: Stage, healthy: Any) -> Stage:
    classes = sorted(np.unique(stage.train.y).tolist(), key=lambda label: label != healthy)[:2]

    def few(windows: Windows) -> Windows:
        conditions = np.unique(_conditions(windows))[:2]
        cells = [
            (windows.y == y) & (_conditions(windows) == z) for y in classes for z in conditions
        ]
        return windows[np.concatenate([np.flatnonzero(cell)[:2] for cell in cells])]

    return replace(stage, train=few(stage.train), test=few(stage.test))


def _conditions(windows: Windows) -> np.ndarray:
    return np.zeros(len(windows)) if windows.condition is None else windows.condition
