"""RanPAC: random projections and a frozen model (McDonnell et al., NeurIPS 2023)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from faultstream.core.losses import membership
from faultstream.strategies.acil import ACIL

# The authors try 17 powers of ten. A stage of a few windows cannot tell that many apart.
_FACTORS = (0.01, 0.1, 1.0, 10.0, 100.0)


def held_out_errors(hidden: Tensor, targets: Tensor, held_out: Tensor, ridges: Tensor) -> Tensor:
    """The squared error on the ``held_out`` rows of a ridge fit to the others, for each penalty."""
    left, values, right = torch.linalg.svd(hidden.index_fill(0, held_out, 0), full_matrices=False)
    gains = values / (values.square() + ridges[:, None])
    predictions = hidden[held_out] @ right.T @ (gains[:, :, None] * (left.T @ targets))
    return (predictions - targets[held_out]).square().sum((1, 2))


@dataclass(kw_only=True, eq=False, repr=False)
class RanPAC(ACIL):
    """``ACIL``'s regression, with a penalty that each stage chooses on its own held-out windows.

    Parameters
    ----------
    ridge : float
        The middle of five penalties, each ten times the last. A stage with too few windows to
        hold any out uses this one.

    Examples
    --------
    >>> X = torch.arange(4.0).view(4, 1, 1) + torch.ones(4, 3, 10)
    >>> RanPAC(epochs=1).learn(X[:2], ["a", "b"]).learn(X[2:], ["c", "d"]).predict(X).tolist()
    ['a', 'b', 'c', 'd']
    """

    plain_first_stage = True

    def _choose_ridge(self, features: Tensor, targets: Tensor) -> float:
        stage = self.stage
        (held_out,) = stage.held_out().nonzero()
        if stage.validation:
            windows, labels = stage.validation
            given = self._features_of(windows, stage.validation_context, "validation X")
            # The trial fits this stage alone, so it cannot name the classes of earlier ones.
            (own,) = np.isin(labels, stage.samples.labels).nonzero()
            wanted = membership(self.on_device(labels[own]), targets.shape[1]).double()
            held_out = len(features) + np.arange(len(own))
            features, targets = torch.cat([features, given[own]]), torch.cat([targets, wanted])
        if not len(held_out):
            return self.ridge
        ridges = self.ridge * targets.new_tensor(_FACTORS)
        errors = held_out_errors(self._expand(features), targets, self.on_device(held_out), ridges)
        return self.ridge * _FACTORS[int(errors.argmin())]
