"""Training steps replayed as CUDA graphs. A small network's time goes into launching kernels."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer

from faultstream.core.freezing import BATCH_NORMS
from faultstream.core.phase import Phase, Terms


class _Recording(NamedTuple):
    """A graph, with the tensors that it reads its rows from and writes its terms to."""

    graph: torch.cuda.CUDAGraph
    rows: Tensor
    names: list[str]
    terms: Tensor


@contextmanager
def graphed(phase: Phase) -> Iterator[Phase]:
    """``phase``, whose ``step`` must always launch the same work for as many rows."""
    replayer = _Replayer(phase)
    try:
        yield replace(phase, step=replayer.step, optimizer=partial(Adam, fused=True))
    finally:
        replayer.recordings.clear()
        torch.cuda.empty_cache()  # Only this hands the graphs' memory back.


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """A graph cannot be recorded on the default stream, and cuBLAS keeps memory for each other."""
    return torch.cuda.Stream(device)


class _Replayer:
    """Runs each kind of step plainly once, which warms it up, and from then on as a graph."""

    def __init__(self, phase: Phase) -> None:
        assert phase.step is not None
        self.plain_step = phase.step
        self.device = next(phase.model.parameters()).device
        self.norms = [layer for layer in phase.model.modules() if isinstance(layer, BATCH_NORMS)]
        self.rate = torch.zeros((), device=self.device)
        self.pool = torch.cuda.graph_pool_handle()
        self.recordings: dict[Hashable, _Recording | None] = {}

    def step(self, rows: Tensor, optimiser: Optimizer) -> Terms:
        # A graph keeps the numbers that it was recorded with, and reads tensors afresh.
        (group,) = optimiser.param_groups
        group["lr"] = self.rate.fill_(group["lr"])
        kind = len(rows), *(layer.momentum for layer in self.norms)
        if kind not in self.recordings:
            self.recordings[kind] = None
            with self._aside():
                return {name: t.detach() for name, t in self.plain_step(rows, optimiser).items()}
        recording = self.recordings[kind] = self.recordings[kind] or self._record(rows, optimiser)
        recording.rows.copy_(rows)
        recording.graph.replay()
        return dict(zip(recording.names, recording.terms.clone(), strict=True))

    def _record(self, rows: Tensor, optimiser: Optimizer) -> _Recording:
        graph, rows, (group,) = torch.cuda.CUDAGraph(), rows.clone(), optimiser.param_groups
        group["capturable"] = True
        # Not `torch.cuda.graph`, which waits for the device and empties its cache each time.
        with self._aside():
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                terms = self.plain_step(rows, optimiser)
                values = torch.stack([term.detach().float() for term in terms.values()])
            finally:
                graph.capture_end()
        group["capturable"] = False  # Or Adam warns of each plain step.
        return _Recording(graph, rows, list(terms), values)

    @contextmanager
    def _aside(self) -> Iterator[None]:
        usual, side = torch.cuda.current_stream(self.device), _side_stream(self.device)
        side.wait_stream(usual)
        with torch.cuda.stream(side):
            yield
        usual.wait_stream(side)
