"""Drawing windows from recordings at random, and adding noise to them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from faultstream._utils.context import Context, join_contexts
from faultstream.data.recording import Recording
from faultstream.data.windows import sliding_windows, window_context

Count = int | Literal["all"]


def count_windows(recordings: Sequence[Recording], window: int, stride: int, count: Count) -> int:
    """How many windows ``draw_windows`` returns."""
    available = sum(len(sliding_windows(each.signal, window, stride)) for each in recordings)
    return available if count == "all" else min(count, available)


def draw_windows(
    recordings: Sequence[Recording],
    window: int,
    stride: int,
    count: Count,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Context]:
    """Up to ``count`` distinct windows ``(n, channels, window)`` in time order, with context."""
    views = [sliding_windows(each.signal, window, stride) for each in recordings]
    edges = np.cumsum([0, *map(len, views)])
    size = count_windows(recordings, window, stride, count)
    chosen = np.sort(rng.choice(edges[-1], size, replace=False))
    of_each = np.split(chosen, np.searchsorted(chosen, edges[1:-1]))
    drawn, contexts = [], []
    for recording, view, index, edge in zip(recordings, views, of_each, edges, strict=False):
        drawn.append(view[index - edge])
        contexts.append(window_context(recording, window, stride, index - edge))
    return np.ascontiguousarray(np.concatenate(drawn)), join_contexts(
        contexts, list(map(len, drawn))
    )


def standardize(windows: np.ndarray) -> np.ndarray:
    """Zero mean and unit variance for each channel of each window; a flat one becomes zeros."""
    # Taking off the first sample makes a flat channel exactly zero, which its mean may not.
    centred = windows - windows[..., :1]
    centred -= centred.mean(axis=-1, keepdims=True)
    spread = centred.std(axis=-1, keepdims=True)
    centred /= np.where(spread > 0, spread, 1)
    return centred


def add_noise(values: np.ndarray, sigma: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add white Gaussian noise whose standard deviation ``sigma`` broadcasts over ``values``."""
    return values + sigma.astype(values.dtype) * rng.standard_normal(values.shape, np.float32)


def add_noise_at_snr(windows: np.ndarray, snr_db: float, rng: np.random.Generator) -> np.ndarray:
    """Add noise ``snr_db`` below the variance of each channel of each window."""
    return add_noise(windows, windows.std(axis=-1, keepdims=True) * 10 ** (-snr_db / 20), rng)


def pooled_std(recordings: Sequence[Recording]) -> np.ndarray:
    """Each channel's standard deviation over all the recordings' samples, ``(channels, 1)``."""
    n_samples = sum(each.n_samples for each in recordings)
    mean = sum(each.signal.sum(1, np.float64, keepdims=True) for each in recordings) / n_samples
    squares = sum(np.square(each.signal - mean).sum(1, keepdims=True) for each in recordings)
    return np.sqrt(squares / n_samples)
