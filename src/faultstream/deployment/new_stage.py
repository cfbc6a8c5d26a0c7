"""Adding a stage to a model from labelled recordings."""

import copy
import dataclasses
import hashlib
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from faultstream._utils.context import Context, join_contexts, take_context
from faultstream._utils.hold_out import held_out_count
from faultstream._utils.labels import named_healthy
from faultstream.core.checks import check_window_size
from faultstream.core.joined import JoinedWindows
from faultstream.core.learner import ContinualLearner
from faultstream.data.recording import Label, Recording
from faultstream.data.splitting import cell_of, group_by
from faultstream.data.windows import sliding_windows, window_context
from faultstream.deployment.alarms import are_suspect
from faultstream.deployment.layout import Layout
from faultstream.deployment.model import Model
from faultstream.machinery.inspection import recording_has_orders

# Set by hand, to bound the work. Windows overlap only until there are this many, or they hold
# this many values; all the data is covered in any case.
_ENOUGH_PER_RECORDING, _ENOUGH_PER_STAGE, _ENOUGH_VALUES = 400, 20_000, 2**26
_MOST_OVERLAP = 16
# Windows with orders are long and costly, so a trial takes only this many from each recording.
_ENOUGH_WITH_ORDERS = 2
_LOST_SHARE = 1e-3  # Set by hand: rounding that takes more of a channel's range matters.


class _Lesson(NamedTuple):
    """Recordings whose windows have one shape, with each one's stride and context."""

    recordings: Sequence[Recording]
    strides: list[int]
    contexts: list[Context]
    windows: JoinedWindows

    def up_to(self, ends: Mapping[Recording, int]) -> "_Lesson":
        """Only the windows that lie wholly before each recording's end, in points."""
        window = self.windows.shape[2]
        counts = [
            max(0, 1 + (ends[recording] - window) // stride)
            for recording, stride in zip(self.recordings, self.strides, strict=True)
        ]
        return self._replace(windows=self.windows.first(counts))

    def give(self, learner: ContinualLearner) -> None:
        windows, used = self.windows, np.flatnonzero(self.windows.counts).tolist()
        if not used:
            return
        recordings, counts = [self.recordings[n] for n in used], windows.counts[used].tolist()
        contexts = [take_context(self.contexts[n], slice(windows.counts[n])) for n in used]

        def per_window(values: list[Any]) -> np.ndarray:
            return np.repeat(np.array(values, dtype=object), counts)

        conditions = None
        if any(r.condition is not None for r in recordings):
            conditions = per_window(
                ["unstated" if r.condition is None else r.condition for r in recordings]
            )
        learner.learn(
            windows if learner.takes_joined_windows() else windows.copy(),
            per_window([recording.label for recording in recordings]),
            condition=conditions,
            context=join_contexts(contexts, counts),
        )


def fingerprint(recording: Recording) -> str:
    """Identifies the readings, whatever their file is called and however many digits it has."""
    rounded = np.ascontiguousarray(recording.signal, np.float32)
    digest = hashlib.sha256(rounded.data)
    if recording.signal.dtype == np.float32:
        return digest.hexdigest()
    lost = recording.signal - rounded
    if (np.ptp(lost, axis=1) > _LOST_SHARE * np.ptp(rounded, axis=1)).any():
        digest.update(lost.astype(np.float32, order="C").data)  # A small signal on a large offset.
    return digest.hexdigest()


def teach(model: Model, recordings: Sequence[Recording], healthy: Label | None) -> None:
    """Learn the recordings that are new as one stage, and note it in ``model.stages``."""
    learner, layout = model.learner, model.layout
    old_labels = list(getattr(learner, "labels_", ()))
    conformed = [
        _in_known_terms(model.layout.conform(r), learner) for r in _long_enough(recordings, model)
    ]
    new = _not_yet_learned(conformed, model)
    recordings = list(new.values())

    model.healthy = _healthy_label(model, [*old_labels, *(r.label for r in recordings)], healthy)
    if not old_labels and learner.get_params().get("healthy", "") is None:
        learner.set_params(healthy=model.healthy)
    resembled = [_resembled(model, r) if old_labels else None for r in recordings]
    lessons = _lessons(recordings, layout)
    tests = _try_held_out(model, recordings, lessons)
    for lesson in lessons:
        lesson.give(learner)
    learner.logbook_.merge_stages(len(lessons))

    model.stages[-1]["recordings"] = [
        _entry(recording, digest) | test | {"resembled": known}
        for (digest, recording), test, known in zip(new.items(), tests, resembled, strict=True)
    ]


def _long_enough(recordings: Sequence[Recording], model: Model) -> list[Recording]:
    """Without those shorter than a window, unless their label would be lost: they are refused."""
    safe = {cell_of(r) for r in recordings if model.layout.fits(r)}
    short = [r for r in recordings if cell_of(r) in safe and not model.layout.fits(r)]
    if short:
        names = ", ".join(dict.fromkeys(str(r.source or r) for r in short))
        message = f"left out as shorter than a window of {model.layout.window} points: {names}"
        warnings.warn(message, stacklevel=2)
    return [r for r in recordings if r not in short]


def _in_known_terms(recording: Recording, learner: ContinualLearner) -> Recording:
    """A manifest's text stands for the integer label or condition that a learner already has."""

    def known(value: Any, attribute: str) -> Any:
        own = (name for name in getattr(learner, attribute, ()) if str(name) == str(value))
        return None if value is None else next(own, value)

    return dataclasses.replace(
        recording,
        label=known(recording.label, "labels_"),
        condition=known(recording.condition, "conditions_"),
    )


def _not_yet_learned(recordings: Sequence[Recording], model: Model) -> dict[str, Recording]:
    seen = {e["fingerprint"]: (e["source"], e["label"], e["condition"]) for e in model.learned}
    new, repeated = {}, []
    for recording in recordings:
        digest, name = fingerprint(recording), recording.source or repr(recording)
        if digest not in seen:
            seen[digest], new[digest] = (name, recording.label, recording.condition), recording
            continue
        source, label, condition = seen[digest]
        if (label, condition) != (recording.label, recording.condition):
            raise ValueError(
                f"{name} has the same readings as {source}, which has the label {label!r} and "
                f"condition {condition!r}: correct the manifest, or undo a mislabelled stage"
            )
        repeated.append(name)
    if not new:
        raise ValueError("the model has already learned all these recordings, and is unchanged")
    if repeated:
        warnings.warn(f"skipped as already learned: {', '.join(repeated)}", stacklevel=2)
    return new


def _healthy_label(model: Model, labels: list[Any], given: Label | None) -> Label | None:
    labels = list(dict.fromkeys(labels))
    if given is None and model.healthy is not None:
        return model.healthy
    found = named_healthy(labels, given)
    if given is not None and not found:
        raise ValueError(f"healthy is {given!r}, which is not among the labels {labels}")
    return found[0] if len(found) == 1 else None


def _lessons(recordings: Sequence[Recording], layout: Layout) -> list[_Lesson]:
    """Machines whose windows differ in shape are learned in turn."""
    with_orders_first = sorted(
        recordings, key=lambda r: layout.reads_orders and not recording_has_orders(r)
    )
    alike = group_by(with_orders_first, lambda r: (r.n_channels, layout.suited_to(r).window))
    return [_lesson(some, *shape, layout) for shape, some in alike.items()]


def _lesson(recordings: Sequence[Recording], channels: int, window: int, layout: Layout) -> _Lesson:
    check_window_size(channels, window)
    per_stage = min(_ENOUGH_PER_STAGE, _ENOUGH_VALUES / (channels * window))
    enough = min(_ENOUGH_PER_RECORDING, per_stage / len(recordings))
    strides, contexts, windows = [], [], []
    for recording in recordings:
        spare = recording.n_samples - window
        stride = max(math.ceil(spare / enough), window // _MOST_OVERLAP, 1)
        if layout.reads_orders:  # Each window gives many frames, so few need overlap.
            stride = spare // max(1, round(spare / window)) if spare >= window / 2 else window
        # Unless they are cycles, windows of process data overlap, so that they never pass for some.
        longest = window if layout.waveform else max(1, window - 1)
        strides.append(window if layout.in_cycles else min(stride, longest))
        windows.append(sliding_windows(recording.signal, window, strides[-1]))
        contexts.append(window_context(recording, window, strides[-1]))
    return _Lesson(recordings, strides, contexts, JoinedWindows.of(windows))


def _resembled(model: Model, recording: Recording) -> Label | None:
    """Another label that most of the recording gets, unflagged, before it is learned."""
    rows = model.diagnose(recording, stride=_sparse_stride(model, recording))
    counts = rows["label"][
        ~rows["needs_review"] & (rows["label"] != recording.label)
    ].value_counts()
    return counts.index.tolist()[0] if 2 * counts.max() > len(rows) else None


def _sparse_stride(model: Model, recording: Recording) -> int:
    window = model.layout.suited_to(recording).window
    enough = _ENOUGH_WITH_ORDERS if model.layout.reads_orders else _ENOUGH_PER_RECORDING
    return window * (1 + recording.n_samples // window // enough)


def _try_held_out(
    model: Model, recordings: Sequence[Recording], lessons: list[_Lesson]
) -> list[dict[str, int]]:
    """Train a copy on part of the recordings, and count its answers on the rest of each."""
    layout, cuts = model.layout, _cuts(recordings, model.layout)
    trial = dataclasses.replace(model, learner=copy.deepcopy(model.learner))
    ends = {r: cuts.get(r, r.n_samples) for r in recordings}
    if layout.reads_orders:
        ends = {r: min(ends[r], _ENOUGH_WITH_ORDERS * layout.suited_to(r).window) for r in ends}
    for lesson in lessons if cuts else ():
        lesson.up_to(ends).give(trial.learner)
    tests = {r: {"held_out": 0, "right": 0, "suspect": 0} for r in recordings}
    for recording, cut in cuts.items():
        window = layout.suited_to(recording).window
        end, stride = recording.cut(cut), window if layout.in_cycles else max(1, window // 2)
        stride = _sparse_stride(trial, end) if layout.reads_orders else stride
        rows = trial.diagnose(end, stride=stride)
        tests[recording] = {
            "held_out": len(rows),
            "right": int((rows["label"] == end.label).sum()),
            "suspect": int(are_suspect(rows, trial.healthy).sum()),
        }
    return list(tests.values())


def _cuts(recordings: Sequence[Recording], layout: Layout) -> dict[Recording, int]:
    """Where testing begins: a cell's last recordings are held out whole, or its only one's end."""
    cuts: dict[Recording, int] = {}
    for cell in group_by(recordings, cell_of).values():
        points, window = cell[0].n_samples, layout.suited_to(cell[0]).window
        if len(cell) > 1:
            cuts |= dict.fromkeys(cell[-max(1, held_out_count(len(cell))) :], 0)
        elif points >= 2 * window:
            cut = points - max(window, held_out_count(points))
            cuts[cell[0]] = cut - cut % window if layout.in_cycles else cut
    return cuts


def _entry(recording: Recording, digest: str) -> dict[str, Any]:
    return {
        "source": recording.source,
        "label": recording.label,
        "condition": recording.condition,
        "asset": recording.asset,
        "points": recording.n_samples,
        "fingerprint": digest,
    }
