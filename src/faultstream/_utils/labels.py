"""The one rule for labels and conditions: what they may be, when two are alike, and their order."""

import numbers
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from faultstream._utils.text import fold

Label = int | str
_HEALTHY_NAMES = {"normal", "healthy", "ok", "good", "baseline", "nominal", "no fault", "0"}


def as_labels(values: Any, count: int, name: str) -> list[Label]:
    """``values`` as ``count`` plain integers or strings. Whole floats count as integers."""
    array = np.asarray(_plain(values), dtype=object)
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one value per window, got shape {array.shape}")
    if len(array) != count:
        raise ValueError(f"{name} has length {len(array)}, but there are {count} windows")
    return [as_label(value, name, "hold integers or non-empty strings") for value in array]


def as_label(value: Any, name: str, must: str = "be one string or integer, not empty") -> Label:
    """One label or condition as a plain integer or string."""
    value = _plain(value)
    if isinstance(value, str) and value.strip():
        return "".join(value)  # a plain str, also from a subclass such as an enum
    if isinstance(value, numbers.Real) and float(value).is_integer():
        return int(value)  # type: ignore[call-overload]
    raise ValueError(f"{name} must {must}, got {value!r}")


def _plain(values: Any) -> Any:
    """Arrays, tensors and their scalars as Python's own values."""
    return values.tolist() if hasattr(values, "tolist") else values


def spelling(label: object) -> str:
    """What is left of a label without its type, letter case and outer spaces."""
    return str(label).strip().casefold()


def named_healthy(labels: Sequence[Any], stated: object = None) -> list[Any]:
    """The labels that spell the ``stated`` healthy one, or else a usual name for it."""
    names = _HEALTHY_NAMES if stated is None else {fold(stated)}
    return [label for label in labels if fold(label) in names]


def enrol(known: list[Any], values: Sequence[Hashable]) -> np.ndarray:
    """The position of each value in ``known``, to which new values are appended."""
    known.extend(value for value in dict.fromkeys(values) if value not in known)
    positions = {value: position for position, value in enumerate(known)}
    return np.array([positions[value] for value in values], dtype=np.int64)


def refuse_lookalikes(known: Sequence[Label | None], name: str) -> None:
    """Refuse two labels that differ only by type, letter case or outer spaces."""
    first_spelling: dict[str, Label] = {}
    for label in (label for label in known if label is not None):
        twin = first_spelling.setdefault(spelling(label), label)
        if twin != label:
            raise ValueError(
                f"{name} has {label!r}, which differs from {twin!r} only by type, letter case or "
                "outer spaces; spell it one way"
            )


def sorting_order(labels: Sequence[Label]) -> list[int]:
    """Positions of ``labels`` in sorted order, integers before strings."""
    return sorted(range(len(labels)), key=lambda i: (isinstance(labels[i], str), labels[i]))


def to_array(labels: Sequence[Label | None]) -> np.ndarray:
    """``labels`` as an array that keeps each one's type."""
    return np.array(labels, dtype=None if len({type(label) for label in labels}) == 1 else object)
