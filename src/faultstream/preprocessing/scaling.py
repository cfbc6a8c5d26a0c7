"""Scaling each channel by the first stage's statistics."""

from typing import Any, Self

import torch
from torch import Tensor

from faultstream._utils.blocks import rows_per_block
from faultstream.preprocessing.transform import Transform


class ChannelScaler(Transform):
    """A z-score per channel, then ``asinh``; the shape ``(n, channels, time)`` is kept.

    The statistics are shared by all windows, so a window keeps its level. A constant channel has
    scale 1, and ``asinh`` keeps it in range if it later jumps by thousands.

    Examples
    --------
    >>> windows = torch.tensor([[[9.0, 11.0]]])
    >>> ChannelScaler().fit(windows).standardise(windows)
    tensor([[[-1.,  1.]]])
    """

    takes_float64 = True
    mean: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(1, 1, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(1, 1, dtype=torch.float64))

    def fit(self, windows: Tensor, **context: Any) -> Self:
        blocks = windows.split(rows_per_block(windows.shape))
        count = windows[:, 0].numel()
        mean = torch.stack([block.double().sum((0, 2)) for block in blocks]).sum(0)[:, None] / count
        squares = torch.stack([(block - mean).square().sum((0, 2)) for block in blocks])
        deviation = (squares.sum(0)[:, None] / count).sqrt()
        is_constant = deviation <= 1e-12 * mean.abs()
        self.mean = mean.to(self.mean.device)
        self.scale = deviation.masked_fill(is_constant, 1.0).to(self.scale.device)
        return self

    def standardise(self, windows: Tensor) -> Tensor:
        """The z-scores alone. A small change on a large offset needs the float64 subtraction.

        Parameters
        ----------
        windows : Tensor of shape (n, channels, time)
            The raw windows.
        """
        return ((windows - self.mean) / self.scale).float()

    def forward(self, windows: Tensor) -> Tensor:
        return self.standardise(windows).asinh()
