"""What a model expects of a recording: its channels, its rate and the window."""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from faultstream._utils.sensor_faults import channel_names
from faultstream._utils.text import fold
from faultstream._utils.waveform import WAVEFORM_RATE, is_waveform
from faultstream.data.recording import RATE_TOLERANCE, ROUGH_RATE_TOLERANCE, Recording
from faultstream.data.windows import sliding_windows
from faultstream.deployment.resampling import Resampler
from faultstream.io.columns import match_channels
from faultstream.io.lengths import Length, to_points, to_turns
from faultstream.io.sheets import naming
from faultstream.machinery.inspection import recording_has_orders
from faultstream.machinery.orders import FEWEST_POINTS

# Set by hand: about the windows of the vibration benchmarks, and an hour of TEP.
WAVEFORM_WINDOW, PROCESS_WINDOW = 2048, 20
# Set by hand: a second resolves orders at usual speeds, and a slower shaft gets this many turns.
ORDERS_SECONDS, _SLOW_TURNS = 1.0, 6


@dataclass(frozen=True)
class Layout:
    """``window`` is in points and ``sample_rate`` in Hz; rate and names may be unknown.

    ``waveform`` is true for vibration and the like, and false for slow process readings. A model
    that reads orders has a window of ``seconds`` or of ``turns``, at each recording's own rate;
    ``window`` is then that of its first stage, and ``suited_to`` gives any other.
    """

    window: int
    n_channels: int
    sample_rate: float | None
    channels: tuple[str, ...] | None
    waveform: bool
    seconds: float | None = None
    turns: float | None = None
    in_cycles: bool = False  # Each window is one cycle of the machine, from its start.

    @classmethod
    def choose(cls, recordings: Sequence[Recording], window: Length | None) -> Self:
        """The layout of a new model: the lowest rate, and every channel that any file names."""
        rate = min((r.sample_rate for r in recordings if r.sample_rate), default=None)
        widest = max(recordings, key=lambda r: (r.channels is not None, r.n_channels))
        lengths = {r: r.n_samples * (rate or 1) / (r.sample_rate or rate or 1) for r in recordings}
        # The pieces of a file count as one recording, as long as the longest.
        longest = {
            r if r.offset is None else (r.source, r.label): r
            for r in sorted(recordings, key=lengths.__getitem__)
        }
        typical = sorted(longest.values(), key=lengths.__getitem__)[(len(longest) - 1) // 2]
        # Unless the rate says so, only a long recording is cut as a waveform.
        waveform = (rate or 0) >= WAVEFORM_RATE or (
            lengths[typical] >= 2 * WAVEFORM_WINDOW
            and is_waveform(sliding_windows(typical.signal, WAVEFORM_WINDOW), rate)
        )
        if window is None:
            usual = WAVEFORM_WINDOW if waveform else PROCESS_WINDOW
            window = max(1, min(usual, int(lengths[typical]) // 2))
        channels = None if widest.channels is None else tuple(widest.channels)
        return cls(
            count_points(window, rate, "window"), widest.n_channels, rate, channels, waveform
        )

    @classmethod
    def with_orders(cls, recordings: Sequence[Recording], window: Length | None) -> Self:
        """Like ``choose``, but in time or turns if any recording then has orders in a window."""
        turns = to_turns(window)
        plain = cls.choose(recordings, None if turns else window)
        if plain.sample_rate and plain.waveform:
            seconds = ORDERS_SECONDS if window is None else plain.window / plain.sample_rate
            timed = dataclasses.replace(plain, seconds=None if turns else seconds, turns=turns)
            for recording in recordings:
                own = timed.suited_to(recording) if turns or window is None else plain
                points = round(own.window * (recording.sample_rate or 0) / (own.sample_rate or 1))
                first = recording.cut(stop=points)
                if first.n_samples >= FEWEST_POINTS and recording_has_orders(first):
                    points = round(own.window * plain.sample_rate / (own.sample_rate or 1))
                    return dataclasses.replace(timed, window=points)
        if turns:
            raise ValueError(
                f"a window of {window} needs recordings of five turns or more that state "
                "sample_rate, rpm and bearing"
            )
        return plain

    @property
    def reads_orders(self) -> bool:
        """Whether windows are in time or turns."""
        return bool(self.seconds or self.turns)

    def at(self, sample_rate: float | None, rpm: Any) -> Self:
        """The layout in points for a signal of this rate and speed, if this one reads orders."""
        if not (self.reads_orders and sample_rate):
            return self
        seconds = self.seconds or self.window / (self.sample_rate or sample_rate)
        if rpm is not None and (hertz := np.mean(rpm) / 60) > 0:
            seconds = max(self.turns / hertz if self.turns else seconds, _SLOW_TURNS / hertz)
        window = max(FEWEST_POINTS, round(seconds * sample_rate))
        return type(self)(window, self.n_channels, sample_rate, self.channels, self.waveform)

    def suited_to(self, recording: Recording) -> Self:
        """Like ``at``. A short recording is one window, and another machine keeps its channels."""
        own = self.at(recording.sample_rate, recording.rpm)
        if own is self:
            return self
        if recording.n_samples >= WAVEFORM_WINDOW:
            own = dataclasses.replace(own, window=min(own.window, recording.n_samples))
        is_alike = recording.n_channels == self.n_channels
        if self.channels and recording.channels:
            is_alike = set(map(fold, self.channels)) <= set(map(fold, recording.channels))
        if is_alike or recording.bearing is None:
            return own
        names = tuple(recording.channels or ()) or None
        return dataclasses.replace(own, n_channels=recording.n_channels, channels=names)

    @property
    def names(self) -> tuple[str, ...]:
        """The channels' names, or their numbers if they have none."""
        return channel_names(self.channels, self.n_channels)

    def rate_for(self, sample_rate: float | None) -> float | None:
        """The rate at which to read: the model's, but process data keeps one that is near it."""
        if self.sample_rate and sample_rate and not self.waveform:
            near = abs(sample_rate / self.sample_rate - 1) <= ROUGH_RATE_TOLERANCE
            return sample_rate if near else self.sample_rate
        return self.sample_rate or sample_rate

    def fits(self, recording: Recording) -> bool:
        """Whether the recording holds one window."""
        if (own := self.suited_to(recording)) is not self:
            return own.fits(recording)
        rates = self.rate_for(recording.sample_rate), recording.sample_rate
        ratio = rates[0] / rates[1] if rates[0] and rates[1] else 1
        return math.ceil(recording.n_samples * ratio) >= self.window

    def conform(self, recording: Recording) -> Recording:
        """The recording with this layout's channels, in order, and at its rate."""
        if (own := self.suited_to(recording)) is not self:
            return own.conform(recording)
        with naming(recording.source or recording):
            signal = recording.signal
            order = self.channel_order(recording.channels, recording.n_channels)
            if order != list(range(len(signal))):
                signal = signal[order]
            signal = self.resampler(recording.sample_rate).whole(signal)
            if signal.shape[1] < self.window:
                raise ValueError(
                    f"gives {signal.shape[1]} points, fewer than a window of {self.window}"
                )
        rpm = recording.rpm
        if np.ndim(rpm):
            rpm = rpm[np.arange(signal.shape[1]) * len(rpm) // signal.shape[1]]
        rate, offset = self.rate_for(recording.sample_rate), recording.offset
        return dataclasses.replace(
            recording,
            signal=signal,
            rpm=rpm,
            sample_rate=rate,
            offset=offset / rate if offset and rate and not recording.sample_rate else offset,
            channels=self.names,
        )

    def channel_order(self, names: Sequence[str] | None, count: int) -> list[int]:
        """Where the model's channels are: by name or, if either side has none, by position."""
        if self.channels and names and tuple(names) != self.channels:
            return match_channels(names, self.channels)
        if count != self.n_channels:
            raise ValueError(f"has {count} channels, but the model has {self.n_channels}")
        return list(range(count))

    def resampler(self, sample_rate: float | None) -> Resampler:
        """From ``sample_rate`` to the model's. An unknown rate is taken to be the model's."""
        if self.sample_rate and not sample_rate:
            warnings.warn(
                f"a recording states no sample rate, so the model's {self.sample_rate:g} Hz is "
                "assumed; give sample_rate if it differs",
                stacklevel=2,
            )
        if sample_rate and not self.sample_rate:
            warnings.warn(
                f"the model was made without a sample rate, so {sample_rate:g} Hz is assumed to be "
                "the rate that it learned",
                stacklevel=2,
            )
        rate = self.rate_for(sample_rate)
        ratio = rate / sample_rate if rate and sample_rate else 1
        if ratio > 1 + 10 * RATE_TOLERANCE:
            raise ValueError(
                f"is sampled at {sample_rate:g} Hz, so it lacks the bandwidth of the model, which "
                f"needs at least {self.sample_rate:g} Hz"
            )
        return Resampler(ratio, waveform=self.waveform)


def count_points(length: Length, sample_rate: float | None, argument: str) -> int:
    """A window or stride in points."""
    if (points := to_points(length, sample_rate, argument)) < 1:
        raise ValueError(f"{argument} {length!r} is shorter than one point")
    return points
