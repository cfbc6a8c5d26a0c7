"""The base of every learner that trains a network."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from faultstream._utils.context import Context, take_context
from faultstream._utils.devices import has_fast_bfloat16
from faultstream.core import training
from faultstream.core.checks import require_at_least
from faultstream.core.freezing import start_training
from faultstream.core.inputs import Backbone, Cached, Function, choose_pipeline
from faultstream.core.learner import ContinualLearner
from faultstream.core.phase import Phase
from faultstream.core.reuse import applied_once
from faultstream.core.stage import StageData
from faultstream.persistence.state import copied
from faultstream.preprocessing.transform import PlainTransform, declared
from faultstream.replay import Samples

# Tuned for speed on two CPU threads and an H100.
# A CPU is fastest while a network's maps stay in its cache, and a GPU with few, large calls.
_CPU_INPUTS_PER_BATCH, _GPU_INPUTS_PER_BATCH = 2**18, 2**23
_PROBED_WINDOWS = 8  # By hand: enough to show that a transform is random.


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralLearner(ContinualLearner):
    """A fixed transform, computed once per stage, feeds a network trained by the shared loop.

    Parameters
    ----------
    epochs : int
        The most epochs in any phase of training.
    batch_size : int
        The most windows in a batch. An epoch's batches are of nearly equal size.
    learning_rate : float
        The optimiser's.
    anneal : bool
        Lower the learning rate along a half cosine in each phase, unless ``schedule`` is given.
    optimizer : callable or None
        Makes each phase's optimiser as ``optimizer(weights, lr=...)``, in place of Adam: a class
        of ``torch.optim``, or a ``functools.partial`` of one.
    schedule : callable or None
        From the share of a phase's steps that are done to a factor on the learning rate.
    warm_up : float
        The learning rate rises linearly over this many steps of each phase or, if it is below 1,
        over this share of them.
    augment : callable, list of callable or None
        Changes each batch of raw windows at random, in training only. ``preprocessing`` has the
        usual ones, such as ``Jitter``.
    callbacks : sequence of callable
        Each is called as ``callback(learner, record)`` with an epoch's row of ``history_``, as
        soon as that epoch ends. They only watch, and are not saved.
    transform : callable or None
        From a batch of raw windows to the network's inputs, in place of the default. If it is a
        module with a ``fit(windows)`` method, the first stage fits it; it must give the right
        shape before that too. A ``preprocessing.Transform`` can also declare what it needs.
    precision : {"auto", "float32", "bfloat16"}
        Of the backbone in training. ``"auto"`` is bfloat16 for images on a CPU that has it, and
        float32 otherwise, on GPUs too.

    Attributes
    ----------
    transform_ : torch.nn.Module
        The transform in use.
    input_shape_ : tuple of int
        The shape of one transformed window.
    """

    epochs: int = 20
    batch_size: int = 32
    learning_rate: float = 1e-3
    anneal: bool = True
    optimizer: Callable[..., Optimizer] | None = None
    schedule: Callable[[float], float] | None = None
    warm_up: float = 0.0
    augment: Function | Sequence[Function] | None = None
    callbacks: Sequence[Callable[[Any, dict[str, Any]], object]] = ()
    transform: Function | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    fixed_settings = ContinualLearner.fixed_settings | {"transform", "backbone"}
    watchers = frozenset({"callbacks"})
    #: Whether a transform with weights is trained with the network.
    trains_transform: ClassVar[bool] = False
    transform_has_modes_ = False

    def default_transform(self) -> nn.Module:
        """The transform to use when none is given."""
        return choose_pipeline(self.window_shape_, waveform=self.is_waveform_)[0]

    def check_settings(self) -> None:
        super().check_settings()
        require_at_least(self, epochs=1, batch_size=2, learning_rate=0, warm_up=0)
        for name, given in {"augment": self._augmentations, "callbacks": self.callbacks}.items():
            if not isinstance(given, Sequence) or not all(map(_is_function, given)):
                raise ValueError(
                    f"{name} must be a list of functions or callable objects, got {given!r}"
                )
        if isinstance(self.optimizer, partial) and "lr" in self.optimizer.keywords:
            raise ValueError("give the optimizer's lr as the learner's learning_rate")

    def context_keys(self) -> tuple[str, ...]:
        return tuple(declared(self.transform_).needs)

    def build(self) -> None:
        given = self.default_transform() if self.transform is None else self.transform
        module = copy.deepcopy(given) if isinstance(given, nn.Module) else PlainTransform(given)
        self.transform_ = module.to(self.torch_device).eval()
        if not self.n_stages_:  # On loading, the shape is in the file.
            probe = torch.zeros(1, *self.window_shape_, device=self.torch_device)
            self.input_shape_ = tuple(self.to_inputs(probe, **self._example_context).shape[1:])

    def fit_preprocessing(self, stage: StageData) -> None:
        self.fit_transform_on(stage, slice(None))

    def fit_transform_on(self, stage: StageData, rows: np.ndarray | slice) -> None:
        """Fit the transform to some of a stage's windows.

        Parameters
        ----------
        stage : StageData
            The first stage.
        rows : ndarray or slice
            Which of its windows.
        """
        transform, samples = declared(self.transform_), stage.samples
        transform.fit(samples.values[rows], **take_context(samples.context, rows, transform.needs))
        if self.transform is not None:
            self._check_transform(samples)

    def to_inputs(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        """A batch of raw windows on the device, transformed.

        Parameters
        ----------
        windows : Tensor of shape (n, channels, time)
            The batch.
        **context : ndarray
            Its context, of which the transform gets what it declares.
        """
        transform = declared(self.transform_)
        needed = take_context(context, slice(None), transform.needs)
        values = windows if transform.takes_float64 else windows.float()
        return applied_once(transform, values, **needed).float()

    def cached_inputs(
        self, windows: Tensor, context: Context | None = None, *, learns: bool = False
    ) -> Cached:
        """All of ``windows`` transformed, on the device, to look up by row numbers.

        A lookup inside a training step applies ``augment`` first.

        Parameters
        ----------
        windows : Tensor of shape (n, channels, time)
            The raw windows.
        context : dict of ndarray, optional
            Their context.
        learns : bool
            The transform is being trained, so each lookup runs it again.
        """
        where = self.torch_device, self.windows_per_batch(), context
        return Cached(self.to_inputs, windows, *where, augment=self._augmentations, learns=learns)

    def make_backbone(self, backbone: Backbone) -> tuple[nn.Module, int]:
        """Build ``backbone`` for the inputs, on the device, and give the length of its vectors.

        Parameters
        ----------
        backbone : callable
            From the channel count to a new module.
        """
        module = None if isinstance(backbone, nn.Module) else backbone(self.input_shape_[0])
        if not isinstance(module, nn.Module):
            raise ValueError(
                "backbone must be a callable from the channel count to a new nn.Module, such as "
                f"`lambda channels: MyNetwork(channels)`; got {backbone!r}"
            )
        module = module.to(self.torch_device).eval()
        vectors = module(torch.zeros(2, *self.input_shape_, device=self.torch_device))
        if vectors.ndim != 2:
            raise ValueError(
                f"backbone must return vectors (n, features), got shape {tuple(vectors.shape)}"
            )
        return module, vectors.shape[1]

    def autocast(self) -> AbstractContextManager:
        """The context in which the backbone runs during a training step."""
        device = self.torch_device
        pays = has_fast_bfloat16(device) and len(self.input_shape_) == 3
        if self.precision == "bfloat16" or (self.precision == "auto" and pays):
            # Inside a caller's autocast, the cache would keep the first step's weights for good.
            return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)
        return nullcontext()

    def run_phase(self, phase: Phase) -> None:
        """Train for at most ``self.epochs``, and add the losses to ``history_``.

        Parameters
        ----------
        phase : Phase
            What to train, on which rows, and how.
        """
        phase.epochs = min(phase.epochs, self.epochs)
        for name in ("optimizer", "schedule", "warm_up"):
            if getattr(phase, name) is None:
                setattr(phase, name, getattr(self, name))

        def report(epoch: int, terms: dict[str, float]) -> None:
            record = {"stage": self.n_stages_, "phase": phase.name, "epoch": epoch, **terms}
            self.history_.append(record)
            for callback in self.callbacks:
                callback(self, dict(record))

        title = f"{type(self).__name__} stage {self.n_stages_}: {phase.name}"
        training.train(phase, progress=title if self.verbose else None, report=report)

    def on_device(self, array: object) -> Tensor:
        """An array, such as row numbers or labels, as a tensor on the device.

        Parameters
        ----------
        array : array-like
            The values.
        """
        return torch.as_tensor(array, device=self.torch_device)

    def windows_per_batch(self) -> int:
        limit = _GPU_INPUTS_PER_BATCH if self.torch_device.type == "cuda" else _CPU_INPUTS_PER_BATCH
        by_inputs = max(1, limit // math.prod(self.input_shape_))
        return min(by_inputs, super().windows_per_batch())

    @property
    def _augmentations(self) -> Sequence[Function]:
        given = self.augment or []
        return given if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]

    def _transform_learns(self) -> bool:
        """Whether the transform has weights to train, or works otherwise in training."""
        return self.transform_has_modes_ or any(
            w.requires_grad for w in self.transform_.parameters()
        )

    def _check_transform(self, samples: Samples) -> None:
        if self._transform_varies(samples, training=False):
            raise ValueError(
                "transform is random, so it would change the windows at prediction too: give the "
                "random part as augment=, which applies in training only"
            )
        self.transform_has_modes_ = self._transform_varies(samples, training=True)
        if not self.trains_transform and self._transform_learns():
            warnings.warn(
                f"{type(self).__name__} keeps its transform fixed and in evaluation mode. Freeze "
                "its weights with requires_grad_(False), and give any random part as augment=",
                stacklevel=6,
            )

    def _transform_varies(self, samples: Samples, *, training: bool) -> bool:
        """Whether a copy of the transform, in this mode, strays from the transform's outputs."""
        if self.torch_device.type == "meta":  # It has no values to compare.
            return False
        rows = np.arange(_PROBED_WINDOWS) % len(samples)
        probe, original = samples[rows].to(self.torch_device), self.transform_
        expected = self.to_inputs(probe.values.clone(), **probe.context)
        self.transform_ = copied(original)
        if training:
            start_training(self.transform_)
        stream = torch.get_rng_state()
        found = self.to_inputs(probe.values, **probe.context)
        self.transform_ = original
        draws = not stream.equal(torch.get_rng_state())
        return draws or not found.allclose(expected, atol=1e-5, equal_nan=True)


def _is_function(given: Any) -> bool:
    """A class such as ``Jitter`` is callable too, but only its instances take windows."""
    return callable(given) and not isinstance(given, type)
