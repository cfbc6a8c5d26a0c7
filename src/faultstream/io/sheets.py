"""Delimited text and workbooks, as rows of cells or as a table."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from faultstream._utils.errors import inside
from faultstream._utils.text import fold
from faultstream.io.cells import EMPTY, is_reading, may_be_thousands
from faultstream.io.headers import Header, find_header, vibraquest_header
from faultstream.io.options import Options
from faultstream.io.table import MAX_UNNAMED, Table, check_width, opening

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXTS = (".csv", ".tsv", ".tab", ".txt", ".dat", ".asc")
# The comma comes late because it is also a decimal mark; " " stands for any run of blanks.
SEPARATORS = ("\t", ";", "|", ",", " ")
_BLOCK_ROWS = 500_000
_HEAD_ROWS = 300


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put ``source`` in front of any complaint about its content."""
    with inside(source):
        try:
            yield
        except UnicodeError as error:
            raise ValueError(
                f"its text encoding is not the one expected ({error}): save it as UTF-8, "
                "or give its encoding, such as cp1252 or utf-16"
            ) from None
        except (csv.Error, pd.errors.ParserError) as error:
            raise ValueError(f"its rows cannot be split into cells ({error})") from None


@contextmanager
def open_sheets(path: Path, encoding: str | None) -> Iterator[dict[str, TextIO]]:
    """The text of a file, or of each sheet of a workbook, so that both are read alike."""
    if path.suffix.lower() not in WORKBOOKS:
        with path.open(encoding=encoding or "utf-8-sig") as file:
            yield {"": file}
        return
    with opening("a workbook"):
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    yield {
        name: io.StringIO(cells.to_csv(sep="\t", header=False, index=False), newline=None)
        for name, cells in sheets.items()
    }


def read_rows(
    text: TextIO, separator: str, limit: int | None = None, skip: int = 0
) -> list[list[str]]:
    """The first rows of ``text``, empty ones included, with each cell stripped."""
    text.seek(0)
    lines: Iterator[str] = islice(text, skip, None)
    if separator == " ":
        lines = (" ".join(line.lstrip("#").split()) for line in lines)
    rows = []
    for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), limit):
        check_width(len(row))
        rows.append([cell.strip() for cell in row])
    return rows


def read_sheet(path: Path, options: Options) -> Table:
    """The one table of readings in a text file or a workbook."""
    with open_sheets(path, options.encoding) as sheets:
        text, separator, header, rows = _find_table(sheets, options.sheet, options.skip_rows)
        if header.names.count("") > MAX_UNNAMED + 1:  # One may be the time.
            raise ValueError(
                f"has more than {MAX_UNNAMED} columns without names: time must run down the rows"
            )
        decimal = options.decimal or _decimal_mark(rows, separator)
        blocks = list(_blocks(text, separator, header, options.skip_rows, decimal))
    columns = [_joined([block[c] for block in blocks], decimal) for c in range(len(header.names))]
    names = [re.sub(r"^#\s*(?=.)", "", name) for name in header.names]
    return Table(names, columns, header.units, decimal, header.sample_rate)


def _find_table(
    sheets: dict[str, TextIO], sheet: str | None, skip: int
) -> tuple[TextIO, str, Header, list[list[str]]]:
    """The text that holds readings, its separator, its header and its first rows of data."""
    if sheet is not None and "" not in sheets:
        if not (chosen := {name: sheets[name] for name in sheets if fold(name) == fold(sheet)}):
            raise ValueError(f"has no sheet {sheet!r}; it has {list(sheets)}")
        sheets = chosen
    found = {}
    for name, text in sheets.items():
        separator = "\t" if name else _separator(text, skip)
        rows = read_rows(text, separator, _HEAD_ROWS, skip)
        header = vibraquest_header(rows) or find_header(rows)
        if header and (len(rows) > header.depth + 1 or len(sheets) == 1):
            found[name] = text, separator, header, rows[header.depth :]
    if not found:
        raise ValueError(
            f"has no rows of numbers within its first {_HEAD_ROWS} rows: give skip_rows if they "
            "begin later"
        )
    if len(found) > 1:
        raise ValueError(f"has readings on the sheets {list(found)}: say which with sheet")
    return found.popitem()[1]


def _separator(text: TextIO, skip: int) -> str:
    for separator in SEPARATORS:
        try:
            rows = [row for row in read_rows(text, separator, _HEAD_ROWS, skip) if any(row)]
        except csv.Error:  # With the wrong separator, a wide row is one cell that is too long.
            continue
        last = rows[-9:]
        if 2 * sum(len(row) > 1 for row in last) <= len(last):
            continue
        if separator == "," and _has_decimal_commas(rows):
            break
        return separator
    return ";"  # One column.


def _has_decimal_commas(rows: list[list[str]]) -> bool:
    """Whether rows such as ``1,25`` stand below a header of a single name."""
    others = [
        row for row in rows if not re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", ",".join(row))
    ]
    if not others:
        raise ValueError(
            f"{','.join(rows[0])!r} may be two whole numbers or one with a decimal comma: add a "
            "header that names each column"
        )
    titles = len(others) < len(rows) and not any(is_reading(row[0]) for row in others)
    return titles and len(others[-1]) == 1


def _decimal_mark(rows: list[list[str]], separator: str) -> str:
    cells = (cell for row in rows for cell in row if "," in cell)
    commas = [cell for cell in cells if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", cell)]
    semicolons = separator == ";" and len(rows[0]) > 1
    if commas and not semicolons and all(map(may_be_thousands, commas)):
        raise ValueError(
            f"the comma in {commas[0]!r} may mark decimals or thousands: give decimal=',', or "
            "export the numbers without a thousands separator"
        )
    return "," if commas else "."


def _blocks(
    text: TextIO, separator: str, header: Header, skip: int, decimal: str
) -> Iterator[pd.DataFrame]:
    """The rows that are not empty, a block at a time to bound the parser's memory."""
    text.seek(0)
    for _ in range(skip):
        text.readline()
    width = len(header.names)
    blank_row = None
    # The spare column catches cells beyond the header, which pandas may otherwise drop.
    for block in pd.read_csv(
        text,
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        names=range(width + 1),
        index_col=False,
        skiprows=header.depth,
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        # NaN in the first column stays text, so that a row of them is a hole and no empty row.
        na_values={0: [""]} | dict.fromkeys(range(1, width + 1), EMPTY),
        low_memory=False,
        chunksize=_BLOCK_ROWS,
    ):
        block.index += skip + header.depth + 1
        if (beyond := block.pop(width).first_valid_index()) is not None:
            raise ValueError(f"row {beyond} has more than the table's {width} columns")
        filled = block.notna().any(axis=1)
        if width == 1:
            blank_row = blank_row or (None if filled.all() else filled.idxmin())
            if blank_row and filled.loc[blank_row:].any():
                raise ValueError(
                    f"row {blank_row} is empty, which in a single column may be a gap in the "
                    "signal: write NaN there, or delete the row"
                )
        yield block if filled.all() else block[filled].infer_objects()


def _joined(parts: list[pd.Series], decimal: str) -> pd.Series:
    """One column from its blocks. If any is text, the numbers go back to the file's spelling."""
    if decimal == "," and any(part.dtype.kind == "O" for part in parts):
        parts = [
            part.astype(str).str.replace(".", ",") if part.dtype.kind == "f" else part
            for part in parts
        ]
    return parts[0] if len(parts) == 1 else pd.concat(parts)
