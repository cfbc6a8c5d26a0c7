"""One model for several machines. All but the last two tests use simulated ones."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import resample_poly

import faultstream as fs
from faultstream.data.transfer import TransferScenario
from faultstream.data.windows import Windows, sliding_windows, window_context
from faultstream.datasets import hit
from faultstream.datasets.machines import RandomMachine
from faultstream.strategies.mda.fleet import Fleet
from faultstream.strategies.mda.signatures import Measured, Signatures

NAMES = {"normal": "K", "outer": "OR5", "inner": 0}  # No name says what it means.
PUMP, FAN = RandomMachine.draw(1, sample_rate=12_000), RandomMachine.draw(2, sample_rate=16_000)
UNSEEN = replace(RandomMachine.draw(4, sample_rate=8_192), speed_error=0.07, skid=1)


def record(machine, state, **settings):
    recording = machine.record(state, **{"strength": 2, "seconds": 3} | settings)
    return replace(recording, label=NAMES[state])


def windows_of(recordings):
    def cut(each, size):
        X = sliding_windows(each.signal, size)
        return Windows(X, np.full(len(X), each.label, object), None, window_context(each, size))

    return Windows.join(cut(each, round(each.sample_rate)) for each in recordings)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet") / "model"
    fs.learn([record(machine, state) for machine in (PUMP, FAN) for state in NAMES], path)
    return path


@pytest.fixture(scope="module")
def model(path):
    return fs.info(path)


def test_machines_of_two_rates_are_one_stage_and_are_known_afterwards(model):
    assert len(model.stages) == 1
    assert "windows of 1 s at any sample rate" in str(model)
    for machine in (PUMP, FAN):
        for state, name in NAMES.items():
            rows = model.diagnose(record(machine, state, take=1))
            assert rows["label"].tolist() == [name] * 3
            assert rows["needs_review"].mean() < 0.5


@pytest.mark.parametrize("state", NAMES)
def test_a_machine_never_seen_is_diagnosed_at_a_lower_rate_and_a_wrong_speed(state, model):
    rows = model.diagnose(record(UNSEEN, state, strength=4, unit=1))
    assert rows["time"].tolist() == [0, 1, 2]
    assert set(rows["label"]) == {NAMES[state]}
    assert set(rows["bearing_fault"]) == {state.replace("normal", "")}
    assert rows["needs_review"].all()


def test_a_fault_of_a_part_that_no_label_has_shown_gets_no_confidence(model):
    rows = model.diagnose(UNSEEN.record("element", strength=3))
    assert rows["bearing_fault"].tolist() == ["element"]
    assert rows["confidence"].max() < 0.7


def test_a_known_machine_is_recognised_at_a_higher_rate_and_without_its_speed(model):
    known = record(FAN, "inner", take=1)
    faster = replace(known, signal=resample_poly(known.signal[0], 3, 1), sample_rate=48_000)
    for recording in (faster, replace(faster, rpm=None, bearing=None)):
        assert set(model.diagnose(recording)["label"]) == {0}
    with pytest.raises(ValueError, match=r"lacks the bandwidth.*give rpm and bearing"):
        model.diagnose(replace(record(UNSEEN, "inner"), bearing=None))


def test_a_known_fault_under_a_wrong_bearing_does_not_pass_for_healthy(model):
    rows = model.diagnose(replace(record(PUMP, "outer", take=1), bearing="ZA2115"))
    assert rows["needs_review"].all()


def test_a_window_with_no_line_goes_to_the_healthy_label_before_a_silent_fault():
    def quiet(count):
        ones = np.ones((count, 1))
        return Measured(ones, ones[:, 0], np.zeros((count, 4)), ones)

    signatures = Signatures()
    signatures.learn(quiet(4), labels=np.array([0, 0, 0, 1]), cells=np.arange(4))
    elsewhere = quiet(1)._replace(machines=np.full((1, 1), 2.0), evidence=np.full((1, 4), -20.0))
    (probabilities,) = signatures.probabilities(elsewhere, 2, healthy=1)
    np.testing.assert_allclose(probabilities, [0.2, 0.8], atol=1e-3)


def test_another_machine_may_have_more_channels(model):
    quiet, faulty = record(UNSEEN, "normal"), record(UNSEEN, "outer")
    both = replace(quiet, signal=np.r_[quiet.signal, faulty.signal], channels=["x", "y"])
    assert set(model.diagnose(both)["label"]) == {"OR5"}


def test_a_short_recording_is_one_window_and_too_few_turns_are_pointed_out(model):
    assert model.diagnose(record(UNSEEN, "outer", seconds=0.7))["label"].tolist() == ["OR5"]
    test = windows_of([record(PUMP, "outer", seconds=1)])
    with pytest.warns(UserWarning, match="too few turns"):
        model.learner.predict(test.X, context=test.context | {"rpm": 0})
    with pytest.warns(UserWarning, match="under 20 points in a turn"):
        model.learner.predict(test.X, context=test.context | {"rpm": 90_000})


def test_a_sound_sister_that_passes_for_a_fault_needs_review():
    def measured(*angles):
        ones = np.ones((len(angles), 1))
        shapes = np.c_[np.cos(angles), np.sin(angles)]
        return Measured(ones, ones[:, 0], np.zeros((len(angles), 4)), shapes)

    fleet = Fleet(channels=1, healthy=0)
    classes = np.array([0, 0, 1, 1])
    fleet.signatures.learn(measured(-0.1, 0.1, 0.9, 1.1), classes, classes)
    # The usual gap is 3 (1 - cos 0.1) = 0.015, so the limit is 0.025, at an angle of 0.224.
    test = measured(1.22, 1.23, -0.23)
    near = np.array([[0.0, 1], [0, 1], [1, 0]])
    assert fleet.signatures.are_unlike(test, healthy=0).tolist() == [False, True, True]
    flags = fleet.join(near, np.zeros(3), test).columns["needs_review"]
    assert flags.tolist() == [False, True, False]
    assert not fleet.signatures.are_unlike(test._replace(rpm=2 * test.rpm), healthy=0).any()


def test_a_sister_is_of_the_same_type_and_has_another_spectrum(model):
    sister = record(PUMP.sister(5), "normal")
    assert (sister.rpm, sister.bearing, sister.sample_rate) == (PUMP.rpm, PUMP.bearing, 12_000)
    test, fleet = windows_of([record(PUMP, "normal", take=1), sister]), model.learner.fleet_
    measured = fleet.measure(torch.tensor(test.X), test.context)
    are_unlike = fleet.signatures.are_unlike(measured, model.learner.labels_.index("K"))
    assert are_unlike.tolist() == [False] * 3 + [True] * 3


def test_a_transfer_scenario_without_conditions_can_be_learned():
    recordings = [replace(record(PUMP, state), condition=None) for state in ("normal", "outer")]
    (stage,) = TransferScenario(name="", train=[("", recordings)], test=[recordings]).stages()
    assert stage.train.condition is None
    assert fs.StreamingMDA().learn(**vars(stage.train)).classes_.tolist() == ["K", "OR5"]


def test_a_machines_own_healthy_ripple_is_its_reference(model):
    ripple = (UNSEEN.bearing.orders["outer"], 6, 10)
    rough = replace(UNSEEN, modulations=(ripple,), sensor_noise=0.1, variation=0)
    later = windows_of([record(rough, "normal", speed=0.96, unit=1)])
    learner, own = copy.deepcopy(model.learner), windows_of([record(rough, "normal", seconds=6)])
    assert set(learner.predict(later.X, context=later.context)) == {"OR5"}
    learner.set_params(healthy="K").learn(own.X, own.y, context=own.context)
    assert set(learner.predict(later.X, context=later.context)) == {"K"}
    assert set(learner.diagnose(later.X, context=later.context)["bearing_fault"]) == {""}
    faulty = windows_of([record(rough, "inner")])
    assert set(learner.predict(faulty.X, context=faulty.context)) == {0}


def test_the_healthy_label_is_known_in_any_spelling_as_it_is_from_files():
    machine = RandomMachine.draw(1, sample_rate=8_192)
    windows = windows_of([machine.record("outer"), machine.record("normal")])
    learner = fs.StreamingMDA().learn(windows.X, ["pit", "No_Fault"], context=windows.context)
    assert learner.labels_[learner.fleet_.healthy] == "No_Fault"


def test_an_explanation_names_the_orders(model):
    test = windows_of([record(UNSEEN, "inner", unit=1)])
    why = model.learner.explain(test.X, against="K", context=test.context)
    assert why.evidence.mean().idxmax() == why.deviation.mean().idxmax() == "inner orders"
    np.testing.assert_allclose(why.deviation.sum(axis=1), 1)
    assert model.learner.embed(test.X, context=test.context).shape == (3, 955)


def test_a_monitor_of_another_machine_gives_what_diagnose_gives(model):
    recording = record(UNSEEN, "outer")
    facts = {"rpm": recording.rpm, "bearing": recording.bearing}
    monitor = fs.Monitor(model, sample_rate=8_192, context=facts, healthy="K")
    found = [monitor.push(chunk) for chunk in np.array_split(recording.signal, 7, axis=1)]
    confidence = np.concatenate([rows["confidence"] for rows in found])
    np.testing.assert_allclose(confidence, model.diagnose(recording)["confidence"], atol=1e-4)


def test_windows_may_be_in_turns(tmp_path):
    recordings = [record(replace(PUMP, rpm=1200), "normal", speed=s) for s in (1, 2)]
    model = fs.learn(recordings, tmp_path / "model", window="20 turns").model
    assert [len(model.diagnose(each)) for each in recordings] == [3, 6]
    with pytest.raises(ValueError, match="state sample_rate, rpm and bearing"):
        fs.learn(replace(recordings[0], rpm=None), tmp_path / "other", window="20 turns")


def test_without_speed_and_bearing_nothing_changes_but_a_hint(tmp_path):
    update = fs.learn(replace(record(PUMP, "normal", seconds=0.5), rpm=None), tmp_path / "model")
    assert update.model.layout.window == 2048
    assert "with rpm, bearing" in str(update)


def test_the_short_windows_of_the_papers_are_read_as_before(tmp_path):
    fast = record(replace(PUMP, rpm=3000), "normal", seconds=0.5)  # 8.5 turns in a window
    model = fs.learn(fast, tmp_path / "model", window=2048).model
    assert not model.layout.reads_orders
    assert not model.learner.reads_orders()


@pytest.mark.cuda
def test_a_fleet_learns_and_answers_alike_on_a_gpu():
    train = windows_of([record(PUMP, state) for state in NAMES])
    test = windows_of([record(FAN, state) for state in NAMES])
    answers = [
        fs.StreamingMDA(device=device)
        .learn(train.X, train.y, context=train.context)
        .explain(test.X, context=test.context)
        for device in ("cpu", "cuda")
    ]
    assert answers[0].labels.tolist() == answers[1].labels.tolist() == test.y.tolist()


def test_severities_carry_over_to_other_speeds_of_a_measured_rig(data_root):
    (stage,) = fs.load_benchmark("new-speed", data_root, shots=2).stages(0)
    learner = fs.StreamingMDA().learn(stage.train.X, stage.train.y, context=stage.train.context)
    assert learner.score(stage.test.X, stage.test.y, context=stage.test.context) > 0.857


@pytest.mark.parametrize("is_standardised", [True, False])
def test_a_small_offset_changes_no_label(is_standardised, data_root):
    recordings = hit.load(data_root, conditions=["rig-900"])
    X = np.stack([sliding_windows(each.signal, 2000)[:30] for each in recordings])
    X = (X - X.mean(3, keepdims=True)) / X.std(3, keepdims=True) if is_standardised else X
    learner = fs.StreamingMDA().learn(np.concatenate(X[:, :20]), np.repeat(hit.CLASSES, 20))
    test = np.concatenate(X[:, 20:])
    for offset in (0, 0.3, -1):
        shifted = test + offset * test.std(2, keepdims=True)
        assert learner.predict(shifted).tolist() == np.repeat(hit.CLASSES, 10).tolist()
