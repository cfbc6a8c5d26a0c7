"""Names as people and programs write them, and what a column's name says about it."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from faultstream._utils.text import fold

SECONDS_PER_UNIT = {
    spelling: seconds
    for spellings, seconds in {
        "ns nanos nanoseconds": 1e-9,
        "us μs usec micros microsecond microseconds": 1e-6,
        "ms msec millis millitm millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "d day days": 86400.0,
    }.items()
    for spelling in spellings.split()
}

_MOST_LISTED = 100

_TIME = {"time", "timestamp", "datetime", "date", "elapsed", "epoch", "zeit", "zeitstempel"}
_TIME |= {"datum", "uhrzeit", "temps", "tiempo", "tempo", "时间"}
_OF_TIME = {"stamp", "utc", "local", "unix", "relative", "rel", "in", "of", *SECONDS_PER_UNIT}
_INDEX = {"index", "idx", "sample", "samples", "row", "id", "unnamed", "number", "record", "scan"}
_INDEX |= {"sequence", "seq", "entry", "table", "#"}
_ANSWER = {"label", "labels", "anomaly", "anomalous", "changepoint", "attack", "att", "truth"}
_ANSWER |= {"fault", "faulty", "failure", "outlier", "faultnumber", "faultid", "faulttype"}
_ANSWER |= {"faultcode", "faultlabel", "groundtruth"}
_ANSWER_ALONE = {"class", "target", "condition", "asset", "rul", "simulationrun"}
_QUALITY = {"quality", "validity", "valid", "status", "flag", "flags", "qc", "dataintegrity"}
_TAG = {"tag", "tagname", "tagpath", "tagid", "name", "varname", "variable", "series", "sensor"}
_TAG |= {"field", "measurement", "metric", "entity", "point", "channel", "signal", "parameter"}
_ASSET = {"id", "asset", "machine", "turbine", "unit", "device", "run"}
_VALUE = {"value", "val", "varvalue", "vvalue", "reading", "wert", "valor", "valeur"}
_VALUE |= {"floatvalue", "intvalue"}


def abridged(names: Sequence[Any]) -> list[Any]:
    """For a message: the names, or the first of very many and how many more there are."""
    more = len(names) - _MOST_LISTED
    return [*names[:_MOST_LISTED], *([f"and {more} more"] if more > 0 else [])]


def words(name: object) -> list[str]:
    """The words of a name: ``Time_[ms]`` and ``timeMs`` both give ``["time", "ms"]``."""
    return re.findall(r"\w+|#", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))))


def joined(name: object) -> str:
    """The words of a name as one: ``Fault_ID`` and ``faultId`` both give ``faultid``."""
    return "".join(words(name))


def stem(name: str) -> str:
    """What the quality column of a sensor calls it: ``pt101`` for ``PT101.Value``."""
    return joined(name).removesuffix("value")


def tidy(value: object) -> str:
    """A label or the like, without the spaces, Unicode form or ".0" that a program gave it."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError(f"{text!r} holds a control character")
    return re.sub(r"^(\d+)[.,]00?$", r"\1", text)


def time_unit_in(name: str) -> float | None:
    """The seconds in the unit of time that a name mentions."""
    return next((SECONDS_PER_UNIT[word] for word in words(name) if word in SECONDS_PER_UNIT), None)


def names_time(name: str) -> bool:
    """True for ``Time (ms)``, and false for a sensor such as ``Residence time``."""
    found = set(words(name))
    return bool(found & _TIME) and found <= _TIME | _OF_TIME


def hints_at_time(name: str) -> bool:
    """True for names such as ``t`` and ``X_Value``, which mean time only if the column rises."""
    found = set(words(name))
    short = found <= {"t", "ts", "x", "value", "axis", "tick", "ticks", *_OF_TIME}
    return (short and bool(found - {"value"}) and found != {"x"}) or "time" in name.lower()


def names_index(name: str) -> bool:
    """True for ``Sample no.`` and ``Unnamed: 0``, and false for ``Level`` and ``NO``."""
    found = {word for word in words(name) if not word.isdigit()}
    numbered_sensor = bool(re.search(r"\d", name)) and not found & {"unnamed", "index"}
    if words(name)[-1:] in (["id"], ["tagid"]):
        return True
    return bool(found & _INDEX) and found <= _INDEX | {"level", "no"} and not numbered_sensor


def names_answer(name: str) -> bool:
    """True for ``label`` and ``class``, which hold an answer whatever their values."""
    return joined(name) in _ANSWER | _ANSWER_ALONE


def hints_at_answer(name: str) -> bool:
    """True for ``Fault Detection Ground Truth``, but also for a sensor named ``Fault current``."""
    return bool(set(words(name)) & _ANSWER)


def quality_of(name: str) -> str | None:
    """What a name such as ``PT101.Quality`` rates ("" if it does not say), or else None."""
    found = words(name)
    rated = [word for word in found if word not in _QUALITY | {"opc", "data", "detail", "code"}]
    return "".join(rated) if set(found) & _QUALITY else None


def names_tag(name: str) -> bool:
    """True for the column of a long table that says which sensor a row is from."""
    return bool(set(words(name)) & _TAG)


def names_asset(name: str) -> bool:
    """True for ``machineID`` and the like."""
    return bool(set(words(name)) & _ASSET)


def names_value(name: str) -> bool:
    """True for the column of a long table that holds every sensor's readings."""
    return joined(name) in _VALUE


def names_quantity(name: str) -> bool:
    """True for the sensors that may rise as steadily as a clock does."""
    return bool(re.search(r"temp|°|therm|press|level|total|volume|energy|kwh|^t$", name.lower()))


def name_motion(names: list[str]) -> bool:
    """True for accelerometers and the like, which nobody reads only once in seconds."""
    folded = set(map(fold, names))
    motion = re.compile(r"(acc(?!um)|gyr|[ag][cy]? ?[xyz]\b)(?!.*(rms|peak|mean|avg|max))")
    return {"x", "y", "z"} <= folded or any(map(motion.match, folded))
