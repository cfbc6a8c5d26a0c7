"""The files of data-acquisition software: TDMS, LabVIEW's LVM, UFF 58 and MDF."""

import importlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from faultstream._utils.text import fold
from faultstream.io.columns import match_channels
from faultstream.io.names import names_time
from faultstream.io.options import Options
from faultstream.io.pace import roundest
from faultstream.io.sheets import read_sheet
from faultstream.io.table import Table, opening

# UFF's codes for a function of unknown type and a time response, and for an axis in Hz.
_UFF_IN_TIME, _UFF_FREQUENCY = (0, 1), 18


@dataclass
class _Trace:
    """One channel, with either the seconds between its samples or the time of each."""

    name: str
    group: str
    values: np.ndarray
    step: float | None = None
    times: np.ndarray | None = None
    started: datetime | None = None


def read_tdms(path: Path, options: Options) -> Table:
    nptdms = _library("nptdms")
    traces = []
    with opening("a TDMS file"):
        for group in nptdms.TdmsFile.read(path).groups():
            # A channel of times overrules wf_increment, which is 1 unless it was set.
            timed = any(names_time(c.name) or c.dtype.kind == "M" for c in group.channels())
            for channel in group.channels():
                step = None if timed else channel.properties.get("wf_increment")
                traces.append(_Trace(channel.name, group.name, channel[:], step))
                start = pd.Timestamp(channel.properties.get("wf_start_time"), tz="UTC")
                if start.year > 1904:  # LabVIEW's zero, which stands for no time.
                    traces[-1].started = start
    return _choose(traces, options)


def read_uff(path: Path, options: Options) -> Table:
    pyuff = _library("pyuff")
    with opening("a Universal File"):
        file = pyuff.UFF(str(path))
        sets = [file.read_sets(int(n)) for n in np.flatnonzero(file.get_set_types() == 58)]
    traces = []
    for each in sets:
        if each["func_type"] in _UFF_IN_TIME and each["abscissa_spec_data_type"] != _UFF_FREQUENCY:
            point = f"{each['rsp_node']}:{each['rsp_dir']}"
            trace = _Trace(each["id1"].strip() or point, point, each["data"][: each["num_pts"]])
            if each["abscissa_spacing"]:
                trace.step = each["abscissa_inc"]
            else:
                trace.times = each["x"][: each["num_pts"]]
            traces.append(trace)
    return _choose(traces, options)


def read_mdf(path: Path, options: Options) -> Table:
    asammdf = _library("asammdf")
    with opening("an MDF file"), path.open("rb") as stream, asammdf.MDF(stream) as file:
        traces = []
        for signal in file.iter_channels():
            if signal.samples.ndim == 1 and len(signal.samples) and not signal.samples.dtype.names:
                started = file.header.start_time + pd.Timedelta(seconds=signal.timestamps[0])
                group = f"group {signal.group_index}"
                traces.append(
                    _Trace(signal.name, group, signal.samples, None, signal.timestamps, started)
                )
    return _choose(traces, options)


def read_lvm(path: Path, options: Options) -> Table:
    text = path.read_text(options.encoding or "utf-8-sig", errors="replace")
    if not text.startswith("LabVIEW Measurement"):
        return read_sheet(path, options)  # It was written without headers.
    lvm_read = _library("lvm_read")
    with opening("a LabVIEW measurement file"):
        content = lvm_read.read_str(text.rstrip() + "\n")
        segments = [content[number] for number in range(content["Segments"])]
        names, starts = segments[0]["Channel names"], [_lvm_start(each) for each in segments]
        if any(each["Channel names"] != names for each in segments):
            raise ValueError("its segments have different channels")
        data = pd.concat(pd.DataFrame(each["data"]) for each in segments).to_numpy()
        names = [name.replace("X_Value", "time (s)") for name in names[: data.shape[1]]]
        table = Table.of_columns(names, data.T[: len(names)])
        table.started, step = starts[0], segments[0]["Delta_X"][0]
        if "time (s)" not in names and len(segments) > 1:
            times = [
                (start - starts[0]).total_seconds() + step * np.arange(len(each["data"]))
                for start, each in zip(starts, segments, strict=True)
            ]
            table.add("time (s)", np.concatenate(times))
        elif "time (s)" not in names:
            table.sample_rate = _rate(step)
    return table


def _lvm_start(segment: dict[str, Any]) -> pd.Timestamp:
    time = segment.get("Time", [""])[0].replace(",", ".")[:15]
    return pd.Timestamp(f"{segment['Date'][0]} {time}") if "Date" in segment else None


def _library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ValueError(f"needs {name}: pip install 'faultstream[instruments]'") from error


def _rate(step: float | None) -> float | None:
    """These formats write the step with six digits or more."""
    return roundest(1 / step, 5e-6) if step and 0 < step < np.inf else None


def _choose(traces: list[_Trace], options: Options) -> Table:
    """The channels that were sampled together: all of them, or those beside the ones asked for."""
    traces = [trace for trace in traces if len(trace.values) > 1]
    if not traces:
        raise ValueError("holds no signal in time")
    repeats = Counter(trace.name for trace in traces)
    together = defaultdict(list)
    for trace in traces:
        if repeats[trace.name] > 1 and not names_time(trace.name):
            trace.name = f"{trace.group}/{trace.name}"
        times = None if trace.times is None else hash(trace.times.tobytes())
        together[len(trace.values), trace.step, times].append(trace)
    groups = list(together.values())
    if len(groups) > 1:
        wanted = {fold(channel) for channel in options.channels}
        fitting = [group for group in groups if wanted <= {fold(trace.name) for trace in group}]
        if len(fitting) != 1:
            match_channels([trace.name for trace in traces], [str(c) for c in options.channels])
            raise ValueError(
                "has channels that were not sampled together: name those of one group in "
                f"channels, from {[[trace.name for trace in group] for group in groups]}"
            )
        groups = fitting
    [group] = groups
    names, columns = [trace.name for trace in group], [trace.values for trace in group]
    table = Table.of_columns(names, columns)
    if group[0].times is not None:
        table.add("time (s)", group[0].times)
    table.sample_rate, table.started = _rate(group[0].step), group[0].started
    return table
