"""What cells hold: numbers, dates, words, or the mark of a missing reading."""

import re

import numpy as np
import pandas as pd

from faultstream._utils.text import fold

# Cells that say nothing. A sensor that is stored on change leaves these between its readings.
EMPTY = ("", "NaN", "nan", "NAN", "NA", "null", "NULL", "None", "undefined")
# Stands for a cell that says that the sensor failed, such as Bad or #VALUE!. NaN is an empty one.
FAILED = np.inf
_STATES = {"true": "1", "false": "0", "on": "1", "off": "0"}

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ZONE = r"( ?[ap]\.?m\.?)?( ?(z|utc|gmt|[a-z]{1,3}t))?"
_STAMP = re.compile(
    rf"(\d{{1,4}}([-./])\d\d?\2\d{{2,4}}(?!\d)|-?[\d\s./-]*\d:\d\d|\d+ days?\b|\d{{8}}t\d{{4}}"
    rf"|([a-z]{{3,9}},? )?(\d\d?[ -]{_MONTH}[ -]\d\d|{_MONTH} +\d\d?,? \d\d))"
    rf"[\d\s.,:_t+-]*{_ZONE}[\d\s:+-]*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+−(]?[.,]?\d[\d\s.,'/+\-)]*(e[\d+\-]+)?", re.IGNORECASE)
_NUMBER_AND_UNIT = r"^(?P<number>[-+]?[\d.]+(?:e[-+]?\d+)?)(?P<unit> [^\d\s]\S{0,7}| ?[%°].?)$"
# A number in a spelling that is not read, such as 1,234.5 or "about 1.25".
_MISSPELT = re.compile(r"^[-+(]?[$€£]?\d[\d.,'\s]*\)?(?:-|\s\D\S*|[%°].?)?$|\d[.,]\d+$")
_FAILURE = re.compile(
    r"[-+]?(nan|inf|infinity)|#?n/?a|null|none|#[a-z/0]+[!?]|bad|missing|no data|over(load|flow)",
    re.IGNORECASE,
)
_LONGEST_READING = 60


def is_reading(cell: str) -> bool:
    """Whether a cell is meant as a number, a date or a time."""
    return len(cell) <= _LONGEST_READING and bool(_NUMBER.fullmatch(cell) or _STAMP.fullmatch(cell))


def is_text(cell: str) -> bool:
    """Whether a cell holds words, as opposed to a reading or the mark of a missing one."""
    return bool(cell) and not is_reading(cell) and not _FAILURE.fullmatch(cell)


def may_be_thousands(number: str) -> bool:
    """True for ``1,500``, whose comma may mark decimals or thousands."""
    return bool(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", number))


def spread_sample(cells: pd.Series, size: int) -> pd.Series:
    """About ``size`` cells that are not empty, from all over a column."""
    cells = cells.dropna()
    return cells.iloc[:: max(1, len(cells) // size)]


def holds_stamps(cells: pd.Series) -> bool:
    """Whether a column holds dates or times of day, typed or as text."""
    if cells.dtype.kind != "O":
        return cells.dtype.kind in "mM"
    sample = [str(cell).strip()[:_LONGEST_READING] for cell in spread_sample(cells, 9)]
    return 2 * sum(_STAMP.fullmatch(cell) is not None for cell in sample) > len(sample)


def holds_numbers(cells: pd.Series, decimal: str) -> bool:
    """Whether any of a column is numbers, or most of it is numbers in another spelling."""
    sample = spread_sample(cells, 1000)
    return bool(np.isfinite(to_numbers(sample, decimal)).any() or misspelt(sample).mean() > 0.5)


def misspelt(cells: pd.Series) -> pd.Series:
    """Which of the cells that gave no number were yet meant as one."""
    return (
        cells.astype(str).str.strip().str[:_LONGEST_READING].map(fold).map(_MISSPELT.search).notna()
    )


def to_numbers(cells: pd.Series, decimal: str) -> np.ndarray:
    """The cells as numbers, float32 where that loses nothing. Others are NaN or ``FAILED``."""
    if cells.dtype.kind == "c":
        raise ValueError("holds complex numbers, as a spectrum does, and not readings")
    if cells.dtype.kind in "biuf":
        exact = np.float32 if cells.dtype in ("f2", "f4", "i1", "i2", "u1", "u2") else float
        return cells.to_numpy(dtype=exact, na_value=np.nan)
    codes, distinct = pd.factorize(cells)
    text = pd.Series(distinct.astype(str)).str.strip().str.replace("−", "-")
    # Beside decimal commas a point marks thousands, and must not pass for a decimal.
    text = text.str.replace(".", "?").str.replace(",", ".") if decimal == "," else text
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    if numbers.isna().all():
        parts = text.str.extract(_NUMBER_AND_UNIT)
        if parts["unit"].nunique() == 1:
            numbers = pd.to_numeric(parts["number"], errors="coerce").astype(float)
    rest = text[numbers.isna() & ~text.isin(EMPTY)]
    numbers[rest.index] = rest.str.lower().map(_STATES).astype(float).fillna(FAILED)
    return np.append(numbers, np.nan)[codes]
