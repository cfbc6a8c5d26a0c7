"""Torch's fused Adam, without the optimiser class, whose hooks cost as much as a small update."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.optim.adam import adam


class Adam:
    """The updates of ``torch.optim.Adam`` with its default betas and epsilon."""

    def __init__(self, weights: Sequence[nn.Parameter], weight_decay: float = 0.0) -> None:
        self.learning_rate = 1e-3
        self.weight_decay = weight_decay
        self._state = [
            (w, torch.zeros_like(w), torch.zeros_like(w), w.new_zeros((), dtype=torch.float32))
            for w in weights
        ]

    @torch.no_grad()
    def update(self) -> None:
        """Move each weight that has a gradient, and clear the gradients."""
        active = [state for state in self._state if state[0].grad is not None]
        if not active:
            return
        weights, means, squares, steps = map(list, zip(*active, strict=True))
        adam(
            weights,
            [weight.grad for weight in weights],
            means,
            squares,
            [],
            steps,
            fused=not weights[0].is_meta,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for weight in weights:
            weight.grad = None
