"""Files saved by the release of each format, from simulated windows. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest

import faultstream as fs

FOLDER = Path(__file__).parent / "format_1"
FILES = sorted(FOLDER.glob("*.model"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_format_1_file_gives_its_answers_and_goes_on_learning(path):
    with np.load(FOLDER / "answers.npz") as stored:
        X, probabilities, features = (
            stored[f"{path.stem} {part}"] for part in ("X", "probabilities", "features")
        )
    learner = fs.load(path)
    assert type(learner).__name__ == path.stem.split("-")[0]
    assert (learner.n_stages_, learner.conditions_) == (2, [600, 900, 1200])
    assert learner.predict_proba(X) == pytest.approx(probabilities, abs=1e-3)
    assert learner.embed(X) == pytest.approx(features, abs=1e-3)
    learner.learn(X, ["loose"] * len(X), condition=600)
    assert learner.classes_.tolist() == ["cracked", "loose", "ok", "worn"]


def test_every_learner_has_a_file():
    assert {path.stem for path in FILES} >= set(fs.LEARNER_NAMES)


def test_a_command_line_model_keeps_its_layout_and_history():
    path = FOLDER / "deployed" / "plant.model"
    recording = fs.Recording(np.full((2, 20), -4.0), sample_rate=0.5, channels=["level", "flow"])
    windows = fs.diagnose(recording, path)
    assert windows["time"].tolist() == [0, 10, 20, 30]
    assert set(windows["label"]) == {"blocked"}
    assert len(fs.info(path).stages) == 2


def test_stored_results_open():
    assert fs.Results.load(FOLDER / "study").stages["balanced_accuracy"].tolist() == [100, 50]


@pytest.mark.parametrize("version", ["format_1", "format_2"])
def test_a_network_with_negative_batch_norm_scales_keeps_its_answers(version, tmp_path):
    folder = FOLDER.parent / version / "negative_scales"
    learner = fs.load(folder / "model")
    learner.save(tmp_path / "again")
    with np.load(folder / "answers.npz") as stored:
        for opened in (learner, fs.load(tmp_path / "again")):
            assert opened.embed(stored["X"]) == pytest.approx(stored["features"], abs=1e-5)
