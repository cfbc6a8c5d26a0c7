from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

import faultstream as fs
from faultstream.cli import main
from faultstream.data.bearing import FAULTS
from faultstream.datasets import cwru, hit, ims, mfpt
from faultstream.datasets.machines import RandomMachine
from faultstream.machinery.trend import _in_alarm

MACHINE = replace(RandomMachine.draw(seed=3, sample_rate=12_000), skid=1)
TURNS = np.arange(24_000) / 12_000 * 25


def at_1500_rpm(signal):
    noise = np.random.default_rng(0).normal(0, 0.1, len(signal))
    return fs.Recording(signal + noise, sample_rate=12_000, rpm=1500, bearing="6205")


def tones(*amplitudes):
    return sum(size * np.sin(2 * np.pi * k * TURNS) for k, size in enumerate(amplitudes, 1))


@pytest.mark.parametrize("error", [-0.08, 0, 0.08])
@pytest.mark.parametrize("label", ["normal", *FAULTS])
def test_each_fault_is_named_though_the_stated_speed_is_wrong(label, error):
    found = fs.inspect(replace(MACHINE, speed_error=error).record(label, strength=3, seconds=2))
    assert found.verdict == label.replace("normal", "none")
    assert found.rpm == pytest.approx(MACHINE.rpm / (1 + error), rel=0.01)
    assert any("from the stated one" in note for note in found.notes) == bool(error)


@pytest.mark.parametrize("swell", [(1, 20, 200), (3, 2, 3), (5, 2, 3), (2, 3, 10)])
def test_shaft_harmonics_beside_the_fault_orders_are_no_fault_and_hide_none(swell):
    bearing = fs.Bearing.named("6203")  # 3.05, 4.95 and 3.99
    machine = replace(MACHINE, bearing=bearing, slip=0, rpm=1780, shaft=np.array([0.5, 0.2, 0.1]))
    machine = replace(machine, modulations=(swell,))
    labels = ("normal", "outer", "inner")
    verdicts = [fs.inspect(machine.record(y, strength=2, seconds=2)).verdict for y in labels]
    assert verdicts == ["none", "outer", "inner"]


@pytest.mark.parametrize(("fault", "order"), [("outer", 3.585), ("inner", 5.415)])
def test_impacts_that_never_slip_are_not_clipped_as_tones(fault, order):
    since = TURNS * order % 1 / order / 25
    ringing = 0.5 * np.exp(-800 * since) * np.sin(2 * np.pi * 3000 * since)
    assert fs.inspect(replace(at_1500_rpm(ringing), rpm=1560)).verdict == fault


def test_the_channel_that_shows_the_fault_is_found():
    quiet, faulty = MACHINE.record(), MACHINE.record("outer")
    both = replace(quiet, signal=np.r_[100 * quiet.signal, faulty.signal], channels=["x", "$y$"])
    found = fs.inspect(both)
    assert found.verdict == "outer"
    assert found.evidence.loc["outer", "carrier"].startswith("$y$, ")
    assert found.spectrum.idxmax() == pytest.approx(MACHINE.bearing.orders["outer"], rel=0.02)
    assert found.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("amplitudes", "verdict"),
    [
        ((1, 0.1), "imbalance"),
        ((1, 0.9), "misalignment"),
        ([0.5] * 10, "looseness"),
        ((0.02,), "none"),
    ],
)
def test_rotor_symptoms(amplitudes, verdict):
    assert fs.inspect(at_1500_rpm(tones(*amplitudes))).verdict == verdict


def test_velocity_is_the_integral_of_acceleration_and_a_gentle_rotor_is_no_fault():
    rough = at_1500_rpm(tones(0.5))
    found = fs.inspect(rough, unit="g")
    assert found.velocity == pytest.approx(0.5 * 9806.65 / (2 * np.pi * 25) / 2**0.5, rel=0.01)
    assert (found.verdict, fs.inspect(rough, unit="m/s²").verdict) == ("imbalance", "none")


def test_a_line_that_the_stated_bearing_cannot_explain_is_pointed_out():
    found = fs.inspect(replace(MACHINE.record("outer", strength=3), bearing="ZA2115"))
    assert found.verdict == "none"
    assert "check the bearing's geometry" in str(found)


def test_a_dead_sensor_is_pointed_out_and_a_standstill_does_not_lower_the_speed():
    running = at_1500_rpm(tones(1))
    assert "Check the sensor" in str(fs.inspect(replace(running, signal=np.ones(24_000))))
    stopping = replace(running, signal=np.tile(running.signal, 2), rpm=np.repeat([1500, 0], 24_000))
    assert fs.inspect(stopping).rpm == pytest.approx(1500, rel=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rpm": 0}, "rpm must be a positive speed"),
        ({"rpm": 25}, "0.83 turns.*not in Hz"),
        ({"rpm": None, "bearing": None}, "needs rpm and bearing"),
        ({"sample_rate": 12}, "0.48 points in a turn"),
        ({"sample_rate": None}, "needs sample_rate"),
    ],
)
def test_what_cannot_be_inspected_names_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        fs.inspect(replace(at_1500_rpm(tones(1)), **change))


def test_measured_faults_are_named_and_healthy_bearings_are_not(data_root):
    recordings = {
        "inner": cwru.load(data_root, classes=["IR14"], conditions=["1hp"]),
        "outer": mfpt.load(data_root, classes=["outer"])[::4],
        "none": hit.load(data_root, classes=["Normal"], conditions=["mfs-900"]),
    }
    for verdict, some in recordings.items():
        assert {fs.inspect(each).verdict for each in some} == {verdict}


def test_the_run_to_failure_alarms_when_the_outer_race_line_rises(data_root):
    trend = fs.health_trend(ims.load(data_root)[:95])
    assert (trend.onset - ims.START, trend.fault) == (timedelta(hours=89), "outer")
    assert trend.plot()._repr_png_().startswith(b"\x89PNG")


def life(gains, onset=None, **facts):
    snapshots = []
    for day, gain in enumerate(gains):
        label = "inner" if onset and day >= onset else "normal"
        take = MACHINE.record(label, strength=2, take=day, seconds=0.5)
        started = datetime(2024, 1, 1) + timedelta(day)
        snapshots.append(replace(take, signal=gain * take.signal, started=started, **facts))
    return snapshots


@pytest.mark.parametrize(("facts", "name"), [({}, "inner"), ({"rpm": None, "bearing": None}, None)])
def test_running_in_and_slow_drift_do_not_alarm_but_a_fault_does(facts, name):
    days = np.arange(30)
    gains = (1 + np.exp(-days / 2)) * 1.02**days
    assert fs.health_trend(life(gains, **facts)).onset is None
    trend = fs.health_trend(life(gains, onset=25, **facts)[::-1])
    assert (trend.onset, trend.fault) == (datetime(2024, 1, 26), name)


def test_a_trend_needs_dates_and_enough_snapshots():
    with pytest.raises(ValueError, match="has no date"):
        fs.health_trend([MACHINE.record()] * 9)
    with pytest.raises(ValueError, match="over 5 snapshots"):
        fs.health_trend(life([1, 1]))


def test_the_commands_inspect_a_file_and_follow_a_folder(tmp_path, capsys):
    for snapshot in life([1] * 9, onset=6):
        np.save(tmp_path / f"{snapshot.started:%Y-%m-%dT%H-%M-%S}.npy", snapshot.signal[0])
    orders = " ".join(f"{name}={order:.4f}" for name, order in MACHINE.bearing.orders.items())
    facts = ["--sample-rate", "12000", "--rpm", str(MACHINE.rpm), "--bearing", orders]
    assert main(["trend", str(tmp_path), *facts]) == 0
    assert "(2024-01-07 00:00). Fault: inner." in capsys.readouterr().err
    first, picture = min(tmp_path.iterdir()), tmp_path / "spectrum.png"
    assert main(["inspect", str(first), *facts, "--unit", "g", "--plot", str(picture)]) == 0
    assert "mm/s RMS" in capsys.readouterr().out
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_rises_of_different_indicators_do_not_join_into_one_alarm():
    rises = np.array([[2, 0, 0, 0, 0, 2, 2], [0, 2, 2, 2, 0, 0, 0]]).T
    assert _in_alarm(rises).nonzero()[0].tolist() == [1, 2, 3]
