"""Scoring how unlike everything known a window is, at a stated rate of false alarms."""

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from faultstream._utils.blocks import rows_per_block
from faultstream._utils.parts import storable
from faultstream.core.learner import REVIEW_BELOW
from faultstream.density.modes import STRAY, count_independent, count_visits, find_modes
from faultstream.density.region import Region
from faultstream.density.statistics import Statistics

FALSE_ALARM_RATE = 0.05  # By convention.


class _Stretch(NamedTuple):
    """The windows that one stage brings to one mode."""

    mode: int
    features: Tensor
    folds: np.ndarray
    n_independent: float


@storable
@dataclass(eq=False)
class KnownCells:
    """The statistics of all modes, and a region for each class.

    A class's region and its limit come from its own windows, and change only when it gets more.
    So learning a fault neither alarms a healthy plant nor hides another fault.

    A learner with fixed features calls ``learn`` at every stage. One whose embedding changes
    calls ``of_embeddings`` after every stage. Either calls ``review`` in ``infer``.
    """

    statistics: Statistics = field(default_factory=Statistics)
    regions: list[Region] = field(default_factory=list)

    def learn(
        self,
        features: Tensor,
        classes: np.ndarray,
        cells: np.ndarray,
        *,
        healthy: int | None = None,
        recordings: np.ndarray | None = None,
        validation: tuple[Tensor, np.ndarray] | None = None,
    ) -> np.ndarray:
        """Take in windows, and return a mask of the strays, which were left out.

        Each third of a mode's windows is first scored against the other two, to set the limit of
        its class. For the classes that ``validation`` has, its features are scored instead.
        """
        statistics, is_stray = self.statistics, np.zeros(len(cells), bool)
        tuning = statistics.tuning
        recordings = np.zeros_like(cells) if recordings is None else recordings
        given, given_classes = validation or (features[:0], classes[:0])
        stretches = defaultdict(list)
        for cell in np.unique(cells).tolist():
            members = np.flatnonzero(cells == cell)
            label, values = int(classes[members[0]]), _take(features, members).cpu().numpy()
            modes = find_modes(values, tuning, has_onset=label != healthy)
            is_stray[members] = modes == STRAY
            for mode in set(modes.tolist()) - {STRAY}:
                part = _take(features, rows := members[modes == mode])
                place, steady = statistics.place(part, cell, label), part.cpu().numpy()
                visits = count_visits(steady, tuning)
                statistics.visits[place] += statistics.visits.new_tensor(visits)
                count, folds = count_independent(steady), _folds(recordings[rows], tuning.folds)
                stretches[label].append(_Stretch(place, part, folds, count))

        before = {label: statistics.of_class(label) for label in stretches}
        for stretch in (stretch for own in stretches.values() for stretch in own):
            statistics.add(stretch.features, stretch.mode)
        power = tuning.power if statistics.scatter == "each" else tuning.sketched_power
        self.regions += [Region(power=power) for _ in range(len(self.regions), classes.max() + 1)]
        pooled, centre = statistics.pooled_variances(), statistics.means.mean(0)
        for label, own in stretches.items():
            after = statistics.of_class(label)
            borrowed = pooled + (tuning.severity * (after.means.mean(0) - centre)).square()
            self.regions[label] = self.regions[label].around(after, borrowed)
            if label not in given_classes:
                self._cross_validate(label, before[label], own, borrowed)
        for label in np.unique(given_classes).tolist():
            held_out = given[np.flatnonzero(given_classes == label)]
            region = self.regions[label]
            count = count_independent(held_out.cpu().numpy())
            region.observe(region.distances(held_out), count, tuning.few_windows)
        return is_stray

    def novelty(self, features: Tensor, label: int, false_alarm_rate: float) -> Tensor:
        """How far windows lie from one class, as a multiple of its limit."""
        check_false_alarm_rate(false_alarm_rate)
        region = self.regions[label]
        return region.distances(features) / region.limit(false_alarm_rate)

    def review(
        self,
        features: Tensor,
        probabilities: Tensor,
        false_alarm_rate: float = FALSE_ALARM_RATE,
        measured: Mapping[int, Tensor] | None = None,
    ) -> dict[str, Tensor]:
        """The ``novelty`` of each window for its likeliest class, and ``needs_review``.

        ``measured`` has the novelty of all the windows for any class that the caller has at hand.
        """
        confidence, classes = probabilities.max(1)
        labels, novelty = classes.cpu().numpy(), torch.zeros_like(confidence, dtype=torch.float64)
        for label in set(labels.tolist()) & set(range(len(self.regions))):
            rows = torch.as_tensor(np.flatnonzero(labels == label), device=features.device)
            if measured and label in measured:
                novelty[rows] = measured[label][rows]
            else:
                novelty[rows] = self.novelty(features[rows], label, false_alarm_rate)
        return {"novelty": novelty, "needs_review": (novelty > 1) | (confidence < REVIEW_BELOW)}

    @classmethod
    def of_embeddings(cls, embeddings: Tensor, classes: np.ndarray, cells: np.ndarray) -> Self:
        """Learn ``(n, d)`` embeddings afresh."""
        known = cls()
        known.learn(embeddings[:, None], classes, cells)
        return known

    def review_embeddings(
        self, embeddings: Tensor, probabilities: Tensor, false_alarm_rate: float = FALSE_ALARM_RATE
    ) -> dict[str, Tensor]:
        """``review`` for ``(n, d)`` embeddings: columns for ``infer`` to return."""
        return self.review(embeddings[:, None], probabilities, false_alarm_rate)

    def _cross_validate(
        self, label: int, before: Statistics, stretches: list[_Stretch], borrowed: Tensor
    ) -> None:
        region, tuning = self.regions[label], self.statistics.tuning
        distances: dict[int, list[Tensor]] = defaultdict(list)
        places = (self.statistics.classes == label).cumsum() - 1
        for fold in range(tuning.folds):
            trial, held_out = deepcopy(before), []
            for mode, features, folds, _ in stretches:
                trial.add(_take(features, np.flatnonzero(folds != fold)), places[mode])
                if fold in folds:
                    held_out.append((mode, _take(features, np.flatnonzero(folds == fold))))
            smaller = region.around(trial, borrowed)
            for mode, features in held_out:
                blocks = features.split(rows_per_block(features.shape))
                distances[self.statistics.cells[mode]] += map(smaller.distances, blocks)
        for cell, parts in distances.items():
            own = [s for s in stretches if self.statistics.cells[s.mode] == cell]
            count = sum(stretch.n_independent for stretch in own)
            region.observe(torch.cat(parts), count, tuning.few_windows)


def _take(features: Tensor, rows: np.ndarray) -> Tensor:
    """These rising rows, as a view if they are consecutive: a copy may be as large as the data."""
    is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    return features[rows[0] : rows[-1] + 1] if is_run else features[rows]


def _folds(recordings: np.ndarray, folds: int) -> np.ndarray:
    """Equal parts in time, of whole recordings unless one of them is most of the windows."""
    count = len(recordings)
    _, numbers, sizes = np.unique(recordings, return_inverse=True, return_counts=True)
    if count < 2:
        return np.array([-1])
    if sizes.max() > count * (1 - 1 / (folds + 1)):
        return folds * np.arange(count) // count
    return (folds * (sizes.cumsum() - sizes / 2) // count).astype(int)[numbers]


def check_false_alarm_rate(rate: float) -> None:
    """Refuse a rate that is not a share."""
    if not 0 < rate < 1:
        raise ValueError(f"false_alarm_rate must be between 0 and 1, got {rate!r}")
