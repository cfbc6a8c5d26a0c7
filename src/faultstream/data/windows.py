"""Cutting a signal into windows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultstream._utils.context import Context, as_context, join_contexts, take_context
from faultstream.data.recording import Recording


@dataclass(frozen=True, eq=False, repr=False)
class Windows:
    """Labelled windows: ``X`` is ``(n, channels, time)``; the rest has a row per window."""

    X: np.ndarray
    y: np.ndarray
    condition: np.ndarray | None = None
    context: Context = field(default_factory=dict)

    @classmethod
    def join(cls, parts: Iterable["Windows"]) -> "Windows":
        """Sets of windows, end to end."""
        X, y, conditions, contexts = zip(*(vars(part).values() for part in parts), strict=True)
        condition = None if conditions[0] is None else np.concatenate(conditions)
        context = join_contexts(contexts, list(map(len, X)))
        return cls(np.concatenate(X), np.concatenate(y), condition, context)

    def __getitem__(self, rows: np.ndarray) -> "Windows":
        condition = None if self.condition is None else self.condition[rows]
        return Windows(self.X[rows], self.y[rows], condition, take_context(self.context, rows))

    def __len__(self) -> int:
        return len(self.X)

    def __repr__(self) -> str:
        return f"Windows(X={self.X.shape}, classes={np.unique(self.y).tolist()})"


def sliding_windows(signal: np.ndarray, window: int, stride: int | None = None) -> np.ndarray:
    """A read-only view ``(n, channels, window)`` of a ``(channels, time)`` signal.

    Window ``i`` starts at sample ``i * stride``, and a tail too short for a window is left out.
    The default stride is ``window``, so that windows do not overlap.
    """
    stride = window if stride is None else stride
    check_count(window, "window")
    check_count(stride, "stride")
    if signal.ndim != 2:
        raise ValueError(f"signal must be (channels, time), got {signal.shape}")
    if signal.shape[1] < window:
        raise ValueError(f"signal has {signal.shape[1]} samples, fewer than one window of {window}")
    return sliding_window_view(signal, window, axis=1)[:, ::stride].swapaxes(0, 1)


def window_context(
    recording: Recording,
    window: int,
    stride: int | None = None,
    rows: np.ndarray | slice = slice(None),
) -> Context:
    """The context of each of the recording's ``sliding_windows``, or of some ``rows`` of them."""
    rpm, count = recording.rpm, len(sliding_windows(recording.signal, window, stride)[rows, :0])
    if np.ndim(rpm):
        rpm = sliding_windows(rpm[None], window, stride)[rows, 0]
    known = {"sample_rate": recording.sample_rate, "rpm": rpm, "bearing": recording.bearing}
    return as_context(known | {"recording": 0}, count)


def check_count(value: object, argument: str) -> None:
    """Refuse anything but a whole number of at least one."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{argument} must be a whole number of at least 1, got {value!r}")
