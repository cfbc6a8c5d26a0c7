"""A stage's windows stay views of its recordings, and their features are computed once."""

import numpy as np
import pytest
import torch

import faultstream as fs
from faultstream.core.joined import JoinedWindows, in_two_points
from faultstream.data.windows import sliding_windows
from faultstream.deployment import new_stage
from faultstream.preprocessing import VibrationFeatures


class OnCopies(fs.StreamingMDA):
    """A subclass gets its windows as one array."""


@pytest.fixture
def recordings():
    noise = np.random.default_rng(0).normal(size=(4, 2, 1500)).astype(np.float32)
    noise[2:] += np.sin(np.arange(1500))
    noise[:, 1] += 3
    return [
        fs.Recording(signal, label=label, sample_rate=1000)
        for signal, label in zip(noise, ["normal", "normal", "normal", "worn"], strict=True)
    ]


def test_joined_windows_index_as_their_concatenation_does():
    signal = np.arange(120.0).reshape(2, 60)
    parts = [sliding_windows(signal.astype(np.float32), 8, 3), *[sliding_windows(-signal, 8)] * 2]
    joined = JoinedWindows.of(parts).first([5, 0, 3])
    expected = np.concatenate([parts[0][:5], parts[2][:3]])
    assert joined.shape == expected.shape
    np.testing.assert_array_equal(joined.copy(), expected)
    np.testing.assert_array_equal(joined.mapped(torch.neg, 4, "key"), -expected)
    for rows in (slice(None, None, 3), np.array([7, 0, 5, 4])):
        np.testing.assert_array_equal(joined[rows], expected[rows])


def test_a_stage_recalls_what_its_trial_computed():
    whole = JoinedWindows.of([np.arange(3.0).reshape(3, 1, 1), np.arange(3.0, 5).reshape(2, 1, 1)])
    asked = []

    def doubled(joined, rows):
        def double(some):
            asked.extend(joined[some].flatten().tolist())
            return 2 * joined[some]

        return joined.recalled(double, np.array(rows), "key").flatten().tolist()

    assert doubled(whole.first([1, 2]), [0, 2]) == [0, 8]
    assert doubled(whole, [0, 1, 3, 4]) == [0, 2, 6, 8]
    assert asked == [0, 4, 1, 3]


def test_two_points_keep_the_mean_and_variance_and_a_constant_stays_one():
    windows = torch.tensor([[[1.0, 2, 6], [0.1, 0.1, 0.1]]])
    points = in_two_points(windows)[0]
    np.testing.assert_allclose([points[0].mean(), points[0].var(correction=0)], [3, 14 / 3], 1e-6)
    assert points[1, 0] == points[1, 1] == windows[0, 1, 0]


@pytest.mark.parametrize("window", [128, 20])
def test_views_teach_what_copies_do(tmp_path, recordings, window):
    views, copies = (
        fs.learn(recordings, tmp_path / kind.__name__, learner=kind(), window=window).model
        for kind in (fs.StreamingMDA, OnCopies)
    )
    for key in ("levels", "recordings"):
        assert views.stages[0][key] == copies.stages[0][key]
    found, expected = (model.diagnose(recordings[3])["novelty"] for model in (views, copies))
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_trial_and_the_stage_share_their_features(tmp_path, recordings, monkeypatch):
    counts, forward = [], VibrationFeatures.forward
    monkeypatch.setattr(
        VibrationFeatures, "forward", lambda self, X: counts.append(len(X)) or forward(self, X)
    )
    model = fs.learn(recordings, tmp_path / "m", window=128).model
    learned = 4 * (1 + (1500 - 128) // 8)
    tested = sum(entry["held_out"] for entry in model.learned)
    assert sum(counts) == learned + tested + 4  # Each learner also tries two single windows.


def test_windows_overlap_less_once_they_hold_many_values(tmp_path, recordings, monkeypatch):
    monkeypatch.setattr(new_stage, "_ENOUGH_VALUES", 4 * 20 * 2 * 128)
    learner = fs.learn(recordings, tmp_path / "m", window=128).model.learner
    assert learner.known_.statistics.counts.sum() == 4 * 20


def test_a_window_past_the_limit_is_refused():
    X = np.broadcast_to(np.float32(1), (2, 16, 5_000_000))
    with pytest.raises(ValueError, match=r"at most 67,108,864 values.*use a shorter window"):
        fs.StreamingMDA().learn(X, ["ok"] * 2)
