"""IL2M: incremental learning with a dual memory (Belouadah and Popescu, ICCV 2019)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.losses import group_means
from faultstream.core.phase import Terms
from faultstream.replay import ExemplarRule


def rectify(scores: Tensor, factors: Tensor) -> Tensor:
    """Scale the old outputs, which come first, by ``factors`` where the top output is new."""
    old, new = scores.tensor_split([len(factors)], dim=1)
    top_is_new = scores.argmax(1, keepdim=True) >= len(factors)
    return torch.cat([(old * factors).where(top_is_new, old), new], dim=1)


@dataclass(kw_only=True, eq=False, repr=False)
class IL2M(GradientLearner):
    """Replay, then old scores are raised to the level that they had when they were new.

    There is an output per cell, so that a new condition counts as new too.

    Parameters
    ----------
    inert : bool
        An output per class, as published. New conditions then get plain replay.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = IL2M(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> len(learner.factors_)
    2
    """

    memory_size: int = 500
    exemplars: ExemplarRule = "herding"
    inert: bool = False

    fixed_settings = GradientLearner.fixed_settings | {"inert"}

    def build(self) -> None:
        super().build()
        self.first_levels_ = torch.zeros(0, device=self.torch_device)  # a_c / m_s

    def n_outputs(self) -> int:
        return len(self.labels_ if self.inert else self.cells_)

    def loss(self, batch: Batch) -> Terms:
        return {"cross_entropy": cross_entropy(batch.logits, self._targets(batch))}

    def after_training(self) -> None:
        scores = self.network_.head(self.pool.features()).softmax(1)
        targets = self._targets(self.pool.batch(np.arange(len(scores))))
        own_scores = group_means(scores, targets, self.n_outputs())[0].diagonal()
        levels = (own_scores / scores[self.pool.n_old :].amax(1).mean()).clamp(min=1e-12)
        n_old = len(self.first_levels_)
        self.factors_ = self.first_levels_ / levels[:n_old]  # (a_c / b_c) (m_t / m_s)
        self.first_levels_ = torch.cat([self.first_levels_, levels[n_old:]])

    def class_logits(self, features: Tensor) -> Tensor:
        return self._by_class(self.network_.head(features).softmax(1)).clamp(min=1e-30).log()

    def probabilities(self, features: Tensor) -> Tensor:
        scores = self._by_class(rectify(self.network_.head(features).softmax(1), self.factors_))
        return scores / scores.sum(1, keepdim=True)

    def _targets(self, batch: Batch) -> Tensor:
        return batch.labels if self.inert else batch.cells

    def _by_class(self, scores: Tensor) -> Tensor:
        return scores if self.inert else scores @ self.cell_classes()
