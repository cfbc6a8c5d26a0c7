"""The windows of several recordings as one stage, without a copy of them all."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

# Set by hand, to bound memory: the windows and values of a sample.
_SAMPLE_WINDOWS, _SAMPLE_VALUES = 63, 2**22


@dataclass(frozen=True, eq=False)
class JoinedWindows:
    """The first ``counts`` windows of each of ``parts``, end to end.

    The parts are views of recordings. Overlapping windows would fill many times the memory of
    those, so they are copied only when indexed, which gives a tensor.
    """

    parts: Sequence[np.ndarray]
    counts: np.ndarray
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Sequence[np.ndarray]) -> Self:
        """All the windows of ``parts``, which are ``(n, channels, time)`` and finite."""
        return cls(parts, np.array([len(part) for part in parts]))

    def first(self, counts: Sequence[int]) -> Self:
        """Fewer windows of each part. Both sets share what ``mapped`` keeps."""
        return replace(self, counts=np.array(counts))

    @property
    def shape(self) -> tuple[int, ...]:
        """``(n, channels, time)``."""
        return len(self), *self.parts[0].shape[1:]

    def __len__(self) -> int:
        return int(self.counts.sum())

    def __getitem__(self, rows: np.ndarray | slice) -> Tensor:
        numbers = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        ends = self.counts.cumsum()
        owners = ends.searchsorted(numbers, "right")
        places = numbers - (ends - self.counts)[owners]
        dtype = np.result_type(*{part.dtype for part in self.parts})
        windows = np.empty((len(numbers), *self.shape[1:]), dtype)
        for owner in np.unique(owners):
            windows[owners == owner] = self.parts[owner][places[owners == owner]]
        return torch.from_numpy(windows)

    def copy(self) -> np.ndarray:
        """All in one array."""
        return np.concatenate([p[:n] for p, n in zip(self.parts, self.counts, strict=True) if n])

    def sample(self) -> Tensor:
        """A few, evenly spread."""
        step = max(len(self) // _SAMPLE_WINDOWS, int(np.prod(self.shape)) // _SAMPLE_VALUES)
        return self[:: 1 + step]

    def mapped(self, function: Callable[[Tensor], Tensor], batch: int, key: Hashable) -> Tensor:
        """``function`` of each window, which is computed once for each ``key``."""
        whole = self.of(self.parts)
        if key not in self._kept:
            self._kept[key] = by_batch(lambda rows: function(whole[rows]), len(whole), batch)
        return self._kept[key] if len(self) == len(whole) else self._kept[key][self._numbers()]

    def recalled(
        self, function: Callable[[np.ndarray], Tensor], rows: np.ndarray, key: Hashable
    ) -> Tensor:
        """``function(rows)``, which is asked about no window twice for one ``key``."""
        kept, numbers = self._kept.setdefault(key, {}), self._numbers()[rows]
        if (is_new := np.array([number not in kept for number in numbers])).any():
            kept.update(zip(numbers[is_new], function(rows[is_new]), strict=True))
        return torch.stack([kept[number] for number in numbers])

    def _numbers(self) -> np.ndarray:
        """Each window's row among all those of ``parts``."""
        sizes = np.array([len(part) for part in self.parts])
        pairs = zip(sizes.cumsum() - sizes, self.counts, strict=True)
        return np.concatenate([start + np.arange(count) for start, count in pairs])


def by_batch(function: Callable[[np.ndarray], Tensor], count: int, batch: int) -> Tensor:
    """The results for ``count`` row numbers, taken at most ``batch`` at a time, in one tensor."""
    first, *others = np.array_split(np.arange(count), -(-count // batch))
    found = function(first)
    results = found.new_empty(count, *found.shape[1:])
    results[first] = found
    for rows in others:
        results[rows[0] : rows[-1] + 1] = function(rows)
    return results


def in_two_points(windows: Tensor) -> Tensor:
    """Windows of two points, in which each channel has the same mean and variance as in these."""
    first = windows[..., :1]
    centred = windows - first  # So that a constant channel has no variance at all.
    mean = centred.mean(2, keepdim=True)
    deviation = centred.sub_(mean).norm(dim=2, keepdim=True) / windows.shape[2] ** 0.5
    return first.double() + mean + torch.cat([-deviation, deviation], 2)
