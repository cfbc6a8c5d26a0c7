"""Reading labelled recordings from a table that lists them, or from a folder per label."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from faultstream._utils.progress import progress
from faultstream._utils.text import fold
from faultstream.data.recording import Recording
from faultstream.io.cells import may_be_thousands
from faultstream.io.contents import Contents, read_contents
from faultstream.io.formats import is_recording
from faultstream.io.lengths import POINTS
from faultstream.io.names import SECONDS_PER_UNIT, tidy, words
from faultstream.io.reading import read_pieces
from faultstream.io.sheets import SEPARATORS, TEXTS, WORKBOOKS, naming, open_sheets, read_rows
from faultstream.io.stretches import find_stretch

_COLUMNS = {
    spelling: spellings.split()[0]
    for spellings in (
        "path file filename filepath",
        "label class",
        "condition operatingcondition",
        "sample_rate samplerate samplingrate samplingfrequency rate fs",
        "asset",
        "start starttime onset",
        "end endtime stop",
        "rpm",
        "bearing",
        "label_column labelcolumn",
        "variable",
        "sheet",
        "group",
        "stretches",
    )
    for spelling in spellings.split()
}
_OF_A_REVIEW = {"group", "stretches"}
_HERTZ = {"hz": 1.0, "khz": 1e3}
_UNITS = {*SECONDS_PER_UNIT, *POINTS, *_HERTZ}
# Each row's number, and its cells by column.
_Rows = list[tuple[int, dict[str, str]]]


class _Stretch(NamedTuple):
    points: range
    label: Any
    row: int


def read_manifest(path: str | os.PathLike[str], **reading: Any) -> list[Recording]:
    """Read every recording that a manifest lists, or those in a folder with a subfolder per label.

    A file with breaks gives a recording for each of its pieces.

    Parameters
    ----------
    path : path
        The folder, or the manifest: delimited text or a workbook with the columns ``path``
        (relative to the manifest) and ``label``, and optionally ``condition``, ``asset``,
        ``sample_rate``, ``rpm``, ``bearing``, ``start``, ``end``, ``label_column``, ``variable``
        and ``sheet``. With ``label_column`` it may also be a file of readings, or a folder of them.
        The table of groups from ``review`` is a manifest too.
    **reading
        Arguments of ``read_pieces``, for each file whose row does not give them.

    Returns
    -------
    list of Recording
        Their labels, conditions and assets are text.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> folder = Path(mkdtemp())
    >>> _ = (folder / "pump.csv").write_text("time,x\\n0,0.1\\n0.5,-0.2\\n1,2.4\\n1.5,2.1\\n")
    >>> _ = (folder / "list.csv").write_text("path,label,start\\npump.csv,leak,1 s\\n")
    >>> [(each.label, each.n_samples) for each in read_manifest(folder / "list.csv")]
    [('leak', 2)]
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    self_labelled = reading.get("label_column") is not None
    rows = None if path.is_dir() else _read_list(path, reading.get("encoding"), self_labelled)
    if rows is not None:
        filled = {name for _, cells in rows for name in cells}
        if "group" in filled and "path" not in filled:
            rows = _stretches_of_groups(path, rows)
        recordings = list(_from_rows(path, rows, reading))
    elif self_labelled:
        files = list_recordings(path) if path.is_dir() else [path]
        recordings = [piece for file in files for piece in read_pieces(file, **reading)]
    elif path.is_dir():
        recordings = list(_from_folder(path, reading))
    else:
        raise ValueError(
            f"{path}: is not a manifest, which has a header with the columns path and label. If "
            "it holds readings and their labels, give label_column"
        )
    if not recordings:
        raise ValueError(f"{path}: lists no recordings")
    for field in ("label", "condition", "asset"):
        spellings: dict[str, Any] = {}
        for value in (getattr(recording, field) for recording in recordings):
            if value is not None and spellings.setdefault(fold(value), value) != value:
                other = spellings[fold(value)]
                raise ValueError(f"{path}: has both the {field} {other!r} and {value!r}: keep one")
    return recordings


def list_recordings(folder: Path) -> list[Path]:
    """The files in and below ``folder`` that are of a known format, without hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "~$", "__")) for part in path.relative_to(folder).parts)
        and not fold(path.stem).startswith(("readme", "manifest", "license"))
        and is_recording(path)
    )


def _from_folder(folder: Path, reading: dict[str, Any]) -> Iterator[Recording]:
    if loose := [path.name for path in list_recordings(folder) if path.parent == folder]:
        raise ValueError(
            f"{folder}: {loose[0]} has no label: move it into a subfolder named after its label, "
            "list it in a manifest, or give label_column"
        )
    for subfolder in sorted(path for path in folder.glob("[!._]*") if path.is_dir()):
        if not (paths := list_recordings(subfolder)):
            raise ValueError(f"{subfolder}: has no recording of a known format")
        for path in progress(paths, "file"):
            yield from read_pieces(path, **{**reading, "label": tidy(subfolder.name)})


def _from_rows(path: Path, rows: _Rows, reading: dict[str, Any]) -> Iterator[Recording]:
    # A long export may be listed many times, with a stretch for each event.
    files: dict[tuple[Any, ...], tuple[Contents, list[_Stretch]]] = {}
    for number, cells in progress(rows, "row"):
        with naming(f"{path}, row {number}"):
            if "path" not in cells:
                raise ValueError("has no path")
            file = path.parent / Path(cells["path"].replace("\\", "/")).expanduser()
            if not file.exists():
                raise FileNotFoundError(f"{path}, row {number}: {file} does not exist")
            facts, given = _facts_and_options(cells)
            if "label" not in facts and (reading | given).get("label_column") is None:
                raise ValueError("has no label")
            if (key := (file, *given.items())) not in files:
                files[key] = read_contents(file, **reading | given), []
            contents, others = files[key]
            start, end, rate = cells.get("start"), cells.get("end"), reading.get("grid_rate")
            stretch = _Stretch(
                find_stretch(contents.grid, start, end, rate), facts.get("label"), number
            )
            if start or end or any(other.points != stretch.points for other in others):
                _refuse_overlap(stretch, others)
            others.append(stretch)
            pieces = contents.cut(stretch.points)
            recordings = [dataclasses.replace(piece.recording, **facts) for piece in pieces]
        yield from recordings
    for contents, _ in files.values():
        contents.warn()


def _stretches_of_groups(path: Path, rows: _Rows) -> _Rows:
    """For a review's table, the stretches of the groups that have a label, each with its cells."""
    read_once, stretches = functools.cache(_read_list), []
    for number, cells in rows:
        if "label" not in cells:
            continue
        name, group = cells.get("stretches", "its list of stretches"), cells.get("group", "")
        if not (path.parent / name).is_file():
            raise FileNotFoundError(
                f"{path}, row {number}: cannot find {name}: keep the table in the review's folder"
            )
        listed = read_once(path.parent / name, None, False) or []
        value = pd.to_numeric(fold(group).replace(",", "."), errors="coerce")
        own = [(number, row | cells) for _, row in listed if row.get("group") == f"{value:g}"]
        if not own or value < 0:
            raise ValueError(f"{path}, row {number}: the review has no group {group!r}")
        stretches += own
    if not stretches:
        raise ValueError(f"{path}: no group has a label yet: type them into the column label")
    return stretches


def _facts_and_options(cells: dict[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a row says of its recording, and of how to read the file."""
    facts: dict[str, Any] = {
        name: tidy(cells[name])
        for name in ("label", "condition", "asset", "bearing")
        if name in cells
    }
    options: dict[str, Any] = {
        name: tidy(cells[name]) for name in ("label_column", "variable", "sheet") if name in cells
    }
    if "sample_rate" in cells:
        meaning = "Hz, such as 51200 or 51.2 kHz"
        options["sample_rate"] = _number(cells, "sample_rate", _HERTZ, meaning)
    if re.match(r"[-\d.,]", cells.get("rpm", "")):
        facts["rpm"] = _number(cells, "rpm", {"rpm": 1.0}, "turns per minute")
    elif "rpm" in cells:
        options["rpm"] = cells["rpm"]
    return facts, options


def _refuse_overlap(stretch: _Stretch, others: list[_Stretch]) -> None:
    own = stretch.points
    for points, label, row in others:
        if label != stretch.label and points.start < own.stop and own.start < points.stop:
            raise ValueError(f"overlaps row {row}, which has the label {label!r}")


def _read_list(path: Path, encoding: str | None, self_labelled: bool) -> _Rows | None:
    """The rows of a manifest, or None if the file is no manifest."""
    if self_labelled and path.suffix.lower() not in TEXTS + WORKBOOKS:
        return None
    found = []
    with naming(path), open_sheets(path, encoding) as sheets:
        for text in sheets.values():
            for separator in SEPARATORS:
                head = read_rows(text, separator, 100)
                lines = [n for n, row in enumerate(head) if _is_header(row, self_labelled)]
                if lines:
                    found.append((lines[0], _columns(head[lines[0]]), read_rows(text, separator)))
                    break
        if len(found) > 1:
            raise ValueError("lists recordings on several sheets: keep one list in a workbook")
    if not found:
        return None
    [(line, columns, rows)] = found
    listed = []
    for number, row in enumerate(rows[line + 1 :], start=line + 2):
        if any(row[len(rows[line]) :]):
            raise ValueError(
                f"{path}, row {number}: has more cells than the header: quote any with a separator"
            )
        cells = {
            name: _with_unit(row[place], unit)
            for name, (place, unit) in columns.items()
            if place < len(row) and row[place]
        }
        listed += [(number, cells)] if any(row) else []
    return listed


def _is_header(row: list[str], self_labelled: bool) -> bool:
    names = {_COLUMNS.get(_name_and_unit(cell)[0]) for cell in row}
    # A lone "file" may be a line of the settings above some readings.
    only_paths = self_labelled and "path" in map(fold, row)
    is_manifest = "path" in names and (only_paths or bool(names & {"label", "label_column"}))
    # A review's table of groups, or its list of stretches.
    return is_manifest or (
        not self_labelled and "group" in names and bool(names & {"label", "path"})
    )


def _name_and_unit(cell: str) -> tuple[str, str]:
    *name, last = words(fold(cell)) or [""]
    name, unit = (name, last) if name and last in _UNITS else ([*name, last], "")
    return "".join(name), unit


def _columns(header: list[str]) -> dict[str, tuple[int, str]]:
    """The place and unit of each known column. Others are the user's own notes."""
    columns: dict[str, tuple[int, str]] = {}
    for place, cell in enumerate(header):
        spelling, unit = _name_and_unit(cell)
        if (name := _COLUMNS.get(spelling)) in columns:
            raise ValueError(f"{header[columns[name][0]]!r} and {cell!r} are both its {name}")
        if name is not None:
            columns[name] = place, unit
    for cell in header:
        spelling = _name_and_unit(cell)[0]
        close = get_close_matches(spelling, _COLUMNS.keys() - _OF_A_REVIEW, n=1, cutoff=0.8)
        if close and _COLUMNS[close[0]] not in columns:
            raise ValueError(f"has a column {cell!r}: did you mean {_COLUMNS[close[0]]!r}?")
    return columns


def _with_unit(cell: str, unit: str) -> str:
    return f"{cell} {unit}" if unit and re.fullmatch(r"[\d.,]+([eE][-+]?\d+)?", cell) else cell


def _number(cells: dict[str, str], column: str, units: dict[str, float], meaning: str) -> float:
    cell = cells[column]
    match = re.fullmatch(rf"(\d*[.,]?\d+(?:e[-+]?\d+)?) ?({'|'.join(units)})?", fold(cell))
    if not match:
        raise ValueError(f"{column} {cell!r} is not a number of {meaning}")
    factor = units.get(match[2], 1.0)
    if factor == 1 and may_be_thousands(match[1].replace(".", ",")):
        raise ValueError(f"{column} {cell!r} may have decimals or thousands: write it plainly")
    return float(match[1].replace(",", ".")) * factor
