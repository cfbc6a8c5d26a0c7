"""Running statistics of modes, and the estimates that both densities and regions take from them."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from faultstream._utils.blocks import rows_per_block
from faultstream._utils.parts import storable
from faultstream.density.tuning import Tuning

# Windows merged at once; and, where there are only sketches, at most this many values.
_BLOCK, _BLOCK_VALUES = 4096, 2**22

no_tensor = partial(torch.zeros, 0, 0, dtype=torch.float64)
no_numbers = partial(np.zeros, 0, np.int64)


@storable
@dataclass(eq=False)
class Statistics:
    """What is kept of the windows: a few vectors for each mode, and scatter matrices.

    Attributes
    ----------
    scatter : {"each", "shared", "none"}
        Whether each class keeps a scatter matrix, all keep one, or there is none.
    cells, classes, counts : ndarray of shape (modes,)
        Each mode's cell, class and number of frames.
    means, squares : Tensor of shape (modes, d)
        Its mean, and its sum of squares about that.
    visits : Tensor of shape (modes, d)
        How many independent samples of each feature it has seen.
    scatters : list of Tensor
        Sums of the outer products of frames less their mode's mean.
    sketches : list of Tensor
        For each class without a scatter matrix of its own, a few rows that have its leading axes.
    frames : int
        Frames in a window.
    tuning : Tuning
        The constants of every estimate.
    """

    scatter: Literal["each", "shared", "none"] = "none"
    cells: np.ndarray = field(default_factory=no_numbers)
    classes: np.ndarray = field(default_factory=no_numbers)
    counts: np.ndarray = field(default_factory=no_numbers)
    means: Tensor = field(default_factory=no_tensor)
    squares: Tensor = field(default_factory=no_tensor)
    visits: Tensor = field(default_factory=no_tensor)
    scatters: list[Tensor] = field(default_factory=list)
    sketches: list[Tensor] = field(default_factory=list)
    frames: int = 1
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def groups(self) -> np.ndarray:
        """The number of each mode's scatter matrix."""
        return self.classes if self.scatter == "each" else np.zeros_like(self.classes)

    def place(self, features: Tensor, cell: int, label: int) -> int:
        """The mode of ``cell`` that these windows of one steady state belong to, old or new."""
        known = np.flatnonzero((self.cells == cell) & (self.counts > 0))
        if len(known):
            freedom = max(1, int((self.counts[known] - 1).sum()))
            variances = self.squares[known].sum(0) / freedom
            variances += variance_floor(variances, self.means[known], freedom, self.tuning.ridge)
            gaps = ((self.means[known] - features.mean((0, 1))).square() / variances).amax(1)
            distances = gaps.sqrt().cpu().numpy()
            is_full = (self.cells == cell).sum() >= self.tuning.most_modes
            if (
                is_full
                or distances.min() < self.tuning.other_mode
                or freedom < self.tuning.few_windows
            ):
                return int(known[distances.argmin()])
        _, self.frames, width = features.shape
        self.cells, self.classes = np.append(self.cells, cell), np.append(self.classes, label)
        self.counts = np.append(self.counts, 0)
        self.means, self.squares, self.visits = (
            pad(rows.to(features.device).view(-1, width), (0, 0, 0, 1))
            for rows in (self.means, self.squares, self.visits)
        )
        while self.scatter != "none" and len(self.scatters) <= self.groups.max():
            self.scatters.append(self.means.new_zeros(width, width))
        while self.scatter != "each" and len(self.sketches) <= label:
            self.sketches.append(self.means.new_zeros(0, width))
        return len(self.cells) - 1

    def add(self, features: Tensor, mode: int) -> None:
        """Merge windows into a mode, by the update of Chan, Golub and LeVeque."""
        most = _BLOCK if self.scatters else rows_per_block(features.shape, _BLOCK_VALUES)
        for block in features.split(min(_BLOCK, most)):
            self._add_frames(block.flatten(0, 1), mode)

    def _add_frames(self, frames: Tensor, mode: int) -> None:
        old, new, label = int(self.counts[mode]), len(frames), self.classes[mode]
        sketch = self.sketches[label] if self.sketches else self.means[:0]
        # One buffer for the sketch, the frames and the shift: copies would be most of the memory.
        rows = sketch.new_empty(len(sketch) + new + 1, frames.shape[1])
        rows[: len(sketch)], deviations = sketch, rows[len(sketch) :]
        mean = deviations[:-1].copy_(frames).mean(0)
        shift = mean - self.means[mode]
        deviations[:-1] -= mean
        deviations[-1] = shift * (old * new / (old + new)) ** 0.5
        if self.scatters:
            self.scatters[self.groups[mode]].addmm_(deviations.T, deviations)
        self.squares[mode] += deviations.norm(dim=0).square()
        self.means[mode] += shift * (new / (old + new))
        self.counts[mode] += new
        if self.sketches:
            self.sketches[label] = _sketch(rows, self.tuning.axes)

    def of_class(self, label: int) -> Self:
        """A copy that holds one class alone, and nothing that it shares with others."""
        own, has_own = np.flatnonzero(self.classes == label), self.scatter == "each"
        per_mode = ("cells", "counts", "means", "squares", "visits")
        return replace(
            self,
            classes=np.zeros_like(own),
            scatters=[self.scatters[label].clone()] if has_own else [],
            sketches=self.sketches[label : label + 1],
            **{name: getattr(self, name)[own] for name in per_mode},
        )

    def pooled_variances(self) -> Tensor:
        """Each feature's variance within modes, with a floor."""
        variances = self.squares.sum(0) / max(1, self.freedom)
        return variances + variance_floor(variances, self.means, self.freedom, self.tuning.ridge)

    def relative_scales(self) -> Tensor:
        """Each mode's standard deviations over the pooled ones, as far as its count shows them."""
        counts, pooled = self.means.new_tensor(self.counts)[:, None], self.pooled_variances()
        excess = self.squares / (counts - 1).clamp(min=1) - self.squares.sum(0) / max(
            1, self.freedom
        )
        return (1 + excess / pooled) ** (counts / (counts + self.tuning.frames_for_own) / 2)

    @property
    def freedom(self) -> int:
        """The degrees of freedom within modes."""
        return int((self.counts - 1).sum())

    def widening(self) -> Tensor:
        """For each feature, by how many times its variance it may yet wander.

        One that has crossed its range far less often than the others has not shown all of it,
        like a temperature that creeps all day: it dates a window, and says little of its state.
        """
        rarity = self.visits.new_tensor(self.counts / self.counts.sum()) @ (1 / self.visits)
        usual = rarity.median()
        excess = (rarity - usual).clamp(min=0) / usual.clamp(min=1 / self.tuning.enough_visits)
        return excess.square().clamp(max=self.tuning.most_widening)


def _sketch(rows: Tensor, axes: int) -> Tensor:
    """A few rows with the same scatter along its leading axes, found by subspace iteration.

    It overwrites ``rows``.
    """
    if len(rows) <= axes:
        return rows
    scales = rows.norm(dim=0).clamp(min=1e-150)
    scores = rows.div_(scales)
    basis = scores[np.linspace(0, len(rows) - 1, axes).astype(int)].T
    for _ in range(2):
        basis = torch.linalg.qr(scores.T @ (scores @ basis)).Q
    return torch.linalg.qr(scores @ basis).R @ basis.T * scales


def variance_floor(within: Tensor, means: Tensor, freedom: int, ridge: float) -> Tensor:
    """The least variance of each feature, in its own units."""
    total = within + means.var(0, correction=0)
    varies = total > (1e-7 * means.mean(0)).square()
    # Modes far apart must not blunt a feature that is sharp within each.
    logs = total.minimum(100 * within).where(within > 1e-6 * total, total).log().where(varies, 0)
    typical = logs.sum() / varies.sum().clamp(min=1)
    # Variances from two or three samples are too erratic to weigh features by.
    logs = logs.where(varies, typical).lerp(typical, 4 / (4 + freedom + len(means)))
    return logs.exp() * (ridge + 1 / (1 + freedom) ** 2)


def shrunk_covariance(statistics: Statistics) -> Tensor:
    """The covariance within modes, less the share of its correlations that chance would give."""
    freedom, variances = max(1, statistics.freedom), statistics.pooled_variances()
    scatter = sum(statistics.scatters[1:], statistics.scatters[0])
    squares, weights = (scatter / freedom).square_().fill_diagonal_(0), 1 / variances
    by_chance = (scatter.diagonal() / freedom * weights).sum().square() / freedom
    tuning = statistics.tuning
    are_many = len(variances) > tuning.many_features
    dependence = tuning.dependence if statistics.frames > 1 or are_many else tuning.row_dependence
    share = (dependence * by_chance / (weights @ squares @ weights)).nan_to_num(1)
    # Strong correlations among many features seldom carry over to a new condition.
    least = tuning.shrinkage_of_many if are_many else 0
    covariance = torch.div(scatter, freedom, out=squares)  # A matrix can be most of the memory.
    covariance *= 1 - share.clamp(least, tuning.most_shrinkage)
    covariance.diagonal().copy_(variances)
    return covariance


def shrunk_loadings(statistics: Statistics) -> tuple[Tensor, Tensor]:
    """``shrunk_covariance`` from the sketches: loadings ``(d, rank)``, and the variances left."""
    tuning = statistics.tuning
    sketch = _sketch(torch.cat(statistics.sketches), tuning.axes)
    loadings = sketch.T * ((1 - tuning.shrinkage_of_many) / max(1, statistics.freedom)) ** 0.5
    return loadings, statistics.pooled_variances() - loadings.square().sum(1)


def cholesky(covariance: Tensor) -> Tensor:
    """The lower factor, row-major as after loading: the layout changes a solve's last bit."""
    return torch.linalg.cholesky(covariance.mT, upper=True).mT.contiguous()


def whiten(rows: Tensor, factor: Tensor) -> Tensor:
    """``(n, d)`` rows in units of the covariance that has this lower factor."""
    return torch.linalg.solve_triangular(factor, rows.T, upper=False).T
