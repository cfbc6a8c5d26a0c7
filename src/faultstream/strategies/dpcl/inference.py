"""Two-step inference (section 2.6)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from faultstream.strategies.dpcl.network import Features
from faultstream.strategies.dpcl.prototypes import Prototypes

ABSENT_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Inference:
    """The settings of Eq. 38 to 43: γ, τ and the limits of α."""

    sharpness: float
    threshold: float
    alpha_limits: tuple[float, float]

    def __call__(self, features: Features, prototypes: Prototypes) -> dict[str, Tensor]:
        """Probabilities, the identified condition, and the step that decided."""
        present = prototypes.counts > 0
        class_gaps = _gaps(features.invariant, prototypes.classes, present.any(0))
        first_step = (-self.sharpness * class_gaps).softmax(1)
        condition = _gaps(features.specific, prototypes.conditions, present.any(1)).argmin(1)
        own_cells = prototypes.cells.index_select(0, condition)
        own_gaps = _gaps(features.fused[:, None], own_cells, present[condition, None])[:, 0]
        second_step = extend((-self.sharpness * own_gaps).softmax(1), present[condition])
        confidence = first_step.amax(1)
        alpha = self.fusion_weight(confidence)[:, None]
        return {
            "probabilities": second_step.lerp(first_step, alpha),
            "condition": condition,
            "step": 1 + (confidence < self.threshold).long(),
        }

    def fusion_weight(self, confidence: Tensor) -> Tensor:
        """α of Eq. 43; 1 where the first step is confident."""
        alpha = (confidence / self.threshold).clamp(*self.alpha_limits)
        return alpha.masked_fill(confidence >= self.threshold, 1.0)


def extend(probabilities: Tensor, present: Tensor) -> Tensor:
    """Eq. 42: classes never seen under the condition get a tiny probability."""
    n_absent = (~present).sum(1, keepdim=True)
    scaled = probabilities * (1 - ABSENT_PROBABILITY * n_absent)
    return scaled.masked_fill(~present, ABSENT_PROBABILITY)


def _gaps(features: Tensor, prototypes: Tensor, present: Tensor) -> Tensor:
    # The matrix-product form loses small distances, and then depends on the batch.
    gaps = torch.cdist(features, prototypes, compute_mode="donot_use_mm_for_euclid_dist")
    return gaps.masked_fill(~present, torch.inf)
