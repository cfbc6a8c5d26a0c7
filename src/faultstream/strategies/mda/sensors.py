"""Noticing a sensor that is stuck or out of range, and reading a window without it."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from faultstream._utils.blocks import rows_per_block
from faultstream._utils.parts import storable
from faultstream._utils.sensor_faults import OUT_OF_RANGE, STUCK, still_for
from faultstream.density.mixture import Mixture

_IS_REST = np.arange(4)[:, None] == 2  # Among the ``extremes``.


@storable
@dataclass(eq=False)
class SensorRanges:
    """What each sensor has done in each class.

    Attributes
    ----------
    extremes : ndarray of shape (classes, 4, channels)
        The most that a window has shown of: minus its lowest reading, its highest reading, the
        steps for which it stood still, and its steepest fall.
    still_factor, still_steps : float
        A sensor is stuck once it stands still for this many times its longest rest, plus this;
        or for a whole window, if that is this much longer than its longest rest.
    widths, sizes : float
        A reading is out of range when it lies beyond the learned range by this many times both
        that range's width and its largest magnitude.
    share : float
        When more of the sensors than this fail at once, the plant has probably stopped.
    most_mended : int
        No window is read without more sensors than this, which bounds the cost.
    """

    extremes: np.ndarray = field(default_factory=partial(np.zeros, (0, 4, 0)))
    # Set by hand, so that no fault in the training runs of TEP or SKAB counts as a sensor's.
    still_factor: float = 2.0
    still_steps: float = 4.0
    widths: float = 20.0
    sizes: float = 3.0
    share: float = 0.25
    most_mended: int = 256

    def learn(self, windows: Tensor, classes: np.ndarray, is_stray: np.ndarray) -> None:
        """Widen the ranges of these classes.

        A stray window shows only how long a sensor may rest, if that one stays within its range.
        """
        count = max(len(self.extremes), classes.max() + 1)
        old, self.extremes = self.extremes, np.full((count, 4, windows.shape[1]), -np.inf)
        self.extremes[: len(old), :, : old.shape[2]] = old
        most_rows = rows_per_block(windows.shape)
        for label, are_strays in sorted(set(zip(classes.tolist(), is_stray.tolist(), strict=True))):
            rows = np.flatnonzero((classes == label) & (is_stray == are_strays))
            for block in np.array_split(rows, -(-len(rows) // most_rows)):
                found, known = _measure(windows[block]), self.extremes[label]
                if are_strays:
                    is_within = (found[:, :2] <= known[:2]).all(1, keepdims=True)
                    found = np.where(is_within & _IS_REST, found, known)
                # Rounded up to four bits, or they would be copies of readings.
                fractions, exponents = np.frexp(found.max(0))
                rounded = np.ldexp(np.ceil(16 * fractions) / 16, exponents)
                self.extremes[label] = np.maximum(self.extremes[label], rounded)

    def faults(self, windows: Tensor, classes: Tensor, healthy: int | None) -> Tensor:
        """A code ``(n, channels)`` for what neither a window's class nor the healthy one did."""
        known = self.extremes.take(classes.cpu().numpy(), 0, mode="clip")
        known = np.maximum(
            known, self.extremes.max(0) if healthy is None else self.extremes[healthy]
        )
        below, above, rest, fall = known.transpose(1, 0, 2)
        low, high, still, _ = _measure(windows).transpose(1, 0, 2)
        reach = np.maximum(self.widths * (above + below), self.sizes * np.maximum(above, below))
        # A sensor that never fell may be a totaliser, and one that never moved has shown no range.
        is_outside = (low > below + reach) | ((high > above + reach) & (fall > 0))
        is_frozen = (still == windows.shape[2] - 1) & (still >= rest + self.still_steps)
        is_stuck = is_frozen | (still > self.still_factor * rest + self.still_steps)
        codes = np.where(is_outside & (above + below > 0), OUT_OF_RANGE, STUCK * is_stuck)
        return torch.as_tensor(codes, device=windows.device)

    def few(self, faults: Tensor) -> Tensor:
        """A mask of the faulty sensors, in the windows that have enough others to go by."""
        count, channels = faults.count_nonzero(1)[:, None], faults.shape[1]
        most = min(max(1, self.share * channels), self.most_mended, channels - 1)
        return (faults > 0) & (count <= most)


def filled_in(features: Tensor, mixture: Mixture, modes: np.ndarray) -> Tensor:
    """The features with each NaN replaced by its likeliest value, under the best of ``modes``."""
    features, holes = features.clone(), features.isnan().any(1).cpu().numpy()
    for pattern in np.unique(holes[holes.any(1)], axis=0):
        rows = torch.as_tensor(np.flatnonzero((holes == pattern).all(1)), device=features.device)
        lost = torch.as_tensor(np.flatnonzero(pattern), device=features.device)
        known = (features[rows] - mixture.centre).index_fill(2, lost, 0)
        guesses, misfits = zip(*(_guess(known, lost, mixture, mode) for mode in modes), strict=True)
        best = torch.stack(misfits).argmin(0).view(1, -1, 1, 1)
        guess = torch.stack(guesses).take_along_dim(best, 0)[0] + mixture.centre[lost]
        features[rows] = features[rows].index_copy(2, lost, guess.to(features.dtype))
    return features


def _guess(known: Tensor, lost: Tensor, mixture: Mixture, mode: int) -> tuple[Tensor, Tensor]:
    """Least squares within the subspace that the lost features span, and the misfit left."""
    whiten = mixture.covariances[mixture.groups[mode]].whiten
    span = whiten(one_hot(lost, known.shape[2]).double())
    gaps = mixture.locations[mode] - whiten(known.flatten(0, 1)).reshape(known.shape)
    guess = torch.linalg.solve(span @ span.T, (gaps @ span.T).flatten(0, 1).T).T
    guess = guess.unflatten(0, known.shape[:2])
    return guess, (gaps - guess @ span).square().sum((1, 2))


def _measure(windows: Tensor) -> np.ndarray:
    """The four ``extremes`` of each window, ``(n, 4, channels)``."""
    values = windows.cpu().numpy()
    falls = -np.diff(values).min(2) if values.shape[2] > 1 else np.zeros(values.shape[:2])
    return np.stack([-values.min(2), values.max(2), still_for(values).max(2), falls], 1)
