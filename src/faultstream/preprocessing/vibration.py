"""Spectra and envelope spectra of long windows, as one feature vector each."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

# Values per channel, when there are at most two channels; more channels share twice this budget.
_FINE_BANDS = 320
_COARSE_BANDS = 250
# Carrier bands, and the values of each one's envelope spectrum.
_ENVELOPES = ((8, 32), (2, 64))
# An envelope spectrum reaches at least this many cycles per sample for each of its values.
_MODULATION_STEP = 1 / 2000
# Of power. Between its logarithm, best on clean signals, and power itself, best in heavy noise.
_EXPONENT = 0.4
_TAPERED_SHARE = 0.2
_IGNORED_OFFSET = 0.25
_SMALLEST_POWER = 1e-10
_SHORTEST_WINDOW = 32
_NAMED_BANDS = 16


class VibrationFeatures(nn.Module):
    """``(n, channels, time)`` to ``(n, features)``. Nothing is fitted.

    Each channel gives, in this order:

    - a fine spectrum of the window at unit variance, finest at low frequencies;
    - a coarse log spectrum, which keeps the signal's level;
    - the envelope spectra of 8 and of 2 equal carrier bands, where impacts show by their rate;
    - the part of its offset beyond a quarter of its standard deviation, which is more than a
      sensor's bias.
    """

    takes_float64 = True

    def forward(self, windows: Tensor) -> Tensor:
        _, channels, length = windows.shape
        if length < _SHORTEST_WINDOW:
            raise ValueError(
                f"VibrationFeatures needs windows of {_SHORTEST_WINDOW} points, got {length}"
            )
        fine, coarse, envelopes = _band_edges(channels, length)
        first = windows[..., :1]
        centred = windows - first  # so that a constant window is exactly zero
        mean = centred.mean(-1, keepdim=True)
        centred -= mean
        offset = first + mean
        rms = torch.linalg.vector_norm(centred, dim=-1, keepdim=True) / length**0.5
        rms = rms.clamp(min=torch.finfo(torch.float32).tiny)
        signal = (centred / rms).float()

        power = _power(torch.fft.rfft(signal * _taper(signal), norm="ortho"))
        blocks = [
            _compressed(_pool(power, fine)),
            _pool(power, coarse).log() + 2 * rms.log().float(),
        ]
        spectrum = torch.fft.rfft(signal, norm="ortho")[..., 1:]
        for n_bands, edges in envelopes:
            width = spectrum.shape[-1] // n_bands
            bands = spectrum[..., : n_bands * width].unflatten(-1, (n_bands, width))
            envelope = _power(torch.fft.ifft(bands, norm="ortho"))
            envelope /= envelope.mean(-1, keepdim=True)
            modulation = _pool(_power(torch.fft.rfft(envelope, norm="ortho")), edges)
            blocks.append(_compressed(modulation).flatten(2))
        blocks.append(offset - offset.clamp(-_IGNORED_OFFSET * rms, _IGNORED_OFFSET * rms))
        return torch.cat(blocks, 2).flatten(1)

    def sources(
        self, window_shape: tuple[int, ...]
    ) -> list[tuple[str, tuple[float, float] | None]]:
        """For each feature of a channel, its kind and the band it lies in, in cycles per sample."""
        fine, coarse, envelopes = _band_edges(*window_shape)
        kinds = []
        for edges in (fine, coarse):
            bands = (edges[:-1] + edges[1:] - 2) * _NAMED_BANDS // (2 * edges[-1] - 2)
            kinds += [("spectrum", band, _NAMED_BANDS) for band in bands.tolist()]
        for n_bands, edges in envelopes:
            kinds += [("envelope", band, n_bands) for band in range(n_bands) for _ in edges[1:]]
        parts = [(kind, (band / (2 * of), (band + 1) / (2 * of))) for kind, band, of in kinds]
        return [*parts, ("offset", None)]


@cache
def _band_edges(
    channels: int, length: int
) -> tuple[np.ndarray, np.ndarray, list[tuple[int, np.ndarray]]]:
    """Edges of the fine, coarse and envelope spectra's bands, as numbers of FFT bins."""

    def edges(bins: int, most: int, growth: int) -> np.ndarray:
        count = max(1, min(bins, most, 2 * most // channels))
        extra = (bins - count) * np.linspace(0, 1, count + 1) ** growth
        return 1 + np.arange(count + 1) + np.floor(extra).astype(np.int64)

    bins, envelopes = length // 2, []
    for n_bands, count in _ENVELOPES:
        reach = max(count, round(count * _MODULATION_STEP * length))
        envelopes.append((n_bands, edges(min(reach, bins // n_bands // 2), count, 2)))
    return edges(bins, _FINE_BANDS, 2), edges(bins, min(_COARSE_BANDS, bins // 4), 1), envelopes


def _taper(signal: Tensor) -> Tensor:
    """A Tukey window, which limits leakage from tones and discards little of the signal."""
    position = torch.linspace(0, 1, signal.shape[-1], device=signal.device)
    from_end = torch.minimum(position, 1 - position)
    return (torch.pi * (from_end / _TAPERED_SHARE).clamp(max=0.5)).sin().square()


def _power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag).add_(_SMALLEST_POWER)


def _compressed(power: Tensor) -> Tensor:
    return power.log().mul_(_EXPONENT).exp_()


def _pool(power: Tensor, edges: np.ndarray) -> Tensor:
    """The mean of ``power[..., a:b]`` for each pair of neighbouring edges."""
    if edges[-1] == len(edges):
        return power[..., 1 : len(edges)]
    # Running sums in float32 would lose weak bands that follow a strong one.
    ends = torch.as_tensor(edges - 1, device=power.device)
    sums = power.cumsum(-1, dtype=torch.float64).index_select(-1, ends)
    return (sums.diff() / ends.diff()).float()
