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
        # The meta device has no fused kernel, and the plain one counts its steps on the host.
        self._fused = not weights[0].is_meta
        self._state = []
        for weight in weights:
            steps = torch.zeros(
                (), dtype=torch.float32, device=weight.device if self._fused else "cpu"
            )
            self._state.append((weight, torch.zeros_like(weight), torch.zeros_like(weight), steps))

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
            fused=self._fused,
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
