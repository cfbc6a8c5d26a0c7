"""Sorting the windows of one cell into modes, and finding the strays that belong to none."""

import numpy as np

from faultstream._utils.blocks import rows_per_block
from faultstream.density.tuning import Tuning

STRAY = -1
# Spreads and centres are measured on samples of these sizes, for speed.
_PAIRS, _CANDIDATES = 256, 24

_QUARTILE_OF_GAPS = 0.4506  # Derived: of |a - b|, for two standard normal samples.


def find_modes(features: np.ndarray, tuning: Tuning, has_onset: bool = False) -> np.ndarray:
    """Each window's mode, numbered from 0, or ``STRAY``.

    The densest state and all within its reach are peeled off, then the densest of the rest, and
    so on, each by its own spread. What is left joins the nearest mode, unless it is far from all.
    With ``has_onset``, far windows at the very start are a fault setting in, and join too.
    """
    nearest, distances = np.zeros(len(features), np.int64), np.full(len(features), np.inf)
    fewest, found, reach = float(tuning.few_windows), 0, tuning.reach * features.shape[1] ** 0.5
    while found < tuning.most_modes and len(rest := np.flatnonzero(distances > reach)) >= fewest:
        own = _from_densest(features[rest], reach, tuning)
        members = rest[own <= reach]
        if len(members) < fewest:
            break
        if not found:
            overlap = len(members) / count_independent(features[members])
            fewest = max(fewest, tuning.fewest_independent * overlap)
        nearest[rest[own < distances[rest]]] = found
        distances[rest] = np.minimum(distances[rest], own)
        found += 1
    is_far = distances > max(reach, tuning.stray_beyond)
    if has_onset and tuning.keeps_onset:
        is_far[: is_far.argmin()] = False
    return np.where(is_far & (is_far.mean() <= tuning.most_strays), STRAY, nearest)


def count_independent(features: np.ndarray) -> float:
    """How many independent windows these are worth, by a typical feature. They may overlap."""
    means = features[:, 0] if features.shape[1] == 1 else features.mean(1)
    return max(1.0, len(features) * float(np.median(_freshness(means[None]))))


def count_visits(features: np.ndarray, tuning: Tuning) -> np.ndarray:
    """How many independent samples of each feature these windows hold."""
    n, frames, width = features.shape
    if n < tuning.few_windows:
        return np.full(width, n * frames)
    if frames == 1:
        return n * _freshness(features.swapaxes(0, 1))
    return count_independent(features) * frames * _freshness(features)


def _freshness(series: np.ndarray) -> np.ndarray:
    """Von Neumann's ratio along axis 1: 1 for independent samples, near 0 for a slow wander."""
    variances, steps = series.var((0, 1)), np.diff(series, axis=1)
    ratios = np.square(steps, out=steps).mean((0, 1)) / (2 * variances + 1e-30) if steps.size else 1
    return np.where(variances > 0, np.clip(ratios, 1e-6, 1), 1)


def _from_densest(features: np.ndarray, reach: float, tuning: Tuning) -> np.ndarray:
    """How far each window's farthest feature lies from the densest state, in spreads."""
    spreads = _spreads(features, tuning)
    candidates = features[:: 1 + len(features) // _CANDIDATES].mean(1) / spreads
    gaps = np.abs(candidates[:, None] - candidates).max(2)
    thirds = np.quantile(gaps, 1 / 3, axis=1)
    close = gaps[thirds.argmin()] <= max(reach, thirds.min())
    centre = np.median(candidates[close], axis=0) * spreads
    # Among the many skewed values of a spectrum, a few are always far out.
    place = -1 - (features.shape[1] == 1) * (features.shape[2] // tuning.features_per_outlier)

    def farthest(block: np.ndarray) -> np.ndarray:
        scores = np.maximum(block.max(1) - centre, centre - block.min(1)) / spreads
        return np.partition(scores, place, axis=1)[:, place].copy()

    # The features of one cell can be half the size of its data.
    blocks = np.array_split(features, -(-len(features) // rows_per_block(features.shape)))
    return np.concatenate([farthest(block) for block in blocks])


def _spreads(features: np.ndarray, tuning: Tuning) -> np.ndarray:
    """Each feature's standard deviation within a mode, whatever the modes and glitches are.

    Windows an eighth of the cell apart show its drift, and their lower quartile seldom spans two
    modes. Neighbouring frames are a floor for features that move in whole steps.
    """
    frames = features.reshape(-1, features.shape[2])

    def gaps(lag: int) -> np.ndarray:
        starts = np.linspace(0, len(frames) - lag - 1, _PAIRS).astype(np.int64)
        return np.abs(frames[starts + lag] - frames[starts])

    near, far = gaps(1), gaps(len(frames) // 8)
    spreads = np.maximum.reduce(
        [np.quantile(far, 0.25, axis=0) / _QUARTILE_OF_GAPS, np.median(near, 0), near.mean(0) / 2]
    )
    moving = spreads[spreads > 0]
    return np.where(spreads > 0, spreads, np.median(moving) / tuning.reach if len(moving) else 1e-6)
