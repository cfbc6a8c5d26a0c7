"""Fine-tuning, the lower reference."""

from dataclasses import dataclass

from torch.nn.functional import cross_entropy

from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.phase import Terms


@dataclass(kw_only=True, eq=False, repr=False)
class FineTune(GradientLearner):
    """Goes on training on each stage's data alone, with nothing against forgetting.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = FineTune(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> len(learner.memory_)
    0
    """

    plain_first_stage = True

    def loss(self, batch: Batch) -> Terms:
        return {"cross_entropy": cross_entropy(batch.logits, batch.labels)}
