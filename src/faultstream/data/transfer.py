"""A task whose test is on another machine, bearing or speed than any that was learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from faultstream.data import drawing
from faultstream.data.drawing import Count
from faultstream.data.protocol import Protocol
from faultstream.data.recording import Label, Recording
from faultstream.data.scenario import Stage
from faultstream.data.splitting import split_recordings
from faultstream.data.windows import Windows, check_count


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TransferScenario:
    """Stages of recordings that may differ in rate, with windows of one second.

    Parameters
    ----------
    name : str
        For the results.
    train : sequence of (str, sequence of Recording)
        Each stage's name and recordings, which have one rate.
    test : sequence of sequence of Recording
        Those that each stage adds to the test. Their windows do not overlap.
    healthy : str or int, optional
        The healthy class.
    shots : int or "all", default="all"
        Training windows from each recording, at random places. By default they tile it.
    window : int, optional
        Points in a window, in place of one second.
    sample_rate : float, optional
        Resample every recording to this, in Hz.
    standardize : bool, default=False
        Give each window zero mean and unit variance.
    """

    name: str
    train: Sequence[tuple[str, Sequence[Recording]]]
    test: Sequence[Sequence[Recording]]
    healthy: Label | None = None
    shots: Count = "all"
    window: int | None = None
    sample_rate: float | None = None
    standardize: bool = False

    channels = None

    def __post_init__(self) -> None:
        if self.shots != "all":
            check_count(self.shots, "shots")

    def stages(self, seed: int = 0) -> list[Stage]:
        """Draw every stage's windows.

        Parameters
        ----------
        seed : int, default=0
            Sets the places of the training windows.
        """
        rng = np.random.default_rng(seed)
        return [
            Stage(name, self._draw(train, self.shots, rng), self._draw(test, "all", rng))
            for (name, train), test in zip(self.train, self.test, strict=True)
        ]

    def validation(self) -> Self:
        """The training recordings alone, split again within each stage: for tuning."""
        sides = [split_recordings(each, "auto", Protocol.train_fraction) for _, each in self.train]
        train = [(name, early) for (name, _), (early, _) in zip(self.train, sides, strict=True)]
        test = [late for _, late in sides]
        return replace(self, name=f"{self.name}-validation", train=train, test=test)

    def __repr__(self) -> str:
        return f"TransferScenario({self.name!r}, stages={[name for name, _ in self.train]})"

    def _draw(
        self, recordings: Sequence[Recording], count: Count, rng: np.random.Generator
    ) -> Windows:
        parts = []
        for each in recordings:
            if self.sample_rate and each.sample_rate:
                points = round(each.n_samples * self.sample_rate / each.sample_rate)
                each = replace(
                    each, signal=_resampled(each.signal, points), sample_rate=self.sample_rate
                )
            window = self.window or round(each.sample_rate or 0)
            X, context = drawing.draw_windows(
                [each], window, window if count == "all" else 1, count, rng
            )
            X = drawing.standardize(X) if self.standardize else X
            parts.append(
                Windows(X, np.full(len(X), each.label), np.full(len(X), each.condition), context)
            )
        has_conditions = any(each.condition is not None for each in recordings)
        windows = Windows.join(parts)
        return windows if has_conditions else replace(windows, condition=None)


def at_one_rate(stages: Sequence[Stage]) -> Sequence[Stage]:
    """Windows of one duration, all resampled to the fewest points, as most learners need."""
    points = min(side.X.shape[2] for stage in stages for side in (stage.train, stage.test))

    def resampled(windows: Windows) -> Windows:
        if (length := windows.X.shape[2]) == points:
            return windows
        rates = {"sample_rate": windows.context["sample_rate"] * points / length}
        return replace(windows, X=_resampled(windows.X, points), context=windows.context | rates)

    return [
        replace(each, train=resampled(each.train), test=resampled(each.test)) for each in stages
    ]


def _resampled(signals: np.ndarray, points: int) -> np.ndarray:
    from scipy.signal import resample

    return resample(signals, points, axis=-1)
