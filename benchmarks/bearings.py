"""The figures of docs/bearings.md: python benchmarks/bearings.py PART [PART ...]."""

import argparse
import itertools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import envelope_forest
import numpy as np
import pandas as pd
import torch
from harness import race
from sklearn.metrics import recall_score

import faultstream as fs
from faultstream._utils.tables import to_markdown
from faultstream.data.transfer import TransferScenario
from faultstream.data.windows import Windows
from faultstream.datasets import cwru, hit, ims, mfpt, unseen
from faultstream.datasets.machines import RandomMachine
from faultstream.evaluation.metrics import calibration_error
from faultstream.machinery import FaultEvidence

PLACES = {"N": "none", "I": "inner", "O": "outer", "B": "element"}
# No constant was chosen on simulated machines with seeds from here to 10,000.
FRESH_SEED = 1000
LIFE_ONSET = 45


def taught(stages: list[Windows]) -> fs.StreamingMDA:
    learner = fs.StreamingMDA()
    for each in stages:
        learner.learn(each.X, each.y, condition=each.condition, context=each.context)
    return learner


def contest(scenario: TransferScenario, seed: int) -> Iterator[dict]:
    """StreamingMDA, a stage at a time, and the envelope forest, on the same windows."""
    stages = scenario.stages(seed)
    train, test = [stage.train for stage in stages], Windows.join(stage.test for stage in stages)
    ours = taught(train).diagnose(test.X, context=test.context)
    answers = {
        "StreamingMDA": (ours["label"], ours["confidence"]),
        "envelope forest": envelope_forest.predict(train, test, seed),
    }
    for name, (labels, confidence) in answers.items():
        accuracy = recall_score(test.y, labels, labels=np.unique(test.y), average="macro")
        error = calibration_error(confidence, labels == test.y)
        yield {"learner": name, "accuracy": 100 * accuracy, "calibration error": error}


def accuracy(seeds: list[int]) -> pd.DataFrame:
    """Each fold of the three benchmarks, and their means."""
    rows = pd.DataFrame(
        {"benchmark": name, "fold": fold} | row
        for name in ("new-machine", "new-bearing", "new-speed")
        for fold in unseen.FOLDS[name]
        for scenario in [fs.load_benchmark(name, fold=fold)]
        for seed in seeds
        for row in contest(scenario, seed)
    )
    rows = pd.concat([rows, rows.assign(fold="mean")])
    return rows.groupby(["benchmark", "fold", "learner"], sort=False).mean().reset_index()


def simulated(seeds: list[int]) -> pd.DataFrame:
    """Three simulated machines learned, and a fourth tested, with and without its healthy data."""

    def states(machine: RandomMachine, labels: list[str], take: int = 0) -> list[fs.Recording]:
        strengths = np.random.default_rng(machine.seed).choice([0.25, 0.5, 1, 2], len(labels))
        return [
            machine.record(label, strength=strength, seconds=2, unit=unit, take=take)
            for unit, (label, strength) in enumerate(zip(labels, strengths, strict=True))
        ]

    rows, labels = [], ["normal", "outer", "inner", "element"] * 2
    for seed in seeds:
        machines = [RandomMachine.draw(FRESH_SEED + 100 * seed + n) for n in range(11)]
        learned = [(str(n), states(machine, labels)) for n, machine in enumerate(machines[:3])]
        for number, machine in enumerate(machines[3:]):
            own = [("own", states(machine, labels[:1], take=1))] if number % 2 else []
            train, test = learned + own, states(machine, labels)
            dealt = [test[n :: len(train)] for n in range(len(train))]
            scenario = TransferScenario(name="simulated", train=train, test=dealt)
            rows += [{"own healthy data": bool(own)} | row for row in contest(scenario, seed)]
    return pd.DataFrame(rows).groupby(["own healthy data", "learner"]).mean().reset_index()


def verdicts(sets: dict[str, list[fs.Recording]]) -> pd.DataFrame:
    """How many verdicts are right, with the stated speed right and wrong."""
    rows = pd.DataFrame(
        {"truth": truth, "data": name, "speed": f"{factor - 1:+.0%}", "right": verdict == truth}
        for name, recordings in sets.items()
        for each in recordings
        for factor in (1, 0.93, 1.07)
        for truth in [PLACES[str(each.label)[0].upper()]]
        for verdict in [fs.inspect(replace(each, rpm=factor * each.rpm)).verdict]
    ).replace({"truth": {"inner": "race", "outer": "race"}})
    counts = rows.groupby(["truth", "data", "speed"])["right"].agg(
        lambda r: f"{r.sum()} of {len(r)}"
    )
    return counts.unstack().reset_index()


def inspection(seeds: list[int]) -> pd.DataFrame:
    """The verdicts on every measured recording."""
    early = [replace(each, label="N") for each in ims.load()[:80]]
    return verdicts({"HIT": hit.load(), "CWRU": cwru.load(), "MFPT": mfpt.load(), "IMS": early})


def other_sensors(seeds: list[int]) -> pd.DataFrame:
    """CWRU's fan-end and base sensors, which had no part in any choice, as machines never seen."""
    train, rows, inspected = fs.load_benchmark("new-machine", fold="cwru").train, [], {}
    for sensor in ("FE", "BA"):
        recordings = cwru.load(classes=cwru.FAULTS, variables=[sensor])
        if sensor == "FE":
            recordings += cwru.load(classes=[cwru.HEALTHY], conditions=["0hp"], variables=[sensor])
        placed = [replace(each, label=PLACES[each.label[0]]) for each in recordings]
        inspected[sensor] = recordings
        test = [r.cut(stop=5 * cwru.SAMPLE_RATE) for r in placed if r.label in ("inner", "outer")]
        scenario = TransferScenario(name=sensor, train=train, test=[test[n::3] for n in range(3)])
        rows += [{"sensor": sensor} | row for seed in seeds for row in contest(scenario, seed)]
    print(to_markdown(verdicts(inspected).astype(str)))
    return pd.DataFrame(rows).groupby(["sensor", "learner"]).mean().reset_index()


def other_recordings(seeds: list[int]) -> pd.DataFrame:
    """MFPT's six recordings at 270 lb, which had no part in any choice: three sound, three not."""
    recordings = [each for each in mfpt.load() if each.condition == "270lb"]
    if len(recordings) < 6:
        raise FileNotFoundError("add MFPT's baseline_N.mat and OuterRaceFault_N.mat to its folder")
    print(to_markdown(verdicts({"MFPT": recordings}).astype(str)))
    learned, rows = fs.load_benchmark("new-machine", fold="mfpt").train, []
    for own in (0, 1):  # The first recording is a sound one.
        train, test = [*learned, *[("own", recordings[:1])] * own], recordings[own:]
        dealt = [test[n :: len(train)] for n in range(len(train))]
        scenario = TransferScenario(name="mfpt", train=train, test=dealt)
        rows += [
            {"own healthy data": bool(own)} | row
            for seed in seeds
            for row in contest(scenario, seed)
        ]
    return pd.DataFrame(rows).groupby(["own healthy data", "learner"]).mean().reset_index()


def sisters(seeds: list[int]) -> pd.DataFrame:
    """Sound machines of which nothing was learned, but with a known one's rate and bearing."""

    def judge(name: str, train: list, sound: list[fs.Recording]) -> dict:
        dealt = [sound[n :: len(train)] for n in range(len(train))]
        stages = TransferScenario(name=name, train=train, test=dealt).stages()
        test = Windows.join(stage.test for stage in stages)
        rows = taught([stage.train for stage in stages]).diagnose(test.X, context=test.context)
        is_wrong = rows["label"] != "normal"
        passed = is_wrong & ~rows["needs_review"]
        return {
            "sister": name,
            "windows": len(rows),
            "wrong": is_wrong.sum(),
            "passed": passed.sum(),
        }

    rows = []
    for fold in unseen.FOLDS["new-machine"][:2]:  # Each of HIT's rigs is the other's sister.
        *others, (_, sound) = fs.load_benchmark("new-machine", fold=fold).train
        rows.append(judge(f"HIT {fold}", others, sound))
    healthy = [
        [replace(each, label="normal") for each in ims.load(variables=[name])[:80]]
        for name in ims.VARIABLES
    ]
    for own in healthy:
        rest = [each for life in healthy if life is not own for each in life[24::2]]
        rows.append(judge("IMS", [*others, ("own", own[:24])], rest))
    return pd.DataFrame(rows).groupby("sister").sum().reset_index()


def simulated_life(machine: RandomMachine) -> list[fs.Recording]:
    """Hourly snapshots: running in, drift, and swings of load; then an outer-race fault grows."""
    rng = np.random.default_rng(machine.seed)
    run_in, drift, warming = rng.uniform([0, -0.005, -5e-4], [0.5, 0.005, 5e-4])
    life, phase = [], rng.uniform(0, 2 * np.pi)
    for n in range(LIFE_ONSET + 15):
        load = 1 + machine.variation * np.sin(phase + 2 * np.pi * n / 24)
        swells = tuple((order, load * depth, sharp) for order, depth, sharp in machine.modulations)
        aged = replace(machine, modes=machine.modes * (1 + warming * n), modulations=swells)
        defect = 0.1 * (n + 1 - LIFE_ONSET)
        snapshot = aged.record("outer" if defect > 0 else "normal", strength=defect, take=n)
        gain = (1 + run_in * np.exp(-n / 4)) * (1 + drift * n) * load**0.5 * rng.lognormal(0, 0.02)
        started = datetime(2024, 1, 1) + timedelta(hours=n)
        life.append(replace(snapshot, signal=gain * snapshot.signal, started=started))
    return life


def watch(life: list[fs.Recording], learned: int, onset: int) -> dict:
    """Learn the first hourly snapshots as healthy, then watch the rest; and the health trend."""
    with tempfile.TemporaryDirectory() as folder:
        healthy = [replace(each, label="normal") for each in life[:learned]]
        model = fs.learn(healthy, Path(folder) / "model").model
    windows = pd.concat({hour: model.diagnose(life[hour]) for hour in range(learned, len(life))})
    shares = windows["needs_review"].groupby(level=0).mean()
    alarms, trend = shares.index[shares > 0.5], fs.health_trend(life)
    first = min(alarms[alarms >= onset], default=np.nan)
    return {
        "early windows flagged (%)": 100 * shares.loc[: onset - 1].mean(),
        "false alarms": (alarms < onset).sum(),
        "first true alarm": first,
        "named": windows.loc[first].get("bearing_fault", [""])[0] if first >= 0 else "",
        "trend's onset": trend.onset and (trend.onset - life[0].started) / timedelta(hours=1),
        "trend's fault": trend.fault,
    }


def lives(seeds: list[int]) -> pd.DataFrame:
    """IMS's four bearings and simulated lives, with and without speed and bearing."""
    onset = int(np.ceil(unseen.IMS_ONSET))
    cases: dict[str, tuple[Callable, int, int]] = {
        f"IMS {name}": (partial(ims.load, variables=[name]), unseen.IMS_LEARNED, onset)
        for name in ims.VARIABLES
    }
    for seed in range(4 * len(seeds)):
        machine = RandomMachine.draw(FRESH_SEED + seed)
        cases[f"simulated {seed}"] = partial(simulated_life, machine), 12, LIFE_ONSET
    rows = []
    for name, (load, learned, onset) in cases.items():
        life = load()[:125]
        bare = [replace(each, rpm=None, bearing=None) for each in life]
        for has_orders, snapshots in ((True, life), (False, bare)):
            rows.append({"life": name, "orders": has_orders} | watch(snapshots, learned, onset))
    return pd.DataFrame(rows)


def speed(seeds: list[int]) -> pd.DataFrame:
    """Seconds of signal at 51.2 kHz for each second of work, on the 21 recordings of a HIT rig."""
    scenario = fs.load_benchmark("new-machine", fold="rig")
    recordings, train = scenario.train[0][1], scenario.stages()[0].train
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder) / str(number) for number in itertools.count())
        model = fs.learn(recordings, next(paths)).model
        whole = {
            "StreamingMDA.learn": lambda: fs.StreamingMDA().learn(
                train.X, train.y, context=train.context
            ),
            "fs.learn, with its trial": lambda: fs.learn(recordings, next(paths)),
            "fs.diagnose": lambda: fs.diagnose(recordings, model),
            "fs.inspect": lambda: [fs.inspect(each) for each in recordings],
        }
        took = race(whole, rounds=3, warm_up=False)[0]
    rates = {name: len(train) / seconds for name, seconds in took.items()}

    some, transform = train[np.arange(5)], FaultEvidence()
    bands = transform.demodulator(torch.tensor(some.X), 51_200, some.context["rpm"], 30).carriers
    features = {
        "FaultEvidence": lambda: transform(torch.tensor(some.X), **some.context),
        f"SciPy, the same {len(bands)} bands": lambda: [
            envelope_forest.envelope_spectra(some.X, 51_200, *band) for band in bands
        ],
    }
    rates |= {name: len(some) / seconds for name, seconds in race(features, rounds=3)[0].items()}
    return pd.DataFrame({"work": list(rates), "times real time": list(rates.values())})


if __name__ == "__main__":
    functions = accuracy, simulated, inspection, other_sensors, other_recordings, sisters, lives
    parts = {each.__name__: each for each in (*functions, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(to_markdown(parts[part](arguments.seeds).round(3).astype(str)), flush=True)
