"""FOSTER: feature boosting and compression (Wang et al., ECCV 2022)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.heads import LinearHead
from faultstream.core.losses import distillation
from faultstream.core.phase import Terms
from faultstream.replay import ExemplarRule


def class_weights(counts: np.ndarray, beta: float) -> np.ndarray:
    """One over each class's effective number of windows, (1 - βⁿ) / (1 - β), with mean 1."""
    weights = 1 / (1 - beta ** np.maximum(counts, 1))
    return (weights / weights.mean()).astype(np.float32)


def balanced_distillation(logits: Tensor, taught: Tensor, weights: Tensor, heat: float) -> Tensor:
    """Cross-entropy against softened scores that are first weighted by class."""
    return cross_entropy(logits / heat, normalize((taught / heat).softmax(1) * weights, p=1))


@dataclass(kw_only=True, eq=False, repr=False)
class FOSTER(GradientLearner):
    """Trains a second network beside the frozen one, then distils the pair back into one.

    Parameters
    ----------
    distillation_weight : float
        Of the old network's scores while the pair trains.
    temperature : float
        Softens the scores in both distillations.
    boosting_beta, compression_beta : float
        β of the classes' effective sizes in each phase, from 0 for no rebalancing to below 1.

    Examples
    --------
    >>> X = torch.ones(4, 3, 10)
    >>> learner = FOSTER(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> [record["phase"] for record in learner.history_]
    ['train', 'train', 'compress']
    """

    memory_size: int = 500
    exemplars: ExemplarRule = "herding"
    # The authors' values.
    distillation_weight: float = 1.0
    temperature: float = 2.0
    boosting_beta: float = 0.94
    compression_beta: float = 0.97

    plain_first_stage = True

    def check_settings(self) -> None:
        super().check_settings()
        if not (0 <= self.boosting_beta < 1 and 0 <= self.compression_beta < 1):
            raise ValueError("boosting_beta and compression_beta must be from 0 to below 1")

    def before_training(self) -> None:
        self._taught: Tensor | None = None
        self._rebalance(self.boosting_beta)
        if self.teacher is not None:
            # The pair's head starts as the old one, and as random weights on the new features.
            head = self.network_.head
            self._pair_head = LinearHead(2 * head.n_features).to(self.torch_device)
            self._pair_head.grow(len(self.labels_))
            self._pair_head.weight[:, : head.n_features] = head.weight
            self._pair_head.bias[:] = head.bias

    def loss(self, batch: Batch) -> Terms:
        if self._taught is not None:
            taught, heat = self._taught[batch.rows], self.temperature
            return {"compression": balanced_distillation(batch.logits, taught, self._weights, heat)}
        terms = {"cross_entropy": cross_entropy(batch.logits, batch.labels)}
        if self.teacher is not None:
            pair = self._pair_head(torch.cat([batch.teacher_features, batch.features], 1))
            terms["pair"] = cross_entropy(pair / self._weights, batch.labels)
            kept = distillation(pair, batch.teacher_logits, self.temperature)
            terms["distillation"] = self.distillation_weight * kept
        return terms

    def after_training(self) -> None:
        if self.teacher is not None:
            both = torch.cat([self.pool.teacher_features, self.pool.features()], 1)
            self._taught = self._pair_head(both)
            self._rebalance(self.compression_beta)
            self.train_on(self.training_rows(), "compress", self.epochs, self.learning_rate)
            del self._pair_head
        del self._taught, self._weights

    def _rebalance(self, beta: float) -> None:
        counts = np.bincount(self.pool.samples.labels, minlength=len(self.labels_))
        self._weights = self.on_device(class_weights(counts, beta))
