"""The one rule for how much of a large array is worked on at once."""

import math
from collections.abc import Sequence


def rows_per_block(shape: Sequence[int], most_values: int = 2**20) -> int:
    """How many rows of an array of this shape hold about ``most_values``, and at least one."""
    return 1 + most_values // math.prod(shape[1:])
