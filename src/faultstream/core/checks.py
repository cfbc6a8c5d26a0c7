"""Checks of what callers give to a learner: windows and settings."""

import dataclasses
import math
import numbers
import types
import warnings
from collections import abc
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
import torch
from torch import Tensor

from faultstream._utils.blocks import rows_per_block

#: Set by hand: 20 minutes of one channel at 51.2 kHz, whose features take about 2 GB to compute.
MOST_WINDOW_VALUES = 2**26


def as_windows(X: Any, shape: tuple[int, ...] | None, name: str = "X") -> Tensor:
    """``X`` as a finite float tensor ``(n, channels, time)``, without a copy where possible.

    ``shape`` is the ``(channels, time)`` that it must have, if known.
    """
    windows = X.detach() if isinstance(X, Tensor) else as_tensor(X, name)
    found = tuple(windows.shape)
    if not windows.numel():
        raise ValueError(f"{name} is empty: its shape is {found}")
    if windows.ndim == 2:
        raise ValueError(
            f"{name} must have shape (n, channels, time), got {found}. Use {name}[:, None, :] if "
            f"each row is a window of one channel, or {name}[:, :, None] if each row is one "
            "reading of several sensors"
        )
    if windows.ndim != 3:
        raise ValueError(f"{name} must have shape (n, channels, time), got {found}")
    if shape is not None and found[1:] != shape:
        raise ValueError(
            f"{name} has windows of shape {found[1:]}, but this learner was trained on "
            f"(channels, time) = {shape}"
        )
    check_window_size(*found[1:])
    if windows.is_complex():
        raise ValueError(f"{name} must hold real numbers, got {windows.dtype}")
    if windows.dtype not in (torch.float32, torch.float64):
        windows = windows.double() if windows.element_size() > 2 else windows.float()
    count = rows_per_block(windows.shape)
    for number, block in enumerate(windows.split(count)):
        # No copy of the block: over many calls, those leave the heap full of holes.
        if not (math.isfinite(block.amin()) and math.isfinite(block.amax())):
            window, channel, point = (~block.isfinite()).nonzero()[0].tolist()
            raise ValueError(
                f"{name} holds NaN or infinite values, first in window {number * count + window}, "
                f"channel {channel}, point {point}"
            )
    return windows


def check_window_size(channels: int, points: int) -> None:
    """Refuse a window that is too large to work on."""
    if channels * points > MOST_WINDOW_VALUES:
        raise ValueError(
            f"a window may hold at most {MOST_WINDOW_VALUES:,} values, and this has {channels:,} "
            f"channels of {points:,} points: use a shorter window"
        )


def as_tensor(X: Any, name: str = "X") -> Tensor:
    """An array of real numbers as a tensor, without a copy where possible."""
    if np.ma.is_masked(X):
        raise ValueError(f"{name} has masked values; fill them, or drop those windows")
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} must hold windows of one shape: {error}") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if not array.dtype.isnative or any(s < 0 or s % array.itemsize for s in array.strides):
        array = array.astype(np.float64, order="C")
    with warnings.catch_warnings():
        # Learners only read their windows.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def check_setting_types(learner: Any) -> None:
    """Refuse a setting that its annotation rules out."""
    for setting in dataclasses.fields(learner):
        value = getattr(learner, setting.name)
        if not _fits(value, setting.type):
            expected = getattr(setting.type, "__name__", "")
            if get_origin(setting.type):
                expected = str(setting.type).replace("typing.", "")
            raise ValueError(f"{setting.name} must be {expected}, got {value!r}")


def require_at_least(learner: Any, **minimums: float) -> None:
    """Refuse each named setting that is below its minimum; ``None`` passes."""
    for name, minimum in minimums.items():
        value = getattr(learner, name)
        if value is not None and not value >= minimum:
            raise ValueError(f"{name} must be at least {minimum}, got {value!r}")


def require_positive(learner: Any, *names: str) -> None:
    """Refuse each named setting that is not above 0."""
    for name in names:
        if not (value := getattr(learner, name)) > 0:
            raise ValueError(f"{name} must be above 0, got {value!r}")


def _fits(value: Any, annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin in (Union, types.UnionType):
        return any(_fits(value, option) for option in get_args(annotation))
    if origin is Literal:
        return value in get_args(annotation)
    if origin is abc.Callable:
        return callable(value)
    simple: dict[Any, Any] = {
        int: numbers.Integral,
        float: numbers.Real,
        bool: (numbers.Integral, np.bool_),
        types.NoneType: types.NoneType,
    }
    return isinstance(value, simple.get(annotation, object))
