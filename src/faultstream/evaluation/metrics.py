"""Metrics, as fractions. Results report them in percent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from faultstream._utils.docstrings import sharing

_described = sharing("""
    true, predicted : array of shape (n,)
        Each window's class, and the one that it was given.
    classes : sequence
        The classes, in the order of the rows or columns.
    confusion : ndarray of shape (classes, classes)
        Counts, with a row per true class and a column per predicted class.
    matrix : array of shape (stages, tasks)
        The accuracy after each stage on each task, a task being one stage's test set.
""")


@_described
def confusion_matrix(true: ArrayLike, predicted: ArrayLike, classes: Sequence[Any]) -> np.ndarray:
    """Counts, with a row per true class and a column per predicted class.

    Examples
    --------
    >>> confusion_matrix(["ok", "ok", "leak"], ["ok", "leak", "leak"], ["ok", "leak"]).tolist()
    [[1, 1], [0, 1]]
    """
    index = pd.Index(classes)
    rows, columns = (index.get_indexer(np.asarray(labels)) for labels in (true, predicted))
    if len(rows) != len(columns):
        raise ValueError(f"true has {len(rows)} labels but predicted has {len(columns)}")
    if (rows < 0).any() or (columns < 0).any():
        raise ValueError(f"true and predicted may hold only the classes {list(classes)}")
    size = len(index)
    return np.bincount(rows * size + columns, minlength=size**2).reshape(size, size)


@_described
def accuracy(confusion: np.ndarray) -> float:
    """The share of windows that are right. Higher is better.

    Examples
    --------
    >>> accuracy(np.array([[8, 0], [1, 1]]))
    0.9
    """
    return _mean(confusion.diagonal().sum(keepdims=True), confusion.sum(keepdims=True)[0])


@_described
def balanced_accuracy(confusion: np.ndarray) -> float:
    """Mean recall over the classes that have test windows. Higher is better.

    Examples
    --------
    >>> balanced_accuracy(np.array([[8, 0], [1, 1]]))
    0.75
    """
    return _mean(confusion.diagonal(), confusion.sum(axis=1))


@_described
def macro_f1(confusion: np.ndarray) -> float:
    """Mean F1 over the classes that have test windows. Higher is better.

    Examples
    --------
    >>> macro_f1(np.array([[3, 1], [1, 3]]))
    0.75
    """
    true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    return _mean(2 * confusion.diagonal(), np.where(true > 0, true + predicted, 0))


@_described
def macro_auroc(true: ArrayLike, probabilities: ArrayLike, classes: ArrayLike) -> float:
    """The mean area under the ROC curve of each tested class against the rest. Higher is better.

    Parameters
    ----------
    probabilities : array of shape (n, classes)
        Each window's.

    Examples
    --------
    >>> macro_auroc([0, 0, 1], [[0.9, 0.1], [0.3, 0.7], [0.4, 0.6]], [0, 1])
    0.5
    """
    is_of = np.asarray(true, dtype=object) == np.asarray(classes, dtype=object)[:, None]
    # The area is Mann and Whitney's U over the number of pairs, for all classes in one call.
    ranks, own = stats.rankdata(np.transpose(probabilities), axis=1), is_of.sum(1)
    return _mean((ranks * is_of).sum(1) - own * (own + 1) / 2, own * (is_of.shape[1] - own))


@_described
def false_alarm_rate(true: ArrayLike, predicted: ArrayLike, healthy: Any) -> float:
    """The share of healthy windows that are given a fault's label. Lower is better.

    Parameters
    ----------
    healthy : str, int or None
        The healthy class. Without any window of it, the rate is NaN.

    Examples
    --------
    >>> false_alarm_rate(["ok", "ok", "leak"], ["ok", "leak", "ok"], "ok")
    0.5
    """
    given = np.asarray(predicted, dtype=object)[np.asarray(true, dtype=object) == healthy]
    return float(np.mean(given != healthy)) if len(given) else np.nan


@_described
def forgetting(matrix: ArrayLike) -> float:
    """Mean drop of each earlier task from its best accuracy to its last. Lower is better.

    The best is taken from the stage that taught the task onwards, so accuracy before learning
    never counts and the result is never negative. One stage gives 0.

    Examples
    --------
    >>> forgetting([[90, 0], [60, 80]])
    30.0
    """
    scores = np.asarray(matrix, dtype=float)
    drops = [scores[task:, task].max() - scores[-1, task] for task in range(len(scores) - 1)]
    return float(np.mean(drops)) if drops else 0.0


@_described
def backward_transfer(matrix: ArrayLike) -> float:
    """Mean change of each earlier task since it was learned (Lopez-Paz and Ranzato 2017).

    Higher is better. Unlike forgetting, it also counts gains. One stage gives NaN.

    Examples
    --------
    >>> backward_transfer([[90, 0], [60, 80]])
    -30.0
    """
    scores = np.asarray(matrix, dtype=float)
    changes = [scores[-1, task] - scores[task, task] for task in range(len(scores) - 1)]
    return float(np.mean(changes)) if changes else np.nan


@_described
def forward_transfer(matrix: ArrayLike, chance: ArrayLike) -> float:
    """Mean lead over chance on each task just before it is learned. Higher is better.

    Tasks that could not be scored then, as their classes were all new, are left out.

    Parameters
    ----------
    chance : array of shape (stages,)
        The accuracy of guessing after each stage, in place of Lopez-Paz and Ranzato's untrained
        network.

    Examples
    --------
    >>> forward_transfer([[90, 70], [60, 80]], [50, 50])
    20.0
    """
    scores = np.asarray(matrix, dtype=float)
    leads = scores.diagonal(1)[: len(scores) - 1] - np.asarray(chance)[: len(scores) - 1]
    return np.nan if np.isnan(leads).all() else float(np.nanmean(leads))


def calibration_error(confidence: ArrayLike, correct: ArrayLike, bins: int = 15) -> float:
    """Expected calibration error of the top label (Guo et al., 2017). Lower is better.

    It is the gap between confidence and accuracy in bins of confidence, weighted by their windows.

    Parameters
    ----------
    confidence, correct : array of shape (n,)
        The probability of each window's label, and whether that label is right.
    bins : int, default=15
        They are equally wide, and closed on the right.

    Examples
    --------
    >>> calibration_error([0.75, 0.75], [True, False])
    0.25
    """
    confidence, correct = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=float)
    which = np.digitize(confidence, np.arange(1, bins) / bins, right=True)
    return float(np.abs(np.bincount(which, weights=confidence - correct)).sum() / len(correct))


class Spread(NamedTuple):
    """What ``spread`` returns.

    Attributes
    ----------
    mean, std, ci95 : float
        The mean, the sample standard deviation, and the half-width of the mean's 95% t interval.
    """

    mean: float
    std: float
    ci95: float


def spread(values: ArrayLike) -> Spread:
    """Describe one value per seed. One seed has no spread, and a NaN makes everything NaN.

    Parameters
    ----------
    values : array of shape (seeds,)
        One figure of each run.

    Examples
    --------
    >>> spread([1, 2, 3])
    Spread(mean=2.0, std=1.0, ci95=2.48...)
    """
    values = np.asarray(values, dtype=float)
    n = len(values)
    if n < 2:
        return Spread(float(values[0]) if n else np.nan, np.nan, np.nan)
    std = float(values.std(ddof=1))
    return Spread(float(values.mean()), std, float(stats.t.ppf(0.975, n - 1) * std / np.sqrt(n)))


def _mean(hits: np.ndarray, totals: np.ndarray) -> float:
    """The mean of the ratios that have a denominator."""
    present = totals > 0
    return float(np.mean(hits[present] / totals[present])) if present.any() else np.nan
