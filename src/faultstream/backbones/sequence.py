"""The time branch: residual encoder, then an LSTM whose states feed a Transformer."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from faultstream.backbones.dense import is_wide_prediction, linear
from faultstream.backbones.residual import ResidualEncoder


class Recurrence(nn.LSTM):
    """One LSTM layer as wide as its input. ``states`` gives ``(n, time, width × directions)``."""

    def states(self, steps: Tensor) -> Tensor:
        inward, recurrent, inward_bias, recurrent_bias = list(self.parameters())[:4]
        if len(steps) > 1 or self.bidirectional or not is_wide_prediction(steps, recurrent):
            # CUDA's autocast gives an LSTM float16, whose gradients underflow without scaling.
            with torch.autocast("cuda", enabled=False):
                return self(steps.to(inward.dtype))[0]
        # Torch's kernel repacks both matrices at every call, which one window does not repay.
        drives = linear(steps[0], inward, inward_bias + recurrent_bias)
        # As a batch of four gates, the product is shared among the threads.
        drives, by_gate = drives.unflatten(1, (4, 1, -1)), recurrent.unflatten(0, (4, -1)).mT
        states, gates = torch.empty_like(steps), torch.empty_like(drives[0])
        take, keep, offer, show = gates[:, 0]
        state, cell = steps.new_zeros(2, self.hidden_size)
        for drive, following in zip(drives, states[0], strict=True):
            torch.baddbmm(drive, state.expand_as(gates), by_gate, out=gates)
            offered = offer.tanh()
            gates.sigmoid_()
            cell.mul_(keep).addcmul_(take, offered)
            state = torch.tanh(cell, out=following).mul_(show)
        return states


class AttentionLayer(nn.TransformerEncoderLayer):
    """Torch's post-norm Transformer layer, computed for every step or for one query only."""

    def encode(self, steps: Tensor) -> Tensor:
        """``(n, time, width)`` to the same shape."""
        attention = self.self_attn
        projected = linear(steps, attention.in_proj_weight, attention.in_proj_bias)
        query, key, value = projected.unflatten(2, (3, attention.num_heads, -1)).permute(
            2, 0, 3, 1, 4
        )
        dropout = attention.dropout if self.training else 0.0
        values = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        return self._finish(steps, values.transpose(1, 2).flatten(2))

    def read(self, query: Tensor, steps: Tensor) -> Tensor:
        """The output for ``query`` ``(n, width)`` over ``steps`` ``(n, time, width)``.

        With a single query the key and value projections move out of the sum over time, so no
        weight matrix is applied to every step.
        """
        attention = self.self_attn
        by_head = (3, attention.num_heads, attention.head_dim)
        to_query, to_key, to_value = attention.in_proj_weight.unflatten(0, by_head)
        # The key's bias adds the same to every score, so the softmax cancels it.
        query_bias, _, value_bias = attention.in_proj_bias.chunk(3)
        asked = linear(query, to_query.flatten(0, 1), query_bias).unflatten(1, by_head[1:])
        scores = torch.einsum("nhd,hdw->nhw", asked, to_key) @ steps.transpose(1, 2)
        weights = (scores * attention.head_dim**-0.5).softmax(-1)
        weights = F.dropout(weights, attention.dropout, self.training)
        values = torch.einsum("nhw,hdw->nhd", weights @ steps, to_value).flatten(1) + value_bias
        return self._finish(query, values)

    def _finish(self, x: Tensor, values: Tensor) -> Tensor:
        join, widen, narrow = self.self_attn.out_proj, self.linear1, self.linear2
        x = self.norm1(x + self.dropout1(linear(values, join.weight, join.bias)))
        hidden = self.dropout(linear(x, widen.weight, widen.bias).relu_())
        return self.norm2(x + self.dropout2(linear(hidden, narrow.weight, narrow.bias)))


class LSTMTransformer(nn.Module):
    """``(n, channels, time)`` to ``(n, width)``. The defaults are the paper's Table 6.

    Args:
        channels: Variables per time step.
        widths: Of the residual blocks. The last is also the LSTM's and the Transformer's.
        lstm, transformer: Switch either off for an ablation. With both off, steps are averaged.
        bidirectional: Run the LSTM both ways, which doubles the width after it.
        layers, heads, expansion, dropout: The Transformer's depth, attention heads, ratio of
            feed-forward width to model width, and dropout.
        pooling: Read out the ``"last"`` step, or the ``"mean"`` of the steps. The last Transformer
            layer takes that as its query.
    """

    def __init__(
        self,
        channels: int,
        widths: Sequence[int] = (64, 128, 256, 512),
        *,
        lstm: bool = True,
        transformer: bool = True,
        bidirectional: bool = False,
        layers: int = 2,
        heads: int = 4,
        expansion: int = 4,
        dropout: float = 0.1,
        pooling: Literal["last", "mean"] = "last",
    ) -> None:
        super().__init__()
        self.channels, self.widths = channels, tuple(widths)
        self.lstm, self.transformer, self.bidirectional = lstm, transformer, bidirectional
        self.layers, self.heads, self.expansion = layers, heads, expansion
        self.dropout, self.pooling = dropout, pooling

        self.encoder = ResidualEncoder(channels, widths)
        width = widths[-1]
        if lstm:
            self.recurrence = Recurrence(
                width, width, batch_first=True, bidirectional=bidirectional
            )
            width *= 1 + bidirectional
        if transformer:
            if width % heads:
                raise ValueError(f"heads={heads} does not divide the width, {width}.")
            sizes = (width, heads, expansion * width, dropout)
            self.attention: Any = nn.ModuleList(
                AttentionLayer(*sizes, batch_first=True) for _ in range(layers)
            )
        self.width = width

    def forward(self, windows: Tensor) -> Tensor:
        steps = self.encoder.steps(windows)
        if self.lstm:
            steps = self.recurrence.states(steps)
        if self.transformer:
            for layer in self.attention[:-1]:
                steps = layer.encode(steps)
        has_context = self.lstm or self.transformer
        summary = steps[:, -1] if self.pooling == "last" and has_context else steps.mean(1)
        return self.attention[-1].read(summary, steps) if self.transformer else summary
