"""Scalograms scaled for a network."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d

from faultstream.preprocessing.scaling import ChannelScaler
from faultstream.preprocessing.wavelet import MorletCWT

_FIT_WINDOWS = 256
# Added to magnitudes before the logarithm, in units of the channel's standard deviation.
_FLOOR = 1e-4


class Scalogram(nn.Module):
    """A pooled log scalogram that keeps the signal's level: ``(n, channels, rows, frames)``.

    All rows but the last are Morlet log magnitudes, scaled by the statistics of the windows given
    to ``fit``. The last is each frame's mean, which no wavelet sees.

    Args:
        rows: Height of the image.
        frames: Its width, at most.
        omega0: See ``MorletCWT``.
        flat: Return ``(n, channels × rows, frames)``, for sequence models.
    """

    takes_float64 = True
    centre: Tensor
    spread: Tensor

    def __init__(
        self, rows: int = 32, frames: int = 64, *, omega0: float = 6.0, flat: bool = False
    ) -> None:
        super().__init__()
        self.rows = rows
        self.frames = frames
        self.omega0 = omega0
        self.flat = flat
        self.scaler = ChannelScaler()
        self.cwt = MorletCWT(rows - 1, max_frequency=0.46, omega0=omega0, frames=frames)
        self.register_buffer("centre", torch.zeros(1, 1, 1))
        self.register_buffer("spread", torch.ones(1, 1, 1))

    def fit(self, windows: Tensor) -> Self:
        """Take each channel's scale, and each row's typical log magnitude, from ``windows``."""
        self.scaler.fit(windows)
        sample = windows[:: -(-len(windows) // _FIT_WINDOWS)].to(self.centre.device)
        logs = self._log_magnitudes(self.scaler.standardise(sample))
        self.centre = logs.mean((0, 3), keepdim=True)[0]
        spread = (logs - self.centre).square().mean((0, 2, 3), keepdim=True)[0].sqrt()
        self.spread = spread.clamp(min=0.25)
        return self

    def forward(self, windows: Tensor) -> Tensor:
        signals = self.scaler.standardise(windows)
        image = (self._log_magnitudes(signals) - self.centre) / self.spread
        level = adaptive_avg_pool1d(signals, image.shape[-1]).asinh()
        image = torch.cat([image, level[:, :, None]], dim=2)
        return image.flatten(1, 2) if self.flat else image

    def _log_magnitudes(self, signals: Tensor) -> Tensor:
        return (self.cwt(_centred(signals)) + _FLOOR).log()


class UnitScalogram(MorletCWT):
    """The DP-CL paper's input: Morlet magnitudes scaled to [0, 1] in each window and channel.

    It discards the signal's level.
    """

    def forward(self, windows: Tensor) -> Tensor:
        magnitudes = super().forward(_centred(windows))
        magnitudes = magnitudes - magnitudes.amin((2, 3), keepdim=True)
        return magnitudes / magnitudes.amax((2, 3), keepdim=True).clamp(min=1e-30)


def _centred(signals: Tensor) -> Tensor:
    """Without its mean, which would look like a step at each edge of the window."""
    return signals - signals.mean(-1, keepdim=True)
