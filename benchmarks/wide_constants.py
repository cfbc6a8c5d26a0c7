"""Choose StreamingMDA's constants for plants of many tags, on training runs alone.

Each task hides one unit's faults among the tags of simulated healthy units. The constants start
from the middle of their candidates, and are set in turn to the value with the least loss.
"""

import argparse
import itertools
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from plant_constants import Task

from faultstream.data.windows import Windows, sliding_windows
from faultstream.datasets import plant, tep
from faultstream.density.tuning import Tuning

CANDIDATES = {
    "low_rank_temperature": (1.0, 2.0, 4.0),
    "chance_on_marked": (2.0, 4.0, 8.0),
    "few_visits": (30.0, 100.0, 300.0),
    "wide_power": (3.0, 6.0, 10.0, 16.0),
}
HEALTHY_UNITS, WINDOW = 60, 20
Runs = list[tuple[object, np.ndarray]]


def healthy_units() -> Iterator[np.ndarray]:
    """Runs of their own for every recording, or the other tags would give its label away."""
    for seed in itertools.count(100):
        yield from (run.signal for run in plant.simulate(classes=[plant.HEALTHY], seed=seed))


def tasks(root: str | None) -> Iterator[Task]:
    units = healthy_units()

    def widened(runs: Runs, stride: int) -> Windows:
        parts = []
        for number, (label, signal) in enumerate(runs):
            others = [next(units)[:, : signal.shape[1]] for _ in range(HEALTHY_UNITS)]
            X = sliding_windows(np.vstack([signal, *others]), WINDOW, stride)
            context = {"recording": np.full(len(X), number)}
            parts.append(Windows(X, np.full(len(X), label), None, context))
        return Windows.join(parts)

    def task(name: str, learned: Runs, held_out: Runs, healthy: object) -> Task:
        return Task(name, [widened(learned, 4)], widened(held_out, 10), healthy)

    runs = tep.load(root, runs="train")
    early, late = (
        [(run.label, run.signal[:, rows]) for run in runs]
        for rows in (slice(plant.ROWS), slice(plant.ROWS, 480))
    )
    yield task("tep", early, late, tep.HEALTHY)
    runs = [(run.label, run.signal) for run in plant.simulate()]  # Five severities of each class.
    yield task("plant", runs[0::5] + runs[2::5], runs[3::5] + runs[4::5], plant.HEALTHY)
    healthy, faults = runs[:5], runs[5:]
    few_rows = [(label, signal[:, :60]) for label, signal in faults[1::5]]
    yield task("plant, few rows", healthy[:1] + few_rows, runs[4::5], plant.HEALTHY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the data folder; $FAULTSTREAM_DATA by default")
    warnings.filterwarnings("ignore", ".*(left out as glitches|y_pred contains classes)")
    validation = list(tasks(parser.parse_args().data))

    @cache
    def loss(tuning: Tuning) -> float:
        each = [task.loss(tuning) for task in validation]
        print({name: getattr(tuning, name) for name in CANDIDATES}, np.round(each, 3), flush=True)
        return np.mean(each)

    best = Tuning(**{name: values[len(values) // 2] for name, values in CANDIDATES.items()})
    for name, values in CANDIDATES.items():
        # The present value comes first, and so wins a tie.
        best = min([best, *(replace(best, **{name: value}) for value in values)], key=loss)
    print("Chosen:", {name: getattr(best, name) for name in CANDIDATES})


if __name__ == "__main__":
    main()
