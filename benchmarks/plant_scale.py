"""Time and peak memory at the scale of a plant, on simulated data (Linux only).

Name the rows to run, or none for all. Times are wall time, and each figure is the median of several
runs, but for the long WAV file, which is diagnosed once.
Every run is a process of its own, forked once the libraries are loaded, and its memory is the peak
beyond what they take, with the data included.
"""

import argparse
import contextlib
import io
import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from scaling import memory_mb, restart_peak
from scipy.io import wavfile
from scipy.signal import lfilter

import faultstream as fs
from faultstream import cli
from faultstream._utils.tables import to_markdown
from faultstream.datasets.machines import RandomMachine

RATE = 51_200
LABELS = ("normal", "unbalance", "misalignment", "looseness", "rub")
FAULTY_TAGS = {"normal": [], "leak": [3, 4, 5], "fouling": [5, 100, 101], "unknown": [77, 78]}
Figures = dict[str, float]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def vibration(label: str, points: int, channels: int = 1, seed: int = 0) -> fs.Recording:
    """Noise, with a tone that depends on the label."""
    signal = np.random.default_rng(seed).standard_normal((channels, points), np.float32)
    tone = np.sin(2 * np.pi * 300 * LABELS.index(label) * np.arange(RATE) / RATE)
    signal += np.resize(tone.astype(np.float32), points)
    return fs.Recording(signal, label=label, sample_rate=RATE)


def plant(label: str, tags: int, rows: int, seed: int = 0) -> fs.Recording:
    """Every ten tags follow one slow source. A fault moves two or three tags by four deviations."""
    rng = np.random.default_rng(seed)
    sources = lfilter([0.6], [1, -0.8], rng.normal(size=(tags // 10, rows + 20)))[:, 20:]
    signal = 50 + 0.8 * sources.repeat(10, 0) + 0.6 * rng.normal(size=(tags, rows))
    signal[FAULTY_TAGS[label]] += 4
    names = [f"tag{n}" for n in range(tags)]
    return fs.Recording(signal.astype(np.float32), label=label, sample_rate=1, channels=names)


def learning(
    count: int, length: int, window: float | None = None, channels: int = 16, labels: int = 5
) -> Figures:
    recordings = [vibration(LABELS[n % labels], length * RATE, channels, n) for n in range(count)]
    return {
        "data (MB)": sum(recording.signal.nbytes for recording in recordings) / 1e6,
        "learn (s)": seconds(partial(fs.learn, recordings, "model", window=window)),
    }


def wide_plant(tags: int) -> Figures:
    lesson = [plant("normal", tags, 300, 1), plant("leak", tags, 60, 2)]
    learned = seconds(partial(fs.learn, [*lesson, plant("fouling", tags, 60, 3)], "model"))
    opened, model = seconds(partial(fs.Monitor, "model")), fs.info("model")
    tests = [plant(label, tags, 1000, 4 + n) for n, label in enumerate(FAULTY_TAGS)]
    found = fs.evaluate(tests, model).recordings
    return {
        "learn (s)": learned,
        "model (MB)": Path("model").stat().st_size / 1e6,
        "open Monitor (ms)": 1e3 * opened,
        "diagnose 1000 rows (ms)": 1e3 * seconds(partial(fs.diagnose, tests[0], model), 3),
        "accuracy (%)": found["accuracy"][:3].mean(),
        "healthy suspect (%)": found["suspect"][0],
        "unknown fault suspect (%)": found["suspect"][3],
    }


def one_row() -> Figures:
    model = fs.learn(plant("normal", 500, 200), "model").model
    stream = plant("normal", 500, 200, 1)
    stamps = pd.date_range("2026-01-01", periods=200, freq="s")
    table = pd.DataFrame(stream.signal.T, stamps, stream.channels)
    frames = [table[n : n + 1].copy() for n in range(200)]

    def each(chunks: list, **options: int) -> float:
        monitor = fs.Monitor(model, **options)
        return 1e3 * seconds(lambda: list(map(monitor.push, chunks))) / len(chunks)

    return {
        "mean, DataFrame (ms)": each(frames),
        "mean, array (ms)": each(list(stream.signal.T)),
        "mean, DataFrame, a diagnosis for each row (ms)": each(frames[:100], stride=1),
    }


def motor() -> fs.Model:
    return fs.learn([vibration(y, RATE, seed=n) for n, y in enumerate(LABELS[:2])], "model").model


def small_chunks() -> Figures:
    monitor, signal = fs.Monitor(motor()), vibration("normal", 3 * RATE, seed=9).signal
    chunks = np.split(signal, 3 * RATE // 16, axis=1)
    return {"times real time": 3 / seconds(lambda: sum(len(monitor.push(c)) for c in chunks))}


def noisy_window(classes: int) -> Figures:
    rng = np.random.default_rng(0)
    cells = np.arange(1000).repeat(2)
    levels = 3 * rng.normal(size=(1000, 10, 1))
    X = levels[cells] + 0.1 * rng.normal(size=(len(cells), 10, 20))
    learner = fs.StreamingMDA().learn(X, cells % classes, condition=cells // classes)
    clean, noisy = (levels[:1] + noise * rng.normal(size=(1, 10, 20)) for noise in (0.1, 3))
    times = [1e3 * seconds(partial(learner.diagnose, window), 9) for window in (clean, noisy)]
    return {"clean (ms)": times[0], "noisy (ms)": times[1], "ratio": times[1] / times[0]}


def command(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        if cli.main(list(map(str, arguments))):
            raise RuntimeError(f"faultstream {arguments} failed")


def long_wav(minutes: int) -> Figures:
    motor()
    minute = vibration("normal", 60 * RATE, seed=9).signal[0]
    wavfile.write("long.wav", RATE, np.tile(minute, minutes))
    restart_peak()
    taken = seconds(partial(command, "diagnose", "long.wav", "--model", "model"))
    return {"diagnose (s)": taken, "times real time": 60 * minutes / taken}


def commands(count: int) -> Figures:
    """On WAV files of two seconds; the functions of the same names do the same work."""
    for n in range(count):
        Path("files", LABELS[n % 2]).mkdir(parents=True, exist_ok=True)
        signal = vibration(LABELS[n % 2], 2 * RATE, seed=n).signal[0]
        wavfile.write(f"files/{LABELS[n % 2]}/{n}.wav", RATE, signal)
    more = {"learn": [], "diagnose": [], "evaluate": [], "report": ["--out", "report.html"]}
    return {
        f"{name} (s)": seconds(partial(command, name, "files", "--model", "model", *options))
        for name, options in more.items()
    }


def bearings(size: int) -> Figures:
    snapshot = RandomMachine.draw(seed=3).record("outer")
    long = replace(snapshot, signal=np.tile(snapshot.signal, size), rpm=np.mean(snapshot.rpm))
    days = [datetime(2026, 1, 1) + timedelta(days=n) for n in range(10 * size)]
    snapshots = [replace(snapshot, started=day) for day in days]
    return {
        "signal (s)": long.n_samples / long.sample_rate,
        "inspect (s)": seconds(partial(fs.inspect, long)),
        "snapshots": len(snapshots),
        "health_trend (s)": seconds(partial(fs.health_trend, snapshots)),
    }


# By name: what is measured, and the work.
ROWS: dict[str, dict[str, Callable[[], Figures]]] = {
    "learn": {
        "50 recordings of 1 s, 16 channels": partial(learning, 50, 1),
        "50 healthy recordings of 16 s, 1 channel": partial(learning, 50, 16, channels=1, labels=1),
    },
    "long-windows": {"Windows of 1 s, from 10 recordings of 13 s": partial(learning, 10, 13, 1.0)},
    "tags": {f"{tags} tags": partial(wide_plant, tags) for tags in (200, 2000)},
    "one-row": {"One row of 500 tags into Monitor": one_row},
    "chunks": {"Monitor at 51.2 kHz, in chunks of 16": small_chunks},
    "noisy": {f"1000 cells of {n} classes": partial(noisy_window, n) for n in (10, 100)},
    "wav": {"100 minutes of WAV": partial(long_wav, 100)},
    "commands": {f"Commands on {n} WAV files of 2 s": partial(commands, n) for n in (2, 20)},
    "bearings": {f"Bearings, size {size}": partial(bearings, size) for size in (1, 10)},
}


def with_peak(work: Callable[[], Figures]) -> Figures:
    restart_peak()
    before, figures = memory_mb("RssAnon"), work()
    libraries = before + memory_mb("RssFile")  # Their objects, and their code.
    return figures | {"peak (MB)": (memory_mb("VmHWM") - libraries) * 2**20 / 1e6}


def forked(work: Callable, *arguments: object) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def measure(name: str, runs: int) -> Iterator[dict]:
    for title, work in ROWS[name].items():
        found = []
        for _ in range(1 if name == "wav" else runs):
            with TemporaryDirectory() as folder, contextlib.chdir(folder):
                found.append(forked(with_peak, work))
        yield {"work": title, **pd.DataFrame(found).median()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such rows: {sorted(unknown)}")
    warnings.simplefilter("ignore")
    fs.StreamingMDA, fs.Monitor, fs.report  # noqa: B018  (loads the libraries)
    print(f"Threads: {torch.get_num_threads()}")
    for row in arguments.rows or ROWS:
        print(f"\n{to_markdown(pd.DataFrame(measure(row, arguments.runs)))}", flush=True)
