"""Simulated machines drawn at random, to choose constants on and to test with."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import fft

from faultstream._utils.errors import refuse_unknown
from faultstream.data.bearing import FAULTS, Bearing
from faultstream.data.recording import Recording

HEALTHY = "normal"
LABELS = (HEALTHY, *FAULTS)
# All ranges in this file were set by hand, to be wider than those of published test rigs.
_SAMPLE_RATES = (8_192, 12_000, 12_800, 20_480, 25_600, 42_000, 51_200)
_ELEMENTS = (7, 8, 8, 8, 8, 9, 9, 9, 10, 11, 12, 13, 14, 16, 17)
_MODES = 5
# The deepest ripple of a sound bearing at each fault's order. It is deepest at the outer race's,
# as each element takes up the load and passes the sensor. Rough spots make a ripple sharp.
_RIPPLES = (2, 1, 0.5, 0.5)
# An inverter's forces, as multiples of its switching frequency and of the motor's.
_INVERTER_LINES = ((1, -3), (1, -1), (1, 1), (1, 3), (2, -2), (2, 0), (2, 2))


@dataclass(frozen=True, kw_only=True, eq=False)
class RandomMachine:
    """A simulated shaft and bearing under one accelerometer. ``draw`` makes one.

    Levels are relative to the noise of friction at ``rpm``. Friction and impacts grow with speed,
    and the shaft's and gear's tones with its square. Change a fact with ``dataclasses.replace``.

    Attributes
    ----------
    seed : int
        Sets the paths from each source to the sensor, and all noise.
    bearing : Bearing
        The bearing.
    sample_rate, rpm : float
        The rate in Hz, and the stated speed.
    speed_error, wander : float
        The share by which the stated speed is too high, and by which the true one drifts.
    slip, jitter : float
        The share by which the cage lags, and by which the intervals between impacts vary.
    modes, quality : ndarray
        The housing's resonances in Hz, and their quality factors.
    shaft : ndarray
        The levels of the shaft's first harmonics.
    teeth, gear : int and float
        A gear's teeth, and the level of its mesh.
    mains, hum : float
        The supply's frequency in Hz, and the level of its tones.
    modulations : tuple of (float, float, float)
        What else makes the noise swell, each with its order, depth and sharpness: rubbing,
        blades, another shaft, the drive, and the ripple of a sound bearing at its own orders.
    knocks, sensor_noise : float
        Stray impacts per second, and the level of white noise.
    switching, supply_order, inverter : float
        An inverter's frequency in Hz, the order at which it feeds the motor, and its tones' level.
    variation : float
        The log spread of each modulation's depth between bearings, and again between recordings.
    skid : float
        The jitter of a defect on an element over that of one on a race, since balls skid and roll.

    Examples
    --------
    >>> RandomMachine.draw(seed=3).record("outer", seconds=0.5).label
    'outer'
    """

    seed: int
    bearing: Bearing
    sample_rate: float
    rpm: float
    speed_error: float
    wander: float
    slip: float
    jitter: float
    modes: np.ndarray
    quality: np.ndarray
    shaft: np.ndarray
    teeth: int
    gear: float
    mains: float
    hum: float
    modulations: tuple[tuple[float, float, float], ...]
    knocks: float
    sensor_noise: float
    switching: float
    supply_order: float
    inverter: float
    variation: float
    skid: float

    @classmethod
    def draw(cls, seed: int, *, sample_rate: float | None = None) -> Self:
        """A machine at random.

        Parameters
        ----------
        seed : int
            The same seed gives the same machine.
        sample_rate : float, optional
            In Hz; by default one from 8 to 51.2 kHz.
        """
        rng, roughness = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 4])

        def between(low: float, high: float, size: int | None = None) -> Any:
            return np.exp(rng.uniform(np.log(low), np.log(high), size))

        def sometimes(share: float, low: float, high: float) -> float:
            return between(low, high) * (rng.random() < share)

        count = int(rng.choice(_ELEMENTS))
        diameter = rng.uniform(0.54, 0.68) * np.sin(np.pi / count)
        bearing = Bearing(n_elements=count, element_diameter=diameter, pitch_diameter=1)
        usual_rate, rpm = float(rng.choice(_SAMPLE_RATES)), float(round(between(600, 3600)))
        rate, mains = sample_rate or usual_rate, rng.choice([50.0, 60.0])
        slip = between(1e-3, 0.015) * rng.choice([-1, 1])
        modulations: tuple[Any, ...] = (
            (1, sometimes(0.6, 0.1, 4), between(1, 30)),
            (rng.integers(2, 9), sometimes(0.3, 0.05, 1), 2),
            (between(0.2, 3), sometimes(0.25, 0.1, 1), 3),
            (120 * mains / rpm, sometimes(0.4, 0.05, 0.6), 2),
            (between(4, 12), sometimes(0.3, 0.05, 0.5), 3),
            *(
                (order, sometimes(1, 0.02, deepest), 2 * 15 ** roughness.random())
                for order, deepest in zip(_slipped(bearing, slip).values(), _RIPPLES, strict=True)
            ),
        )
        return cls(
            seed=seed,
            bearing=bearing,
            sample_rate=rate,
            rpm=rpm,
            speed_error=rng.uniform(-1, 1) * rng.choice([0.003, 0.02, 0.08]),
            wander=between(1e-4, 3e-3),
            slip=slip,
            jitter=between(5e-4, 0.02),
            modes=between(500, min(0.42 * rate, 16_000), _MODES),
            quality=between(4, 30, _MODES),
            shaft=between(0.01, 0.5) * between(0.1, 1, 8) / np.arange(1, 9),
            teeth=int(rng.integers(17, 60)),
            gear=sometimes(0.5, 0.2, 3),
            mains=mains,
            hum=sometimes(0.6, 0.01, 0.3),
            modulations=modulations,
            knocks=sometimes(0.4, 0.5, 10),
            sensor_noise=between(0.02, 0.7),
            switching=between(2000, 16_000),
            supply_order=rng.choice([1, 2, 3]) * rng.uniform(1, 1.04),
            inverter=sometimes(0.5, 0.03, 1),
            variation=between(0.03, 0.3),
            skid=between(1, 10),
        )

    def sister(self, seed: int) -> Self:
        """Another machine of this type, whose resonances lie about 8% off and whose ripple differs.

        Parameters
        ----------
        seed : int
            Sets how it differs.
        """
        others = self.draw(seed).modulations
        return replace(
            self,
            seed=seed,
            modes=self.modes * np.random.default_rng([seed, 6]).lognormal(0, 0.08, _MODES),
            modulations=tuple(
                (own[0], *other[1:]) for own, other in zip(self.modulations, others, strict=True)
            ),
        )

    def record(
        self,
        label: str = HEALTHY,
        *,
        strength: float = 1.0,
        seconds: float = 1.0,
        speed: Any = 1.0,
        unit: int = 0,
        take: int = 0,
    ) -> Recording:
        """A simulated recording, with the stated speed and the bearing.

        Parameters
        ----------
        label : {"normal", "outer", "inner", "element", "cage"}
            The bearing's state.
        strength : float, default=1
            The level of a defect's impacts.
        seconds : float, default=1
            The length.
        speed : float or sequence of float, default=1
            In multiples of ``rpm``. Several are passed through in turn, as in a run-up.
        unit : int, default=0
            Which physical bearing is fitted. Each has its own defect and path to the sensor.
        take : int, default=0
            Another number gives another recording of the same state.
        """
        refuse_unknown([label], LABELS, "label")
        state = [self.seed, LABELS.index(label), unit]
        own, rng = np.random.default_rng([*state, 1]), np.random.default_rng([*state, 2, take])
        count = round(seconds * self.sample_rate)
        stated = self.rpm * _stretched(np.atleast_1d(speed), count)
        drift = _stretched(rng.normal(1, self.wander, int(2 * seconds) + 2), count)
        turns = (stated * drift / (1 + self.speed_error) / 60 / self.sample_rate).cumsum()
        turns += rng.random()

        pace, shifts = stated / self.rpm, ([*state, 4], [*state, 5, take])
        scales = np.prod(
            [
                np.random.default_rng(key).lognormal(0, self.variation, len(self.modulations))
                for key in shifts
            ],
            axis=0,
        )
        swell = 1 + sum(
            scale * depth * _bump(order * turns, sharpness)
            for scale, (order, depth, sharpness) in zip(scales, self.modulations, strict=True)
            if depth
        )
        knocks = np.zeros(count)
        hits = rng.integers(0, count, rng.poisson(self.knocks * seconds))
        knocks[hits] = rng.lognormal(0, 0.7, len(hits))
        paths, modes = (
            np.random.default_rng([self.seed, 3]),
            own.normal(self.modes, self.modes / 50),
        )
        signal = pace**2 * self._shaft_tones(turns) + self._electric_tones(turns)
        signal += self.sensor_noise * rng.standard_normal(count)
        signal += pace * self._ring(swell * rng.standard_normal(count), modes, paths)
        signal += 0.4 * self._ring(knocks, modes, paths)
        if label != HEALTHY:
            signal += (
                pace * strength * self._ring(self._impacts(label, turns, own, rng), modes, own)
            )
        return Recording(
            signal.astype(np.float32),
            label=label,
            condition=f"machine {self.seed}",
            sample_rate=self.sample_rate,
            asset=f"machine {self.seed} {label} {unit}",
            source="simulated machine",
            rpm=stated if np.ndim(speed) else stated[0],
            bearing=self.bearing,
        )

    def _electric_tones(self, turns: np.ndarray) -> np.ndarray:
        seconds = np.arange(len(turns)) / self.sample_rate
        hum = sum(_wave(k * self.mains * seconds) / k for k in (1, 2, 3))
        whine = sum(
            _wave(k * self.switching * seconds + side * self.supply_order * turns)
            / max(1, abs(side))
            for k, side in _INVERTER_LINES
            if self.inverter and k * self.switching < 0.45 * self.sample_rate
        )
        return np.asarray(self.hum * hum + self.inverter * whine)

    def _shaft_tones(self, turns: np.ndarray) -> np.ndarray:
        tones = sum(level * _wave(k * turns + k**2 / 7) for k, level in enumerate(self.shaft, 1))
        mesh = self.teeth * turns + 0.05 * _wave(turns)
        below_half_the_rate = range(1, min(4, int(0.45 / np.diff(mesh).max())) + 1)
        gear = sum(_wave(k * mesh) / k for k in below_half_the_rate) * (0.5 + _bump(turns, 1))
        return tones + self.gear * gear

    def _impacts(
        self, fault: str, turns: np.ndarray, own: np.random.Generator, rng: np.random.Generator
    ) -> np.ndarray:
        """The force of a defect. ``own`` draws its nature, and ``rng`` its noise."""
        orders = _slipped(self.bearing, self.slip)
        jitter = self.jitter * (self.skid if fault == "element" else 1)
        intervals = rng.normal(1, jitter, int(turns[-1] * orders[fault]) + 2)
        angles = (rng.random() + intervals.cumsum()) / orders[fault]
        angles = angles[(angles > turns[0]) & (angles < turns[-1])]
        blows = rng.lognormal(0, own.uniform(0.1, 0.6), len(angles))
        if fault == "element":  # It rides the cage through the load zone, and strikes both races.
            blows *= _bump(angles * orders["cage"], own.uniform(0.2, 2))
            blows[::2] *= own.uniform(0.3, 1)
        else:  # The inner race turns through the load zone; elsewhere only imbalance modulates.
            blows *= _bump(angles, own.uniform(0.2, 3) if fault == "inner" else own.uniform(0, 0.4))
        force = np.zeros(len(turns))
        force[turns.searchsorted(angles)] = blows
        if own.random() < 0.5:
            return force
        # A worn defect gives a burst of noise, where a sharp one gives a blow.
        length = own.uniform(0, 0.6) ** 2 * len(turns) / np.ptp(turns) / orders["inner"]
        burst = np.hanning(int(length) + 3)
        return np.convolve(force, burst, "same") * rng.standard_normal(len(turns))

    def _ring(self, force: np.ndarray, modes: np.ndarray, path: np.random.Generator) -> np.ndarray:
        """The housing's acceleration, at unit variance, under a force with a random coupling."""
        ratio = (fft.rfftfreq(len(force), 1 / self.sample_rate) / modes[:, None]).astype(np.float32)
        damping = (1 / self.quality[:, None]).astype(np.float32)
        responses = damping * ratio**2 / (1 - ratio**2 + 1j * damping * ratio)
        response = path.lognormal(0, 1, len(modes)) @ responses / (1 + ratio.min(0) ** 4)
        ringing = fft.irfft(fft.rfft(force) * response, len(force))
        return ringing / (ringing.std() or 1)


def _slipped(bearing: Bearing, slip: float) -> dict[str, float]:
    """A lagging cage passes the outer race less often, and the inner race more often."""
    orders = {fault: order * (1 - slip) for fault, order in bearing.orders.items()}
    return orders | {"inner": bearing.orders["inner"] + slip * bearing.orders["outer"]}


def _stretched(values: np.ndarray, count: int) -> np.ndarray:
    return np.interp(np.linspace(0, len(values) - 1, count), range(len(values)), values)


def _wave(cycles: np.ndarray) -> np.ndarray:
    return np.cos((2 * np.pi * (cycles - cycles.round())).astype(np.float32))


def _bump(cycles: np.ndarray, sharpness: float) -> np.ndarray:
    """From near 0 up to 1, once in each cycle."""
    return np.exp(np.float32(sharpness) * (_wave(cycles) - 1))
