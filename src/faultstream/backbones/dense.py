"""Wide linear layers that predict faster on the CPU."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Below these sizes, setting up the call costs more than it saves.
_MIN_WEIGHTS, _MIN_ROWS = 2**16, 16


def is_wide_prediction(x: Tensor, weight: Tensor) -> bool:
    """Whether ``x`` meets a large matrix in float32 on the CPU, with no gradient wanted."""
    return (
        weight.numel() >= _MIN_WEIGHTS
        and x.is_cpu
        and x.dtype == torch.float32
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``F.linear``, around two weaknesses of its default library, MKL, on AMD processors."""
    if is_wide_prediction(x, weight):
        if x.shape[:-1] == (1,):
            # MKL gives one row to one thread, but shares out a batch of blocks of the matrix.
            blocks = weight.unflatten(0, (math.gcd(len(weight), 4), -1)).mT
            rows = x.expand(len(blocks), 1, -1)
            return torch.baddbmm(bias.view(len(blocks), 1, -1), rows, blocks).view(1, -1)
        if x.numel() >= _MIN_ROWS * weight.shape[1] and torch.backends.mkldnn.is_available():
            # oneDNN is twice as fast. This entry, unlike `to_mkldnn`, copies no operand.
            return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    """``nn.Linear`` by way of ``linear``."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)
