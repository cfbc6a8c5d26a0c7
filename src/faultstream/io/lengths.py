"""Lengths of time as people write them: ``2048``, ``160 rows``, ``0.04 s`` or ``8 h``."""

import re

from faultstream._utils.text import fold
from faultstream.io.cells import may_be_thousands
from faultstream.io.names import SECONDS_PER_UNIT

Length = int | float | str
POINTS = ("point", "points", "sample", "samples", "row", "rows")


def to_points(length: Length, sample_rate: float | None, argument: str) -> int:
    """A length in points. Without a unit, a whole number is points and a decimal is seconds."""
    match = re.fullmatch(r"(\d*[.,]?\d+(?:e[-+]?\d\d?)?) ?([^\W\d]*)", fold(length))
    if match and not may_be_thousands(match[1]):
        number, unit = match.groups()
        if number.isdigit() and unit in ("", *POINTS):
            return int(number)
        if (unit or "s") in SECONDS_PER_UNIT:
            if sample_rate is None:
                raise ValueError(
                    f"{argument} {length!r} is a time, but the sample rate is unknown: give "
                    "sample_rate, or a whole number of points"
                )
            seconds = float(number.replace(",", ".")) * SECONDS_PER_UNIT[unit or "s"]
            return round(seconds * sample_rate)
    raise ValueError(
        f"{argument} must be points, as in 2048, or a time, as in 0.04s or 30min; got {length!r}"
    )


def to_turns(length: Length | None) -> float | None:
    """The number in a length such as ``20 turns``, or None for any other."""
    match = re.fullmatch(r"(\d*\.?\d+) ?turns?", fold(length))
    return float(match[1]) if match else None


def in_words(seconds: float) -> str:
    """A length of time with the unit that suits it, such as ``4.12 min``."""
    units = ("days", "h", "min", "s", "ms")
    unit = next((unit for unit in units if seconds >= SECONDS_PER_UNIT[unit]), "μs")
    return f"{float(f'{seconds / SECONDS_PER_UNIT[unit]:.3g}'):g} {unit}"
