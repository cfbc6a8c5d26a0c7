"""DT²W: shape-aligned temporal distillation (Qiao et al., ICASSP 2023)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, cross_entropy, pad

from faultstream.core.batch import Batch
from faultstream.core.freezing import BATCH_NORMS
from faultstream.core.gradient import GradientLearner
from faultstream.core.losses import distillation, group_means
from faultstream.core.maps import with_maps
from faultstream.core.phase import Terms

_MOST_FRAMES = 16  # By hand: the alignment takes two steps for each frame.
_UNREACHABLE = 1e30  # Infinity would give NaN gradients.


def soft_dtw(first: Tensor, second: Tensor) -> Tensor:
    """Soft-DTW with γ = 1 (Cuturi and Blondel 2017) of two ``(n, features, time)`` series."""
    costs = (first[..., :, None] - second[..., None, :]).square().sum(1).flip(2)
    length = costs.shape[1]
    # Two anti-diagonals of the table of least costs, each by row, with the border at row 0.
    last = costs.new_full((len(costs), length + 1), _UNREACHABLE)
    before = pad(last[:, 1:], (1, 0))
    for offset in range(length - 1, -length, -1):
        ways = torch.stack([before[:, :-1], last[:, :-1], last[:, 1:]])
        rows = slice(max(0, -offset), length - max(0, offset))
        reached = costs.diagonal(offset, 1, 2) - (-ways[..., rows]).logsumexp(0)
        before, last = last, pad(reached, (rows.start + 1, length - rows.stop), value=_UNREACHABLE)
    return last[:, -1]


@dataclass(kw_only=True, eq=False, repr=False)
class DT2W(GradientLearner):
    """Holds the last feature map to the teacher's under time warping. It stores no windows.

    The head also rehearses each old cell's mean feature, with noise. Batch norm is frozen after
    the first stage.

    Parameters
    ----------
    map_weight : float
        Of the soft-DTW between the maps. A backbone without convolutions has its vectors held.
    distillation_weight : float
        Of the teacher's scores, as in ``LwF``.
    prototype_weight : float
        Of the cross-entropy on the noisy means.

    Examples
    --------
    >>> X = torch.ones(4, 3, 10)
    >>> list(DT2W(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4).history_[-1])[3:]
    ['cross_entropy', 'maps', 'distillation', 'prototypes']
    """

    # Tuned on the validation splits of tep and nppad.
    map_weight: float = 0.1
    distillation_weight: float = 1.0
    prototype_weight: float = 10.0

    plain_first_stage = True

    def loss(self, batch: Batch) -> Terms:
        if (teacher := self.teacher) is None:
            return {"cross_entropy": cross_entropy(batch.logits, batch.labels)}
        ours = with_maps(self.backbone_, lambda: batch.features)
        theirs = with_maps(teacher.backbone, lambda: teacher.backbone(batch.inputs))
        cells = torch.randint(len(self.means_), (len(batch),), device=self.torch_device)
        noisy = self.means_[cells] + self.radius_ * torch.randn_like(batch.features)
        rehearsed = cross_entropy(self.network_.head(noisy), self._classes[cells])
        kept = distillation(batch.logits, teacher.head(theirs[0]))
        return {
            "cross_entropy": cross_entropy(batch.logits, batch.labels),
            "maps": self.map_weight * soft_dtw(_last_map(*ours), _last_map(*theirs)).mean(),
            "distillation": self.distillation_weight * kept,
            "prototypes": self.prototype_weight * rehearsed,
        }

    def before_training(self) -> None:
        self._classes = self.cell_classes()
        # Batches of new classes alone would overwrite the statistics that the old ones need.
        for layer in self.backbone_.modules() if self.stage.index else ():
            if isinstance(layer, BATCH_NORMS):
                layer.requires_grad_(False)

    def after_training(self) -> None:
        del self._classes
        features, cells = self.pool.features(), self.pool.cells
        means, sizes = group_means(features, cells, len(self.cells_))
        if self.teacher is None:
            self.radius_ = (features - means[cells]).square().mean().sqrt()
        else:
            old = len(self.means_)
            means[:old] = means[:old].where(sizes[:old, None] > 0, self.means_)
        self.means_: Tensor = means


def _last_map(vectors: Tensor, maps: list[Tensor]) -> Tensor:
    last = maps[-1] if maps else vectors[..., None].float()
    return adaptive_avg_pool1d(last, min(_MOST_FRAMES, last.shape[2]))
