"""Several machines in one model: windows are read near by their frames, and far by orders."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, normalize

from faultstream._utils.context import Context, take_context
from faultstream._utils.labels import Label, named_healthy, spelling
from faultstream._utils.parts import storable
from faultstream.core.joined import JoinedWindows, by_batch
from faultstream.core.learner import REVIEW_BELOW, batch_size
from faultstream.core.stage import StageData
from faultstream.data.bearing import FAULTS
from faultstream.machinery import CombSearch, Demodulator, FaultEvidence
from faultstream.machinery.orders import (
    FEWEST_POINTS,
    FEWEST_POINTS_PER_TURN,
    FEWEST_TURNS,
    fault_orders,
    has_orders,
    stated_turns,
)
from faultstream.preprocessing.vibration import power_of, taper
from faultstream.replay import Samples
from faultstream.strategies.mda.signatures import SAME_WITHIN, Measured, Signatures

Columns = dict[str, Tensor]
_MOST_OVERLAP = 16  # Closer frames would only be counted twice.


@dataclass(frozen=True, eq=False)
class Opinion:
    """What a fleet makes of a batch of windows.

    Attributes
    ----------
    columns : dict of ndarray
        Those of ``infer``.
    trust : ndarray of shape (n,)
        The weight of the densities, beside the signatures'.
    margins, rises : ndarray of shape (n, faults)
        Each fault's evidence less its limit, and over the most that is usual for the label.
    """

    columns: dict[str, np.ndarray]
    trust: np.ndarray
    margins: np.ndarray
    rises: np.ndarray


@storable
@dataclass(eq=False)
class Fleet:
    """Cuts windows of any rate and length into frames for the densities, and keeps signatures.

    Attributes
    ----------
    channels, frame : int
        The shape of a frame, about that on which the densities were tuned. A machine with other
        channels has them repeated or left out here, though all are searched for orders.
    n_frames : int
        The most frames of a window. Set by hand, to cover a second at up to 65 kHz.
    shape_bands : int
        Values of each channel's spectral shape. Chosen with each measured machine left out.
    far : float
        The densities decide up to a novelty of 1, and the signatures from this on. Chosen on
        simulated machines.
    partial_trust : float
        The densities' weight on a machine where some labels were never learned. Likewise.
    rates : list of float
        The sample rates that were learned.
    healthy : int or None
        The healthy class, if one is known.
    """

    channels: int
    frame: int = 2048
    n_frames: int = 32
    shape_bands: int = 1024
    far: float = 1.25
    partial_trust: float = 0.5
    rates: list[float] = field(default_factory=list)
    healthy: int | None = None
    demodulator: Demodulator = field(default_factory=Demodulator)
    search: CombSearch = field(default_factory=CombSearch)
    signatures: Signatures = field(default_factory=Signatures)

    @classmethod
    def for_stage(cls, stage: StageData) -> "Fleet | None":
        """A new fleet, if any of the first stage's windows has orders."""
        count, channels, length = stage.samples.values.shape
        if length < FEWEST_POINTS or not has_orders(length, stage.samples.context, count).any():
            return None
        return cls(channels)

    def learn(
        self, stage: StageData, labels: list[Label], healthy: Label | None, device: torch.device
    ) -> None:
        """Add the stage's signatures.

        The healthy class is the one stated, else one with such a name, else a quiet, lone one.
        """
        samples = stage.samples
        rates = samples.context.get("sample_rate", np.zeros(0))
        self.rates = sorted({*self.rates, *rates[np.isfinite(rates)].tolist()})
        if len(rows := _rows_with_orders(samples.values, samples.context)):
            measured = self._measure_stage(samples, rows, device)
            self.signatures.learn(measured, samples.labels[rows], samples.cells[rows])
        named = named_healthy(labels, healthy)
        for number, label in enumerate(labels):
            is_quiet = self.signatures.is_quiet(number)
            is_lone = self.healthy is None and (samples.labels == number).all()
            # Label encoders give 0 to whichever class sorts first, so that name needs evidence.
            is_named = label in named and (is_quiet or spelling(label) != "0")
            if is_named or (is_lone and is_quiet):
                self.healthy = number

    def frames(self, windows: Tensor, context: Context | None = None) -> Tensor:
        """``(n, frames, channels, time)``. Given a ``context``, at a rate that was learned."""
        _, channels, length = windows.shape
        if length < self.frame:
            raise ValueError(f"this learner needs windows of {self.frame} points, got {length}")
        chosen = windows[:, np.arange(self.channels) % channels]
        count = min(self.n_frames, 1 + _MOST_OVERLAP * (length - self.frame) // self.frame)
        frames = self._cut(chosen, count)
        rates = (context or {}).get("sample_rate", np.zeros(0))
        lengths = (length * self.learned_rates(rates) / rates).round()
        for points in np.unique(lengths[(lengths >= self.frame) & (lengths < length)]):
            rows = np.flatnonzero(lengths == points)
            spectra = torch.fft.rfft(chosen[rows], norm="forward")
            frames[rows] = self._cut(torch.fft.irfft(spectra, int(points), norm="forward"), count)
        return frames

    def learned_rates(self, rates: np.ndarray) -> np.ndarray:
        """For each rate, the highest that was learned up to it, or else itself."""
        known = np.array(self.rates)
        highest = np.where(known <= rates[:, None] * (1 + SAME_WITHIN), known, 0).max(1, initial=0)
        return np.where(highest > 0, highest, rates)

    def opinion(
        self, windows: Tensor, context: Context, by_frame: Callable[[Tensor], Columns]
    ) -> Opinion:
        """Pool what ``by_frame`` says of the frames, and let the orders have their say."""
        frames, rows = self.frames(windows, context), _rows_with_orders(windows, context)
        if "sample_rate" in context:
            self._require_bandwidth(np.delete(context["sample_rate"], rows))
        each = {
            key: values.unflatten(0, frames.shape[:2]).cpu()
            for key, values in by_frame(frames.flatten(0, 1)).items()
        }
        # The geometric mean, in which no one frame has a veto.
        probabilities = each["probabilities"].clamp(min=1e-6).log().mean(1).softmax(1).numpy()
        novelty, count = each["novelty"].median(1).values.numpy(), len(windows)
        columns = {
            "probabilities": probabilities,
            "novelty": novelty,
            "needs_review": np.zeros(count, bool),
            "bearing_fault": np.full(count, -1),
        }
        if "condition" in each:
            columns["condition"] = each["condition"].mode(1).values.numpy()
        opinion = Opinion(columns, np.ones(count), *np.zeros((2, count, len(FAULTS))))
        if len(rows):
            measured = self.measure(windows[rows], take_context(context, rows))
            joined = self.join(probabilities[rows], novelty[rows], measured)
            for name, values in joined.columns.items():
                columns[name][rows] = values
            opinion.trust[rows] = joined.trust
            opinion.margins[rows], opinion.rises[rows] = joined.margins, joined.rises
        columns["needs_review"] |= (novelty > 1) | (probabilities.max(1) < REVIEW_BELOW)
        return opinion

    def join(self, near: np.ndarray, novelty: np.ndarray, measured: Measured) -> Opinion:
        """Turn from the densities' probabilities to the signatures' as novelty grows."""
        signatures, likeliest = self.signatures, near.argmax(1)
        # Evidence that the label has never shown here is novel, however small its trace.
        rises = signatures.rises(measured, likeliest)
        novelty = np.fmax(novelty, rises.max(1))
        is_known = signatures.knows(measured, near.shape[1])
        trust = is_known[np.arange(len(near)), likeliest] * np.interp(
            novelty, [1, self.far], [1, 0]
        )
        trust *= np.where(is_known.all(1), 1, self.partial_trust)
        far = signatures.probabilities(measured, near.shape[1], self.healthy)
        probabilities = far + trust[:, None] * (near - far)
        best, are_unlike = probabilities.argmax(1), signatures.are_unlike(measured, self.healthy)
        columns = {
            "probabilities": probabilities,
            "novelty": novelty,
            # Or a wrongly stated bearing would make a known fault pass for healthy, and a fault's
            # wide density would make a sister machine's sound bearing pass for faulty.
            "needs_review": (best != likeliest) | (are_unlike & (best != self.healthy)),
            "bearing_fault": signatures.faults(measured, self.healthy),
        }
        clear = (measured.evidence / signatures.clear_limits).clip(min=0)
        rises = np.where(np.isnan(rises), clear, rises)
        return Opinion(columns, trust, signatures.margins(measured, self.healthy), rises)

    def with_orders(self, parts: Columns, opinion: Opinion) -> Columns:
        """An explanation of the frames, with a further column for each fault's orders.

        Their evidence is the margin of each fault that the label shows and its rival does not,
        or the reverse. Frames and orders weigh as they did in the diagnosis.
        """
        table = self.signatures.table(opinion.columns["probabilities"].shape[1], self.healthy)
        own, rival = (table[parts[key].cpu().numpy(), :-1] for key in ("labels", "rivals"))
        trust, margins, rises = (
            torch.as_tensor(values).to(parts["evidence"])
            for values in (opinion.trust[:, None], (own - rival) * opinion.margins, opinion.rises)
        )
        shares = torch.cat([parts["deviation"], rises.square() * (rises > 1)], 1)
        evidence = torch.cat([trust * parts["evidence"], margins], 1)
        return parts | {"evidence": evidence, "deviation": shares / shares.sum(1, keepdim=True)}

    def _cut(self, windows: Tensor, count: int) -> Tensor:
        starts = np.linspace(0, windows.shape[2] - self.frame, count, dtype=int)
        return windows.unfold(2, self.frame, 1).transpose(1, 2)[:, starts]

    def _require_bandwidth(self, rates: np.ndarray) -> None:
        if (rates * (1 + SAME_WITHIN) < self.rates[0]).any():
            raise ValueError(
                f"a window at {np.nanmin(rates):g} Hz lacks the bandwidth of the model, whose "
                f"lowest rate is {self.rates[0]:g} Hz: give rpm and bearing, to read its orders"
            )

    def measure(self, windows: Tensor, context: Context) -> Measured:
        """The machine, speed, evidence and spectral shape of windows that have orders."""
        return self._as_measured(self._evidence_and_shapes(windows, context), context)

    def _measure_stage(self, samples: Samples, rows: np.ndarray, device: torch.device) -> Measured:
        windows: Tensor | JoinedWindows = samples.values
        # The search takes many small operations, so it is a sixth faster in batches twice as large.
        batch = batch_size((windows.shape[1], windows.shape[2] // 2))

        def of(some: np.ndarray) -> Tensor:
            return self._evidence_and_shapes(
                windows[some].to(device), take_context(samples.context, some)
            )

        def in_batches(wanted: np.ndarray) -> Tensor:
            return by_batch(lambda places: of(wanted[places]), len(wanted), batch)

        if isinstance(windows, JoinedWindows):  # A trial may have measured some of them.
            found = windows.recalled(in_batches, rows, ("orders", self.channels))
        else:
            found = in_batches(rows)
        return self._as_measured(found, take_context(samples.context, rows))

    def _evidence_and_shapes(self, windows: Tensor, context: Context) -> Tensor:
        evidence = FaultEvidence(demodulator=self.demodulator, search=self.search)
        shapes = self.shapes(self.frames(windows, context))
        return torch.cat([evidence(windows, **context), shapes], 1)

    def _as_measured(self, found: Tensor, context: Context) -> Measured:
        evidence, shapes = np.hsplit(found.cpu().numpy(), [len(FAULTS)])
        return Measured(
            np.c_[self.learned_rates(context["sample_rate"]), fault_orders(context["bearing"])],
            context["rpm"].reshape(len(found), -1).mean(1),
            evidence.astype(float),
            shapes,
        )

    def shapes(self, frames: Tensor) -> Tensor:
        """Each window's mean log spectrum, less its level and at unit length."""
        centred = (frames - frames.mean(-1, keepdim=True)).flatten(1, 2)
        signals = (centred / centred.abs().amax((1, 2), keepdim=True).clamp(min=1e-30)).float()
        power = power_of(torch.fft.rfft(signals * taper(signals, self.demodulator.tapered_share)))
        logs = adaptive_avg_pool1d(power[..., 1:], self.shape_bands).log()
        shapes = logs.unflatten(1, frames.shape[1:3]).mean(1)
        return normalize((shapes - shapes.mean(2, keepdim=True)).flatten(1))


def _rows_with_orders(windows: Tensor, context: Context) -> np.ndarray:
    count, _, length = windows.shape
    turns = stated_turns(length, context, count)
    if (turns < FEWEST_TURNS).any():
        warnings.warn(
            f"some windows hold too few turns of the shaft (under {FEWEST_TURNS:g}), so their "
            "orders are not used; check rpm, or give longer windows",
            stacklevel=2,
        )
    if (turns > length / FEWEST_POINTS_PER_TURN).any():
        warnings.warn(
            f"some windows have under {FEWEST_POINTS_PER_TURN} points in a turn of the shaft, so "
            "their orders are not used; check sample_rate and rpm",
            stacklevel=2,
        )
    return np.flatnonzero(has_orders(length, context, count))
