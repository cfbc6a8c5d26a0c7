"""A-GEM: averaged gradient episodic memory (Chaudhry et al., ICLR 2019)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.phase import Terms
from faultstream.core.training import backward
from faultstream.replay import ExemplarRule


def project(gradients: list[Tensor], reference: list[Tensor]) -> None:
    """In place, g - (g·r / r·r) r if g·r < 0. Each list holds the parts of one vector."""
    pairs = list(zip(gradients, reference, strict=True))
    along = torch.stack([(g * r.conj()).real.sum() for g, r in pairs]).sum()
    length = torch.stack([r.abs().square().sum() for r in reference]).sum()
    against = torch.where(along < 0, along / length, 0)
    for gradient, part in pairs:
        gradient.sub_(against * part)


@dataclass(kw_only=True, eq=False, repr=False)
class AGEM(GradientLearner):
    """Trains on the new data, less the part of each gradient that would hurt the memory.

    Examples
    --------
    >>> X = torch.ones(4, 3, 10)
    >>> list(AGEM(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4).history_[-1])
    ['stage', 'phase', 'epoch', 'cross_entropy']
    """

    memory_size: int = 500
    exemplars: ExemplarRule = "random"

    plain_first_stage = True

    def training_rows(self) -> np.ndarray:
        return self.pool.new_rows

    def loss(self, batch: Batch) -> Terms:
        return {"cross_entropy": cross_entropy(batch.logits, batch.labels)}

    def step(self, batch: Batch, optimizer: Optimizer) -> Terms:
        if self.pool.n_old < 2:  # Batch norm needs two rows.
            return super().step(batch, optimizer)
        terms = backward(self.loss(batch))
        held = (weight for group in optimizer.param_groups for weight in group["params"])
        weights = [weight for weight in held if weight.grad is not None]
        rows = torch.randperm(self.pool.n_old, device=self.torch_device)[: self.batch_size]
        on_memory = torch.stack(list(self.loss(self.pool.batch(rows)).values())).sum()
        reference = torch.autograd.grad(on_memory, weights, materialize_grads=True)
        project([weight.grad for weight in weights], list(reference))
        optimizer.step()
        return terms
