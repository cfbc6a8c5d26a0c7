"""The base of strategies that are a loss function."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from faultstream._utils.docstrings import sharing
from faultstream.core.batch import Batch, Pool
from faultstream.core.checks import require_at_least
from faultstream.core.first_stage import train_once
from faultstream.core.heads import Classifier, LinearHead
from faultstream.core.inputs import Backbone, choose_pipeline
from faultstream.core.losses import membership
from faultstream.core.neural import NeuralLearner
from faultstream.core.phase import Phase, Terms
from faultstream.core.reuse import applied_once
from faultstream.core.stage import StageData
from faultstream.core.training import backward
from faultstream.persistence.state import trainable_in
from faultstream.preprocessing import ChannelScaler
from faultstream.replay import ExemplarRule, Samples, choose_exemplars, quotas

_in_hooks = sharing("""
    batch : Batch
        The rows of one step.
    optimizer : torch.optim.Optimizer
        Of all the weights, with their gradients cleared and this step's learning rate.
    n_features : int
        The length of the backbone's vectors.
    features : Tensor of shape (n, n_features)
        The backbone's vectors.
    epoch : int
        Its number, from 0.
    rows : ndarray
        Row numbers of the pool.
""")


class _NoMemory:
    """Defaults that become settings only in a subclass that declares them.

    Parameters
    ----------
    memory_size : int
        The most windows to keep.
    exemplars : {"herding", "marginal", "random"} or callable
        The rule that picks them.
    """

    memory_size: int = 0
    exemplars: ExemplarRule = "herding"


@dataclass(kw_only=True, eq=False, repr=False)
class GradientLearner(_NoMemory, NeuralLearner):
    """A backbone and a growing head, trained on the loss that a subclass writes.

    Declare ``memory_size: int = 500`` in the subclass to get a memory: it is shared equally among
    the cells, filled by the ``exemplars`` rule and trained on together with the new data.

    During a stage, ``self.stage``, ``self.pool``, ``self.teacher`` and ``self.epoch`` are set.
    Every module or ``nn.Parameter`` that the learner holds is trained if the loss uses it, and
    so is a ``transform`` with weights. ``requires_grad_(False)`` freezes a part, batch norm too.

    Parameters
    ----------
    backbone : callable or None
        From the channel count to a module that returns vectors. It gets scaled raw windows
        unless ``transform`` is given too.
    patience : int or None
        Hold out validation windows, and stop after this many epochs without a lower cross-entropy
        on them. By default every window is trained on, for all the epochs.
    online : bool
        Make a single pass over each stage's windows, whatever ``epochs`` is. A reservoir is
        offered each batch straight after its step.
    shuffle : bool
        Train on the new windows in a random order. If False they keep the order given.

    Attributes
    ----------
    network_ : Classifier
        The ``backbone`` and ``head``.
    memory_ : Samples
        The raw windows kept from earlier stages.

    Examples
    --------
    >>> class Smoothed(GradientLearner):
    ...     def loss(self, batch):
    ...         return {"smoothed": cross_entropy(batch.logits, batch.labels, label_smoothing=0.1)}
    >>> X = np.random.default_rng(0).normal(size=(8, 3, 10))
    >>> list(Smoothed(epochs=1).learn(X, [0, 1] * 4).history_[0])
    ['stage', 'phase', 'epoch', 'smoothed']
    """

    backbone: Backbone | None = None
    patience: int | None = None
    online: bool = False
    shuffle: bool = True

    trains_transform = True
    #: Whether the first stage is just ``FineTune``'s, so that a study can train it once for all.
    plain_first_stage = False

    @abstractmethod
    @_in_hooks
    def loss(self, batch: Batch) -> Terms:
        """Named scalar terms, already weighted. Their sum is minimised."""

    # Hooks, in the order in which they run.

    @_in_hooks
    def make_head(self, n_features: int) -> LinearHead:
        """The head, still without outputs."""
        return LinearHead(n_features)

    def n_outputs(self) -> int:
        """How many outputs the head grows to."""
        return len(self.labels_)

    def before_training(self) -> None:
        """Prepare a stage. The teacher is frozen and the head has grown."""

    def training_rows(self) -> np.ndarray:
        """The pool's rows to train on: by default the memory and the new data.

        A row that is repeated is trained on that often in each epoch. With none, nothing trains.
        """
        return np.arange(len(self.pool.samples))

    @_in_hooks
    def step(self, batch: Batch, optimizer: Optimizer) -> Terms:
        """One update, which a method may take over. It returns the terms for ``history_``."""
        terms = backward(self.loss(batch))
        optimizer.step()
        return terms

    @_in_hooks
    def after_epoch(self, epoch: int) -> None:
        """Runs with the network in evaluation mode."""

    def after_training(self) -> None:
        """Finish the stage's learning, before the memory changes."""

    def rows_to_remember(self) -> np.ndarray:
        """The pool's rows that form the next memory."""
        if not self.memory_size:
            return np.zeros(0, np.int64)
        needs_features = self.exemplars != "random"
        return choose_exemplars(
            self.pool.samples.cells,
            self.pool.features() if needs_features else self.pool.cells[:, None],
            n_old=self.pool.n_old,
            memory_size=self.memory_size,
            rule=self.exemplars,
            rng=self.stage.rng,
        )

    @_in_hooks
    def after_remembering(self, rows: np.ndarray) -> None:
        """Runs last, with the pool's rows that are now the memory."""

    @_in_hooks
    def class_logits(self, features: Tensor) -> Tensor:
        """A score per class from the backbone's vectors. Early stopping uses it too."""
        return self.network_.head(features)

    @_in_hooks
    def probabilities(self, features: Tensor) -> Tensor:
        """Class probabilities from the backbone's vectors, once the stage is over."""
        return self.class_logits(features).softmax(1)

    # What the hooks can use.

    @property
    def teacher(self) -> Classifier | None:
        """The frozen network of the previous stage, or ``None`` in the first."""
        return self.pool.teacher

    @property
    def backbone_(self) -> nn.Module:
        """The backbone in use."""
        return self.network_.backbone

    def cell_classes(self) -> Tensor:
        """A one-hot table ``(cells, classes)`` of each cell's class."""
        return membership(self.on_device([label for label, _ in self.cells_]), len(self.labels_))

    @_in_hooks
    def train_on(self, rows: np.ndarray, name: str, epochs: int, learning_rate: float) -> None:
        """Minimise ``loss`` on these rows of the pool, as one phase.

        Parameters
        ----------
        name : str
            The phase's name in ``history_``.
        epochs : int
            At most ``self.epochs``.
        learning_rate : float
            The optimiser's.
        """
        rows = self._as_rows(rows)
        held_out = self.pool.new_rows[self.stage.held_out()] if self.patience else rows[:0]
        if not len(rows := rows[~np.isin(rows, held_out)]):
            return
        phase = self._phase(rows, name, epochs, learning_rate)
        if self.patience and (len(held_out) or self.stage.validation):
            phase.patience, phase.validate = self.patience, self._validator(held_out)
        if self._starts_plainly and not self.stage.index:
            shared = [getattr(self, field.name) for field in fields(GradientLearner)]
            inputs = [shared, self.stage.samples, self.stage.validation, rows]
            train = partial(self.run_phase, phase)
            train_once(self, phase.model, self.stage.rng, inputs, train, phase.after_epoch)
        else:
            self.run_phase(phase)

    # The learner interface.

    def check_settings(self) -> None:
        super().check_settings()
        require_at_least(self, patience=1)
        if "memory_size" in self.get_params(deep=False):
            require_at_least(self, memory_size=1)

    def default_transform(self) -> nn.Module:
        return super().default_transform() if self.backbone is None else ChannelScaler()

    def build(self) -> None:
        super().build()
        self._build_network()
        self.memory_ = Samples()

    def _build_network(self) -> None:
        default = choose_pipeline(self.window_shape_, sequence=len(self.input_shape_) < 3)[1]
        backbone, n_features = self.make_backbone(
            default if self.backbone is None else self.backbone
        )
        head = self.make_head(n_features).to(self.torch_device)
        self.network_ = Classifier(backbone, head).eval()

    def learn_stage(self, stage: StageData) -> None:
        samples = self.memory_.join(stage.samples)
        inputs = self.cached_inputs(
            samples.values, samples.context, learns=self._transform_learns()
        )
        self.stage, self.epoch = stage, 0
        self.pool = Pool(samples, len(self.memory_), inputs, self.network_, self.autocast)
        self._open_memory()
        if stage.index:
            self.pool.freeze_teacher()
        self.network_.head.grow(self.n_outputs())
        self.before_training()
        self.train_on(self.training_rows(), "train", self.epochs, self.learning_rate)
        self.after_training()
        rows = self._as_rows(self.rows_to_remember())
        self.memory_ = samples[rows].to(self.torch_device)
        self.after_remembering(rows)
        del self.stage, self.pool, self.epoch

    def _open_memory(self) -> None:
        """Refuse a memory that is too small for the cells, before any training."""
        if self.memory_size:
            quotas(self.memory_size, len(self.cells_))

    def features(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        backbone, inputs = self.network_.backbone, self.to_inputs(windows, **context)
        # A study's runs that shared a first stage are then tested on the same windows.
        is_shared = self._starts_plainly and self.n_stages_ == 1
        return applied_once(backbone, inputs) if is_shared else backbone(inputs)

    def infer(self, windows: Tensor, **context: np.ndarray) -> dict[str, Tensor]:
        return {"probabilities": self.probabilities(self.features(windows, **context))}

    @property
    def _starts_plainly(self) -> bool:
        """A subclass may have changed any hook, so only the class's own declaration counts."""
        is_declared = "plain_first_stage" in vars(type(self)) and self.plain_first_stage
        return is_declared and not self.online

    def _as_rows(self, given: Any) -> np.ndarray:
        """What a hook returned, be it a list, a tensor or a mask, as row numbers."""
        return np.arange(len(self.pool.samples))[np.asarray(given) if len(given) else []]

    def _phase(self, rows: np.ndarray, name: str, epochs: int, learning_rate: float) -> Phase:
        """Training on these rows, without early stopping."""
        trained = [self.network_, self.transform_] if self.pool.inputs.learns else [self.network_]
        others = vars(self).keys() - {*self.get_params(deep=False), "network_", "transform_"}
        return Phase(
            name=name,
            model=nn.ModuleList(trained),
            helpers=trainable_in([value for key, value in vars(self).items() if key in others]),
            teachers=[] if self.teacher is None else [self.teacher],
            loss=lambda numbers: self.loss(Batch(self.pool, numbers)),
            step=lambda numbers, optimizer: self.step(Batch(self.pool, numbers), optimizer),
            order=lambda: self._order(rows),
            epochs=1 if self.online else epochs,
            batch_size=self.batch_size,
            learning_rate=learning_rate,
            anneal=self.anneal,
            before_epoch=lambda epoch: setattr(self, "epoch", epoch),
            after_epoch=self.after_epoch,
        )

    def _order(self, rows: np.ndarray) -> np.ndarray:
        order = self.stage.rng.permutation(np.sort(rows))
        if not self.shuffle:  # The memory's rows stay scattered among the new ones.
            order[order >= self.pool.n_old] = rows[rows >= self.pool.n_old]
        return order

    def _validator(self, held_out: np.ndarray) -> Callable[[], float]:
        if self.stage.validation:
            (windows, labels), context = self.stage.validation, self.stage.validation_context
        else:
            chosen = self.pool.samples[held_out]
            windows, labels, context = chosen.values, chosen.labels, chosen.context
        inputs = self.cached_inputs(windows, context, learns=self.pool.inputs.learns)
        targets = self.on_device(labels)
        return lambda: float(
            cross_entropy(self.class_logits(inputs.map(self.network_.backbone)), targets)
        )
