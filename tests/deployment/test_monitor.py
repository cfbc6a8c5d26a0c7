import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import faultstream as fs
from faultstream.deployment.resampling import Resampler

CUTS = st.lists(st.integers(0, 1500), max_size=12).map(sorted)


@settings(max_examples=15)
@given(CUTS, st.sampled_from([None, 50, 300]), st.sampled_from([2000, 2560, 4000]))
def test_chunks_of_any_size_give_the_whole_files_diagnoses(
    first_stage, machine, cuts, stride, rate
):
    model = fs.info(first_stage)
    parts = [machine(label, seed=1, seconds=0.32, rate=rate).signal for label in ("normal", "worn")]
    signal = np.hstack(parts)
    whole = fs.diagnose(signal, model, stride=stride, sample_rate=rate).drop(columns="recording")
    monitor = fs.Monitor(model, stride=stride, sample_rate=rate)
    rows = [monitor.push(chunk) for chunk in np.split(signal, cuts, axis=1)]
    found = pd.concat([*rows, monitor.finish()], ignore_index=True).drop(columns="alarm")
    pd.testing.assert_frame_equal(found, whole, rtol=1e-3)


def test_an_alarm_needs_windows_in_a_row_to_rise_and_to_clear(model, machine):
    learner = fs.info(model)
    learner.learner.set_params(false_alarm_rate=1e-4)
    monitor = fs.Monitor(learner, alarm_after=3)
    states = {"n": machine("normal"), "w": machine("worn"), "?": machine("=1+1")}
    alarms = [monitor.push(states[s].signal[:, :128])["alarm"].item() for s in "nwwnww??nn?nnn"]
    assert alarms == [False] * 6 + [True] * 7 + [False]


def test_a_learners_own_diagnose_reaches_the_monitor(machine, tmp_path):
    class Wary(fs.StreamingMDA):
        def diagnose(self, X, **options):
            return super().diagnose(X, **options).assign(needs_review=True, advice="look")

    model = fs.learn(machine("normal"), tmp_path / "model", learner=Wary(), window=128).model
    rows = fs.Monitor(model).push(machine("normal", seed=1).signal[:, :384])
    assert rows["advice"].tolist() == ["look"] * 3
    assert rows["alarm"].tolist() == [False, False, True]


def test_forms_of_chunk_and_refusals_that_change_nothing(model, machine):
    signal = machine("worn", seed=1).signal[:, :128]
    monitor = fs.Monitor(model)
    monitor.push(pd.DataFrame({"time": 0, "Y": signal[1, :100], "x": signal[0, :100]}))
    for chunk, message in [
        ([np.inf, 1], "finite"),
        (np.ones((5, 2)), r"2 channels, time\), got \(5, 2\)"),
        (pd.DataFrame({"x": [1]}), "lacks the channels"),
        (["a", "b"], "numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            monitor.push(chunk)
    monitor.push([])
    monitor.push(pd.Series(signal[::-1, 100], index=["y", "x"]))
    *before, last = (monitor.push(reading) for reading in signal[:, 101:].T)
    assert all(rows.empty for rows in before)
    swapped = fs.Monitor(model, channels=["y", "x"]).push(signal[::-1])
    pd.testing.assert_frame_equal(last, swapped)
    monitor.finish()
    with pytest.raises(ValueError, match="has finished"):
        monitor.push(signal)


def test_changing_an_empty_answer_does_not_change_the_next(model):
    monitor = fs.Monitor(model)
    columns = monitor.push([0, 0]).columns.tolist()
    monitor.push([0, 0])["machine"] = "pump"
    assert monitor.push([0, 0]).columns.tolist() == columns
    monitor.push([0, 0]).loc[0, "time"] = 1
    assert monitor.push([0, 0]).empty


def test_the_healthy_label_is_not_guessed(tmp_path, machine):
    fs.learn([machine("worn"), machine("=1+1")], tmp_path / "m", window=128)
    with pytest.raises(ValueError, match="healthy must name"):
        fs.Monitor(tmp_path / "m")
    assert fs.Monitor(tmp_path / "m", healthy="worn").healthy == "worn"


@given(CUTS, st.sampled_from([1 / 2, 2 / 3, 120 / 512, 1.005]), st.booleans())
@example([1], 1 / 2, False)
@example([4, 8, 700], 1 / 3, False)
def test_resampling_does_not_depend_on_the_chunks(cuts, ratio, waveform):
    signal = np.random.default_rng(0).normal(size=(2, 1500))
    whole = Resampler(ratio, waveform=waveform).feed(signal, last=True)
    resampler = Resampler(ratio, waveform=waveform)
    parts = [resampler.feed(chunk) for chunk in np.split(signal, cuts, axis=1)]
    np.testing.assert_allclose(np.hstack([*parts, resampler.feed(signal[:, :0], last=True)]), whole)


def test_a_waveform_keeps_its_band_and_offset_and_loses_what_would_alias():
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(rate) / rate)[None]

    signal = 1000 + tone(920, 3000) + tone(1100, 3000)
    output = Resampler(2 / 3, waveform=True).feed(signal, last=True)
    np.testing.assert_allclose(output[:, 99:-99], 1000 + tone(920, 2000)[:, 99:-99], atol=1e-3)


def test_process_readings_are_interpolated():
    signal = np.random.default_rng(0).normal(size=30)
    output = Resampler(2 / 3, waveform=False).feed(signal[None], last=True)
    np.testing.assert_allclose(output[0], np.interp(1.5 * np.arange(20), np.arange(30), signal))
