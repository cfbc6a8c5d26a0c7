"""The convolutional encoder of DP-CL's Table 4, at any width and depth."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d

# A CPU predicts a quarter faster on as few windows as keep the first, largest map in its cache.
_CPU_MAP_VALUES = 2**20


class ScalogramCNN(nn.Module):
    """Blocks of convolution, batch norm and ReLU, then an average: images to vectors.

    It takes ``(n, channels, rows, frames)``, or ``(n, channels, time)`` as an image of one row.

    Parameters
    ----------
    channels : int
        The number of input channels.
    widths : sequence of int
        The output channels of each block.
    n_pooled : int
        How many of the first blocks halve the image.
    kernel_size : tuple of int
        ``(1, 3)`` saves work on images of one row.
    keep_rows : bool
        Average over time alone, so that the vector keeps the frequency axis.
    pool_first : bool
        Pool before batch norm, not after it as Table 4 does. The network can express the same
        functions, and trains a fifth faster on a CPU.

    Examples
    --------
    >>> ScalogramCNN(1)(torch.randn(8, 1, 32, 64)).shape
    torch.Size([8, 256])
    """

    supports_vmap = True

    def __init__(
        self,
        channels: int,
        widths: Sequence[int] = (16, 32, 64, 64),
        *,
        n_pooled: int = 3,
        kernel_size: tuple[int, int] = (3, 3),
        keep_rows: bool = True,
        pool_first: bool = True,
    ) -> None:
        super().__init__()
        self.channels, self.widths, self.kernel_size = channels, tuple(widths), kernel_size
        self.n_pooled, self.keep_rows, self.pool_first = n_pooled, keep_rows, pool_first
        self.blocks = nn.Sequential(
            *(
                _block(before, after, kernel_size, pooled=depth < n_pooled, pool_first=pool_first)
                for depth, (before, after) in enumerate(pairwise([channels, *widths]))
            )
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def drop_last_relu(self) -> None:
        """Let the vectors take both signs, as a cosine head wants."""
        self.blocks.set_submodule(f"{len(self.blocks) - 1}.3", nn.Identity())

    def maps(self, inputs: Tensor, start: int = 0, stop: int | None = None) -> list[Tensor]:
        """``inputs`` as an image, then the output of each block from ``start`` to ``stop``.

        Parameters
        ----------
        inputs : Tensor
            A batch of images or series, or the maps that block ``start`` takes.
        start, stop : int
            The blocks to run, as in a slice.
        """
        image = inputs if inputs.ndim == 4 else inputs[:, :, None]
        # Channels last, in a spelling that vmap can run.
        maps = [image.movedim(1, 3).contiguous().movedim(3, 1)]
        for block in list(self.blocks)[start:stop]:
            maps.append(block(maps[-1]))
        return maps

    def average(self, last_map: Tensor) -> Tensor:
        """The last block's output as vectors.

        Parameters
        ----------
        last_map : Tensor of shape (n, width, rows, frames)
            That output.
        """
        _, _, rows, frames = last_map.shape
        # Unlike that of `mean`, the gradient of a pooling stays channels last.
        return avg_pool2d(last_map, (1 if self.keep_rows else rows, frames)).flatten(1)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.training or torch.is_grad_enabled() or not inputs.is_cpu:
            return self.average(self.maps(inputs)[-1])
        map_values = len(inputs) * self.widths[0] * math.prod(inputs.shape[2:])
        parts = inputs.tensor_split(min(1 + map_values // _CPU_MAP_VALUES, max(1, len(inputs))))
        return torch.cat([self.average(self.maps(part)[-1]) for part in parts])


def _block(
    before: int, after: int, kernel_size: tuple[int, int], *, pooled: bool, pool_first: bool
) -> nn.Sequential:
    """A layer has one name in either order. Pooling commutes with ReLU, and saves it work."""
    layers = OrderedDict[str, nn.Module]()
    layers["0"] = nn.Conv2d(before, after, kernel_size, padding="same", bias=False)
    layers["1"] = nn.BatchNorm2d(after)
    layers["2"] = _Halve() if pooled else nn.Identity()
    if pool_first:
        layers.move_to_end("1")
    layers["3"] = nn.ReLU(inplace=True)
    return nn.Sequential(layers)


class _Halve(nn.Module):
    """2 × 2 max pooling that leaves an axis of one point alone."""

    def forward(self, image: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not image.is_cpu:
            return max_pool2d(image, [min(2, size) for size in image.shape[2:]])
        # The same values without their positions, which makes a CPU predict a seventh faster.
        for axis in (axis for axis in (2, 3) if image.shape[axis] > 1):
            image = torch.maximum(*image.unfold(axis, 2, 2).unbind(4))
        return image
