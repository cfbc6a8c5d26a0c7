"""What carries over between machines: which part of the bearing each label's evidence points to."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from faultstream._utils.parts import storable
from faultstream.data.bearing import FAULTS
from faultstream.machinery.inspection import FAULT_LIMITS

_NO_FAULT = len(FAULTS)  # The states are the faults, and then none.
_STATES = np.eye(_NO_FAULT + 1)
SAME_WITHIN = 0.01  # Rates and orders that differ by less were rounded differently.


class Measured(NamedTuple):
    """Windows with orders. A machine is a sample rate and four orders; a shape has unit length.

    Sister machines share the first, and differ in their shapes.
    """

    machines: np.ndarray
    rpm: np.ndarray
    evidence: np.ndarray
    shapes: np.ndarray


@storable
@dataclass(eq=False)
class Signature:
    """Sums over the windows of one cell, on one machine and near one speed."""

    cell: int
    label: int
    machine: np.ndarray
    rpm: float
    count: int = 0
    evidence: Any = 0
    squares: Any = 0
    states: Any = 0
    shape: Any = 0


@storable
@dataclass(eq=False)
class Signatures:
    """A classifier for windows that are far from all that was learned.

    A window's evidence gives the state of its bearing. Labels share out each state as their
    training windows did, so they may have any names. Labels of one state, such as severities, are
    told apart by the shape of the spectrum, whose resonances do not move with speed.

    Unless it says otherwise, benchmarks/bearing_constants.py chose each on simulated machines.

    Attributes
    ----------
    limits : tuple of float
        The evidence at which each fault is as likely as none, on a machine with no healthy data.
    tie_limits : tuple of float
        The evidence at which a training window ties its label to a part.
    clear_limits : tuple of float
        The evidence at which ``bearing_fault`` names a fault on such a machine.
    doubt_spreads, alarm_spreads, least_spread : float
        Those two limits on a machine with healthy data, in standard deviations of a signature's
        evidence above its mean; and the least deviation.
    like_within : float
        A shape is like a signature's if it is at most this much farther from it than is usual.
    speed_span : float
        The log ratio of speeds within which a signature applies. Set by hand.
    priors : tuple of float
        Signatures' worth of belief that a label may show each fault, or none.
    healthy_odds : float
        The healthy label's claim on a window that shows no fault, where any other's is under 1.
    usual_share : float
        A label shows a state if this share of its windows did.
    shape_power : float
        Among such labels, one is likelier by this power of its shape's nearness, which is one over
        one minus their correlation.
    """

    known: list[Signature] = field(default_factory=list)
    limits: tuple[float, ...] = (6.0, 6.0, 6.0, 6.0)
    tie_limits: tuple[float, ...] = (6.0, 6.0, 6.0, 6.0)
    clear_limits: tuple[float, ...] = tuple(FAULT_LIMITS.values())
    doubt_spreads: float = 3.0
    alarm_spreads: float = 4.0
    least_spread: float = 0.75
    like_within: float = 0.01
    speed_span: float = 0.12
    priors: tuple[float, ...] = (1e-4, 1e-4, 1e-4, 1e-4, 1e-3)
    healthy_odds: float = 4.0
    usual_share: float = 0.1
    shape_power: float = 8.0

    def learn(self, windows: Measured, labels: np.ndarray, cells: np.ndarray) -> None:
        """Add each window to its signature."""
        margins = windows.evidence - self.tie_limits
        states = _STATES[np.where(margins.max(1) > 0, margins.argmax(1), _NO_FAULT)]
        for row, (machine, rpm, evidence, shape) in enumerate(zip(*windows, strict=True)):
            fits = (
                each
                for each in self.known
                if each.cell == cells[row]
                and abs(np.log(rpm / each.rpm)) <= self.speed_span / 2
                and _same(machine, each.machine).all()
            )
            if (own := next(fits, None)) is None:
                own = Signature(int(cells[row]), int(labels[row]), machine.copy(), float(rpm))
                self.known.append(own)
            own.count += 1
            own.evidence, own.squares = own.evidence + evidence, own.squares + evidence**2
            own.states, own.shape = own.states + states[row], own.shape + shape

    def are_unlike(self, windows: Measured, healthy: int | None) -> np.ndarray:
        """Which windows have a shape that their machine never showed, as a sister's would.

        With no healthy data near a window's speed, a new shape is to be expected.
        """
        counts = self._field("count")
        own = 1 - np.linalg.norm(self._field("shape"), axis=1) / counts
        # A new window lies farther from a mean than those that made it, by (n + 1) / (n - 1).
        # A single window says nothing of that.
        usual = np.where(counts > 1, own * (counts + 1) / (counts - 1).clip(min=1), np.inf)
        excess = np.where(self._on_machine(windows), self._gaps(windows) - usual, np.inf).min(1)
        return np.asarray((excess > self.like_within) & self._applies(windows, healthy).any(1))

    def margins(self, windows: Measured, healthy: int | None) -> np.ndarray:
        """The log odds of each fault against none. The ``healthy`` class may set the limits."""
        own = self.ceilings(windows, healthy, self.doubt_spreads)
        return windows.evidence - np.where(np.isnan(own), self.limits, own)

    def faults(self, windows: Measured, healthy: int | None) -> np.ndarray:
        """Each window's strongest clear fault, or -1. The ``healthy`` class may set the limits."""
        own = self.ceilings(windows, healthy, self.alarm_spreads)
        is_clear = windows.evidence > np.where(np.isnan(own), self.clear_limits, own)
        strongest = np.where(is_clear, windows.evidence, -np.inf).argmax(1)
        return np.where(is_clear.any(1), strongest, -1)

    def probabilities(self, windows: Measured, n_labels: int, healthy: int | None) -> np.ndarray:
        """``(n, labels)``. All share a state that none has shown, so it gives no confidence."""
        table, nearness = self.table(n_labels, healthy), self._nearness(windows, n_labels)
        shares = table / table.sum(0)
        # Shapes only share out a state among the labels that show it on this machine.
        rivals = shares * (table >= self.usual_share) * (nearness > 0)[:, :, None]
        weighted = rivals * nearness[:, :, None]
        weighted *= rivals.sum(1, keepdims=True) / weighted.sum(1, keepdims=True).clip(min=1e-300)
        states = softmax(np.pad(self.margins(windows, healthy), ((0, 0), (0, 1))), 1)
        return ((shares - rivals + weighted) * states[:, None]).sum(2)

    def table(self, n_labels: int, healthy: int | None) -> np.ndarray:
        """``(labels, states)``: how often each label shows each state. Signatures weigh alike.

        The healthy label shows no fault, whatever its ripple. With any one of the four measured
        machines left out, the other three choose that rule.
        """
        counts = np.tile(self.priors, (n_labels, 1))
        for each in self.known:
            is_healthy = each.label == healthy
            counts[each.label] += _STATES[_NO_FAULT] if is_healthy else each.states / each.count
        table = counts / counts.sum(1, keepdims=True)
        if healthy is not None:
            table[healthy, _NO_FAULT] = self.healthy_odds
        return table

    def ceilings(self, windows: Measured, labels: Any, spreads: float) -> np.ndarray:
        """The most evidence that a label gives on each window's machine and speed, or NaN."""
        counts = self._field("count")[:, None]
        means = self._field("evidence") / counts
        variances = (self._field("squares") - counts * means**2) / (counts - 1).clip(min=1)
        tops = means + spreads * np.sqrt(variances.clip(min=self.least_spread**2))
        applies = self._applies(windows, labels)
        return np.fmax.reduce(np.where(applies[..., None], tops, np.nan), axis=1)

    def rises(self, windows: Measured, labels: np.ndarray) -> np.ndarray:
        """Each fault's evidence over the most that the label has shown here, or NaN."""
        usual = self.ceilings(windows, labels, self.alarm_spreads)
        return (windows.evidence / usual.clip(min=1)).clip(min=0)

    def knows(self, windows: Measured, n_labels: int) -> np.ndarray:
        """``(n, labels)``: which labels were learned on each window's machine."""
        return self._on_machine(windows) @ (self._field("label")[:, None] == np.arange(n_labels))

    def is_quiet(self, label: int) -> bool:
        """Whether a label has signatures, and mostly shows no clear fault."""
        means = [each.evidence / each.count for each in self.known if each.label == label]
        return sum((each < self.clear_limits).all() for each in means) > len(means) / 2

    def _on_machine(self, windows: Measured) -> np.ndarray:
        """``(n, signatures)``: which have each window's rate and bearing."""
        return np.all(_same(windows.machines[:, None], self._field("machine")), axis=2)

    def _applies(self, windows: Measured, labels: Any) -> np.ndarray:
        """``(n, signatures)``: which have these labels, and each window's machine and speed."""
        is_near = np.abs(np.log(windows.rpm[:, None] / self._field("rpm"))) <= self.speed_span
        return self._on_machine(windows) & is_near & (self._field("label") == np.c_[labels])

    def _nearness(self, windows: Measured, n_labels: int) -> np.ndarray:
        """``(n, labels)``: by each label's nearest shape on the machine, or 0 if it has none."""
        nearness = self._gaps(windows) ** -self.shape_power
        is_own = self._field("label")[:, None] == np.arange(n_labels)
        return ((nearness * self._on_machine(windows))[..., None] * is_own).max(1)

    def _gaps(self, windows: Measured) -> np.ndarray:
        """``(n, signatures)``: one minus the correlation of their shapes."""
        shapes = self._field("shape")
        correlations = windows.shapes @ shapes.T / np.linalg.norm(shapes, axis=1).clip(min=1e-12)
        return np.asarray(1 - correlations, float).clip(min=1e-4)

    def _field(self, name: str) -> np.ndarray:
        return np.array([getattr(each, name) for each in self.known])


def _same(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.abs(some / others - 1) <= SAME_WITHIN
