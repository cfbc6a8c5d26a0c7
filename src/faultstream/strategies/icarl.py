"""iCaRL (Rebuffi et al., CVPR 2017)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.losses import group_means, membership
from faultstream.core.phase import Terms
from faultstream.replay import ExemplarRule


@dataclass(kw_only=True, eq=False, repr=False)
class ICaRL(GradientLearner):
    """Sigmoid targets from the teacher, and prediction by the nearest mean of a cell's exemplars.

    In a stage with no new class, only the memory takes the teacher's targets; otherwise the new
    labels would never be used.

    Parameters
    ----------
    sharpness : float
        Turns cosines into probabilities. It never changes which class is the most probable.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = ICaRL(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> len(learner.means_)
    3
    """

    memory_size: int = 500
    exemplars: ExemplarRule = "herding"
    sharpness: float = 20.0  # Set by hand.

    def loss(self, batch: Batch) -> Terms:
        targets = membership(batch.labels, len(self.labels_))
        if self.teacher is not None:
            old = slice(self.stage.n_old_classes)
            taught = batch.from_memory | self.stage.brings_classes
            targets[:, old] = batch.teacher_logits.sigmoid().where(taught[:, None], targets[:, old])
        return {"binary_cross_entropy": binary_cross_entropy_with_logits(batch.logits, targets)}

    def after_remembering(self, rows: np.ndarray) -> None:
        directions = normalize(self.pool.features(rows))
        means, _ = group_means(directions, self.pool.batch(rows).cells, len(self.cells_))
        self.means_ = normalize(means)

    def probabilities(self, features: Tensor) -> Tensor:
        cosines = normalize(features) @ self.means_.T
        nearest = cosines[:, :, None].where(self.cell_classes() > 0, -torch.inf).amax(1)
        return (self.sharpness * nearest).softmax(1)
