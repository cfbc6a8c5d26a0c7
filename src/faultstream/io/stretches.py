"""The points of a file that a manifest's ``start`` and ``end`` stand for."""

import re
from bisect import bisect_left

import numpy as np
import pandas as pd

from faultstream._utils.text import fold
from faultstream.io.grid import Grid
from faultstream.io.lengths import POINTS, to_points


def find_stretch(grid: Grid, start: str | None, end: str | None, rate: float | None) -> range:
    """The grid's points from ``start`` up to ``end``. ``rate`` serves if the file states none."""
    n_points = len(grid.log.rows)
    first = 0 if start is None else _point(grid, start, "start", rate)
    stop = n_points if end is None else _point(grid, end, "end", rate)
    # One point of slack, for an end that was rounded up.
    if not 0 <= first < min(stop, n_points) or stop > n_points + 1:
        raise ValueError(
            f"start and end give points {first} to {stop}, but the file has {n_points}"
            + (", not counting its gaps" if len(grid.firsts) > 1 else "")
        )
    return range(first, min(stop, n_points))


def _point(grid: Grid, cell: str, column: str, rate: float | None) -> int:
    if re.match(r"\d{4}-\d\d-\d\d", cell):
        moment, origin = pd.to_datetime(cell, errors="coerce"), grid.origin
        if pd.isna(moment):
            raise ValueError(f"{column} {cell!r} is not a timestamp such as 2024-03-01 08:00")
        if not grid.rate or not origin or (moment.tzinfo is None) != (origin.tzinfo is None):
            raise ValueError(
                f"{column} is a timestamp, but the recording has none like it (with or without "
                "a time zone, and with day and month in a certain order)"
            )
        return _at(grid, grid.times, (moment - origin).total_seconds(), is_end=column == "end")

    # A spreadsheet may write a whole number as 160.0 or 1.60E+02.
    cell = re.sub(r"^\d+([.,]0+|([.,]\d+)?e[-+]?\d\d?)(?![\d,.e])", _plain, fold(cell))
    number, unit = re.findall(r"^(\d*) ?(.*)", cell)[0]
    if number and unit in ("", *POINTS):
        if not unit and grid.rate not in (None, 1) and int(number):
            raise ValueError(
                f"{column} {cell} may be seconds or points: write '{cell} s' or '{cell} points', "
                f"or name the column '{column} (s)' or '{column} (points)'"
            )
        # Points are the file's own rows, of which filled holes have none.
        return bisect_left(grid.counted, int(number)) + max(0, int(number) - grid.counted[-1] - 1)
    points = to_points(cell, grid.rate or rate, column)
    return _at(grid, grid.offsets, points * grid.step, is_end=column == "end")


def _plain(number: re.Match[str]) -> str:
    if re.fullmatch(r"\d+,000", number[0]):
        return number[0]  # It may be thousands.
    value = float(number[0].replace(",", "."))
    return f"{value:.0f}" if value.is_integer() else number[0]


def _at(grid: Grid, starts: np.ndarray, time: float, is_end: bool) -> int:
    """The point at ``time``, given the time at which each run starts, or the next one after it."""
    lengths, points = grid.lengths, np.rint((time - starts) / grid.step)
    inside = (points >= is_end) & (points < lengths + is_end)
    if inside.any():
        run = inside.argmax()
    elif (points > 0).any():
        run = np.where(points > 0, points - lengths, np.inf).argmin()
        if run < len(lengths) - 1:
            return int(grid.firsts[run + 1])
    else:
        run = 0
    return int(grid.firsts[run] + points[run])
