"""StreamingMDA's final balanced accuracy, beside classifiers retrained on all the data.

Run in the peers' environment. A peer's score is kept in the cache folder under a hash of the
windows it saw, so a stopped run resumes; StreamingMDA is always run afresh.
"""

import argparse
import pkgutil
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from scipy.signal import welch
from scipy.stats import gmean
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score

import faultstream as fs
from faultstream._utils.atomic_write import write_atomically
from faultstream._utils.tables import to_markdown
from faultstream.data.scenario import Stage
from faultstream.data.windows import Windows
from faultstream.evaluation.metrics import calibration_error
from faultstream.evaluation.studies.fingerprint import describe_data

SATURATED = ("hit", "cwru-faults")
UNSATURATED = ("hit-hard", "cwru-hard", "tep", "tep-5shot", "tep-rows", "nppad", "nppad-1shot")
_SMALL = {"first_shots": 50, "test_windows": 30}
# Harder or different tasks, scored on validation splits.
VARIANTS = {
    "hit, -10 dB, 20 shots": ("hit", _SMALL | {"snr_db": -10, "shots": 20}),
    "hit, 1 shot": ("hit", _SMALL | {"shots": 1}),
    "hit, 512 points": ("hit-hard", _SMALL | {"window": 512}),
    "cwru, -10 dB": ("cwru-hard", _SMALL | {"snr_db": -10}),
    "cwru, 200 points": ("cwru-faults", _SMALL | {"window": 200, "shots": 10}),
    "drivetrain (simulated)": ("drivetrain", _SMALL | {"shots": 10}),
    "tep, 1 shot": ("tep", {"shots": 1}),
    "tep, 10 rows": ("tep", {"window": 10, "shots": 20}),
    "nppad, no leak flows": ("nppad", {"variables": "no-leaks", "window": 30}),
    "nppad, Table 4, 20 shots": ("nppad", {"variables": "table4", "shots": 20}),
    "nppad, 2% test noise": ("nppad", {"test_noise": 2}),
    "nppad, no leak flows, 2% test noise": ("nppad", {"variables": "no-leaks", "test_noise": 2}),
    "tep, 5 shots, 10% test noise": ("tep", {"shots": 5, "test_noise": 10}),
    "plant (simulated), 10% test noise": ("plant", {"shots": 5, "test_noise": 10}),
    "plant (simulated)": ("plant", {"shots": 5}),
}


def from_aeon(train: Windows, X: np.ndarray, seed: int, *, kind: str) -> np.ndarray:
    warnings.filterwarnings("ignore", ".*very little variation")  # constant sensors
    classifier = pkgutil.resolve_name(f"aeon.classification.{kind}Classifier")
    hydra = pkgutil.resolve_name(
        "aeon.transformations.collection.convolution_based:HydraTransformer"
    )

    def in_parts(self, X, y=None, whole=hydra._transform):
        """The same features. All at once, those of vibration windows need over 24 GB."""
        return torch.cat([whole(self, part) for part in np.array_split(X, 1 + X.size // 2**14)])

    with patch.object(hydra, "_transform", in_parts):
        return classifier(random_state=seed).fit(train.X, train.y).predict(X)


def extra_trees(train: Windows, X: np.ndarray, seed: int, *, detailed: bool) -> np.ndarray:
    forest = ExtraTreesClassifier(300, random_state=seed)
    return forest.fit(_summary(train.X, detailed), train.y).predict(_summary(X, detailed))


def _summary(X: np.ndarray, detailed: bool) -> np.ndarray:
    """Log Welch spectra of long windows, or statistics of short ones."""
    if X.shape[-1] >= 128:
        segment = min(X.shape[-1], 1024) // (1 if detailed else 4)
        return np.log(welch(X, nperseg=segment)[1] + 1e-20).reshape(len(X), -1)
    parts = [X.mean(-1), X.std(-1)]
    if detailed and X.shape[-1] > 1:
        steps = np.diff(X)
        parts += [X.min(-1), X.max(-1), np.abs(steps).mean(-1), steps.mean(-1)]
    return np.hstack(parts)


AEON = {
    "MiniRocket": "convolution_based:MiniRocket",
    "MultiRocket-Hydra": "convolution_based:MultiRocketHydra",
    "QUANT": "interval_based:QUANT",
}
PEERS: dict[str, Callable[[Windows, np.ndarray, int], np.ndarray]] = {
    **{name: partial(from_aeon, kind=kind) for name, kind in AEON.items()},
    "trees-plain": partial(extra_trees, detailed=False),
    "trees-detailed": partial(extra_trees, detailed=True),
}


def score_peers(stages: list[Stage], seed: int, cache: Path, names: list[str]) -> dict[str, float]:
    train, test = Windows.join(s.train for s in stages), Windows.join(s.test for s in stages)
    windows, scores = describe_data(stages), {}
    for name in names:
        if name in AEON and train.X.shape[-1] < 10:  # shorter than their kernels
            continue
        path = cache / f"{name}-{seed}-{windows}.txt"
        if not path.exists():
            score = 100 * balanced_accuracy_score(test.y, PEERS[name](train, test.X, seed))
            write_atomically(path, str(score).encode())
        scores[name] = float(path.read_text())
    return scores


def score_ours(stages: list[Stage], healthy: object) -> dict[str, float]:
    learner = fs.StreamingMDA(device="cpu")
    for stage in stages:
        learner.learn(stage.train.X, stage.train.y, condition=stage.train.condition)
    test = Windows.join(stage.test for stage in stages)
    answers = learner.diagnose(test.X)
    labels, flagged = answers["label"].to_numpy(test.y.dtype), 100.0 * answers["needs_review"]
    return {
        "StreamingMDA": 100 * balanced_accuracy_score(test.y, labels),
        "calibration error": calibration_error(answers["confidence"], labels == test.y),
        "flagged": flagged.mean(),
        "healthy flagged": flagged[test.y == healthy].mean(),
    }


def summarise(rows: list[dict]) -> pd.DataFrame:
    """Means over seeds, with the better of the two forests and our error over the best peer's."""
    table = pd.DataFrame(rows).groupby("benchmark", sort=False).mean()
    table["Extra trees"] = table.filter(like="trees-").max(axis=1)
    peers = [*AEON, "Extra trees"]
    ours = ["calibration error", "flagged", "healthy flagged"]
    table = table.reindex(columns=["StreamingMDA", *peers, *ours])
    best = table[peers].max(axis=1)
    ratio = (100 - table["StreamingMDA"]) / (100 - best)
    table.insert(len(peers) + 1, "error ratio", ratio.mask(table.index.isin(SATURATED)))
    return table.reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the data folder; $FAULTSTREAM_DATA by default")
    parser.add_argument("--cache", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--only", nargs="+", help="the names of some of the benchmarks")
    parser.add_argument("--variants", action="store_true", help="run the harder variants instead")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    tasks = VARIANTS if arguments.variants else {n: (n, {}) for n in UNSATURATED + SATURATED}
    rows = []
    for title in arguments.only or tasks:
        name, overrides = tasks[title]
        scenario = fs.load_benchmark(name, root=arguments.data, **overrides)
        for seed in arguments.seeds:
            stages = (scenario.validation() if arguments.variants else scenario).stages(seed)
            scores = score_ours(stages, scenario.healthy) | score_peers(
                stages, seed, arguments.cache, arguments.peers
            )
            rows.append({"benchmark": title} | scores)
    table = summarise(rows)
    print(to_markdown(table))
    if not arguments.variants:
        print(f"Geometric mean of the error ratios: {gmean(table['error ratio'].dropna()):.2f}")


if __name__ == "__main__":
    main()
