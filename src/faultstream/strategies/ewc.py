"""Online elastic weight consolidation (Kirkpatrick et al. 2017; Schwarz et al. 2018)."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap
from torch.nn.functional import cross_entropy

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.phase import Terms

_WINDOWS_PER_VMAP = 32


def penalty(importance: Tensor, weights: Tensor, anchor: Tensor, strength: float) -> Tensor:
    """λ Σ F (θ - θ*)²."""
    return strength * importance @ (weights - anchor).square()


@dataclass(kw_only=True, eq=False, repr=False)
class EWC(GradientLearner):
    """Holds each weight near its last value, as firmly as earlier stages relied on it.

    Parameters
    ----------
    penalty_weight : float
        λ. It is large because a network that fits its data has tiny gradients.
    decay : float
        γ, the share of the old importance kept at each stage.
    fisher_windows : int
        The importance is the mean squared gradient of single windows, over at most this many,
        drawn at random. A backbone that sets ``supports_vmap = True`` has them computed at once.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = EWC(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> "penalty" in learner.history_[-1]
    True
    """

    penalty_weight: float = 1e5  # Tuned on the validation splits of hit and nppad.
    decay: float = 1.0
    fisher_windows: int = 256

    plain_first_stage = True

    def build(self) -> None:
        super().build()
        self.importance_ = [torch.zeros_like(weight) for weight in self.network_.parameters()]

    def before_training(self) -> None:
        for number, weight in enumerate(self._weights().values()):
            if weight.shape != (old := self.importance_[number]).shape:  # the head has grown
                self.importance_[number] = torch.cat([old, torch.zeros_like(weight[len(old) :])])
        self._trained = list(self._weights().values())
        self._anchor, self._importance = _flat(self._trained), _flat(self.importance_)

    def loss(self, batch: Batch) -> Terms:
        terms = {"cross_entropy": cross_entropy(batch.logits, batch.labels)}
        if self.teacher is not None:
            weights = _flat(self._trained)
            terms["penalty"] = penalty(self._importance, weights, self._anchor, self.penalty_weight)
        return terms

    def after_training(self) -> None:
        del self._trained, self._anchor, self._importance
        rows = self.on_device(self.stage.rng.permutation(self.pool.new_rows)[: self.fisher_windows])
        self.importance_ = [self.decay * importance for importance in self.importance_]
        # vmap is over twice as fast, but cannot run every network: not an LSTM, for one.
        at_once = getattr(self.backbone_, "supports_vmap", False)
        for part in rows.split(_WINDOWS_PER_VMAP if at_once else 1):
            batch = self.pool.batch(part)
            gradients = self._gradients_of_each(batch) if at_once else self._gradients_of_one(batch)
            for importance, gradient in zip(self.importance_, gradients, strict=True):
                importance.add_(gradient.square().sum(0), alpha=1 / len(rows))

    def _gradients_of_each(self, batch: Batch) -> Iterable[Tensor]:
        def surprise(weights: dict[str, Tensor], inputs: Tensor, label: Tensor) -> Tensor:
            return cross_entropy(functional_call(self.network_, weights, inputs[None])[0], label)

        each = vmap(grad(surprise), in_dims=(None, 0, 0))
        return each(self._weights(), batch.inputs, batch.labels).values()

    def _gradients_of_one(self, batch: Batch) -> Iterable[Tensor]:
        inputs = batch.inputs  # Read without gradients, it is not augmented.
        # cuDNN's recurrent layers have no gradients in evaluation mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            weights = {name: w.detach().requires_grad_() for name, w in self._weights().items()}
            surprise = cross_entropy(functional_call(self.network_, weights, inputs), batch.labels)
            gradients = torch.autograd.grad(surprise, [*weights.values()], materialize_grads=True)
        return [gradient[None] for gradient in gradients]

    def _weights(self) -> dict[str, Tensor]:
        weights = dict(self.network_.named_parameters())
        has_all = len(weights) == len(self.importance_)  # An older file omits the frozen ones.
        return {name: w for name, w in weights.items() if has_all or w.requires_grad}


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])
