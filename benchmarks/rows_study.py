"""Five baselines in one ``compare`` on the simulated drivetrain, beside five separate calls."""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, race, require

import faultstream as fs

METHODS = ("FineTune", "LwF", "EWC", "Replay", "EEIL")


def rows(data: Path | None) -> Iterator[Row]:
    scenario, learners = fs.load_benchmark("drivetrain"), [getattr(fs, n)() for n in METHODS]

    def outcomes(some: list) -> list:
        runs = fs.compare(some, scenario, seeds=[0], progress=False).runs
        return [(run.error, run.history, run.confusions) for run in runs]

    sides = {
        "together": lambda: outcomes(learners),
        "apart": lambda: [outcomes([learner])[0] for learner in learners],
    }
    seconds, answers = race(sides, rounds=3, warm_up=False)
    same = answers["together"] == answers["apart"] and not any(run[0] for run in answers["apart"])
    check = require(same, "the same losses and confusion matrices")
    yield Row("Five baselines as one study", "Five calls", *seconds.values(), check)
