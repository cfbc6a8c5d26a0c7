"""End-to-end incremental learning (Castro et al., ECCV 2018)."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.losses import distillation
from faultstream.core.phase import Terms
from faultstream.replay import ExemplarRule

# As in FACIL: the balanced phase's shares of the epochs and the learning rate, and the noise's γ.
_BALANCE_EPOCHS, _BALANCE_RATE, _NOISE_DECAY = 0.4, 0.1, 0.55


@dataclass(kw_only=True, eq=False, repr=False)
class EEIL(GradientLearner):
    """Distils each earlier stage's classes, then fine-tunes briefly on equally many of each cell.

    Parameters
    ----------
    distillation_weight : float
        Of each group of classes.
    gradient_noise : float
        η of the noise on the gradients, of variance η / (1 + epoch)^0.55.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = EEIL(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> learner.history_[-1]["phase"]
    'balance'
    """

    memory_size: int = 500
    exemplars: ExemplarRule = "herding"
    distillation_weight: float = 1.0
    gradient_noise: float = 0.0

    @property
    def plain_first_stage(self) -> bool:  # type: ignore[override]
        return not self.gradient_noise

    def build(self) -> None:
        super().build()
        self.group_edges_ = [0]

    def loss(self, batch: Batch) -> Terms:
        terms = {"cross_entropy": cross_entropy(batch.logits, batch.labels)}
        if self.teacher is not None:
            kept = [
                distillation(batch.logits[:, g], batch.teacher_logits[:, g]) for g in self._groups()
            ]
            terms["distillation"] = self.distillation_weight * torch.stack(kept).sum()
        if self.gradient_noise:
            terms["gradient_noise"] = self._noise()
        return terms

    def after_training(self) -> None:
        if self.stage.brings_classes:
            self.group_edges_.append(len(self.labels_))
        if self.teacher is not None:
            self.pool.freeze_teacher()
            epochs, rate = _BALANCE_EPOCHS * self.epochs, _BALANCE_RATE * self.learning_rate
            self.train_on(self.rows_to_remember(), "balance", math.ceil(epochs), rate)

    def _groups(self) -> list[slice]:
        """The teacher's classes by stage, or all together: a group of one distils nothing."""
        edges = self.group_edges_
        if self.stage.brings_classes and all(stop - start > 1 for start, stop in pairwise(edges)):
            return [slice(start, stop) for start, stop in pairwise(edges)]
        return [slice(edges[-1])]

    def _noise(self) -> Tensor:
        """A term whose value is 0 and whose gradient is white noise."""
        deviation = math.sqrt(self.gradient_noise / (1 + self.epoch) ** _NOISE_DECAY)
        parts = [((w - w.detach()) * torch.randn_like(w)).sum() for w in self.network_.parameters()]
        return deviation * torch.stack(parts).sum()
