"""From what a user names (files, folders, manifests, arrays) to recordings for a model."""

import dataclasses
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from faultstream._utils.text import fold
from faultstream.data.recording import Recording
from faultstream.deployment.model import Model
from faultstream.io.formats import Source
from faultstream.io.manifest import list_recordings, read_manifest
from faultstream.io.reading import read_pieces

Labelled = Source | Recording | Sequence[Source | Recording]


def labelled(sources: Labelled, model: Model | None, reading: dict[str, Any]) -> list[Recording]:
    """The recordings of manifests, folders per label or files with labels, or those given."""
    recordings: list[Recording] = []
    for source in _listed(sources):
        if isinstance(source, Recording):
            if reading:
                raise ValueError(
                    f"{', '.join(reading)} is for reading files: set it on each recording"
                )
            recordings.append(source)
            continue
        read = read_manifest if isinstance(source, str | os.PathLike) else read_pieces
        recordings += _read_for(model, read, source, reading)
    if not recordings or any(recording.label is None for recording in recordings):
        raise ValueError(
            "give a manifest, a folder per label, recordings that have labels, or label_column"
        )
    return recordings


def expand(sources: Any) -> list[Source | list[Recording]]:
    """The sources one by one. A folder gives its files, and a file's pieces stay together."""
    found: list[Source | list[Recording]] = []
    for source in _listed(sources):
        if isinstance(source, Recording):
            last = found[-1] if found else None
            if isinstance(last, list) and _continues(source, last[-1]):
                last.append(source)
            else:
                found.append([source])
        elif not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
            found.append(np.asarray(source) if isinstance(source, list) else source)
        elif files := list_recordings(Path(source)):
            found += files
        else:
            raise ValueError(f"{source} holds no recording of a known format")
    return found


def unlabelled(
    source: Source | list[Recording], model: Model, reading: dict[str, Any]
) -> list[Recording]:
    """The pieces of one of ``expand``'s sources, of which only the model's channels are read."""
    if not isinstance(source, list):
        source = _read_for(model, read_pieces, source, reading)
    return without_scraps(source, model)


def without_scraps(recordings: list[Recording], model: Model) -> list[Recording]:
    """Without the pieces that are shorter than a window, unless their file has no others."""
    usable = {r.source for r in recordings if model.layout.fits(r)}
    scraps = {
        r
        for r in recordings
        if r.offset is not None and r.source in usable and not model.layout.fits(r)
    }
    for source, count in Counter(r.source for r in recordings if r in scraps).items():
        warnings.warn(
            f"{source or 'a recording'}: skipped {count} of its pieces as shorter than a window of "
            f"{model.layout.window} points",
            stacklevel=3,
        )
    return [recording for recording in recordings if recording not in scraps]


def _listed(sources: Any) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple | Iterator) else [sources]


def _continues(piece: Recording, last: Recording) -> bool:
    return piece.source == last.source and (piece.offset or 0) > (last.offset or 0)


def _read_for(
    model: Model | None, read: Any, source: Source, reading: dict[str, Any]
) -> list[Recording]:
    """Read the model's channels, and at its rate if a log keeps none of its own."""
    given = {option: value for option, value in reading.items() if value is not None}
    if model is None:
        return read(source, **given)
    layout = model.layout
    # A model that reads orders also takes other machines, whose channels have other names.
    channels = None if layout.reads_orders else layout.channels
    recordings = read(source, **{"channels": channels, "grid_rate": layout.sample_rate} | given)
    # Channels that the user chose under other names stand for the model's, in order.
    chosen = {fold(name) for recording in recordings for name in recording.channels or ()}
    if "channels" in given and not chosen >= {fold(name) for name in layout.channels or ()}:
        return [dataclasses.replace(recording, channels=None) for recording in recordings]
    return recordings
