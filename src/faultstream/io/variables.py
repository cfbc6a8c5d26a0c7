"""Files of named arrays, MAT, NPZ and HDF5: which arrays are the signal, and at what rate."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from faultstream._utils.text import fold
from faultstream.io.names import hints_at_time, joined, names_index, names_time
from faultstream.io.options import Options
from faultstream.io.pace import rises
from faultstream.io.table import Table, opening

_RATES = {"fs", "sr", "samplerate", "samplingrate", "samplingfrequency", "samplingfreq"}


def read_mat(path: Path, options: Options) -> Table:
    import pymatreader

    with opening("a MAT file"):
        content = pymatreader.read_mat(path)
    return _choose(content, options)


def read_npz(path: Path, options: Options) -> Table:
    content = {}
    with opening("a NumPy file of numbers"), np.load(path) as archive:
        for name in archive:
            with suppress(ValueError):  # A pickled object, which it is unsafe to load.
                content[name] = archive[name]
    return _choose(content, options)


def read_hdf5(path: Path, options: Options) -> Table:
    import h5py

    content = {}

    def note(name: str, item: Any) -> None:
        name = name.replace("/", ".")
        if isinstance(item, h5py.Dataset):
            content[name] = item[()]
        facts = ((key, value) for key, value in item.attrs.items() if np.size(value) == 1)
        content.update({f"{name}.{key}": value for key, value in facts})

    with opening("an HDF5 file"), h5py.File(path) as file:
        note("", file)
        file.visititems(note)
    return _choose(content, options)


def _numeric(value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Every number and numeric array, with a struct's fields named ``struct.field``."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        for key, inner in _by_own_names(value).items():
            if not key.startswith("__"):
                yield from _numeric(inner, f"{name}.{key}".lstrip("."))
    elif isinstance(value, list):
        for number, inner in enumerate(value, start=1):
            yield from _numeric(inner, f"{name}.{number}")
    elif isinstance(value, np.ndarray | np.number | int | float):
        array = np.squeeze(value)
        if array.dtype.kind in "iufcM":
            yield name, array.astype(array.dtype.newbyteorder("="), copy=False)


def _by_own_names(struct: Mapping[str, Any]) -> Mapping[str, Any]:
    """A struct array of ``Name`` and ``Data``, as dSPACE writes, becomes an array per name."""
    fields = {key.lower(): value for key, value in struct.items()}
    names, data = fields.get("name"), fields.get("data")
    if not isinstance(names, list) or not isinstance(data, list):
        return struct
    # The struct of times leaves its names empty.
    return {
        name if isinstance(name, str) else f"time {number}": values
        for number, (name, values) in enumerate(zip(names, data, strict=False), start=1)
    }


def _choose(content: Mapping[str, Any], options: Options) -> Table:
    """The signal, which is one array or a vector per channel, with its times or its rate."""
    variables = dict(_numeric(content))
    arrays = {name: value for name, value in sorted(variables.items()) if value.size > 1}
    clocks = [name for name, value in arrays.items() if _is_clock(_last(name), value)]
    if options.time is not None:
        clocks = [found for name in options.time for found in _matching(arrays, name)]
    extras = {
        str(extra): name
        for extra in options.speed_columns + options.label_columns
        for name in _matching(variables, extra)[:1]
    }
    candidates = [name for name in arrays if name not in (*clocks, *extras.values())]
    if options.variable is not None:
        candidates = _matching(arrays, options.variable)
        if not candidates:
            raise ValueError(f"has no variable {options.variable!r}; it has {list(arrays)}")
    chosen = {str(c): _matching(candidates, c) for c in options.channels if isinstance(c, str)}
    chosen = {name: found for name, found in chosen.items() if found}
    if not chosen or any(arrays[found[0]].ndim > 1 for found in chosen.values()):
        chosen = {"": candidates}
    for found in chosen.values():
        if not found:
            raise ValueError("has no array of readings")
        if len(found) > 1:
            raise ValueError(
                f"any of {found} may be the signal: say which with variable, or with channels"
            )

    [first], *_ = chosen.values()
    length = max(arrays[first].shape)
    if any(arrays[name].shape != arrays[first].shape for [name] in chosen.values()):
        raise ValueError(f"the variables {list(chosen)} differ in length")
    clocks = [name for name in clocks if len(arrays[name]) == length]
    if "" in chosen:
        table = Table.of_array(arrays[first])
    else:
        table = Table.of_columns(list(chosen), [arrays[name] for [name] in chosen.values()])
    rates = [n for n, value in variables.items() if _is_rate(_last(n), value)]
    timing = _nearest(clocks + rates, first)
    for title, name in ({_last(n): n for n in timing if n in clocks} | extras).items():
        if variables[name].shape not in ((), (length,)):
            raise ValueError(f"the variables {first!r} and {name!r} differ in length")
        table.add(title, np.broadcast_to(variables[name], length))
    stated = {float(variables[name]) for name in timing if name in rates}
    table.sample_rate = stated.pop() if len(stated) == 1 else None
    return table


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _matching(names: Any, pattern: object) -> list[str]:
    """The names that match in full or, failing that, from a dot onward."""
    pattern = fold(pattern).replace("/", ".").replace("[", "[[]").lstrip(".")
    found = [name for name in names if fnmatchcase(fold(name), pattern)]
    return found or [name for name in names if fnmatchcase(fold(name), f"*.{pattern}")]


def _nearest(names: list[str], signal: str) -> list[str]:
    """Those of ``names`` that share the innermost struct or group with ``signal``."""
    parts = signal.split(".")
    prefixes = ("".join(f"{part}." for part in parts[:n]) for n in range(len(parts), -1, -1))
    groups = ([name for name in names if name.startswith(prefix)] for prefix in prefixes)
    return next(filter(None, groups), [])


def _is_rate(name: str, value: np.ndarray) -> bool:
    is_number = value.size == 1 and value.dtype.kind in "iuf"
    return is_number and joined(name).removesuffix("hz") in _RATES


def _is_clock(name: str, value: np.ndarray) -> bool:
    hinted = names_index(name) or hints_at_time(name)
    return value.ndim == 1 and (
        value.dtype.kind == "M" or names_time(name) or (hinted and rises(value.real))
    )
