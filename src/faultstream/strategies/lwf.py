"""Learning without Forgetting (Li and Hoiem, ECCV 2016)."""

from dataclasses import dataclass

from torch.nn.functional import cross_entropy

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.losses import distillation
from faultstream.core.phase import Terms


@dataclass(kw_only=True, eq=False, repr=False)
class LwF(GradientLearner):
    """Keeps the teacher's scores for the old classes on the new data. It stores no windows.

    Parameters
    ----------
    distillation_weight : float
        λ.
    temperature : float
        Softens both sides' scores.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = LwF(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> "distillation" in learner.history_[-1]
    True
    """

    distillation_weight: float = 1.0
    temperature: float = 2.0

    plain_first_stage = True

    def loss(self, batch: Batch) -> Terms:
        terms = {"cross_entropy": cross_entropy(batch.logits, batch.labels)}
        if self.teacher is not None:
            kept = distillation(batch.logits, batch.teacher_logits, self.temperature)
            terms["distillation"] = self.distillation_weight * kept
        return terms
