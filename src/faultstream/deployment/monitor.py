"""Diagnosing samples as they arrive."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from faultstream._utils.errors import inside
from faultstream._utils.sensor_faults import MISSING, name_faults
from faultstream.data.recording import Label, as_rate
from faultstream.data.windows import check_count, sliding_windows
from faultstream.deployment.alarms import Alarm, are_suspect
from faultstream.deployment.layout import count_points
from faultstream.deployment.model import Model, timed
from faultstream.deployment.operations import ModelPath, info
from faultstream.deployment.stream import Drift, gaps_in, held, timestamps_of
from faultstream.io.lengths import Length
from faultstream.io.sheets import naming

Columns = dict[str, Any]


class Monitor:
    """Takes a signal in chunks of any size, and gives the diagnoses that the whole would get.

    Parameters
    ----------
    model : str, path or Model
        The model.
    alarm_after, clear_after : int, optional
        How many suspect windows in a row raise the alarm, and how many others clear it. By default
        those that start within one window and within half a window, and at least 3.
    stride : int, float or str, optional
        From one window's start to the next, in points or time; by default one window.
    sample_rate : float, optional
        Of the incoming samples, in Hz; by default the model's.
    channels : sequence of str, optional
        Names for the rows of array chunks; by default the model's, in its order.
    healthy : str or int, optional
        The label that raises no alarm; by default the model's, or its only label.
    false_alarm_rate : float, optional
        The share of healthy windows that may be flagged; by default the model's.
    follow_drift : int, float or str, optional
        Follow each sensor's level while the plant looks healthy, with this time constant in points
        or time. By default drift is not followed.
    drift_limit : float, default=3
        The most drift that is followed, in standard deviations of each sensor.
    context : mapping, optional
        What else is known of the stream, such as ``rpm`` and ``bearing``. Change the attribute of
        this name when that changes.

    Examples
    --------
    >>> import faultstream as fs
    >>> noise = np.random.default_rng(0).normal(size=(3, 400))
    >>> monitor = Monitor(fs.learn(fs.Recording(noise, label="normal"), "pump.model").model)
    >>> monitor.push(noise[:, :80] + 5)["alarm"].tolist()
    [False, False, True, True]
    """

    def __init__(
        self,
        model: ModelPath | Model,
        *,
        alarm_after: int | None = None,
        clear_after: int | None = None,
        stride: Length | None = None,
        sample_rate: float | None = None,
        channels: Sequence[str] | None = None,
        healthy: Label | None = None,
        false_alarm_rate: float | None = None,
        follow_drift: Length | None = None,
        drift_limit: float = 3.0,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        sample_rate = as_rate(sample_rate)
        model = info(model).at_false_alarm_rate(false_alarm_rate)
        self.model = replace(model, layout=model.layout.at(sample_rate, (context or {}).get("rpm")))
        self.healthy = self.model.healthy if healthy is None else self.model.known_label(healthy)
        labels = self.model.learner.classes_.tolist()
        if self.healthy is None and healthy is None and len(labels) == 1:
            (self.healthy,) = labels
        if self.healthy is None:
            raise ValueError(f"healthy must name the label that raises no alarm: one of {labels}")
        layout = self.model.layout
        self._rate, self._incoming_rate = (
            layout.rate_for(sample_rate),
            sample_rate or layout.sample_rate,
        )
        self.context = {"sample_rate": self._rate, "recording": 0, **(context or {})}
        self._stride = self.model.stride(stride)
        usual = Alarm.for_windows(layout.window, self._stride)
        self.alarm_after = usual.raise_after if alarm_after is None else alarm_after
        self.clear_after = usual.clear_after if clear_after is None else clear_after
        check_count(self.alarm_after, "alarm_after")
        check_count(self.clear_after, "clear_after")
        self._alarm = Alarm(self.alarm_after, self.clear_after)
        self._drift = None if follow_drift is None else self._new_drift(follow_drift, drift_limit)
        self._n_rows = len(channels or layout.names)
        self._columns, self._order, self._others = pd.Index([]), list[int](), list[int]()
        self._latest = np.full((layout.n_channels, 1), np.nan)
        self._origin: pd.Timestamp | None = None  # The first timestamp.
        self._clock = np.nan  # The latest sample's seconds since then.
        self._finished = False
        with naming("the stream"):
            self._row_order = layout.channel_order(channels, self._n_rows) if channels else None
            self._restart()
        blank = np.ones((1, layout.n_channels, layout.window), np.float32)
        self._no_rows = (
            pd.DataFrame(self._columns_for(blank, np.zeros(1))).iloc[:0].assign(alarm=False)
        )
        self._lent = self._no_rows.copy()
        self._lent_axes = self._lent.axes

    @property
    def alarm(self) -> bool:
        """Whether the alarm is on, as of the latest window."""
        return self._alarm.is_on

    def push(self, chunk: Any) -> pd.DataFrame:
        """Take more samples, and diagnose the windows that they complete, if any.

        Parameters
        ----------
        chunk : array, Series or DataFrame
            ``(channels, time)``; a vector, which is a stretch of the only channel or one reading
            of each; or a DataFrame with a column per channel, and timestamps if there are any.
            NaN is a missing reading. A chunk that is refused leaves the monitor as it was.

        Returns
        -------
        DataFrame
            The columns of ``diagnose`` without ``recording``, and ``alarm``.
        """
        if self._finished:
            raise ValueError("the stream has finished: start a new Monitor")
        with inside("chunk"):
            signal, stamps = self._read(chunk)
        if stamps is None:
            rows = self._advance(signal, None, last=False)
            return self._nothing() if rows is None else rows
        self._origin = stamps[0] if self._origin is None else self._origin
        seconds = (stamps - self._origin).total_seconds().to_numpy()
        tables, start = [], 0
        for gap in gaps_in(seconds, self._clock, self._incoming_rate).tolist():
            tables.append(self._advance(signal[:, start:gap], seconds[start:gap], last=True))
            self._restart()
            start = gap
        tables.append(self._advance(signal[:, start:], seconds[start:], last=False))
        filled = [table for table in tables if table is not None]
        if len(filled) > 1:
            return pd.concat(filled, ignore_index=True)
        return filled[0] if filled else self._nothing()

    def finish(self) -> pd.DataFrame:
        """End the stream. When resampling, a last window may have been waiting for more samples."""
        if self._finished:
            raise ValueError("the stream has finished: start a new Monitor")
        self._finished, rows = True, self._advance(self._latest[:, :0], None, last=True)
        return self._no_rows.copy() if rows is None else rows

    def _nothing(self) -> pd.DataFrame:
        """A table without rows, reused until a caller changes it: a copy is half a small push."""
        if any(map(operator.is_not, self._lent.axes, self._lent_axes)):
            self._lent = self._no_rows.copy(deep=False)
            self._lent_axes = self._lent.axes
        return self._lent

    def _new_drift(self, time_constant: Length, limit: float) -> Drift:
        layout = self.model.layout
        if layout.waveform or not limit > 0:
            raise ValueError(
                "follow_drift needs a model of process data, and a drift_limit above 0"
            )
        points = count_points(time_constant, layout.sample_rate, "follow_drift")
        return Drift(max(1, points // self._stride), limit, np.zeros(layout.n_channels))

    def _restart(self) -> None:
        """Begin an unbroken stretch: no window spans a gap."""
        layout = self.model.layout
        self._resampler = layout.resampler(self._incoming_rate)
        self._buffer = np.zeros((layout.n_channels, 0))
        # Chunks and their times wait until there are enough samples to complete a window.
        self._waiting: list[tuple[np.ndarray, np.ndarray | None]] = []
        self._wanted = 0
        self._dropped = 0  # Points before the buffer.
        self._next = 0  # The point at which the next window starts.
        # For the incoming samples from number ``_first`` on: their times, and which are missing.
        self._first, self._seconds, self._holes = 0, np.zeros(0), self._buffer.astype(bool)

    def _read(self, chunk: Any) -> tuple[np.ndarray, pd.DatetimeIndex | None]:
        layout, stamps = self.model.layout, None
        count, order = self._n_rows, self._row_order
        if isinstance(chunk, pd.Series):
            chunk = chunk.to_frame().T if layout.n_channels > 1 else chunk.to_frame(layout.names[0])
        if isinstance(chunk, pd.DataFrame):
            if not chunk.columns.equals(self._columns) or not self._order:  # Matching is slow.
                self._order = layout.channel_order(list(map(str, chunk.columns)), chunk.shape[1])
                self._others = sorted(set(range(chunk.shape[1])) - set(self._order))
                self._columns = chunk.columns
            stamps, count, order = timestamps_of(chunk, self._others), layout.n_channels, None
            chunk = chunk.take(self._order, axis=1).to_numpy(float, na_value=np.nan).T
        signal = chunk if isinstance(chunk, np.ndarray) else np.ma.asarray(chunk)
        if not signal.size:
            return self._latest[:, :0], None
        if signal.dtype.kind not in "biuf" or np.count_nonzero(np.isinf(np.asarray(signal))):
            raise ValueError("must hold finite numbers, or NaN for a missing reading")
        if signal.ndim < 2:
            signal = signal.reshape((1, -1) if count == 1 else (-1, 1))
        if len(signal) != count or signal.ndim > 2:
            raise ValueError(f"must be ({count} channels, time), got {signal.shape}")
        readings = np.ma.filled(signal.astype(float), np.nan)
        return readings[order] if order else readings, stamps

    def _advance(
        self, signal: np.ndarray, seconds: np.ndarray | None, last: bool
    ) -> pd.DataFrame | None:
        if count := signal.shape[1]:
            self._clock = np.nan if seconds is None else seconds[-1]
        elif not last:
            return None
        self._waiting.append((signal, seconds))
        self._wanted -= count
        if self._wanted > 0 and not last:
            return None
        chunks, self._waiting = self._waiting, []
        signal = np.concatenate([chunk for chunk, _ in chunks], 1)
        seconds, stop = np.full(signal.shape[1], np.nan), 0
        for chunk, times in chunks:
            start, stop = stop, stop + chunk.shape[1]
            if times is not None:
                seconds[start:stop] = times
        rows = self._complete(signal, seconds, last)
        missing = self._next + self.model.layout.window - self._dropped - self._buffer.shape[1]
        self._wanted = self._resampler.fewest_inputs(missing)
        return rows

    def _complete(self, signal: np.ndarray, seconds: np.ndarray, last: bool) -> pd.DataFrame | None:
        window, holes = self.model.layout.window, np.isnan(signal)
        signal = held(signal, self._latest) if holes.any() else signal
        if len(seconds):
            self._latest = signal[:, -1:].copy()
        self._seconds, self._holes = (
            np.append(self._seconds, seconds),
            np.hstack([self._holes, holes]),
        )
        self._buffer = np.hstack([self._buffer, self._resampler.feed(signal, last=last)])
        ahead = self._buffer[:, self._next - self._dropped :]
        if ahead.shape[1] < window:
            return None
        windows = sliding_windows(ahead, window, self._stride)
        starts = self._next + self._stride * np.arange(len(windows))
        self._next += self._stride * len(windows)
        used = min(self._next - self._dropped, self._buffer.shape[1])
        self._buffer, self._dropped = self._buffer[:, used:].copy(), self._dropped + used

        diagnose = self._columns_for if self._drift is None else self._follow
        columns = diagnose(windows, starts)
        # Before missing readings are flagged: a brief loss is no event, and a long one looks stuck.
        alarms = self._alarm.follow(are_suspect(columns, self.healthy))
        return pd.DataFrame(self._with_clock_and_holes(columns, starts) | {"alarm": alarms})

    def _follow(self, windows: np.ndarray, starts: np.ndarray) -> Columns:
        """Diagnose one window at a time, each less the drift so far."""
        assert self._drift is not None
        parts = []
        for window, start in zip(windows, starts, strict=True):
            level = window - self._drift.offset[:, None]
            parts.append(self._columns_for(level[None], start[None]))
            if not are_suspect(parts[-1], self.healthy).item():
                self._drift.follow(level)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _with_clock_and_holes(self, columns: Columns, starts: np.ndarray) -> Columns:
        layout, step = self.model.layout, (self._incoming_rate or 1) / (self._rate or 1)

        edges = np.array([starts, starts + layout.window, starts + self._stride])
        incoming = (edges * step).round().astype(int) - self._first
        first, stop, following = incoming.clip(0, len(self._seconds))
        if self._origin is not None:
            del columns["time"]
            columns = timed(self._seconds.take(first, mode="clip"), self._origin) | columns
        if self._holes.any():
            counts = np.pad(self._holes.cumsum(1), ((0, 0), (1, 0)))
            texts = name_faults(MISSING * (counts[:, stop] > counts[:, first]).T, layout.names)
            columns["sensor_fault"] = np.where(texts != "", texts, columns.get("sensor_fault", ""))
            columns["needs_review"] |= texts != ""
        done = int(following[-1])
        self._first += done
        self._seconds, self._holes = self._seconds[done:], self._holes[:, done:]
        return columns

    def _columns_for(self, windows: np.ndarray, starts: np.ndarray) -> Columns:
        return self.model.diagnose_windows(windows, starts, self._rate, None, self.context)
