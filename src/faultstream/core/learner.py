"""The interface that every strategy shares."""

import inspect
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from torch import Tensor

from faultstream._utils import labels
from faultstream._utils.context import Context, as_context, common_rate, take_context
from faultstream._utils.devices import own_precision, private_randomness, resolve_device
from faultstream._utils.docstrings import parameters_in, sharing, with_parameters
from faultstream._utils.labels import Label
from faultstream._utils.sensor_faults import channel_names, name_faults
from faultstream._utils.waveform import is_waveform
from faultstream.core.checks import as_windows, check_setting_types, require_at_least
from faultstream.core.joined import JoinedWindows, in_two_points
from faultstream.core.stage import StageData
from faultstream.data.bearing import FAULTS
from faultstream.persistence import model_file
from faultstream.persistence.encoding import encode
from faultstream.persistence.logbook import Logbook
from faultstream.persistence.state import copied, is_state, moved
from faultstream.replay import Samples

REVIEW_BELOW = 0.5  # Derived: under it, the label is more likely wrong than right.
_POINTS_PER_BATCH = 2**18  # Tuned for speed on two CPU threads.
Known = Mapping[str, Any] | None

takes_windows = sharing("""
    X : array or Tensor of shape (n, channels, time)
        Raw windows. For learning, give them in time order within each class and condition.
    y : array of shape (n,)
        A string or integer for each window.
    condition : str, int or array of shape (n,), optional
        The operating condition of all windows, or of each.
    validation : tuple, optional
        ``(X, y)`` or ``(X, y, context)``, for a learner that needs held-out windows. By default
        it holds out the last fifth of each class and condition.
    context : mapping, optional
        What else is known, such as ``sample_rate``, ``rpm``, ``bearing`` and ``recording``:
        each one value for all windows, or an array with one for each.
""")
_takes_batch = sharing("""
    stage : StageData
        The checked and numbered windows of one call of ``learn``.
    windows : Tensor of shape (n, channels, time)
        A batch of raw windows on the device.
    **context : ndarray
        The batch's rows of what ``context_keys`` names, where the caller gave it.
""")


def batch_size(shape: tuple[int, ...]) -> int:
    """How many windows of this shape to process at once outside training."""
    return min(1024, max(1, _POINTS_PER_BATCH // math.prod(shape)))


@dataclass(kw_only=True, eq=False, repr=False)
class ContinualLearner(ClassifierMixin, BaseEstimator, ABC):
    """A classifier of windows that learns in stages.

    A subclass writes ``learn_stage``, ``infer``, ``features`` and, if it has modules, ``build``.
    Its attributes that end in an underscore are its state: they are saved, moved between devices
    and rolled back when a stage fails.

    Parameters
    ----------
    random_state : int or None
        Seed of the learner's own random streams; ``None`` draws one.
    device : str or torch.device
        ``"cpu"``, ``"cuda"``, ``"cuda:N"``, or ``"auto"`` for CUDA when present.
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    labels_ : list
        The classes in order of arrival; a class's number is its position here.
    conditions_ : list
        The conditions, likewise.
    cells_ : list of tuple
        The (class number, condition number) pairs, likewise.
    is_waveform_ : bool
        Whether the first stage held a waveform, such as vibration, and not process data.
    history_ : list of dict
        For each epoch of training: the stage, the phase, the epoch and each loss term.
    logbook_ : Logbook
        When each stage was learned, and what it brought.

    Examples
    --------
    >>> import faultstream as fs
    >>> X = np.random.default_rng(0).normal(size=(40, 3, 10))
    >>> learner = fs.StreamingMDA().learn(X, ["normal"] * 40)
    >>> learner.learn(X + 5, ["leak"] * 40).predict(X[:2] + 5).tolist()
    ['leak', 'leak']
    """

    random_state: int | None = 0
    device: str | torch.device = "auto"
    verbose: bool = False

    #: The settings that only the first stage reads.
    fixed_settings: ClassVar[frozenset[str]] = frozenset({"random_state"})
    #: Whether it has an ``explain`` like that of ``StreamingMDA``, which reports then use.
    explains: ClassVar[bool] = False
    #: The settings that only watch. They are not saved, and clones share them.
    watchers: ClassVar[frozenset[str]] = frozenset()
    #: The settings that a study's ``settings`` do not reach, as they mean something else here.
    own_settings: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, **options: Any) -> None:
        """Add the inherited settings, and every default, to a built-in learner's docstring."""
        super().__init_subclass__(**options)
        if cls.__module__.startswith("faultstream."):
            entries = {
                name: (f"{kind.partition(', default')[0]}, default={getattr(cls, name)!r}", text)
                for base in reversed(cls.__mro__)
                if base.__module__.startswith("faultstream.")
                for name, (kind, text) in parameters_in(base.__doc__).items()
            }
            names = [*cls.__dataclass_fields__, *inspect.get_annotations(cls)]
            cls.__doc__ = with_parameters(cls.__doc__, dict.fromkeys(names), entries)

    # What a strategy writes.

    def context_keys(self) -> tuple[str, ...]:
        """The entries of the context that this learner gets. It is asked after ``build``."""
        return ()

    def build(self) -> None:
        """Create the modules and dataclasses of the state, on ``self.torch_device``.

        It runs before the first stage, and on loading with ``into``, where they are then filled
        with the saved values, whatever their sizes. ``window_shape_`` and the labels are known.
        """

    @_takes_batch
    def fit_preprocessing(self, stage: StageData) -> None:
        """Fit what stays fixed from the first stage on. It runs once, after ``build``."""

    @abstractmethod
    @_takes_batch
    def learn_stage(self, stage: StageData) -> None:
        """Update the state from one stage's data."""

    @abstractmethod
    @_takes_batch
    def infer(self, windows: Tensor, **context: np.ndarray) -> dict[str, Tensor]:
        """Diagnose a batch of raw windows on the device.

        Returns ``"probabilities"``, with columns in the order of ``labels_``, and any further
        columns for ``diagnose``. ``"needs_review"`` replaces the default rule,
        ``"condition"`` holds condition numbers, and ``"sensor_fault"`` a code for each channel.
        """

    @abstractmethod
    @_takes_batch
    def features(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        """Vectors for a batch of raw windows on the device."""

    @_takes_batch
    def classify(self, windows: Tensor, **context: np.ndarray) -> dict[str, Tensor]:
        """As much of ``infer`` as ``predict`` needs, where the rest is costly."""
        return self.infer(windows, **context)

    def reads_orders(self) -> bool:
        """Whether, given their rate, speed and bearing, it takes windows of any shape."""
        return False

    def takes_joined_windows(self) -> bool:
        """Whether a stage's windows may stay views of recordings, which it reads in batches."""
        return False

    def similarity_graph(self) -> pd.DataFrame:
        """The similarity of each pair of known conditions; empty unless the learner measures it."""
        return pd.DataFrame()

    def is_continuous(self) -> bool:
        """Whether rounding barely moves the probabilities. A forest's votes can flip."""
        return True

    def check_settings(self) -> None:
        """Raise ``ValueError`` for a bad setting. It runs before each stage."""
        check_setting_types(self)
        require_at_least(self, random_state=0)

    # What users call.

    @takes_windows
    def learn(
        self,
        X: Any,
        y: Any,
        *,
        condition: Any = None,
        validation: Any = None,
        context: Known = None,
    ) -> Self:
        """Learn one more stage. If that fails or is interrupted, the learner stays as it was."""
        with self._transaction(keep_state=True):
            self._learn(X, y, condition, validation, context)
        return self

    @takes_windows
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        condition: Any = None,
        validation: Any = None,
        context: Known = None,
    ) -> Self:
        """Forget everything, then ``learn``."""
        with self._transaction(keep_state=False):
            self._learn(X, y, condition, validation, context)
        return self

    @takes_windows
    def predict(self, X: Any, *, context: Known = None) -> np.ndarray:
        """The most probable label of each window."""
        best = self.predict_proba(X, context=context).argmax(1)
        return self.classes_[best]

    @takes_windows
    def predict_proba(self, X: Any, *, context: Known = None) -> np.ndarray:
        """Probabilities ``(n, classes)``, with columns in the order of ``classes_``."""
        return self._columns(self.classify, X, context)["probabilities"]

    @takes_windows
    def diagnose(
        self, X: Any, *, context: Known = None, with_probabilities: bool = False
    ) -> pd.DataFrame:
        """A row per window: ``label``, ``confidence``, ``needs_review`` and the method's own.

        Parameters
        ----------
        with_probabilities : bool, default=False
            End with a column ``p(label)`` for each of ``classes_``.
        """
        return pd.DataFrame(self._diagnosis(X, context, with_probabilities))

    @takes_windows
    def diagnose_as_arrays(self, X: Any, *, context: Known = None) -> dict[str, np.ndarray]:
        """The columns of ``diagnose``. For one window, a table costs a third as much again."""
        if type(self).diagnose is ContinualLearner.diagnose:
            return self._diagnosis(X, context, with_probabilities=False)
        overridden = self.diagnose(X, context=context)
        return {name: overridden[name].to_numpy() for name in overridden}

    def _diagnosis(self, X: Any, context: Known, with_probabilities: bool) -> dict[str, np.ndarray]:
        columns = self._columns(self.infer, X, context)
        probabilities = columns.pop("probabilities")
        if with_probabilities:
            columns |= {f"p({y})": p for y, p in zip(self.classes_, probabilities.T, strict=True)}
        confidence = probabilities.max(1)
        if "condition" in columns:
            columns["condition"] = labels.to_array(self.conditions_)[columns["condition"]]
        if "sensor_fault" in columns:
            names = channel_names(
                (self.logbook_.layout or {}).get("channels"), self.window_shape_[0]
            )
            columns["sensor_fault"] = name_faults(columns["sensor_fault"], names)
        if "bearing_fault" in columns:
            columns["bearing_fault"] = np.array([*FAULTS, ""])[columns["bearing_fault"]]
        common = {
            "label": self.classes_[probabilities.argmax(1)],
            "confidence": confidence,
            "needs_review": confidence < REVIEW_BELOW,
        }
        return common | columns

    @takes_windows
    def embed(self, X: Any, *, context: Known = None) -> np.ndarray:
        """The learner's feature vector for each window."""
        return self.map_windows(
            lambda batch, **known: {"": self.features(batch, **known)}, X, context
        )[""]

    @takes_windows
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, context: Known = None) -> float:
        """The share of windows that get their label.

        Parameters
        ----------
        sample_weight : array of shape (n,), optional
            How much each window counts.
        """
        predicted = self.predict(X, context=context).tolist()
        truth = labels.as_labels(y, len(predicted), "y")
        labels.refuse_lookalikes([*self.labels_, *dict.fromkeys(truth)], "y")
        correct = [one == other for one, other in zip(predicted, truth, strict=True)]
        return float(np.average(correct, weights=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and state to one file, atomically. ``faultstream.load`` reads it.

        Parameters
        ----------
        path : str or path
            The model file.
        """
        settings = {k: v for k, v in self.get_params(deep=False).items() if k not in self.watchers}
        model_file.write(path, type(self), settings, self._state())

    def stored_bytes(self) -> int:
        """The size of the arrays in the state: weights, memory and statistics."""
        tensors: dict[str, Tensor] = {}
        encode(self._state(), tensors, "state")
        return sum(tensor.nbytes for tensor in tensors.values())

    def set_params(self, **params: Any) -> Self:
        """Change settings. A new ``device`` takes the state along.

        Parameters
        ----------
        **params : any
            The settings, by name. What the first stage built from them stays until ``fit``.
        """
        target = resolve_device(params["device"]) if "device" in params else None
        super().set_params(**params)
        if target is not None and self.__sklearn_is_fitted__():
            self.__dict__ |= moved(self._state(), target) | {"torch_device": target}
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The known labels, sorted."""
        self._require_fitted()
        return labels.to_array(self.labels_)[labels.sorting_order(self.labels_)]

    # Shared machinery.

    @takes_windows
    def map_windows(
        self, function: Callable[..., dict[str, Tensor]], X: Any, context: Known = None
    ) -> dict[str, np.ndarray]:
        """Check ``X``, apply ``function`` to its batches on the device, and join the results.

        Parameters
        ----------
        function : callable
            Takes what ``infer`` takes, and returns named tensors with a row per window.
        """
        self._require_fitted()
        windows = as_windows(X, self._fixed_shape)
        batch = min(self.windows_per_batch(), batch_size(windows.shape[1:]))
        known = self._declared(as_context(context, len(windows)))
        with torch.inference_mode(), own_precision():
            parts = [
                function(windows[rows].to(self.torch_device), **take_context(known, rows))
                for rows in (slice(start, start + batch) for start in range(0, len(windows), batch))
            ]
        return {name: torch.cat([part[name] for part in parts]).cpu().numpy() for name in parts[0]}

    def windows_per_batch(self) -> int:
        """How many windows to process at once outside training."""
        return batch_size(self.window_shape_)

    def __sklearn_clone__(self) -> Self:
        settings = self.get_params(deep=False).items()
        return type(self)(
            **{k: v if k in self.watchers else clone(v, safe=False) for k, v in settings}
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_stages_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    @property
    def _fixed_shape(self) -> tuple[int, ...] | None:
        return None if self.reads_orders() else self.window_shape_

    def _declared(self, context: Context) -> Context:
        return take_context(context, slice(None), self.context_keys())

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"this {type(self).__name__} has not learned anything yet; call learn(X, y) first"
            )

    def _columns(
        self, function: Callable[..., dict[str, Tensor]], X: Any, context: Known
    ) -> dict[str, np.ndarray]:
        columns = self.map_windows(function, X, context)
        probabilities = columns["probabilities"][:, labels.sorting_order(self.labels_)]
        overflowed = np.flatnonzero(~np.isfinite(probabilities).all(1))
        if len(overflowed):
            raise ValueError(
                f"window {overflowed[0]} of X gives non-finite probabilities; check it for "
                "values far outside the training range"
            )
        probabilities = probabilities.astype(np.float64)
        return columns | {"probabilities": probabilities / probabilities.sum(1, keepdims=True)}

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if is_state(name)}

    @contextmanager
    def _transaction(self, *, keep_state: bool) -> Iterator[None]:
        """Work on a copy of the state, which replaces the original only on success."""
        before = self.__dict__
        working = {name: value for name, value in before.items() if not is_state(name)}
        try:
            self.__dict__ = working | (copied(self._state()) if keep_state else {})
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _learn(self, X: Any, y: Any, condition: Any, validation: Any, context: Known) -> None:
        self.check_settings()
        is_first = not self.__sklearn_is_fitted__()
        is_joined = isinstance(X, JoinedWindows)
        checked = as_windows(
            X.sample() if is_joined else X, None if is_first else self._fixed_shape
        )
        windows = cast(Tensor, X) if is_joined else checked
        known = as_context(context, len(windows))
        if is_first:
            self._start(checked, known)
        stage = self._number(windows, y, condition, validation)
        torch_seed = int(stage.rng.integers(2**63))
        with private_randomness(torch_seed, self.torch_device), own_precision(), torch.no_grad():
            if is_first:
                self._example_context = take_context(known, slice(1))
                self.build()
                del self._example_context
            stage = replace(
                stage,
                samples=replace(stage.samples, context=self._declared(known)),
                validation_context=self._declared(stage.validation_context),
            )
            if is_first:
                self.fit_preprocessing(stage)
            self.learn_stage(stage)
        self.n_stages_ += 1
        self.logbook_.add_stage(
            # The logbook notes only levels.
            X.mapped(in_two_points, batch_size(X.shape[1:]), "levels") if is_joined else windows,
            {self.labels_[n]: stage.samples.labels == n for n in np.unique(stage.samples.labels)},
            new_labels=self.labels_[stage.n_old_classes :],
            new_conditions=self.conditions_[stage.n_old_conditions :],
        )

    def _start(self, windows: Tensor, context: Context) -> None:
        self.torch_device = resolve_device(self.device)
        self.window_shape_: tuple[int, ...] = tuple(windows.shape[1:])
        self.is_waveform_ = is_waveform(windows.numpy(force=True), common_rate(context))
        self.logbook_ = Logbook(self.is_waveform_)
        self.seed_ = int(np.random.default_rng(self.random_state).integers(2**63))
        self.n_stages_: int = 0
        self.labels_: list[Label] = []
        self.conditions_: list[Label | None] = []
        self.cells_: list[tuple[int, int]] = []
        self.history_: list[dict[str, Any]] = []

    def _number(self, windows: Tensor, y: Any, condition: Any, validation: Any) -> StageData:
        n_old = len(self.labels_), len(self.conditions_), len(self.cells_)
        given: list[Any]
        if condition is None:
            given = [None] * len(windows)
        elif np.ndim(condition) == 0:
            given = [labels.as_label(condition, "condition")] * len(windows)
        else:
            given = labels.as_labels(condition, len(windows), "condition")
        classes = labels.enrol(self.labels_, labels.as_labels(y, len(windows), "y"))
        conditions = labels.enrol(self.conditions_, given)
        labels.refuse_lookalikes(self.labels_, "y")
        labels.refuse_lookalikes(self.conditions_, "condition")
        pairs = list(zip(classes.tolist(), conditions.tolist(), strict=True))
        checked, checked_context = self._number_validation(validation, tuple(windows.shape[1:]))
        return StageData(
            self.n_stages_,
            Samples(windows, classes, conditions, labels.enrol(self.cells_, pairs)),
            checked,
            *n_old,
            # Each stage has its own stream, so a saved model needs no generator state.
            np.random.default_rng([self.seed_, self.n_stages_]),
            checked_context,
        )

    def _number_validation(
        self, validation: Any, shape: tuple[int, ...]
    ) -> tuple[tuple[Tensor, Any] | None, Context]:
        if validation is None:
            return None, {}
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise ValueError("validation must be a pair (X, y), or (X, y, context)")
        windows = as_windows(validation[0], shape, "validation X")
        known = list(self.labels_)
        classes = labels.enrol(known, labels.as_labels(validation[1], len(windows), "validation y"))
        if unknown := known[len(self.labels_) :]:
            raise ValueError(f"validation y has labels that were never in y: {unknown}")
        return (windows, classes), as_context((*validation, None)[2], len(windows))
