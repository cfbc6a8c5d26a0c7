"""A learner that keeps statistics of fixed features in place of windows."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from faultstream._utils import labels
from faultstream._utils.context import Context, as_context, common_rate, take_context
from faultstream._utils.labels import Label
from faultstream.core.checks import require_at_least
from faultstream.core.inputs import Backbone
from faultstream.core.joined import JoinedWindows, by_batch
from faultstream.core.learner import batch_size, takes_windows
from faultstream.core.neural import NeuralLearner
from faultstream.core.stage import StageData
from faultstream.core.training import Phase
from faultstream.density.mixture import Mixture
from faultstream.density.novelty import FALSE_ALARM_RATE, KnownCells, check_false_alarm_rate
from faultstream.density.region import Region
from faultstream.machinery.orders import ORDER_NAMES, FaultEvidence
from faultstream.preprocessing import ChannelScaler, ProcessFeatures, VibrationFeatures
from faultstream.preprocessing.transform import Transform, declared
from faultstream.strategies.mda.explanation import Explainer, Explanation, name_features
from faultstream.strategies.mda.fleet import Fleet
from faultstream.strategies.mda.noise import Reading
from faultstream.strategies.mda.sensors import SensorRanges, filled_in

# Set by hand: fewer points give too coarse a spectrum.
_SHORTEST_SPECTRUM = 64
_MOST_HEALTHY_WINDOWS, _MOST_HEALTHY_VALUES = 4096, 2**25  # To which a transform is fitted.
#: The most features of a window, and the most for a full covariance, which then takes 1 GB.
MOST_FEATURES, MOST_FULL_FEATURES = 200_000, 8192
# By default, a full covariance serves up to this many features of process data (400 tags), and of a
# waveform, whose channels share about 1900. Set by hand, as bounds on the model's size.
_FULL_FOR_PROCESS, _FULL_FOR_WAVEFORM = 1400, 2560


@dataclass(kw_only=True, eq=False, repr=False)
class StreamingMDA(NeuralLearner):
    """Mixture discriminant analysis of fixed features, with a density for each operating mode.

    It finds the modes of each class and condition, and stores their counts, means and scatter,
    and no windows. ``diagnose`` adds ``novelty``, which passes 1 for a window outside the known
    range of its label; the likeliest ``condition``; and, for process data, ``sensor_fault``.

    If the first stage's context has ``sample_rate``, ``rpm`` and ``bearing``, and its windows hold
    five turns and 3000 points, it also reads the bearing's orders. It then takes windows of any
    rate and length, names faults on machines that it has never seen, and adds ``bearing_fault``.

    Parameters
    ----------
    transform : callable or None
        From raw windows to features ``(n, d)`` or ``(n, frames, d)``. By default
        ``VibrationFeatures`` for a waveform, and ``ProcessFeatures`` for process data.
    backbone : callable or None
        Use a network's vectors as the features. It is trained on the first stage and then frozen;
        ``transform`` gives its inputs. The settings of training matter only here.
    covariance : {"auto", "shared", "per_class", "low_rank"}
        One for all classes, or for each a blend of that one and its own. ``"low_rank"`` keeps
        only the leading correlations, and the differences between classes that stand out.
        ``"auto"`` shares it for spectra, for cycles and for more than 512 features, and is
        ``"low_rank"`` past 1400 features of process data, or 2560 of a waveform.
    healthy : str, int or None
        The class that sensors and drift are measured against; by default the first stage's largest.
    healthy_odds : float
        How many times likelier the healthy class is beforehand, for a window within its range. It
        applies if ``healthy`` is given, or if one class is the first stage's largest.
    sure_fault : float
        A fault's label needs review below this confidence. The healthy one does below a half.
    false_alarm_rate : float
        The share of each class's windows that may be flagged as novel. It can be changed at any
        time.

    Attributes
    ----------
    known_ : KnownCells
        The statistics of the modes, and each class's range.
    mixture_ : Mixture
        The densities that give the label.
    fleet_ : Fleet or None
        The machines that it knows, and what carries over between them, if it reads orders.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 3, 10))
    >>> learner = StreamingMDA().learn(X, ["normal"] * 60)
    >>> learner.diagnose(X[:2] + 5)["needs_review"].tolist()
    [True, True]
    """

    backbone: Backbone | None = None
    covariance: Literal["auto", "shared", "per_class", "low_rank"] = "auto"
    healthy: Label | None = None
    healthy_odds: float = 3.0  # Tuned on the training runs of SKAB.
    sure_fault: float = 0.8
    false_alarm_rate: float = FALSE_ALARM_RATE

    fixed_settings = NeuralLearner.fixed_settings | {"covariance", "healthy"}
    own_settings = frozenset({"backbone", "transform"})
    explains = True

    def check_settings(self) -> None:
        super().check_settings()
        require_at_least(self, healthy_odds=1)
        check_false_alarm_rate(self.false_alarm_rate)

    def default_transform(self) -> nn.Module:
        if self.backbone is not None:
            return ChannelScaler()
        if self.is_waveform_ and self.window_shape_[1] >= _SHORTEST_SPECTRUM:
            return VibrationFeatures()
        return ProcessFeatures()

    def context_keys(self) -> tuple[str, ...]:
        return (*super().context_keys(), *FaultEvidence.needs, "recording")

    def reads_orders(self) -> bool:
        if self.__sklearn_is_fitted__() and self.n_stages_:
            return self.fleet_ is not None
        return self.transform is None and self.backbone is None

    def takes_joined_windows(self) -> bool:
        # A user's subclass, transform or backbone may expect a tensor.
        return type(self) is StreamingMDA and self.transform is None and self.backbone is None

    def build(self) -> None:
        super().build()
        self.backbone_: nn.Module = nn.Identity()
        if self.backbone is not None:
            self.backbone_ = self.make_backbone(self.backbone)[0]
        self.known_, self.mixture_, self.sensors_ = KnownCells(), Mixture(), SensorRanges()

    def fit_preprocessing(self, stage: StageData) -> None:
        self.fleet_ = Fleet.for_stage(stage) if self.reads_orders() and self.is_waveform_ else None
        if self.fleet_:
            self.window_shape_ = self.fleet_.channels, self.fleet_.frame
        samples, counts = stage.samples, np.bincount(stage.samples.labels)
        largest = max(labels.sorting_order(self.labels_), key=lambda number: counts[number])
        is_alone = (counts == counts[largest]).sum() == 1
        self.healthy_ = self.labels_[largest] if self.healthy is None and is_alone else self.healthy
        if declared(self.transform_).fits_healthy:
            own = largest if self.healthy is None else self._class_number(self.healthy, "healthy")
            rows = np.flatnonzero(samples.labels == own)
            most = 1 + _MOST_HEALTHY_VALUES // math.prod(self.window_shape_)
            self.fit_transform_on(stage, rows[:: 1 + len(rows) // min(most, _MOST_HEALTHY_WINDOWS)])
        elif not self.takes_joined_windows():  # Else there is nothing to fit.
            super().fit_preprocessing(stage)
        self.n_features_ = self._all_frames(samples.values[:1], samples.context).shape[-1]
        self.known_.statistics.scatter = self._choose_scatter()
        if self.backbone is not None:
            self._train_backbone(stage)

    def learn_stage(self, stage: StageData) -> None:
        if self.fleet_:
            self.fleet_.learn(stage, self.labels_, self.healthy, self.torch_device)
        samples, statistics, healthy = stage.samples, self.known_.statistics, self._healthy_class
        validation = None
        if stage.validation:
            windows, classes = stage.validation
            frames = self._all_frames(windows, stage.validation_context)
            validation = frames, classes.repeat(len(frames) // len(windows))
        has_many_tags = not self.is_waveform_ and self.n_features_ > statistics.tuning.many_features
        if has_many_tags or statistics.scatter == "none":
            regions, power = self.known_.regions, statistics.tuning.wide_power
            regions += [Region(power=power) for _ in self.labels_[len(regions) :]]
        frames = self._all_frames(samples.values, samples.context)
        rows = np.arange(len(samples)).repeat(len(frames) // len(samples))
        is_stray = self.known_.learn(
            frames,
            samples.labels[rows],
            samples.cells[rows],
            healthy=healthy,
            recordings=take_context(samples.context, rows, ["recording"]).get("recording"),
            validation=validation,
        )
        may_pool = self.covariance == "auto" and statistics.frames == 1
        self.mixture_ = Mixture.of(statistics, healthy, may_pool)
        if not self.is_waveform_:
            self.sensors_.learn(samples.values, samples.labels, is_stray)
        if count := (is_stray & (samples.labels[rows] == healthy)).sum():
            warnings.warn(
                f"{count} windows of {self.healthy_!r} were left out as glitches: they lie far "
                "from all the others, and are too few to be an operating mode",
                stacklevel=2,
            )

    def features(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        return self._framed(windows, context).mean(1).float()

    def infer(self, windows: Tensor, **context: np.ndarray) -> dict[str, Tensor]:
        if self.fleet_:
            columns = self.fleet_.opinion(windows, context, self._by_frame).columns
            return {name: self.on_device(column) for name, column in columns.items()}
        return self._diagnose(windows, context)[0]

    @takes_windows
    def explain(
        self,
        X: Any,
        *,
        against: Label | None = None,
        channels: Sequence[str] | None = None,
        sample_rate: float | None = None,
        context: Any = None,
    ) -> Explanation:
        """Which frequency bands, orders or sensors drove each window's diagnosis.

        Parameters
        ----------
        against : str or int, optional
            The class to compare with, such as the healthy one. By default, and for windows of
            that very class, it is the runner-up.
        channels : sequence of str, optional
            The channels' names.
        sample_rate : float, optional
            Names the bands in Hz, not in cycles per sample. By default it is the context's.
        """
        self._require_fitted()
        rival = None if against is None else self._class_number(against, "against")
        rate = common_rate(as_context(context, len(X))) if sample_rate is None else sample_rate
        if self.fleet_:
            rate = rate and float(self.fleet_.learned_rates(np.array([rate]))[0])
            channels = channels if np.shape(X)[1] == self.fleet_.channels else None
        names = name_features(self._source, self.window_shape_, self.n_features_, channels, rate)
        explainer = Explainer(self.mixture_, self.known_.statistics.classes, names)

        def explain_batch(windows: Tensor, **known: np.ndarray) -> dict[str, Tensor]:
            if not self.fleet_:
                columns, frames, reading = self._diagnose(windows, known)
                return explainer.split(frames, reading, columns["probabilities"].argmax(1), rival)
            opinion = self.fleet_.opinion(windows, known, self._by_frame)
            frames = self._framed(windows, known)
            classes = self.on_device(opinion.columns["probabilities"].argmax(1))
            parts = explainer.split(frames, self._read(windows, frames), classes, rival)
            return self.fleet_.with_orders(parts, opinion)

        return explainer.tabulate(
            self.map_windows(explain_batch, X, context),
            labels.to_array(self.labels_),
            ORDER_NAMES if self.fleet_ else [],
        )

    def _choose_scatter(self) -> Literal["each", "shared", "none"]:
        width, choice = self.n_features_, self.covariance
        if choice == "auto":
            if width > (_FULL_FOR_WAVEFORM if self.is_waveform_ else _FULL_FOR_PROCESS):
                return "none"
            are_many = width > self.known_.statistics.tuning.many_features
            shares = are_many or declared(self.transform_).shares_covariance
            return "shared" if shares else "each"
        if choice == "low_rank":
            return "none"
        if width > MOST_FULL_FEATURES:
            raise ValueError(
                f"covariance={choice!r} takes at most {MOST_FULL_FEATURES} features, and these "
                f"windows give {width}: use 'auto' or 'low_rank'"
            )
        return "shared" if choice == "shared" else "each"

    def _by_frame(self, frames: Tensor) -> dict[str, Tensor]:
        return self._diagnose(frames, {})[0]

    def _framed(self, windows: Tensor, context: Context) -> Tensor:
        """``_frames``, or with a fleet the features of the frames into which it cuts a window."""
        if not self.fleet_:
            return self._frames(windows, **context)
        frames = self.fleet_.frames(windows, context)
        return self._frames(frames.flatten(0, 1)).view(*frames.shape[:2], -1)

    def _diagnose(
        self, windows: Tensor, context: Context
    ) -> tuple[dict[str, Tensor], Tensor, Reading]:
        """The columns, and the features and densities that they rest on."""
        frames = self._frames(windows, **context)
        columns = self._decide(frames, reading := self._read(windows, frames))
        if self.is_waveform_:
            return columns, frames, reading
        healthy, classes = self._healthy_class, columns["probabilities"].argmax(1)
        faults = self.sensors_.faults(windows, classes, healthy)
        # A known fault that fits the window explains its sensors, unless the others look healthy.
        is_sensors = columns["needs_review"] | (classes == healthy)
        if healthy is not None and (doubted := self.sensors_.few(faults)).any():
            # NaN spreads to every feature that rests on a doubted sensor.
            holed = self._frames(windows.where(~doubted[..., None], torch.nan), **context)
            modes = np.flatnonzero(self.known_.statistics.classes == healthy)
            mended = filled_in(holed, self.mixture_, modes)
            is_mended = self.known_.novelty(mended, healthy, self.false_alarm_rate) <= 1
            frames, is_sensors = (
                mended.where(is_mended[:, None, None], frames),
                is_sensors | is_mended,
            )
            columns = self._decide(frames, reading := self._read(windows, frames))
        faults = faults * is_sensors[:, None]
        columns["needs_review"] |= faults.any(1)
        return columns | {"sensor_fault": faults}, frames, reading

    def _read(self, windows: Tensor, frames: Tensor) -> Reading:
        mixture = self.mixture_
        reading = Reading(*mixture.score(frames), noise={})
        distances = reading.distances.cpu().numpy()
        is_far = np.isfinite(distances) & (distances > mixture.noise_distance)
        far = self.on_device(np.flatnonzero(is_far))
        noise = self._source.noise_variances(windows[far]) if len(far) else None
        return reading if noise is None else reading.allowing_for(mixture, frames, far, noise)

    @property
    def _source(self) -> Transform:
        """What the features come from. A backbone's vectors have no names and no noise model."""
        return declared(self.transform_) if isinstance(self.backbone_, nn.Identity) else Transform()

    @property
    def _healthy_class(self) -> int | None:
        return self.labels_.index(self.healthy_) if self.healthy_ in self.labels_ else None

    def _decide(self, frames: Tensor, reading: Reading) -> dict[str, Tensor]:
        statistics, rate = self.known_.statistics, self.false_alarm_rate
        classes, healthy = statistics.classes, self._healthy_class
        membership = self.on_device(np.eye(len(self.labels_))[classes])
        # Classes are equally likely beforehand, and so are the modes of a class.
        log_priors = self.on_device(-np.log(np.bincount(classes))[classes])
        novelties = {}
        if healthy is not None and len(self.labels_) > 1:
            novelties[healthy] = self.known_.novelty(frames, healthy, rate)
            looks_healthy = novelties[healthy][:, None] <= 1
            log_priors = (
                log_priors + np.log(self.healthy_odds) * membership[:, healthy] * looks_healthy
            )
        by_mode = (reading.log_densities / self.mixture_.temperature + log_priors).softmax(1)
        probabilities = self.mixture_.doubted(by_mode @ membership, reading.distances)
        columns = self.known_.review(frames, probabilities, rate, novelties)
        confidence, best = probabilities.max(1)
        columns["needs_review"] |= (confidence < self.sure_fault) & (best != healthy)
        if self.conditions_ != [None]:
            conditions = self.on_device(np.array(self.cells_)[statistics.cells, 1])
            within_class = by_mode * membership.T[probabilities.argmax(1)]
            columns["condition"] = conditions[within_class.argmax(1)]
        return {"probabilities": probabilities} | columns

    def _all_frames(self, windows: Tensor | JoinedWindows, context: Context) -> Tensor:
        """The features to learn from. With a fleet, each frame of a window has a row of its own."""

        def of(batch: Tensor, **known: np.ndarray) -> Tensor:
            frames = self._framed(batch.to(self.torch_device), {} if self.fleet_ else known)
            if not np.isfinite(float(frames.sum(dtype=torch.float64))):
                raise ValueError("X gives NaN or infinite features; check its range and transform")
            return frames

        size = min(self.windows_per_batch(), batch_size(tuple(windows.shape[1:])))
        is_fixed = self.n_stages_ or not declared(self.transform_).fits_healthy
        if isinstance(windows, JoinedWindows) and is_fixed:
            frames = windows.mapped(of, size, (type(self.transform_).__name__, self.window_shape_))
        else:
            frames = by_batch(
                lambda rows: of(windows[rows], **take_context(context, rows)), len(windows), size
            )
        return frames.flatten(0, 1)[:, None] if self.fleet_ else frames

    def _frames(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        features = self.backbone_(self.to_inputs(windows, **context))
        if features.ndim not in (2, 3) or not 0 < features.shape[-1] <= MOST_FEATURES:
            raise ValueError(
                f"transform must give features (n, d) or (n, frames, d) with d from 1 to "
                f"{MOST_FEATURES}, or come with a backbone; got shape {tuple(features.shape)} "
                f"from {windows.shape[1]} channels"
            )
        return features if features.ndim == 3 else features[:, None]

    def _class_number(self, label: Label, argument: str) -> int:
        if label not in self.labels_:
            raise ValueError(f"{argument} is {label!r}, but the classes so far are {self.labels_}")
        return self.labels_.index(label)

    def _train_backbone(self, stage: StageData) -> None:
        """Train it to tell the cells apart: it then keeps what differs between conditions too."""
        if len(self.cells_) < 2:
            raise ValueError("backbone needs two classes or conditions in the first stage")
        head = nn.Linear(self.n_features_, len(self.cells_)).to(self.torch_device)
        inputs, targets = (
            self.cached_inputs(stage.samples.values, stage.samples.context),
            self.on_device(stage.samples.cells),
        )

        def loss(rows: Tensor) -> dict[str, Tensor]:
            with self.autocast():
                vectors = self.backbone_(inputs[rows])
            return {"cross_entropy": cross_entropy(head(vectors.float()), targets[rows])}

        self.run_phase(
            Phase(
                name="backbone",
                model=nn.Sequential(self.backbone_, head),
                loss=loss,
                order=lambda: stage.rng.permutation(len(inputs)),
                epochs=self.epochs,
                batch_size=self.batch_size,
                learning_rate=self.learning_rate,
                anneal=self.anneal,
            )
        )
