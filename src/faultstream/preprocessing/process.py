"""Statistics of each sensor, frame by frame, measured against the healthy state."""

import math
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

from faultstream.preprocessing.scaling import ChannelScaler

_MOST_FRAMES = 5
_SHORTEST_FRAME = 5
_TWIN_CORRELATION = 0.95
_FEWEST_ROWS_FOR_TWINS = 20
# The rest are in healthy standard deviations. At a knee, asinh turns from linear to logarithmic.
_LEVEL_KNEE, _GAP_KNEE, _ROUGHNESS_KNEE, _TREND_KNEE = 7.0, 3.0, 0.3, 0.01
_SMALLEST_GAP = 1e-3
_ROW_RESOLUTION = 1 / 8


class ProcessFeatures(ChannelScaler):
    """``(n, channels, time)`` to ``(n, frames, features)``. Fit it to healthy windows.

    A window is cut into at most five frames, so that even one example shows how its sensors move
    together. A frame gives, in healthy standard deviations and through ``asinh``:

    - each sensor's level;
    - the gap between twins, sensors that track each other when healthy, such as those of two
      parallel loops. It shows which side a fault is on, however small the fault;
    - each sensor's roughness and trend: its mean absolute step, and its mean step.

    Windows of one row give only levels and gaps. These are rounded to an eighth of a standard
    deviation, so that the mean of a single example is not a copy of it.

    Attributes:
        twins: ``(pairs, 2)``, the channels of each pair.
        twin_weights: ``(pairs, 2)``, what their scores are multiplied by and summed to the gap.
    """

    twins: Tensor
    twin_weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("twins", torch.zeros(0, 2, dtype=torch.int64))
        self.register_buffer("twin_weights", torch.zeros(0, 2))

    def fit(self, windows: Tensor) -> Self:
        """Take each sensor's mean and standard deviation, and pair it with its twin, if any."""
        super().fit(windows)
        device = self.mean.device
        is_constant = (windows.amax((0, 2)) == windows.amin((0, 2)))[:, None].to(device)
        # A power of two and a rounded mean, since either could give a lone healthy row away.
        scale = torch.where(self.mean == 0, 1e-3, 1e-2 * self.mean.abs()).log2().round().exp2()
        self.scale = torch.where(is_constant, scale, self.scale)
        self.mean = torch.where(is_constant, _rounded(self.mean / scale) * scale, self.mean)

        rows = windows.cpu().transpose(0, 1).flatten(1).double().numpy()
        twins, weights = _find_twins(rows)
        self.twins = torch.as_tensor(twins, device=device)
        self.twin_weights = torch.as_tensor(weights, dtype=torch.float32, device=device)
        return self

    def forward(self, windows: Tensor) -> Tensor:
        scores = self.standardise(windows)
        if scores.shape[-1] == 1:
            blocks = [_rounded(scores) / _LEVEL_KNEE, _rounded(self._gaps(scores)) / _GAP_KNEE]
        else:
            blocks = self._blocks(scores)
        return torch.cat(blocks, 1).asinh().mT

    def noise_variances(self, windows: Tensor) -> Tensor:
        """How far the white noise within each window may have moved its features: ``(n, d)``.

        The windows need three rows or more.
        """
        scores = self.standardise(windows)
        levels, gaps, roughness, trends = self._blocks(scores)
        noise, gap_noise = _white_noise(scores), _white_noise(self._gaps(scores))
        rows = scores.shape[-1] / levels.shape[-1]
        # Noise only adds to roughness. Its mean absolute step is 2σ/√π; allow for twice that.
        added = 4 / math.sqrt(math.pi) * noise / _ROUGHNESS_KNEE
        smoothest = (roughness.square() - added.square()).clamp(min=0).sqrt()
        deviations = [
            _through_asinh(levels, noise / math.sqrt(rows) / _LEVEL_KNEE),
            _through_asinh(gaps, gap_noise / math.sqrt(rows) / _GAP_KNEE),
            (roughness.asinh() - smoothest.asinh()) / 1.5,
            _through_asinh(trends, noise * math.sqrt(2) / rows / _TREND_KNEE),
        ]
        return torch.cat(deviations, 1).amax(2).double().square()

    def sources(self, window_shape: tuple[int, ...]) -> list[list[int]]:
        """The one or two channels behind each feature."""
        channels, length = window_shape
        each = [[channel] for channel in range(channels)]
        return each + self.twins.tolist() + (2 * each if length > 1 else [])

    def _blocks(self, scores: Tensor) -> list[Tensor]:
        """Levels, gaps, roughness and trends, ``(n, parts, frames)``, each in units of its knee."""
        length, steps = scores.shape[-1], scores.diff()
        levels = _by_frame(scores, length)
        return [
            levels / _LEVEL_KNEE,
            self._gaps(levels) / _GAP_KNEE,
            _by_frame(steps.abs(), length) / _ROUGHNESS_KNEE,
            _by_frame(steps, length) / _TREND_KNEE,
        ]

    def _gaps(self, scores: Tensor) -> Tensor:
        return (scores[:, self.twins] * self.twin_weights[..., None]).sum(2)


def _by_frame(series: Tensor, window_length: int) -> Tensor:
    return adaptive_avg_pool1d(series, min(_MOST_FRAMES, max(1, window_length // _SHORTEST_FRAME)))


def _white_noise(series: Tensor) -> Tensor:
    """Its σ, from second differences, whose median ignores trends and a few sudden changes."""
    return series.diff(n=2).abs().median(-1, keepdim=True).values / (0.6745 * math.sqrt(6))


def _through_asinh(values: Tensor, error: Tensor) -> Tensor:
    """The error after ``asinh``. It bends too sharply at zero for a derivative to serve."""
    return ((values + 3 * error).asinh() - (values - 3 * error).asinh()) / 4


def _find_twins(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs among the ``(channels, time)`` rows, and weights that give each gap variance 1."""
    varying = np.flatnonzero(np.ptp(rows, axis=1))
    if len(varying) < 2 or rows.shape[1] < _FEWEST_ROWS_FOR_TWINS:
        return np.zeros((0, 2), np.int64), np.zeros((0, 2))
    correlations = np.corrcoef(rows[varying])
    np.fill_diagonal(correlations, 0)
    matches = np.column_stack([np.arange(len(varying)), np.abs(correlations).argmax(1)])
    pairs = np.unique(np.sort(matches), axis=0)
    pairs = pairs[np.abs(correlations[*pairs.T]) > _TWIN_CORRELATION]
    slopes = correlations[*pairs.T]
    deviations = np.sqrt(1 - slopes**2 + _SMALLEST_GAP**2)
    return varying[pairs], np.column_stack([1 / deviations, -slopes / deviations])


def _rounded(scores: Tensor) -> Tensor:
    return (scores / _ROW_RESOLUTION).round() * _ROW_RESOLUTION
