"""Joint training, the upper reference."""

from dataclasses import dataclass

import numpy as np

from faultstream.strategies.finetune import FineTune


@dataclass(kw_only=True, eq=False, repr=False)
class Joint(FineTune):
    """Keeps every window, and goes on training on all of them, without rebalancing.

    Examples
    --------
    >>> import torch
    >>> X = torch.ones(4, 3, 10)
    >>> learner = Joint(epochs=1).learn(X, [0, 0, 1, 1]).learn(X + 1, [2] * 4)
    >>> len(learner.memory_)
    8
    """

    plain_first_stage = True

    def rows_to_remember(self) -> np.ndarray:
        return np.arange(len(self.pool.samples))
