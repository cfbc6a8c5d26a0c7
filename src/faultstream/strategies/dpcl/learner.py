"""The DP-CL learner: its state, the order of a stage, and its answers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from faultstream._utils.context import Context
from faultstream._utils.errors import refuse_unknown
from faultstream.backbones import ScalogramCNN
from faultstream.core.first_stage import train_once
from faultstream.core.inputs import Cached, choose_pipeline
from faultstream.core.learner import takes_windows
from faultstream.core.losses import membership
from faultstream.core.reuse import memo_for
from faultstream.core.stage import StageData
from faultstream.density.novelty import KnownCells
from faultstream.preprocessing import VibrationFeatures
from faultstream.preprocessing.statistics import ChannelStatistics
from faultstream.replay import Gaussian, Samples, choose_exemplars, quotas
from faultstream.strategies.dpcl import conditions
from faultstream.strategies.dpcl.adaptation import Adaptation
from faultstream.strategies.dpcl.bypass import Bypass
from faultstream.strategies.dpcl.first_stage import FirstStage
from faultstream.strategies.dpcl.increment import train_increment
from faultstream.strategies.dpcl.network import Features, Network
from faultstream.strategies.dpcl.prototypes import Prototypes
from faultstream.strategies.dpcl.settings import Settings


@dataclass(kw_only=True, eq=False, repr=False)
class DPCL(Settings):
    """Splits features into a fault part and a condition part, and diagnoses by prototypes.

    The first stage trains the whole network. Later stages train only its top layers, one
    condition at a time. ``diagnose`` adds ``condition``, ``step`` (1 or 2) and ``novelty``.
    The defaults suit a CPU; ``DPCL.paper()`` has the published settings.

    Examples
    --------
    >>> import faultstream as fs
    >>> scenario = fs.load_benchmark("drivetrain", stages=["500rpm"], first_shots=2)
    >>> train = scenario.stages(0)[0].train
    >>> learner = DPCL(epochs=1).learn(train.X, train.y, condition=train.condition)
    >>> learner.diagnose(train.X[:2])["condition"].tolist()
    ['500rpm', '500rpm']
    """

    @takes_windows
    def embed(self, X: Any, space: str = "fused", *, context: Any = None) -> np.ndarray:
        """A unit vector for each window.

        Parameters
        ----------
        space : {"fused", "invariant", "specific"}, default="fused"
            Which of the three feature spaces.
        """
        refuse_unknown([space], Features._fields, "space")
        return self.map_windows(
            lambda batch, **known: self._separate(batch, **known)._asdict(), X, context
        )[space]

    def similarity_graph(self) -> pd.DataFrame:
        """The similarity of each pair of known conditions (Eq. 16, with both triangles)."""
        self._require_fitted()
        known = self._gaussians(self.memory_).values()
        table = [[conditions.similarity(self, one, other) for other in known] for one in known]
        return pd.DataFrame(table, index=self.conditions_, columns=self.conditions_)

    def default_transform(self) -> nn.Module:
        # The encoder freezes after a few epochs, so it can afford, and needs, more detail.
        return choose_pipeline(self.window_shape_, waveform=self.is_waveform_, fine=True)[0]

    def build(self) -> None:
        super().build()
        is_image = len(self.input_shape_) == 3
        encoder, n_encoded = self.make_backbone(
            partial(
                ScalogramCNN,
                widths=self.encoder_widths,
                n_pooled=self.n_pooled,
                kernel_size=(3, 3) if is_image else (1, 3),
                keep_rows=self.keep_rows,
                pool_first=False,
            )
        )
        self.bypass_: Bypass | None = None
        if self.bypass and self.transform is None:
            features = VibrationFeatures() if is_image else ChannelStatistics()
            self.bypass_ = Bypass(features).to(self.torch_device).eval()
        probe = torch.zeros(1, *self.window_shape_, device=self.torch_device)
        n_bypassed = self._bypassed(probe).shape[1]
        self.network_ = Network(n_encoded, self.separator_widths, encoder, n_bypassed)
        self.network_.to(self.torch_device).eval()
        self.prototypes_ = Prototypes.empty(self.network_.size, self.torch_device)
        self.memory_ = Samples()
        self.known_ = KnownCells()

    def fit_preprocessing(self, stage: StageData) -> None:
        super().fit_preprocessing(stage)
        if self.bypass_:
            cells = membership(self.on_device(stage.samples.cells), len(self.cells_))
            self.bypass_.fit(stage.samples.values, cells, self.windows_per_batch())

    def learn_stage(self, stage: StageData) -> None:
        quotas(self.memory_size, len(self.cells_))  # refuses a small memory before any training
        self.prototypes_ = self.prototypes_.grown(len(self.conditions_), len(self.labels_))
        encoded = self._learn_conditions(stage) if stage.index else self._learn_first(stage)
        # The encoder no longer changes, so its statistics never go stale.
        learned = encoded[:, None, : self.network_.n_encoded]
        self.known_.learn(learned, stage.samples.labels, stage.samples.cells)

    def features(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        return self._separate(windows, **context).fused

    def classify(self, windows: Tensor, **context: np.ndarray) -> dict[str, Tensor]:
        return self.inference(self._separate(windows, **context), self.prototypes_)

    def infer(self, windows: Tensor, **context: np.ndarray) -> dict[str, Tensor]:
        encoded = self._encode(windows, **context)
        answers = self.inference(self.network_.separate(encoded), self.prototypes_)
        learned, probabilities = encoded[:, : self.network_.n_encoded], answers["probabilities"]
        review = self.known_.review_embeddings(learned, probabilities, self.false_alarm_rate)
        unsure = probabilities.amax(1) < self.review_threshold
        return answers | review | {"needs_review": unsure | (review["novelty"] > 1)}

    def _learn_first(self, stage: StageData) -> Tensor:
        """Train the whole network, and return the windows' frozen features."""
        windows = stage.samples.values
        inputs = self.cached_inputs(windows, stage.samples.context)
        bypassed = Cached(self._bypassed, windows, self.torch_device, inputs.batch)

        def train() -> tuple[Tensor, Prototypes]:
            first = FirstStage(self, self.network_, stage, inputs, bypassed.map(nn.Identity()))
            first.disentangle()
            return first.structure(self.prototypes_)

        if type(self) is DPCL:  # A subclass may have changed any step.
            shapers = [self.first_stage_settings, stage.samples]
            train = partial(train_once, self, self.network_, stage.rng, shapers, train)
        encoded, self.prototypes_ = train()
        self._remember(stage.samples.with_values(encoded), stage)
        return encoded

    def _learn_conditions(self, stage: StageData) -> Tensor:
        """Train the top layers on one condition after another, and return the same."""
        samples = stage.samples
        encoded = samples.with_values(self._encode_all(samples.values, samples.context))
        held_out, validation = stage.held_out() & self.hold_out, None
        if stage.validation:
            windows, labels = stage.validation
            validation = self._encode_all(windows, stage.validation_context), labels
        for condition in dict.fromkeys(samples.conditions.tolist()):
            own = samples.conditions == condition
            data = Adaptation(
                self.network_,
                self.prototypes_,
                self.memory_,
                encoded[own],
                held_out=held_out[own],
                validation=validation,
                correct_drift=self.correct_drift,
            )
            gaussians = self._gaussians(data.pool)
            if self.compare_on == "specific":  # Its prototype does not hold the new windows yet.
                gaussians[condition] = Gaussian.of(data.teacher.specific[data.n_old :])
            rehearsal = conditions.plan_rehearsal(self, condition, gaussians)
            self.prototypes_ = train_increment(self, data, condition, rehearsal, stage.rng)
            self._remember(encoded[own], stage)
        return encoded.values

    def _gaussians(self, encoded: Samples) -> dict[int, Gaussian]:
        """Each of the conditions in ``encoded``, in the space in which they are compared."""
        if self.compare_on == "encoder":
            return conditions.describe_conditions(encoded)
        specific = self.prototypes_.gaussians()
        return {z: specific[z] for z in np.unique(encoded.conditions).tolist()}

    def _remember(self, new: Samples, stage: StageData) -> None:
        pool = self.memory_.join(new)
        rows = choose_exemplars(
            pool.cells,
            pool.values,
            n_old=len(self.memory_),
            memory_size=self.memory_size,
            rule=self.exemplars,
            rng=stage.rng,
        )
        self.memory_ = pool[rows]

    def _bypassed(self, windows: Tensor) -> Tensor:
        return self.bypass_(windows) if self.bypass_ else windows[:, 0, :0].float()

    def _encode(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        """The features that stay frozen after the first stage: the encoder's, then the bypass's."""
        encoder = self.network_.encoder

        def work() -> Tensor:
            learned = encoder(self.to_inputs(windows, **context))
            return torch.cat([learned, self._bypassed(windows)], 1)

        # A study tests the same windows after every stage. A user's code may hide its state.
        is_built_in = type(self) is DPCL and self.transform is None
        if not is_built_in or not (memo := memo_for(windows)):
            return work()
        frozen = nn.ModuleList([self.transform_, encoder, self.bypass_ or nn.Identity()])
        built = [self.n_pooled, self.keep_rows, frozen.state_dict()]
        return memo.once([built, windows], work)

    def _encode_all(self, windows: Tensor, context: Context) -> Tensor:
        batch = self.windows_per_batch()
        return Cached(self._encode, windows, self.torch_device, batch, context).map(nn.Identity())

    def _separate(self, windows: Tensor, **context: np.ndarray) -> Features:
        return self.network_.separate(self._encode(windows, **context))
