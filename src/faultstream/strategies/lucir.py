"""LUCIR: a unified classifier learned by rebalancing (Hou et al., CVPR 2019)."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, normalize

from faultstream._utils.parts import storable
from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.heads import LinearHead
from faultstream.core.losses import group_means, masked_mean
from faultstream.core.phase import Terms
from faultstream.replay import ExemplarRule


@runtime_checkable
class _EndsInReLU(Protocol):
    """A backbone that offers vectors of both signs."""

    def drop_last_relu(self) -> None: ...


@storable
class CosineHead(LinearHead):
    """η cos(f, w), with no bias. The first ``n_frozen`` rows get no gradient."""

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features)
        self.n_frozen = 0
        self.log_scale = nn.Parameter(torch.zeros(()))

    def cosines(self, features: Tensor) -> Tensor:
        frozen, free = self.weight.tensor_split([self.n_frozen])
        return normalize(features) @ normalize(torch.cat([frozen.detach(), free])).T

    def forward(self, features: Tensor) -> Tensor:
        # Adam moves a weight by about the learning rate per step: too slowly for η itself.
        return (10 * self.log_scale).exp() * self.cosines(features)


def margin_ranking(
    cosines: Tensor, labels: Tensor, first_rival: int, margin: float, counted: Tensor
) -> Tensor:
    """The mean hinge of ``counted`` rows against their two best rivals from ``first_rival`` on."""
    rivals = cosines.scatter(1, labels[:, None], -torch.inf)[:, first_rival:]
    hardest = rivals.topk(min(2, rivals.shape[1])).values
    hinges = (margin - cosines.gather(1, labels[:, None]) + hardest).relu()
    return masked_mean(hinges, counted[:, None] & hardest.isfinite())


@dataclass(kw_only=True, eq=False, repr=False)
class LUCIR(GradientLearner):
    """A cosine head, features held to the teacher's directions, and a margin for old windows.

    Parameters
    ----------
    distillation_weight : float
        It is multiplied by √(old cells / new cells). The authors use 5, which leaves a stage of a
        few windows too little room to learn.
    margin : float
        By which an old window's own class must lead the new ones.
    inert : bool
        In a stage with no new class, drop the margin. By default every wrong class rivals.
    imprint : bool
        Start a new class's weights at the mean direction of its features.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = LUCIR(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> "margin" in learner.history_[-1]
    True
    """

    memory_size: int = 500
    exemplars: ExemplarRule = "herding"
    distillation_weight: float = 1.0  # Tuned on the validation splits of tep and nppad.
    margin: float = 0.5
    inert: bool = False
    imprint: bool = True

    def make_head(self, n_features: int) -> CosineHead:
        return CosineHead(n_features)

    def build(self) -> None:
        super().build()
        if isinstance(self.backbone_, _EndsInReLU):
            self.backbone_.drop_last_relu()

    def before_training(self) -> None:
        n_old, n_cells = self.stage.n_old_cells, len(self.cells_)
        self._strength = self.distillation_weight * math.sqrt(n_old / max(1, n_cells - n_old))
        self._head.n_frozen = self.stage.n_old_classes if self.stage.brings_classes else 0
        if self.imprint and (first_new := self._head.n_frozen):
            directions, weight = normalize(self.pool.features()), self._head.weight
            means, _ = group_means(directions, self.pool.labels, len(self.labels_))
            weight[first_new:] = (
                normalize(means[first_new:]) * weight[:first_new].norm(dim=1).mean()
            )

    def loss(self, batch: Batch) -> Terms:
        terms = {"cross_entropy": cross_entropy(batch.logits, batch.labels)}
        if self.teacher is None:
            return terms
        agreement = cosine_similarity(batch.features, batch.teacher_features).mean()
        terms["distillation"] = self._strength * (1 - agreement)
        first_new = self._head.n_frozen
        if first_new or not self.inert:
            is_old = batch.labels < first_new if first_new else batch.from_memory
            cosines = self._head.cosines(batch.features)
            terms["margin"] = margin_ranking(cosines, batch.labels, first_new, self.margin, is_old)
        return terms

    @property
    def _head(self) -> CosineHead:
        assert isinstance(self.network_.head, CosineHead)
        return self.network_.head
