"""What each column of a table is: a sensor, a part of the clock, or something to leave out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from faultstream._utils.text import fold
from faultstream.io import names
from faultstream.io.cells import holds_numbers, holds_stamps, spread_sample, to_numbers
from faultstream.io.clock_parts import can_be_part, name_clock_parts, part_named
from faultstream.io.options import Column
from faultstream.io.pace import rises
from faultstream.io.table import HEAD_ROWS, Table


class Role(StrEnum):
    """What a column holds, in the words of ``faultstream info``."""

    SENSOR = "sensor"
    STAMPS = "timestamps"
    TIME = "time"
    PART = "part of the time"
    COUNTER = "row counter"
    TAG = "tag"
    ASSET = "asset"
    SPEED = "speed"
    LABELS = "label_column"
    SPARE_CLOCK = "another clock"
    IDENTIFIER = "identifier"
    ANSWER = "labels"
    QUALITY = "quality"
    TEXT = "text"
    EMPTY = "empty"
    ELSEWHEN = "on another clock"
    UNASKED = "not in channels"


_CLOCKS = Role.STAMPS, Role.TIME, Role.PART
# A column with an answer's name is one if it holds no more different whole numbers than this.
_MOST_CODES = 100
# Numbers above this that rise by small, regular steps are Unix time.
_UNIX_TIMES = 5e8
# Some oscilloscopes write fewer settings than this beside their first readings.
_SETTINGS = 30


def match_channels(present: Sequence[str], wanted: Sequence[Column]) -> list[int]:
    """Where each wanted channel stands among those present, whatever its case and spacing."""
    places = find_columns(present, wanted)
    if missing := [name for name, place in zip(wanted, places, strict=True) if place is None]:
        listed = names.abridged([name for name in present if name])
        has = listed or f"{len(present)} unnamed columns"
        raise ValueError(f"lacks the channels {names.abridged(missing)}; it has {has}")
    return [place for place in places if place is not None]


def find_columns(present: Sequence[str], wanted: Sequence[Column]) -> list[int | None]:
    """The place of each wanted column, or None. A number that is no name is a position."""
    by_name = defaultdict(list)
    for place, name in enumerate(present):
        by_name[fold(name)].append(place)
    places: list[int | None] = []
    for column in wanted:
        found = by_name[fold(column)]
        found = [place for place in found if present[place] == column] or found
        if len(found) > 1:
            raise ValueError(f"has {len(found)} columns named {column!r}: rename them")
        if not found and isinstance(column, int) and -len(present) <= column < len(present):
            found = [column % len(present)]
        places.append(found[0] if found else None)
    return places


def guess_roles(table: Table, given: dict[int, Role], time: list[int] | None) -> list[Role]:
    """Each column's role. Those ``given`` stand, and ``time`` names the clock if it is known."""
    free = [column for column in range(len(table.names)) if column not in given]
    name_clock_parts(table, free if time is None else time)
    stems = set(map(names.stem, table.names))
    roles = [given.get(column) or _role(table, column, stems) for column in range(len(table.names))]
    parts = with_role(roles, Role.PART)
    if len(parts) == 1 and Role.STAMPS not in roles and names.time_unit_in(table.names[parts[0]]):
        # Alone, it is a part only if it rises and starts again. Elapsed time is found below.
        values = table.head(parts[0])
        roles[parts[0]] = Role.PART if rises(values) and np.diff(values).min() < 0 else Role.SENSOR
    if time is not None:
        for column in with_role(roles, *_CLOCKS):
            roles[column] = roles[column] if column in time else Role.SPARE_CLOCK
        for column in time:
            several = roles[column] is Role.PART and len(time) > 1
            roles[column] = roles[column] if several or roles[column] is Role.STAMPS else Role.TIME

    timed = time is not None or bool(with_role(roles, *_CLOCKS))
    for column in with_role(roles, Role.SENSOR):
        if column in given or not rises(table.head(column)):
            continue
        name, unit = table.names[column], table.units.get(column, "")
        if (names.hints_at_time(name) and name != "T") or (not column and names.time_unit_in(unit)):
            numbered = time is None and names.names_time(name.rstrip("0123456789"))
            roles[column] = Role.SPARE_CLOCK if timed and not numbered else Role.TIME
        elif roles.count(Role.SENSOR) > 1 and not names.names_quantity(name):
            roles[column] = _role_by_steps(table, column, roles, may_be_time=time is None)
    return roles


def with_role(roles: Sequence[Role], *wanted: Role) -> list[int]:
    """The columns that have any of the ``wanted`` roles."""
    return [column for column, role in enumerate(roles) if role in wanted]


def _role(table: Table, column: int, stems: set[str]) -> Role:
    """What a column's name and the kind of its cells say. ``stems`` are of all the names."""
    name, cells = table.names[column], table.columns[column]
    sample = spread_sample(cells.iloc[:: 1 + len(cells) // HEAD_ROWS], 1000)
    sample = sample if len(sample) else spread_sample(cells, 1000)
    if sample.empty:
        return Role.EMPTY
    if holds_stamps(sample):
        return Role.STAMPS
    if names.names_answer(name):
        return Role.ANSWER
    rated = names.quality_of(name)
    if rated == "" or (rated and _rates_a_column(name, rated, stems)):
        return Role.QUALITY
    if cells.dtype.kind == "O" and not holds_numbers(sample, table.decimal):
        return Role.TEXT
    if not name and len(sample) < _SETTINGS and cells.iloc[len(cells) // 2 :].isna().all():
        return Role.TEXT
    values = to_numbers(sample, table.decimal)
    values = values[np.isfinite(values)]
    whole, part = not (values % 1).any(), part_named(name)
    if part and can_be_part(part, values):
        return Role.PART
    if names.names_time(name):
        return Role.TIME
    if whole and (names.names_index(name) or (not column and not name and any(table.names[1:]))):
        return Role.COUNTER if _counts(table.head(column)) else Role.IDENTIFIER
    if names.hints_at_answer(name) and whole and len(np.unique(values)) <= _MOST_CODES:
        return Role.ANSWER
    return Role.SENSOR


def _rates_a_column(name: str, rated: str, stems: set[str]) -> bool:
    """True for ``PT101 Quality`` beside ``PT101``, but not for ``Fan Status``."""
    return rated in stems or bool(re.search(r"(?i)(quality|validity|flag)[ _]?(code|flag)", name))


def _role_by_steps(table: Table, column: int, roles: list[Role], may_be_time: bool) -> Role:
    """A rising column whose name says nothing is a sensor, unless its steps give it away."""
    values, clocks = table.head(column), with_role(roles, *_CLOCKS)
    if any(table.columns[column].equals(table.columns[clock]) for clock in clocks):
        return Role.SPARE_CLOCK
    steps, whole = np.diff(values), not (values % 1).any()
    usual, first = np.median(steps), set(roles[:column]) <= {Role.TEXT, Role.EMPTY, Role.COUNTER}
    counts = whole and np.mean(steps == 1) > 0.9 and values[0] < _UNIX_TIMES
    if counts and (first or values[0] in (0, 1)):
        return Role.COUNTER
    # Rounded times step unevenly, but never stand still.
    regular = np.mean((steps > 0.45 * usual) & (steps < 2.1 * usual)) > 0.98
    exact, from_zero = np.mean(abs(steps - usual) < 1e-3 * usual) > 0.9, values[0] < 2 * usual
    if not may_be_time or clocks or table.sample_rate or not regular:
        return Role.SENSOR
    if values[0] > _UNIX_TIMES and usual < values[0] / 1e5:
        return Role.TIME
    if not first:
        return Role.SPARE_CLOCK if exact and from_zero else Role.SENSOR
    if table.names[column][-1:].isdigit() and not from_zero:
        return Role.SENSOR  # A tag such as TT204.
    if whole and exact:
        return Role.COUNTER
    # Set by hand: below 200 degrees, and rising by more than the step of a vibration's clock.
    like_a_temperature = not from_zero and values[0] < 200 and usual > 0.002
    if like_a_temperature and exact:
        raise ValueError(
            f"column {table.title(column)} rises evenly from {values[0]:g}: give time={column} if "
            "it is the time, or time=False if it is a sensor"
        )
    return Role.SENSOR if like_a_temperature else Role.TIME


def _counts(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and not (values % 1 > 0).any() and np.mean(steps == 1) > 0.5
