"""Where the windows of one class lie, and how far out known windows go."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from faultstream._utils.parts import storable
from faultstream.density.statistics import (
    Statistics,
    cholesky,
    no_tensor,
    shrunk_covariance,
    whiten,
)

# Bins of distance, each 0.5% wider than the last, from 0.1 to 16.
_FIRST_EDGE, _EDGE_RATIO, _BINS = 0.1, 1.005, 1024
# Tukey's fence for far outliers, in interquartile ranges of the log distance.
_FENCE = 3.0


@storable
@dataclass(eq=False)
class Region:
    """A centre and scales for each mode of a class, and the correlations that they share.

    Attributes
    ----------
    centres, scales : Tensor of shape (modes, d)
        Each mode's mean and standard deviations.
    factor : Tensor of shape (d, d) or None
        The lower Cholesky factor of the correlations, if the class keeps its own scatter.
    axes : Tensor of shape (rank, d) or None
        If it does not, the leading axes of its correlations, scaled by how far they are damped.
    tally : ndarray
        A histogram of the distances of windows that were held out.
    n_independent : float
        How many independent windows those are worth.
    power : float
        Of the mean over features. Above 2, a fault in one sensor is not lost among the rest.
    frame_weight : float
        How much the differences between a window's frames count beside their mean.
    margin : float
        How far the limit is widened when there is little to go on; see ``limit``.
    widest : float
        The highest limit.
    untested : float
        The limit with nothing held out. As a floor, it falls away as independent windows come.
    scant : float
        This many independent windows say next to nothing about a limit.
    """

    centres: Tensor = field(default_factory=no_tensor)
    scales: Tensor = field(default_factory=no_tensor)
    factor: Tensor | None = None
    axes: Tensor | None = None
    tally: np.ndarray = field(default_factory=partial(np.zeros, _BINS))
    n_independent: float = 0.0
    power: float = 2.0
    # Tuned on the training runs of SKAB, and on validation splits of the laboratory benchmarks.
    frame_weight: float = 0.2
    margin: float = 7.0
    widest: float = 8.0
    untested: float = 5.0
    scant: float = 2.5  # Set by hand.

    def around(self, own: Statistics, borrowed: Tensor) -> Self:
        """This region, moved to fit the statistics of its class.

        Only a class of very few windows leans on the ``borrowed`` variances, which others gave.
        """
        counts = own.means.new_tensor(own.counts)[:, None]
        loan = max(0, 1 - own.counts.sum() / own.frames / own.tuning.few_windows)
        typical = own.pooled_variances().lerp(borrowed, float(loan))
        deviations, factor, axes = (typical * (1 + own.widening())).sqrt(), None, None
        if own.scatters:
            correlations = (1 - loan) * shrunk_covariance(own) / deviations / deviations[:, None]
            factor = cholesky(correlations.fill_diagonal_(1))
        elif len(sketch := own.sketches[0] / deviations):
            _, lengths, axes = torch.linalg.svd(sketch, full_matrices=False)
            damping = 1 - (1 + lengths.square() / max(1, own.freedom)).rsqrt()
            axes = (damping.sqrt()[:, None] * axes).contiguous()
        scales = own.relative_scales() * deviations * (1 + own.tuning.unsure / counts).sqrt()
        return replace(self, centres=own.means, scales=scales, factor=factor, axes=axes)

    def distances(self, features: Tensor) -> Tensor:
        """How far each window lies from the likeliest mode: about 1 for one like those seen."""
        modes = self._likeliest_modes(features)[:, None] if len(self.centres) > 1 else slice(1)
        scores = (features - self.centres[modes]) / self.scales[modes]
        if self.factor is not None:
            scores = whiten(scores.flatten(0, 1), self.factor).unflatten(0, scores.shape[:2])
        if self.axes is not None:
            scores = scores - scores @ self.axes.T @ self.axes
        squares = scores.mean(1).square()
        if scores.shape[1] > 1:
            squares = squares.lerp(scores.square().mean(1), self.frame_weight)
        return squares.pow(self.power / 2).mean(1).pow(1 / self.power)

    def _likeliest_modes(self, features: Tensor) -> Tensor:
        # Centred first, since the expanded square below would lose a small change on a large level.
        means, centres = (features - self.centres[0]).mean(1), self.centres - self.centres[0]
        weights = self.scales**-2
        constants = (centres.square() * weights - weights.log()).sum(1)
        costs = means.square() @ weights.T - 2 * means @ (centres * weights).T + constants
        return costs.argmin(1)

    def observe(self, distances: Tensor, n_independent: float, few: int) -> None:
        """Note one cell's held-out distances, less its glitches if there are ``few`` or more."""
        steps = np.log(np.fmax(distances.cpu().numpy() / _FIRST_EDGE, 1)) / math.log(_EDGE_RATIO)
        steps = np.fmin(steps, _BINS - 1)
        if len(steps) >= few:
            low, high = np.quantile(steps, [0.25, 0.75])
            steps = steps[steps <= high + _FENCE * (high - low)]
        self.tally = self.tally + np.bincount(steps.astype(int), minlength=_BINS)
        self.n_independent += n_independent

    def limit(self, false_alarm_rate: float) -> float:
        """The distance that this share of known windows passes, at most.

        It is that quantile of the held-out distances, plus an allowance for its error: their
        spread, from the median to the 95th percentile, times ``margin / sqrt(n_independent)``.
        """
        narrowest = self.untested / max(1, self.n_independent / self.scant)
        if not self.n_independent:
            return narrowest
        below = self.tally.cumsum()
        shares = np.array([0.5, 0.95, 1 - false_alarm_rate])
        median, high, step = below.searchsorted(shares * below[-1])
        step += 1 + (high - median) * self.margin / self.n_independent**0.5
        return min(self.widest, max(narrowest, _FIRST_EDGE * _EDGE_RATIO ** float(step)))
