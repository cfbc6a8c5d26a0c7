"""What the rows at the top of a table say: names, units, and where the readings begin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from faultstream._utils.text import fold
from faultstream.io.cells import is_reading, is_text
from faultstream.io.names import SECONDS_PER_UNIT, names_time

Row = Sequence[str]

_UNIT = re.compile(
    r"|-+|[(\[].*[)\]]|\S*[%°]\S*|\w{1,4}/[\w^]{1,4}|[mk]?(g|v|a|w|n|pa|hz|m)|nm|barg?|psi[ag]?|rpm"
    r"|(deg ?)?[cf]|deg|kwh|volts?|amps?|ampere|percent|sequence|ts|rn|[ymdhs:/. -]{8,}"
    rf"|{'|'.join(SECONDS_PER_UNIT)}"
)
# The last rows show which columns hold readings. There are enough of them to outvote a footer.
_LAST_ROWS = 15


@dataclass(frozen=True)
class Header:
    """A name for each column ("" for none), and the number of rows above the data."""

    names: list[str]
    depth: int
    units: dict[int, str] = field(default_factory=dict)
    sample_rate: float | None = None


def find_header(rows: Sequence[Row]) -> Header | None:
    """Find the header among a file's first rows, or return None if they hold no readings.

    The data is recognised first, from the last rows. A damaged first row of data thus counts as
    data, where a search from the top would take it for a title.
    """
    filled = [row for row in rows if any(row)]
    last = filled[-min(_LAST_ROWS, max(3, len(filled) // 2)) :]
    last = [row for row in last if any(map(is_reading, row))]
    width = max(map(len, last), default=0)
    numeric = sorted({place for row in last for place, cell in enumerate(row) if is_reading(cell)})
    if not numeric:
        return None
    grid = [[*row, *[""] * (width - len(row))] for row in rows]
    if _numbers_the_columns(grid[0], grid[1:]):
        return Header([""] * width, 1)

    def count(row: Row) -> int:
        return sum(is_reading(row[column]) for column in numeric)

    fullest = max(map(count, grid[::_LAST_ROWS] + grid[-_LAST_ROWS:]))
    full = (n for n, row in enumerate(grid) if count(row) >= fullest)
    # Channels that are named by numbers look like readings, but for the units below them.
    first = next((n for n in full if not _are_units(grid[min(n + 1, len(grid) - 1)], numeric)), 0)
    above = [n for n in range(first) if _names_columns(grid[n], numeric)]
    if not above:
        marks = (row[0] and not is_text(row[0]) and width == 1 for row in grid)
        data = (n for n, marked in enumerate(marks) if marked or count(grid[n]))
        return Header([""] * width, next(data))

    last_line = above[-1]
    line = _row_of_names(grid, last_line, numeric)
    names = grid[line]
    if len(rows[line]) == width - 1 and _numbers_the_rows(grid[last_line + 1 :], names[0]):
        names = ["", *rows[line]]
    units = dict(enumerate(grid[line + 1])) if line < last_line else {}
    return Header(names, last_line + 1, units, _rate_from_increment(names, units))


def vibraquest_header(rows: Sequence[Row]) -> Header | None:
    """The header of SpectraQuest's VibraQuest, whose names stand in a row called Legend."""
    lines = {row[0]: (number, row[1:]) for number, row in enumerate(rows) if row}
    timed = lines.get("Time (seconds) and Data Channels")
    end = timed or ("Legend" in lines and lines.get("Data"))
    data = [row for row in rows[end[0] + 1 :] if any(row)] if end else []
    if not end or not data:
        return None
    count = sum(map(bool, data[0])) - bool(timed)
    names = [name for name in lines.get("Legend", (0, []))[1] if name]
    if len(names) > count:
        states = lines.get("On/Off", (0, []))[1]
        names = [name for name, state in zip(names, states, strict=False) if state == "ON"]
    names = ["time (s)"] * bool(timed) + (names if len(names) == count else [""] * count)
    return Header(names + [""] * (len(data[0]) - len(names)), end[0] + 1)


def _names_columns(row: Row, numeric: list[int]) -> bool:
    cells = [row[column] for column in numeric]
    if numeric != [0] and not any(row[1:]):
        return False  # A title.
    if all(re.search(r"\d[.,]\d{2,}(?![\w.])", fold(cell)) for cell in cells):
        return False  # Readings with text stuck to them.
    readings = [cell for cell in cells if is_reading(cell)]
    numbered = all(map(str.isdigit, readings)) and "time" in fold(row[0])
    return any(map(is_text, cells)) and (not readings or numbered)


def _are_units(row: Row, numeric: list[int]) -> bool:
    cells = [fold(row[column]) for column in numeric]
    return all(map(_UNIT.fullmatch, cells)) and any(map(is_text, cells))


def _row_of_names(grid: Sequence[Row], last_line: int, numeric: list[int]) -> int:
    """The header's last row or, if units or statistics stand there, the names above them."""
    for line in range(last_line, max(0, last_line - 2), -1):
        cells, higher = ([fold(grid[n][column]) for column in numeric] for n in (line, line - 1))
        units = sum(_UNIT.fullmatch(cell) is not None for cell in cells)
        repeats = len(set(cells)) < len(cells) or "" in cells[1:]
        timed = any(map(names_time, higher)) and not any(map(names_time, cells))
        if not (2 * units > len(cells) or repeats or (timed and units)):
            break
        are_names = all(is_text(cell) or cell.isdigit() for cell in higher[1:] or higher)
        only_units = all(_UNIT.fullmatch(cell) for cell in higher[:2]) and line > 1
        if are_names and len(set(higher)) == len(higher) and not (only_units and repeats):
            return line - 1
    return last_line


def _rate_from_increment(names: Row, units: dict[int, str]) -> float | None:
    """Oscilloscopes write the seconds from one row to the next below the name Increment."""
    cell = units.get(names.index("Increment"), "") if "Increment" in names else ""
    step = float(cell) if re.fullmatch(r"\d+(\.\d*)?([eE][-+]?\d\d?)?", cell) else 0
    return float(f"{1 / step:.9g}") if step else None


def _numbers_the_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether ``row`` is the 0, 1, 2 that pandas writes above columns without names."""
    cells = [cell for cell in row if cell]
    counts = bool(cells) and cells == [str(number) for number in range(len(cells))]
    return counts and any(re.search(r"[.,]", cell) for later in below[:3] for cell in later)


def _numbers_the_rows(rows: Sequence[Row], first_name: str) -> bool:
    """Whether the rows begin with the numbers that R writes without a name above them."""
    firsts = [row[0] for row in rows[:5]]
    if len(firsts) < 5 or not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in firsts):
        return False
    return int(firsts[4]) - int(firsts[0]) == 4 and (
        ":" in rows[0][1] or not names_time(first_name)
    )
