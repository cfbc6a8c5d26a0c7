"""What is known about windows besides their samples, as arrays with a row per window."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Context = dict[str, np.ndarray]


def as_context(given: Mapping[str, Any] | None, count: int) -> Context:
    """A caller's scalars and arrays, for ``count`` windows. What is unknown is NaN or None."""
    if not isinstance(given, Mapping | None):
        raise ValueError(f"context must be a mapping such as {{'rpm': 1750}}, got {given!r}")
    return {
        name: _column(name, values, count)
        for name, values in (given or {}).items()
        if values is not None
    }


def _column(name: str, values: Any, count: int) -> np.ndarray:
    column = np.asarray(values)
    if not column.ndim:
        if name == "recording":
            return np.zeros(count, np.intp)
        column = np.broadcast_to(column, count)
    if len(column) != count:
        raise ValueError(
            f"context[{name!r}] must be one value, or one for each of the {count} windows; "
            f"got shape {column.shape}"
        )
    if name == "recording":
        # Numbered afresh in each call, because a file's name could give its label away.
        return pd.factorize(column, use_na_sentinel=False)[0]
    if name in ("sample_rate", "rpm"):
        if column.dtype.kind not in "iufO":
            raise ValueError(f"context[{name!r}] must hold numbers, got {values!r}")
        column = column.astype(float, copy=False)
        if np.isinf(column).any() or (column <= 0 if name == "sample_rate" else column < 0).any():
            raise ValueError(f"context[{name!r}] must be positive and finite, or NaN if unknown")
    return column


def common_rate(context: Context) -> float | None:
    """The lowest sample rate that the context states, if any."""
    rates = context.get("sample_rate", np.zeros(0))
    return None if np.isnan(rates).all() else float(np.nanmin(rates))


def take_context(context: Context, rows: Any, names: Collection[str] | None = None) -> Context:
    """These rows of the context, or of just the entries in ``names``."""
    return {key: column[rows] for key, column in context.items() if names is None or key in names}


def join_contexts(contexts: Sequence[Context], counts: Sequence[int]) -> Context:
    """The contexts of sets of ``counts`` windows, end to end. Their recordings stay apart."""
    joined = {}
    for name in dict.fromkeys(name for context in contexts for name in context):
        widest = max((each[name] for each in contexts if name in each), key=np.ndim)
        unknown = np.nan if widest.dtype.kind == "f" else None
        columns = [
            each[name] if name in each else np.full(count, unknown)
            for each, count in zip(contexts, counts, strict=True)
        ]
        if name == "recording":
            columns = [pd.factorize(column, use_na_sentinel=False)[0] for column in columns]
            starts = np.cumsum([0, *(column.max(initial=-1) + 1 for column in columns)])
            columns = [column + start for column, start in zip(columns, starts, strict=False)]
        # A steady speed beside a varying one becomes a series too.
        joined[name] = np.concatenate(
            [np.broadcast_to(column.T, (*widest.T.shape[:-1], len(column))).T for column in columns]
        )
    return joined
