"""What learning, diagnosing and evaluating have to say, as tables and as text."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from faultstream._utils.labels import Label
from faultstream._utils.tables import to_text
from faultstream._utils.text import fold
from faultstream.deployment.history import held_out_share, news_of, percent, summary
from faultstream.deployment.model import Model


class _Suspects(ABC):
    """How many healthy and faulty windows were suspect, with each recording counting equally."""

    @property
    def healthy_suspect(self) -> float | None:
        """Percent of the healthy windows tested that have a fault's label or need review."""
        return self._suspect(are_healthy=True)

    @property
    def faults_found(self) -> float | None:
        """Percent of the faulty windows tested that have a fault's label or need review."""
        return self._suspect(are_healthy=False)

    @abstractmethod
    def _tested(self) -> tuple[Label | None, Iterable[tuple[Label, float | None]]]:
        """The healthy label, and each recording's label and percent of suspect windows."""

    def _suspect(self, are_healthy: bool) -> float | None:
        healthy, recordings = self._tested()
        own = [
            share
            for label, share in recordings
            if share is not None and (fold(label) == fold(healthy)) == are_healthy
        ]
        return fmean(own) if own and healthy is not None else None


@dataclass(repr=False)
class Update(_Suspects):
    """The outcome of ``learn``: the ``model`` as saved, and its newest stage."""

    model: Model

    @property
    def accuracy(self) -> float | None:
        """Percent of held-out windows right; None if there are none, or only one label to give."""
        return self._accuracy(self._entries)

    @property
    def harms(self) -> list[tuple[Label, Label]]:
        """Pairs of a label just learned and a known one that its windows had until now."""
        pairs = [(entry["label"], entry["resembled"]) for entry in self._entries]
        return list(dict.fromkeys(pair for pair in pairs if pair[1] is not None))

    @property
    def _entries(self) -> list[dict[str, Any]]:
        return self.model.stages[-1]["recordings"]

    def _accuracy(self, entries: list[dict[str, Any]]) -> float | None:
        return held_out_share(entries) if len(self.model.learner.labels_) > 1 else None

    def _tested(self) -> tuple[Label | None, Iterable[tuple[Label, float | None]]]:
        shares = [(entry["label"], held_out_share([entry], "suspect")) for entry in self._entries]
        return self.model.healthy, shares

    def __repr__(self) -> str:
        stage = self.model.stages[-1]
        table = pd.DataFrame(
            {key: entry[key] or "" for key in ("source", "condition")}
            | {
                "label": entry["label"],
                "held-out windows": entry["held_out"],
                "accuracy": percent(self._accuracy([entry])),
                "suspect": percent(held_out_share([entry], "suspect")),
            }
            for entry in self._entries
        )
        score = "No recording is two windows long, so none could be tested on a held-out end."
        if table["held-out windows"].any():
            score = (
                "Held out: the last recordings of each label and condition, or the only one's end."
                f"\n{_scores(self.accuracy, self.healthy_suspect, self.faults_found)}\n"
                "This flatters a model until it is tried on other days and machines: use evaluate."
            )
        for new, known in self.harms:
            score += (
                f"\nWarning: this update may harm {known!r}, since most of a recording of {new!r} "
                "looked just like it. Check both with evaluate; undo takes the update back."
            )
        layout = self.model.layout
        if layout.waveform and not layout.reads_orders and len(self.model.stages) == 1:
            score += (
                "\nIf this is a bearing's vibration: with rpm, bearing and windows of five turns "
                "or more, a new StreamingMDA would also name faults on other machines and speeds."
            )
        return (
            f"Learned stage {len(self.model.stages)}. New: {news_of(stage)}.\n"
            f"{summary(self.model.learner, self.model.layout)}\n\n{to_text(table)}\n\n{score}"
        )


@dataclass(repr=False)
class Evaluation(_Suspects):
    """The outcome of ``evaluate``.

    ``recordings`` has a row each: ``recording``, ``asset``, ``label``, ``diagnosis`` (the most
    frequent), ``windows``, ``accuracy``, ``needs_review`` and ``suspect`` in percent of the
    windows, and ``learned``, which is true if the model was trained on these very readings. A
    model that knows one label has no accuracy.
    """

    recordings: pd.DataFrame
    healthy: Label | None = None

    @property
    def accuracy(self) -> float:
        """Percent of windows right, with each recording counting equally."""
        return float(self.recordings["accuracy"].mean())

    def _tested(self) -> tuple[Label | None, Iterable[tuple[Label, float | None]]]:
        return self.healthy, zip(self.recordings["label"], self.recordings["suspect"], strict=True)

    @property
    def assets(self) -> pd.DataFrame:
        """A row per asset, averaged over its recordings."""
        return self.recordings.groupby("asset", as_index=False, sort=False).agg(
            recordings=("label", "size"),
            accuracy=("accuracy", "mean"),
            needs_review=("needs_review", "mean"),
        )

    def __repr__(self) -> str:
        parts = [to_text(self.recordings)]
        if (self.recordings["asset"] != "").any():
            parts.append(to_text(self.assets))
        scores = _scores(self.accuracy, self.healthy_suspect, self.faults_found)
        total = f"The mean over {len(self.recordings)} recordings. {scores}"
        if learned := self.recordings["learned"].sum():
            total += f"\nThe model was trained on {learned} of them, which flatters it."
        return "\n\n".join([*parts, total])


def _scores(accuracy: float | None, healthy_suspect: float | None, found: float | None) -> str:
    named = {
        "Accuracy": accuracy,
        "Healthy windows suspect": healthy_suspect,
        "Faults found": found,
    }
    known = {name: v for name, v in named.items() if v is not None and not math.isnan(v)}
    return " ".join(f"{name}: {percent(value)}." for name, value in known.items())


def verdict(windows: pd.DataFrame) -> str:
    """One line on the diagnosed windows of a recording."""
    shares = windows["label"].value_counts(normalize=True).head(3)
    labels = ", ".join(f"{label} {share:.0%}" for label, share in shares.items())
    flagged = windows["needs_review"].mean()
    headline = "needs review" if flagged >= 0.5 else shares.index[0]
    if flagged < 0.5 and shares.iloc[0] < 0.8:
        headline = f"mixed, most often {headline}"
    line = f"{headline} ({len(windows)} windows: {labels}; {flagged:.0%} flagged for review)"
    unusual = windows["unusual_level"][windows["unusual_level"] != ""]
    if len(unusual) >= len(windows) / 2:
        line += f". The level of {unusual.mode()[0]!r} is far from that learned: check its units"
    faults = windows.get("sensor_fault", unusual[:0])
    if (faults != "").any():
        line += f". Sensor fault: {faults[faults != ''].mode()[0]}"
    return line
