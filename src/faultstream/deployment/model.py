"""A learner together with all that it needs to read a recording."""

import copy
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np
import pandas as pd

from faultstream._utils.text import fold
from faultstream.core.checks import as_tensor
from faultstream.core.learner import ContinualLearner
from faultstream.data.recording import Label, Recording
from faultstream.data.windows import sliding_windows, window_context
from faultstream.deployment.history import describe
from faultstream.deployment.layout import ORDERS_SECONDS, Layout, count_points
from faultstream.io.lengths import Length
from faultstream.persistence.loading import load


@dataclass(eq=False)
class Model:
    """What ``faultstream learn`` keeps in a model file. ``print`` describes it.

    Parameters
    ----------
    learner : ContinualLearner
        The classifier of windows; ``faultstream.load`` on the same file returns it.
    layout : Layout
        The ``window``, ``sample_rate`` and channel ``names``.
    healthy : str or int, optional
        The label that raises no alarm, if known.

    Examples
    --------
    >>> import faultstream as fs
    >>> readings = fs.Recording(np.random.default_rng(0).normal(size=(3, 200)), label="normal")
    >>> fs.learn(readings, "tank.model").model.layout.window
    20
    """

    learner: ContinualLearner
    layout: Layout
    healthy: Label | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, into: ContinualLearner | None = None) -> Self:
        """Open a model file, which may also come from ``learner.save``.

        Parameters
        ----------
        path : str or path
            The model file.
        into : ContinualLearner, optional
            As for ``faultstream.load``.
        """
        learner = load(path, into=into)
        if not learner.__sklearn_is_fitted__():
            raise ValueError(f"{path} holds a learner that has not learned anything yet")
        logbook, (n_channels, window) = learner.logbook_, learner.window_shape_
        seconds = ORDERS_SECONDS if learner.reads_orders() else None
        bare = Layout(window, n_channels, None, None, logbook.waveform, seconds)
        return cls(learner, Layout(**logbook.layout) if logbook.layout else bare, logbook.healthy)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically.

        Parameters
        ----------
        path : str or path
            The model file.
        """
        logbook = self.learner.logbook_
        logbook.layout, logbook.healthy = dataclasses.asdict(self.layout), self.healthy
        self.learner.save(path)

    @property
    def stages(self) -> list[dict[str, Any]]:
        """A dictionary per stage: when, from which recordings, and what was new."""
        return self.learner.logbook_.stages if self.learner.__sklearn_is_fitted__() else []

    @property
    def learned(self) -> list[dict[str, Any]]:
        """What was noted of each recording, over all stages."""
        return [entry for stage in self.stages for entry in stage["recordings"]]

    def known_label(self, label: Label) -> Label | None:
        """The model's own spelling of ``label``, or None if it does not know it.

        Parameters
        ----------
        label : str or int
            In any letter case.
        """
        known = getattr(self.learner, "labels_", ())
        return next((own for own in known if fold(own) == fold(label)), None)

    def suited_to(self, recording: Recording) -> Self:
        """This model with the window and rate for one recording. They vary if it reads orders.

        Parameters
        ----------
        recording : Recording
            What is to be diagnosed.
        """
        layout = self.layout.suited_to(recording)
        return self if layout is self.layout else dataclasses.replace(self, layout=layout)

    def stride(self, stride: Length | None) -> int:
        """``stride`` in points; by default one window.

        Parameters
        ----------
        stride : int, float, str or None
            Points, or a time.
        """
        window = self.layout.window
        points = count_points(
            window if stride is None else stride, self.layout.sample_rate, "stride"
        )
        if self.layout.in_cycles and points % window:
            raise ValueError(f"stride must be whole cycles of {window} points, got {points}")
        return points

    def at_false_alarm_rate(self, rate: float | None) -> Self:
        """This model with another limit for novelty. The original stays as it is.

        Parameters
        ----------
        rate : float or None
            The share of known windows that may be flagged; None keeps the model's.
        """
        if rate is None:
            return self
        if "false_alarm_rate" not in self.learner.get_params(deep=False):
            raise ValueError(f"{type(self.learner).__name__} has no false_alarm_rate to set")
        learner = copy.copy(self.learner).set_params(false_alarm_rate=rate)
        learner.check_settings()
        return dataclasses.replace(self, learner=learner)

    def diagnose(self, recording: Recording, *, stride: Length | None = None) -> pd.DataFrame:
        """A row per window of one recording; see ``faultstream.diagnose`` for the columns.

        Parameters
        ----------
        recording : Recording
            What to diagnose.
        stride : int, float or str, optional
            From one window's start to the next, in points or time; by default one window.
        """
        if (own := self.suited_to(recording)) is not self:
            return own.diagnose(recording, stride=stride)
        recording, step = self.layout.conform(recording), self.stride(stride)
        windows = sliding_windows(recording.signal, self.layout.window, step)
        starts = step * np.arange(len(windows))
        columns = self.diagnose_windows(
            windows,
            starts,
            recording.sample_rate,
            recording.started,
            window_context(recording, self.layout.window, step),
        )
        return pd.DataFrame(
            columns | {"time": (columns["time"] + (recording.offset or 0)).round(9)}
        )

    def diagnose_windows(
        self,
        windows: np.ndarray,
        starts: np.ndarray,
        rate: float | None,
        started: datetime | None,
        context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The columns of ``diagnose``, for windows that have the model's layout.

        Parameters
        ----------
        windows : ndarray of shape (n, channels, time)
            The windows.
        starts : ndarray of shape (n,)
            The point at which each begins.
        rate : float or None
            Their sample rate.
        started : datetime or None
            The clock time of point 0.
        context : mapping, optional
            What else is known about them.
        """
        columns = self.learner.diagnose_as_arrays(windows, context=context)
        channel = self.learner.logbook_.unusual_channel(as_tensor(windows), columns["label"])
        columns["needs_review"] = columns["needs_review"] | (channel >= 0)
        columns["unusual_level"] = np.array([*self.layout.names, ""])[channel]
        times = (starts / (rate or 1)).round(9)
        return timed(times, started if rate else None) | columns

    def __repr__(self) -> str:
        return describe(self.learner, self.layout, self.healthy)


def timed(seconds: np.ndarray, origin: datetime | None) -> dict[str, Any]:
    """The first columns of a diagnosis: ``time``, and ``timestamp`` if its origin is known."""
    stamps = {"timestamp": origin + pd.to_timedelta(seconds, unit="s")} if origin else {}
    return {"time": seconds} | stamps
