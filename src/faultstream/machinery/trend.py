"""A machine's health over its life, from dated snapshots and with no model."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import torch

from faultstream.data.bearing import FAULTS
from faultstream.data.recording import Recording
from faultstream.machinery.inspection import analyse, recording_has_orders, windows_in_turns

if TYPE_CHECKING:
    from faultstream._utils.figure import Figure

# Tuned on simulated lives, by benchmarks/bearing_constants.py. An indicator is high this many
# spreads above the median of the healthy snapshots before it. A least spread keeps a trifling rise
# quiet, and the most, a multiple of the least, keeps a slow one from hiding for ever.
_SPREADS, _LOG_SPREAD, _EVIDENCE_SPREAD, _MOST_SPREAD = 4, 0.05, 0.5, 4
# The rest were set by hand. An alarm is one indicator high in this many snapshots in a row.
_IN_A_ROW, FEWEST_BEFORE = 3, 5
_DOUBT = 3  # Few snapshots understate a spread: from this many, it is doubled.
_BLOCKS = 15  # Kurtosis is the median of these, since one stray knock would rule the whole.
_LEVELS = ("rms", "sharpness", "kurtosis")
_MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True, eq=False, repr=False)
class Trend:
    """What ``health_trend`` found. ``print`` describes it.

    Attributes
    ----------
    snapshots : DataFrame
        A row for each, in time order: ``recording``, ``timestamp``, ``hours`` from the first;
        the ``rms``, ``sharpness`` (the RMS of the steps between samples) and ``kurtosis`` of its
        highest channel; the evidence for each bearing fault, or NaN; ``damage``, the largest rise
        of any of those, where 1 is the limit; ``alarm``; and the ``fault`` whose evidence rose.
    """

    snapshots: pd.DataFrame

    @classmethod
    def of(cls, snapshots: Iterable[Recording]) -> Self:
        """Judge each snapshot against the healthy ones before it.

        Parameters
        ----------
        snapshots : iterable of Recording
            Of one machine, each with ``started``, in any order. One is held at a time.
        """
        rows = sorted(map(_measure, snapshots), key=lambda row: row["timestamp"])
        if len(rows) <= FEWEST_BEFORE:
            raise ValueError(f"a trend needs over {FEWEST_BEFORE} snapshots, got {len(rows)}")
        if len({row["rms"].shape for row in rows}) > 1:
            raise ValueError("the snapshots have different numbers of channels: choose channels")
        table = pd.DataFrame(rows)
        levels = np.hstack([np.stack(table[name].tolist()) for name in _LEVELS])
        evidence = table[list(FAULTS)].to_numpy()
        rises = _rises(np.log(levels.clip(min=1e-30)), evidence)
        has_risen, damage, alarm = rises[:, -len(FAULTS) :] >= 1, rises.max(1), _in_alarm(rises)
        hours = (table["timestamp"] - table["timestamp"][0]) / pd.Timedelta(hours=1)
        table.insert(2, "hours", hours)
        table[list(_LEVELS)] = table[list(_LEVELS)].map(np.max)
        strongest = np.where(has_risen, evidence, -np.inf).argmax(1)
        fault = np.where(alarm & has_risen.any(1), np.take(FAULTS, strongest), "")
        return cls(table.assign(damage=damage, alarm=alarm, fault=fault))

    @property
    def onset(self) -> datetime | None:
        """When the first alarm began, if any did."""
        return next(iter(self.snapshots["timestamp"][self.snapshots["alarm"]]), None)

    @property
    def fault(self) -> str | None:
        """The bearing fault that the alarms name most often, if they name any."""
        named = self.snapshots["fault"]
        return next(iter(named[named != ""].mode()), None)

    def plot(self) -> "Figure":
        """The level, the evidence for each fault and the damage over time, with the alarms."""
        from faultstream._utils.figure import Figure

        table = self.snapshots.set_index("hours")
        panels = {"RMS": ["rms"], "evidence": list(FAULTS), "damage (1 is the limit)": ["damage"]}
        panels = {
            name: columns for name, columns in panels.items() if table[columns].any(axis=None)
        }
        figure = Figure(figsize=(10, 1 + 1.8 * len(panels)), layout="constrained")
        axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for ax, (name, columns) in zip(axes, panels.items(), strict=True):
            ax.plot(table[columns], label=columns, color=None if columns[1:] else "0.15")
            shading = {"color": "C3", "alpha": 0.1, "transform": ax.get_xaxis_transform()}
            ax.fill_between(table.index, 0, 1, where=table["alarm"], linewidth=0, **shading)
            ax.set_ylabel(name)
            if columns[1:]:
                ax.legend(ncols=len(columns), frameon=False, loc="upper left")
        axes[-1].axhline(1, color="C3", linestyle="--", linewidth=1)
        axes[-1].set_xlabel(f"hours from {table['timestamp'].iloc[0]:%Y-%m-%d %H:%M}")
        figure.suptitle(repr(self))
        return figure

    def __repr__(self) -> str:
        table = self.snapshots
        span = f"{len(table)} snapshots over {table['hours'].iloc[-1]:.4g} hours"
        if self.onset is None:
            doubt = ", but the last is high: take more" if table["damage"].iloc[-1] >= 1 else ""
            return f"{span}. No alarm{doubt}."
        name = f"Fault: {self.fault}" if self.fault else "No bearing order rose"
        if table["outer"].isna().all():
            name = "With rpm and bearing, the fault could be named"
        hour = table["hours"][table["alarm"]].iloc[0]
        return f"{span}. Onset at hour {hour:.4g} ({self.onset:%Y-%m-%d %H:%M}). {name}."


def _measure(snapshot: Recording) -> dict:
    if snapshot.started is None:
        raise ValueError(
            f"{snapshot.source or snapshot} has no date: name the file by its time, as in "
            "2024-03-01T10-30-00.csv, or give the recording started="
        )
    centred = snapshot.signal - snapshot.signal.mean(1, keepdims=True, dtype=float)
    blocks = np.array_split(centred**2, min(_BLOCKS, snapshot.n_samples), axis=1)
    kurtoses = [(each**2).mean(1) / (each.mean(1) ** 2).clip(min=1e-300) for each in blocks]
    levels = centred.std(1), np.diff(centred).std(1), np.median(kurtoses, axis=0)
    evidence = np.full(len(FAULTS), np.nan)
    if recording_has_orders(snapshot):
        matches = [analyse(window)[1] for window in windows_in_turns(snapshot)]
        evidence = np.median([match.evidence[0].tolist() for match in matches], axis=0)
    elif snapshot.bearing is not None:
        message = "naming a fault needs sample_rate, rpm and snapshots of five turns or more"
        warnings.warn(message, stacklevel=2)
    row = {"recording": snapshot.source, "timestamp": snapshot.started}
    return row | dict(zip((*_LEVELS, *FAULTS), (*levels, *evidence), strict=True))


def _rises(log_levels: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Each indicator's rise over the healthy snapshots before it, where 1 is the limit.

    Only rises count, so running in is quiet. So is a steady drift, since the spread of all the
    past grows as fast as the drift moves away from its median.
    """
    values = np.hstack([log_levels, evidence])
    counts = log_levels.shape[1], evidence.shape[1]
    least = np.repeat([_LOG_SPREAD, _EVIDENCE_SPREAD], counts)
    rises = np.zeros_like(values)
    for now in range(FEWEST_BEFORE, len(values)):
        healthy = np.flatnonzero(~(rises[:now] >= 1).any(1))
        past = values[healthy[:: 1 + len(healthy) // 500]]
        centre = _median(past)
        spread = _MAD_TO_DEVIATION * _median(np.abs(past - centre))
        spread = spread.clip(least, _MOST_SPREAD * least) * (1 + _DOUBT / len(healthy))
        rises[now] = (values[now] - centre) / spread / _SPREADS
    return np.nan_to_num(rises)


def _in_alarm(rises: np.ndarray) -> np.ndarray:
    """Which snapshots are in a run of high ones.

    Runs are counted by indicator, or a stray rise of one would date another's alarm.
    """
    from scipy.ndimage import binary_opening

    return np.asarray(binary_opening(rises >= 1, np.ones((_IN_A_ROW, 1))).any(1))


def _median(values: np.ndarray) -> np.ndarray:
    """Of each column's numbers. NumPy's own warns of a column that has none."""
    return torch.from_numpy(values).nanquantile(0.5, dim=0).numpy()
