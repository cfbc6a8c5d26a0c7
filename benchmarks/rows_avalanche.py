"""Whole streams with evaluation, beside Avalanche, on the simulated drivetrain.

Both sides get the same scalograms, network, optimiser, epochs, batch size and memory. After each
stage both are tested on every stage's windows, as an accuracy matrix needs. iCaRL learns new
classes, which Avalanche's requires; the others learn new speeds. Each method runs alone on a
quarter of the benchmark. The five that share a stream also run as one study, on that quarter and on
the whole, beside the sum of Avalanche's five runs. A row has the times of the seed with the median
ratio, and the final accuracy over all seeds.

Run as a script, it compares the accuracy alone, over more seeds.
"""

import contextlib
import io
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from avalanche import training as peers
from avalanche.benchmarks import nc_benchmark, ni_benchmark
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.training.plugins import EvaluationPlugin
from harness import Row, median_row, race, require
from torch import nn
from torch.utils.data import TensorDataset

import faultstream as fs
from faultstream._utils.devices import has_fast_bfloat16, resolve_device
from faultstream.backbones import ScalogramCNN
from faultstream.evaluation.metrics import spread
from faultstream.preprocessing import Scalogram

EPOCHS, BATCH, MEMORY, SEEDS = 10, 32, 140, (0, 1, 2)
CLASSES_PER_STAGE = {0: 3, 1: 2, 2: 2}
#: The benchmark's own proportions, at about a quarter of its size.
QUARTER = {"first_shots": 48, "shots": 12, "test_windows": 24}
DEVICE = resolve_device("auto")
#: Avalanche's EWC squares the gradients of unshuffled batches. Most hold one class here, so their
#: windows agree, and our importances are only this many times its own (3.0 to 4.4 over six seeds).
IMPORTANCE_RATIO = 4
#: Our settings, then Avalanche's.
METHODS = {
    "FineTune": ({}, partial(peers.Naive)),
    "LwF": ({"distillation_weight": 1.0}, partial(peers.LwF, alpha=1.0, temperature=2.0)),
    "EWC": (
        {"penalty_weight": 320.0 / IMPORTANCE_RATIO},
        partial(peers.EWC, ewc_lambda=320.0, mode="online", decay_factor=1.0),
    ),
    "Replay": ({"memory_size": MEMORY}, partial(peers.Replay, mem_size=MEMORY)),
    "AGEM": (
        {"memory_size": MEMORY},
        partial(peers.AGEM, patterns_per_exp=MEMORY // 4, sample_size=BATCH),
    ),
    "ICaRL": (
        {"memory_size": MEMORY},
        partial(peers.ICaRL, memory_size=MEMORY, buffer_transform=None, fixed_memory=True),
    ),
}
STUDY = [name for name in METHODS if name != "ICaRL"]


class Stream:
    """Scalograms with their class and stage numbers: ``train`` and ``test`` are such triples."""

    def __init__(self, seed: int, *, new_classes: bool, sizes: dict = QUARTER) -> None:
        stages = fs.load_benchmark("drivetrain", **sizes).stages(seed)
        scalogram = Scalogram().fit(torch.from_numpy(stages[0].train.X))
        self.new_classes = new_classes
        self.n_stages = len(CLASSES_PER_STAGE if new_classes else stages)

        def joined(parts: list) -> tuple[torch.Tensor, np.ndarray, np.ndarray]:
            images = scalogram(torch.from_numpy(np.concatenate([part.X for part in parts])))
            labels = np.unique(np.concatenate([p.y for p in parts]), return_inverse=True)[1]
            if new_classes:
                return (
                    images,
                    labels,
                    np.repeat(*zip(*CLASSES_PER_STAGE.items(), strict=True))[labels],
                )
            return images, labels, np.repeat(range(len(parts)), [len(part) for part in parts])

        self.train = joined([stage.train for stage in stages])
        self.test = joined([stage.test for stage in stages])

    def stages(self) -> list[tuple[tuple, tuple]]:
        """Each stage's training and test side as ``(X, y, condition)``, with the images flat."""

        def side(images: torch.Tensor, labels: np.ndarray, own: np.ndarray, stage: int) -> tuple:
            return images[own].flatten(2).numpy(), labels[own], None if self.new_classes else stage

        return [
            tuple(side(X, y, numbers == n, n) for X, y, numbers in (self.train, self.test))
            for n in range(self.n_stages)
        ]


def make_learner(name: str, stream: Stream, precision: str) -> fs.ContinualLearner:
    return getattr(fs, name)(
        **METHODS[name][0],
        transform=nn.Unflatten(2, stream.train[0].shape[2:]),
        backbone=ScalogramCNN,
        epochs=EPOCHS,
        batch_size=BATCH,
        anneal=False,
        precision=precision,
    )


def with_faultstream(name: str, stream: Stream, seed: int, precision: str) -> float:
    learner = make_learner(name, stream, precision).set_params(random_state=seed)
    images, labels, _ = stream.test
    for (X, y, condition), _ in stream.stages():
        accuracy = learner.learn(X, y, condition=condition).score(images.flatten(2), labels)
    return 100 * accuracy


def as_study(stream: Stream, seed: int) -> float:
    learners = [make_learner(name, stream, "float32") for name in STUDY]
    results = fs.compare(learners, stream.stages(), seeds=[seed], progress=False)
    return results.summary()["final"].mean()


def with_avalanche(name: str, stream: Stream, seed: int) -> float:
    torch.manual_seed(seed)
    train, test = (_dataset(images, labels) for images, labels, _ in (stream.train, stream.test))
    backbone = ScalogramCNN(1)
    head = nn.Linear(backbone.eval()(stream.test[0][:1]).shape[1], 7)
    model = nn.Sequential(backbone, head)
    if name == "AGEM":
        # Avalanche's cannot flatten the gradient of a channels-last weight. The first layer's has
        # one channel, so it stays as it is, and keeps the maps in the faster layout.
        for weight in model.parameters():
            weight.data = weight.data.contiguous()
    if stream.new_classes:
        benchmark = nc_benchmark(
            train, test, 3, task_labels=False, shuffle=False, per_exp_classes=CLASSES_PER_STAGE
        )
        parts = {"feature_extractor": backbone, "classifier": head}
        test_sets = list(benchmark.test_stream)
    else:
        benchmark = _by_stage(train, stream.train[2])
        parts = {"model": model, "criterion": nn.CrossEntropyLoss()}
        test_sets = list(_by_stage(test, stream.test[2]).train_stream)
    strategy = METHODS[name][1](
        **parts,
        optimizer=torch.optim.Adam(model.parameters(), 1e-3),
        train_epochs=EPOCHS,
        train_mb_size=BATCH,
        eval_mb_size=128,
        device=DEVICE,
        evaluator=EvaluationPlugin(accuracy_metrics(stream=True), loggers=[]),
    )
    for experience in benchmark.train_stream:
        strategy.optimizer.state.clear()  # ours starts Adam afresh in each stage
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(record=True):
            strategy.train(experience, pin_memory=False)
            (accuracy,) = strategy.eval(test_sets, pin_memory=False).values()
    return 100 * accuracy


def _dataset(images: torch.Tensor, labels: np.ndarray) -> TensorDataset:
    dataset = TensorDataset(images, torch.from_numpy(labels))
    dataset.targets = labels.tolist()
    return dataset


def _by_stage(dataset: TensorDataset, stages: np.ndarray):
    members = [np.flatnonzero(stages == stage).tolist() for stage in np.unique(stages)]
    return ni_benchmark(dataset, dataset, len(members), fixed_exp_assignment=members)


def rows(data: Path | None) -> Iterator[Row]:
    is_emulated = DEVICE.type == "cpu" and not has_fast_bfloat16(DEVICE)  # and very slow
    precisions, races = ["float32"] if is_emulated else ["float32", "bfloat16"], []
    for seed in SEEDS:
        speeds, classes = (Stream(seed, new_classes=kind) for kind in (False, True))
        streams = {name: classes if name == "ICaRL" else speeds for name in METHODS}
        sides = {"study": partial(as_study, speeds, seed)}
        for name, stream in streams.items():
            sides |= {
                (name, p): partial(with_faultstream, name, stream, seed, p) for p in precisions
            }
            sides[name, "peer"] = partial(with_avalanche, name, stream, seed)
        whole = Stream(seed, new_classes=False, sizes={})
        sides["whole study"] = partial(as_study, whole, seed)
        sides |= {(name, "whole"): partial(with_avalanche, name, whole, seed) for name in STUDY}
        if not races:  # The first run of each side loads its code.
            sides["FineTune", "float32"](), sides["FineTune", "peer"]()
        races.append(race(sides, rounds=1, warm_up=False))

    def row(work: str, ours: object, peers: list) -> Row:
        scores = [(got[ours], np.mean([got[peer] for peer in peers])) for _, got in races]
        text = " against ".join(
            f"{s.mean():.1f} ± {s.std(ddof=1):.1f}" for s in np.transpose(scores)
        )
        check = require(np.diff(scores).mean() < 8, f"accuracy {text}")
        times = [(took[ours], sum(took[peer] for peer in peers)) for took, _ in races]
        return median_row([Row(work, "Avalanche", *pair, check) for pair in times])

    for name, precision in product(METHODS, precisions):
        yield row(f"{name} stream, {precision}", (name, precision), [(name, "peer")])
    yield row("Five methods as one study, float32", "study", [(name, "peer") for name in STUDY])
    yield row("The same on the whole benchmark", "whole study", [(name, "whole") for name in STUDY])


def compare_accuracy(seeds: range) -> None:
    print("| Method | Ours | Avalanche | Difference, with its 95% interval |\n|---|--:|--:|--:|")
    for name in METHODS:
        pairs = []
        for seed in seeds:
            run = name, Stream(seed, new_classes=name == "ICaRL"), seed
            pairs.append((with_faultstream(*run, "float32"), with_avalanche(*run)))
        ours, theirs = np.transpose(pairs)
        gap, _, half = spread(ours - theirs)
        means = f"{ours.mean():.1f} | {theirs.mean():.1f}"
        print(f"| {name} | {means} | {gap:+.1f} ± {half:.1f} |", flush=True)


if __name__ == "__main__":
    compare_accuracy(range(20))
