"""From suspect windows to alarms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from faultstream._utils.labels import Label

_FEWEST_IN_A_ROW = 3  # By convention.


def are_suspect(rows: pd.DataFrame | Mapping[str, np.ndarray], healthy: Label | None) -> np.ndarray:
    """Whether each diagnosed window has a fault's label, or needs review."""
    is_faulty = healthy is not None and np.asarray(rows["label"], object) != healthy
    return np.asarray(rows["needs_review"]) | is_faulty


@dataclass
class Alarm:
    """It rises after so many suspect windows in a row, and is held until so many are not."""

    raise_after: int
    clear_after: int
    is_on: bool = False
    against: int = 0  # Windows in a row that disagree with ``is_on``.

    @classmethod
    def for_windows(cls, window: int, stride: int) -> Self:
        """Overlapping windows share their errors, so it takes a whole window's worth of them.

        Half as many clear it. Both were chosen on the training runs of SKAB.
        """
        overlap = window // stride
        return cls(max(_FEWEST_IN_A_ROW, overlap), max(_FEWEST_IN_A_ROW, overlap // 2))

    def follow(self, suspects: np.ndarray) -> np.ndarray:
        """Take more windows, and say whether the alarm is on after each."""
        states = np.zeros(len(suspects), bool)
        for row, is_suspect in enumerate(suspects.tolist()):
            self.against = self.against + 1 if is_suspect != self.is_on else 0
            if self.against >= (self.clear_after if self.is_on else self.raise_after):
                self.is_on, self.against = not self.is_on, 0
            states[row] = self.is_on
        return states
