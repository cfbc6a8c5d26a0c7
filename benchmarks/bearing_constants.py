"""Chooses the constants of docs/bearings.md: python benchmarks/bearing_constants.py PART.

Each part prints its candidates' scores and its choice. It takes the choices of the parts before it
from the library: limits, alarms, left_out, joining, sisters. Only left_out reads measured data.
"""

import argparse
import copy
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from bearings import LIFE_ONSET, simulated_life
from scipy.special import expit
from torch.nn.functional import normalize

import faultstream as fs
from faultstream.data.bearing import FAULTS
from faultstream.data.transfer import TransferScenario
from faultstream.data.windows import Windows
from faultstream.datasets import unseen
from faultstream.datasets.machines import RandomMachine
from faultstream.evaluation.metrics import calibration_error
from faultstream.machinery import Demodulator, FaultEvidence, OrderSpectrum, trend
from faultstream.strategies.mda.fleet import Fleet
from faultstream.strategies.mda.signatures import Measured, Signatures

FAINT, CLEAR, STRONG = 0.25, 1, 4  # Strengths are drawn between two of these, on a log scale.
QUIET = "early <= 0.05"  # The share of lives in which an alarm may come before the fault.


def drawn(seed: int) -> RandomMachine:
    """A machine at one of the lower rates, which halve the work."""
    return RandomMachine.draw(seed, sample_rate=(8_192, 12_000, 12_800, 20_480)[seed % 4])


def record(machine, labels, weakest=FAINT, first_unit=0, **settings) -> list[fs.Recording]:
    """A physical bearing for each label, whose defect is as strong in each of its recordings."""
    recordings, shaking = [], replace(machine, shaft=10 * machine.shaft)
    for unit, label in enumerate(labels, first_unit):
        share = np.random.default_rng([machine.seed, unit]).random()
        settings |= {"unit": unit, "strength": weakest * (STRONG / weakest) ** share}
        if label == "rotor":  # A fault that leaves no line at the bearing's orders.
            recordings.append(replace(shaking.record(**settings), label=label))
        else:
            recordings.append(machine.record(label, **settings))
    return recordings


def cut(recordings: list[fs.Recording]) -> Windows:
    return (
        TransferScenario(name="", train=[("", recordings)], test=[recordings[:1]]).stages()[0].train
    )


def show(rows: list[dict], allowed: str, merit: str) -> None:
    table = pd.DataFrame(rows).query(allowed).sort_values(merit, ascending=False, kind="stable")
    print(f"The first is chosen, of those with {allowed}:\n{table.head(12).to_string()}\n")


def best_limits(seen: pd.DataFrame) -> dict:
    """A limit for the races, and one for the elements and the cage, from recordings' evidence.

    Rule: the most right verdicts, with at most 10% of sound bearings called faulty. Sound and
    faulty bearings weigh alike; a race's fault weighs four times another. A verdict
    counts by the logistic of its margin, so that a limit keeps clear of the recordings.
    """
    evidence, truth = seen[list(FAULTS)].to_numpy(), seen["truth"]
    is_sound, weights = ~truth.isin(FAULTS), 1 + 3 * truth.isin(FAULTS[:2])
    weights /= weights.groupby(is_sound).transform("sum")
    rows = []
    for race, other in itertools.product(np.arange(2, 12.1, 0.5), repeat=2):
        margins = evidence - [race, race, other, other]
        named = expit(margins.max(1))
        right = np.where(is_sound, 1 - named, named * (np.take(FAULTS, margins.argmax(1)) == truth))
        false = weights @ (is_sound & (named >= 0.5))
        rows.append({"race": race, "other": other, "false": false, "right": weights @ right / 2})
    return max((row for row in rows if row["false"] <= 0.1), key=lambda row: row["right"])


def periodic_evidence(tone: float) -> float:
    """For a defect that never slips, whose spectrum is all tones."""
    since = np.arange(12_000) / 12_000 % (1 / 25 / 5.415)
    ringing = np.exp(-800 * since) * np.sin(2 * np.pi * 3000 * since)
    signal = torch.tensor(np.random.default_rng(0).normal(ringing, 0.2))[None, None]
    transform = FaultEvidence(demodulator=Demodulator(tone_limit=tone))
    return float(transform(signal, sample_rate=12_000, rpm=1500, bearing="6205").max())


def limits() -> None:
    """The limit on tones, and with it the limits of a verdict, on 300 machines.

    A defect that never slips must keep two thirds of its evidence when tones are clipped.
    """
    kept = {tone: periodic_evidence(tone) for tone in (3, 10, 30, 100, 300, 1e9)}
    print("Evidence for a defect that never slips:", kept)
    tones = {tone: [] for tone, evidence in kept.items() if evidence >= 2 / 3 * kept[1e9]}
    labels = ["normal", "normal", *FAULTS]
    for number in range(300):
        windows = cut(record(RandomMachine.draw(10_000 + number), labels))
        for tone, rows in tones.items():
            transform = FaultEvidence(demodulator=Demodulator(tone_limit=tone))
            evidence = transform(torch.tensor(windows.X), **windows.context).tolist()
            rows += [(y, *each) for y, each in zip(labels, evidence, strict=True)]
    table = partial(pd.DataFrame, columns=["truth", *FAULTS])
    scores = pd.DataFrame({tone: best_limits(table(rows)) for tone, rows in tones.items()}).T
    print(scores, f"Chosen: {scores['right'].idxmax()}", sep="\n")


def snapshots(seed: int) -> pd.DataFrame:
    return fs.health_trend(simulated_life(drawn(seed))).snapshots


def alarms() -> None:
    """The limits of the learner's and the trend's alarms, on 300 lives.

    Rule: the most faulty snapshots in alarm. Each may alarm early in at most 5% of lives. For the
    learner a window is a snapshot, and the first 6, 12 or 24 are learned.
    """
    lives = [snapshots(20_000 + number) for number in range(300)]
    rows = []
    for spreads, least in itertools.product((2, 2.5, 3, 3.5, 4, 5, 6), (0.25, 0.5, 0.75, 1, 1.5)):
        flags = []
        for life, learned in itertools.product(lives, (6, 12, 24)):
            ones, zeros = np.ones((len(life), 1)), np.zeros(len(life), int)
            seen = Measured(ones, ones[:, 0], life[list(FAULTS)].to_numpy(), ones)
            signatures = Signatures(alarm_spreads=spreads, least_spread=least)
            signatures.learn(Measured(*(each[:learned] for each in seen)), zeros, zeros)
            is_high = signatures.rises(seen, zeros).max(1) > 1
            flags.append((is_high[learned:LIFE_ONSET].any(), is_high[LIFE_ONSET:].mean()))
        early, late = np.mean(flags, 0)
        rows.append({"spreads": spreads, "least": least, "early": early, "late": late})
    show(rows, QUIET, "late")

    rows, names = [], ("_SPREADS", "_LOG_SPREAD", "_EVIDENCE_SPREAD", "_MOST_SPREAD")
    rng, indicators = np.random.default_rng(0), []
    for number, life in enumerate(lives):
        # A route's snapshots scatter and drift more than a fixed sensor's. Half have no orders.
        gains = rng.normal(rng.uniform(0, 0.02) * life.index, rng.uniform(0, 0.08))
        levels = np.log(life[list(trend._LEVELS)].to_numpy(float)) + np.outer(gains, [1, 1, 0])
        indicators.append((levels, life[list(FAULTS)].to_numpy() * (1, np.nan)[number % 2]))
    # With an evidence spread under 0.5, the 1 or so that noise gives can count as a rise.
    for values in itertools.product((2.5, 3, 4), (0.025, 0.05, 0.1), (0.5, 1), (2, 4, 8)):
        with patch.multiple(trend, **(constants := dict(zip(names, values, strict=True)))):
            in_alarm = np.array([trend._in_alarm(trend._rises(*each)) for each in indicators])
        early, late = in_alarm[:, :LIFE_ONSET].any(1).mean(), in_alarm[:, LIFE_ONSET:].mean()
        rows.append(constants | {"early": early, "late": late})
    show(rows, QUIET, "late")


SHAPE_BANDS = (16, 64, 256, 1024)
# What may tell severities apart, from a fleet, windows and their context.
DESCRIPTIONS = {
    f"spectrum in {bands} bands": lambda fleet, X, known, bands=bands: replace(
        fleet, shape_bands=bands
    ).shapes(fleet.frames(X, known))
    for bands in SHAPE_BANDS
} | {
    "envelope order spectrum": lambda _, X, known: OrderSpectrum()(X, **known).flatten(1),
    "quantiles of amplitude": lambda _, X, known: (
        X.flatten(1).abs().sort().values[:, np.linspace(0, X[0].numel() - 1, 64, dtype=int)]
    ),
}
IN_USE = f"spectrum in {Fleet.shape_bands} bands"  # The choice of ``left_out``.
# Each search starts from the middle of these, and not from the library's value.
CANDIDATES = {
    "description": [IN_USE],
    "race_limit": (2, 3, 4, 5, 6, 7, 8, 9, 10),
    # Above that. Below it, a faint inner-race fault is taken for an element's, by its sidebands.
    "other_excess": (0, 1, 2),
    "tie_limit": (3, 4.5, 6, 7.5, 9),
    "healthy_odds": (1, 2, 4, 8, 16),
    # With less, the same ripple at a slightly other speed is taken for a fault.
    "doubt_spreads": (3, 4),
    "partial_trust": (0, 0.5, 0.75, 0.9, 1),
    "far": (1.01, 1.1, 1.25, 1.5, 2, 4),
    "shape_power": (1, 2, 4, 8, 16),
    "usual_share": (0.02, 0.05, 0.1, 0.2, 0.35, 0.5),
    "prior": (1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1),
}


def knowing(answer: bool) -> dict:
    return {"knows": lambda _, windows, count: np.full((len(windows.rpm), count), answer)}


# Each rule, and the constants or the methods of Signatures that switch it off.
RULES = {
    "the densities decide near what was learned": knowing(False),
    "only for a label of this machine": knowing(True),
    "with less weight if labels are missing here": {"partial_trust": 1},
    "the signatures decide far from it": {"far": 1e9},
    "risen evidence is novel": {"rises": lambda _, windows, labels: 0 * windows.evidence},
    "healthy data is the reference": {"doubt_spreads": np.nan},
    "the healthy label is likelier": {"healthy_odds": 1},
    "shapes tell labels of one state apart": {"shape_power": 0},
    "only labels that usually show that state": {"usual_share": 0},
}


class Case(NamedTuple):
    """One test of one learner: what the densities said, and the orders of both sides."""

    task: str
    fleet: Fleet
    train: list[tuple[dict[str, Measured], np.ndarray]]
    test: dict[str, Measured]
    densities: dict[str, torch.Tensor]
    truth: np.ndarray


def described(fleet: Fleet, windows: Windows) -> dict[str, Measured]:
    X, known = torch.tensor(windows.X), windows.context
    measured = fleet.measure(X, known)
    shapes = {name: describe(fleet, X, known) for name, describe in DESCRIPTIONS.items()}
    return {
        name: measured._replace(shapes=normalize(each - each.mean(1, keepdim=True)).numpy())
        for name, each in shapes.items()
    }


def taught(recordings: list[fs.Recording], before: tuple = (None, [])) -> tuple:
    """A copy of a learner with one more stage, and the orders and labels of all its stages."""
    learner, windows = copy.deepcopy(before[0]) or fs.StreamingMDA(), cut(recordings)
    learner.learn(windows.X, windows.y, condition=windows.condition, context=windows.context)
    labels = np.array([learner.labels_.index(label) for label in windows.y])
    return learner, [*before[1], (described(learner.fleet_, windows), labels)]


def case(task: str, model: tuple, recordings: list[fs.Recording]) -> Case:
    (learner, train), windows = model, cut(recordings)
    truth = windows.y[:, None] == np.array(learner.labels_)
    densities = learner.infer(torch.tensor(windows.X))
    return Case(task, learner.fleet_, train, described(learner.fleet_, windows), densities, truth)


def plant(number: int) -> Iterator[Case]:
    """Five tasks on six machines. Half the plants learn only clear faults, as from teardowns."""
    *known, first, second, graded = (drawn(30_000 + 6 * number + n) for n in range(6))
    weakest = (FAINT, CLEAR)[number % 2]
    labels = ["normal", "outer", "inner", ("element", "rotor")[number // 2 % 2]] * 2
    model: tuple = (None, [])
    for machine in known:
        model = taught(record(machine, labels, weakest, seconds=3), model)
    yield case("new bearing", model, record(known[0], [*labels, "cage"], first_unit=9, seconds=2))
    for machine, seconds in ((first, 2), (second, 6)):
        # Of its two sound bearings, the first is the one whose healthy data is learned.
        test = record(machine, [*labels, "cage"], seconds=2, take=1)
        yield case("new machine", model, test)
        yield case("its healthy data", taught([machine.record(seconds=seconds)], model), test)

    def severities(**settings) -> list[fs.Recording]:
        recordings = record(graded, ["normal", *["outer", "inner"] * 3], weakest, **settings)
        return recordings[:1] + [replace(each, label=each.asset) for each in recordings[1:]]

    model = taught(severities(seconds=5))
    yield case("known bearings", model, severities(seconds=2, take=1))
    yield case("new speed", model, severities(speed=0.7, take=2) + severities(speed=1.3, take=3))


def burden(flags: pd.Series, right: pd.Series) -> pd.Series:
    """A wrong label that passes costs five times a right one that is flagged."""
    return flags * right + 5 * (~flags & ~right)


def stacked(parts: list[dict[str, np.ndarray]]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def judged(each: Case, fleet: Fleet, test: Measured) -> dict[str, np.ndarray]:
    """Columns with a row for each of a case's windows."""
    near, novelty = (each.densities[name].numpy() for name in ("probabilities", "novelty"))
    said = fleet.join(near, novelty, test).columns
    best, sure = said["probabilities"].argmax(1), said["probabilities"].max(1)
    return {
        "task": np.full(len(best), each.task),
        "healthy": each.truth[:, fleet.healthy],
        "Brier": ((said["probabilities"] - each.truth) ** 2).sum(1),
        "right": each.truth[range(len(best)), best],
        "confidence": sure,
        "flagged": said["needs_review"],
        "doubted": (said["novelty"] > 1) | (sure < 0.5),
        "a new machine needs review": ~fleet.signatures.knows(test, near.shape[1]).any(1),
        "so does a label that the densities dispute": best != near.argmax(1),
        "so does a healthy label with a clear fault": (best == fleet.healthy)
        & (said["bearing_fault"] >= 0),
    }


def answers(plants: list[list[Case]], choice: dict, learned: dict) -> pd.DataFrame:
    """A row for each test window. ``learned`` keeps the signatures between calls."""
    methods = {name: value for name, value in choice.items() if callable(value)}
    own = {name: choice[name] for name in choice.keys() & Signatures.__dataclass_fields__}
    own["priors"] = (*[choice["prior"]] * len(FAULTS), 10 * choice["prior"])
    own["limits"] = (
        *[choice["race_limit"]] * 2,
        *[choice["race_limit"] + choice["other_excess"]] * 2,
    )
    own["tie_limits"] = (choice["tie_limit"],) * len(FAULTS)
    rows, description = [], choice["description"]
    with patch.multiple(Signatures, __doc__="", **methods):
        for number, each in ((n, each) for n, cases in enumerate(plants) for each in cases):
            if (key := (id(each.train), description, own["tie_limits"])) not in learned:
                learned[key] = Signatures(tie_limits=own["tie_limits"])
                for measured, labels in each.train:
                    learned[key].learn(measured[description], labels, labels)
            joining = {name: choice[name] for name in choice.keys() & Fleet.__dataclass_fields__}
            fleet = replace(each.fleet, signatures=replace(learned[key], **own), **joining)
            said = judged(each, fleet, each.test[description])
            rows.append({"plant": np.full(len(each.truth), number)} | said)
    return stacked(rows)


def by_plant(rows: pd.DataFrame, loss: pd.Series) -> pd.Series:
    cells = [rows[name] for name in ("plant", "task", "healthy")]
    return loss.groupby(cells).mean().groupby("plant").mean()


def joining() -> None:
    """The rules and constants that join the opinions, on 40 plants.

    Rule: the least Brier score, found a step at a time. The five tasks weigh alike, and so do
    healthy and faulty windows.
    A rule stays only if switching it off costs over two standard errors across plants. Otherwise
    the least useful goes, and the search is repeated. A rule for review is judged likewise, by its
    ``burden``.
    """
    plants, learned = [list(plant(number)) for number in range(40)], {}

    @cache
    def loss(**choice) -> pd.Series:
        return by_plant(rows := answers(plants, choice, learned), rows["Brier"])

    choice, rules, off = {k: v[len(v) // 2] for k, v in CANDIDATES.items()}, dict(RULES), set()
    while True:
        before = None
        while before != choice:
            before = dict(choice)
            for name in (name for name in CANDIDATES if name not in off):
                values, place = CANDIDATES[name], CANDIDATES[name].index(choice[name])
                near = values[max(0, place - 1) : place + 2]
                choice[name] = min(near, key=lambda value: loss(**choice | {name: value}).mean())
        least = loss(**choice)
        costs = pd.DataFrame({rule: loss(**choice | rules[rule]) - least for rule in rules})
        merits = (costs.mean() / costs.sem()).fillna(0)
        print(choice, pd.DataFrame({"cost": costs.mean(), "errors": merits}), sep="\n", flush=True)
        if merits.min() > 2:
            break
        print("Dropped:", merits.idxmin())
        choice |= (switch := rules.pop(merits.idxmin()))
        off |= switch.keys()

    print(pd.Series({name: loss(**choice | {"description": name}).mean() for name in DESCRIPTIONS}))
    rows = answers(plants, choice, learned)
    for task, some in rows.groupby("task"):
        error = calibration_error(some["confidence"], some["right"])
        print(f"{task}: {some['right'].mean():.1%} right, calibration error {error:.3f}")

    def load(flags: pd.DataFrame) -> pd.Series:
        return by_plant(rows, burden(flags.any(axis=1), rows["right"]))

    flags = rows.loc[:, "doubted":]
    for rule in flags.columns[1:]:
        cost = load(flags[["doubted"]]) - load(flags[["doubted", rule]])
        print(f"{rule}: it saves {cost.mean():.4f}, with a standard error of {cost.sem():.4f}")


def family(number: int) -> Iterator[Case]:
    """Three tasks on machines that share a rate, a speed and a bearing."""
    first, other = drawn(40_000 + number), drawn(41_000 + number)
    sister = first.sister(42_000 + number)
    labels = ["normal", "outer", "inner", ("element", "rotor")[number // 2 % 2]] * 2
    model: tuple = (None, [])
    for machine in (other, first):
        model = taught(record(machine, labels, (FAINT, CLEAR)[number % 2], seconds=3), model)
    test = record(sister, labels, seconds=2, take=1)
    yield case("a sister", model, test)
    yield case("a sister with healthy data", taught([sister.record(seconds=4)], model), test)
    refitted = replace(first, modes=sister.modes)
    yield case("refitted", model, record(refitted, labels, first_unit=9, seconds=2))


def sisters() -> None:
    """When a spectrum may be a sister machine's, on 60 families and the 40 plants.

    Rule: the least burden of review. Tasks weigh alike, and so do healthy and faulty windows.
    """
    cases, tables = [*itertools.chain(*map(family, range(60)), *map(plant, range(40)))], {}

    def answer(each: Case, within: float) -> dict[str, np.ndarray]:
        signatures = replace(each.fleet.signatures, like_within=within)
        return judged(each, replace(each.fleet, signatures=signatures), each.test[IN_USE])

    for within in (0.005, 0.01, 0.02, 0.04, 0.08, np.inf):
        rows = stacked([answer(each, within) for each in cases])
        flags = rows["doubted"] | rows["flagged"]
        rows["burden"] = burden(flags, rows["right"])
        rows["wrong, and not flagged"] = ~(flags | rows["right"])
        columns = ["burden", "right", "wrong, and not flagged"]
        tables[within] = rows.groupby(["task", "healthy"])[columns].mean()
    burdens = pd.Series({within: table["burden"].mean() for within, table in tables.items()})
    compared = pd.concat({"chosen": tables[burdens.idxmin()], "off": tables[np.inf]}, axis=1)
    print(burdens, f"Chosen: {burdens.idxmin()}", compared.round(3).to_string(), sep="\n")


HEALTHY_RULE = "the healthy label shows no fault"


def ripple_counts(signatures, n_labels, healthy, table=Signatures.table) -> np.ndarray:
    """In place of ``Signatures.table``: the healthy label shows what its windows showed."""
    shown = table(signatures, n_labels, None)
    if healthy is not None:
        shown[healthy, -1] *= signatures.healthy_odds
    return shown


def measured_scores(name: str, fold: str, without: str | None) -> Iterator[dict]:
    """One fold under each candidate, with nothing learned of the machine ``without``."""
    stages = fs.load_benchmark(name, fold=fold).stages()
    test = Windows.join(stage.test for stage in stages)
    learned = [stage.train for stage in stages if stage.name != without]
    test = test[np.isin(test.y, np.concatenate([each.y for each in learned]))]
    for bands in SHAPE_BANDS:
        learner = fs.StreamingMDA()
        with patch.object(Fleet, "for_stage", return_value=Fleet(1, shape_bands=bands)):
            for each in learned:
                learner.learn(each.X, each.y, condition=each.condition, context=each.context)
        truth = test.y[:, None] == learner.classes_
        for has_rule, table in ((True, Signatures.table), (False, ripple_counts)):
            with patch.object(Signatures, "table", table):
                said = learner.predict_proba(test.X, context=test.context)
            right = truth[range(len(truth)), said.argmax(1)]
            windows = pd.DataFrame({"Brier": ((said - truth) ** 2).sum(1), "right": 100.0 * right})
            yield {
                "bands": bands,
                HEALTHY_RULE: has_rule,
                **windows.groupby(test.y).mean().mean(),
                "calibration error": calibration_error(said.max(1), right),
            }


def left_out() -> None:
    """The bands that describe severity and the healthy label's rule, for each measured machine.

    Simulated defects differ in strength and resonance alone, and simulated ripple is only assumed.
    So each machine gets the choice of the other three, and is neither learned nor tested in it.
    Rule: the least Brier score, with benchmarks weighing alike, and so classes.
    """
    names, candidate = ("new-machine", "new-bearing", "new-speed"), ["bands", HEALTHY_RULE]
    machines = unseen.FOLDS["new-machine"]
    table = pd.DataFrame(
        {"benchmark": name, "fold": fold, "tested": tested, "without": without or ""} | row
        for name in names
        for fold in unseen.FOLDS[name]
        for tested in ["cwru" if name == "new-bearing" else fold]
        for without in [None, *(machines if name == "new-machine" else ())]
        if without != tested
        for row in measured_scores(name, fold, without)
    )
    whole, scored = table[table["without"] == ""], []

    def choose(rows: pd.DataFrame, title: str) -> tuple:
        losses = rows.groupby([*candidate, "benchmark"])["Brier"].mean().groupby(candidate).mean()
        print(f"{title}: {losses.idxmin()}", losses.unstack().round(4), sep="\n")
        return losses.idxmin()

    for machine in machines:
        others = pd.concat(
            [table[table["without"] == machine], whole[whole["benchmark"] != names[0]]]
        )
        chosen = choose(others[others["tested"] != machine], f"Without {machine}")
        scored.append(whole[whole["tested"] == machine].set_index(candidate).loc[[chosen]])
    choose(whole, "With all four, for the library")
    folds = pd.concat(scored).reset_index().drop(columns=["tested", "without"])
    print(
        folds.to_string(),
        folds.groupby("benchmark")[["right", "calibration error"]].mean(),
        sep="\n",
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (limits, alarms, left_out, joining, sisters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for part in parser.parse_args().parts:
        parts[part]()
