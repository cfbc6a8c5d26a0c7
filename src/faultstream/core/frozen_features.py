"""The base of strategies that fit a head on frozen features."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, pad

from faultstream._utils.context import Context
from faultstream.core.batch import Batch
from faultstream.core.gradient import GradientLearner
from faultstream.core.inputs import Cached
from faultstream.core.maps import with_maps
from faultstream.core.neural import NeuralLearner
from faultstream.core.phase import Terms
from faultstream.core.stage import StageData
from faultstream.preprocessing.transform import declared
from faultstream.replay import Samples


def directions(features: Tensor) -> Tensor:
    """Unit vectors in float64, with a constant added so that their size is not lost."""
    return normalize(pad(features.double(), (0, 1), value=1))


@dataclass(kw_only=True, eq=False, repr=False)
class FrozenFeatureLearner(GradientLearner):
    """A backbone trained on the first stage and then frozen, under a head that a subclass fits.

    The subclass writes ``fit_head`` and ``probabilities``. A ``transform`` that comes without a
    ``backbone`` and gives ``(n, d)`` or ``(n, frames, d)`` is taken as the features, as in
    ``StreamingMDA``: the frames are averaged, and no network is trained.

    Parameters
    ----------
    fused : bool
        Join the time averages of every convolution's map, as TS-ACL does. The last layer alone
        keeps little more than what told the first stage's classes apart.

    Examples
    --------
    >>> class NearestWindow(FrozenFeatureLearner):
    ...     def fit_head(self, samples):
    ...         self.memory_ = self.memory_.join(samples)
    ...
    ...     def probabilities(self, features):
    ...         nearest = torch.cdist(features, self.memory_.values).argmin(1)
    ...         return self.cell_classes()[self.on_device(self.memory_.cells)[nearest]]
    >>> X = np.random.default_rng(0).normal(size=(4, 3, 10))
    >>> NearestWindow(epochs=1).learn(X[:2], [0, 1]).learn(X[2:], [2, 3]).predict(X).tolist()
    [0, 1, 2, 3]
    """

    fused: bool = True

    fixed_settings = GradientLearner.fixed_settings | {"fused"}
    own_settings = frozenset({"transform"})

    @abstractmethod
    def fit_head(self, samples: Samples) -> None:
        """Update the head from one stage.

        Parameters
        ----------
        samples : Samples
            The stage's rows, whose ``values`` are their features ``(n, d)`` on the device.
        """

    def loss(self, batch: Batch) -> Terms:
        return {"cross_entropy": cross_entropy(batch.logits, batch.labels)}

    def build(self) -> None:
        NeuralLearner.build(self)
        gives_features = self.transform is not None and len(self.input_shape_) < 3
        self.has_network_ = self.backbone is not None or not gives_features
        self.fused_, self.memory_ = self.fused, Samples()
        if self.has_network_:
            self._build_network()

    def fit_preprocessing(self, stage: StageData) -> None:
        labels = stage.samples.labels
        reference = np.flatnonzero(labels == np.bincount(labels).argmax())  # taken to be healthy
        fits_healthy = declared(self.transform_).fits_healthy
        self.fit_transform_on(stage, reference if fits_healthy else slice(None))

    def learn_stage(self, stage: StageData) -> None:
        if self.has_network_ and not stage.index:
            super().learn_stage(stage)
            self.network_.requires_grad_(False)
        features = self._features_of(stage.samples.values, stage.samples.context, "X")
        self.stage = stage
        self.fit_head(stage.samples.with_values(features))
        del self.stage

    def _features_of(self, windows: Tensor, context: Context, name: str) -> Tensor:
        where = self.torch_device, self.windows_per_batch()
        features = Cached(self.features, windows, *where, context)[:]
        if not math.isfinite(features.sum()):
            raise ValueError(f"{name} gives NaN or infinite features; check its range or transform")
        return features

    @property
    def trains_transform(self) -> bool:  # type: ignore[override]
        return self.has_network_

    def features(self, windows: Tensor, **context: np.ndarray) -> Tensor:
        inputs = self.to_inputs(windows, **context)
        if not self.has_network_:
            return inputs.mean(1) if inputs.ndim == 3 else inputs
        vectors, maps = with_maps(self.backbone_, lambda: self.backbone_(inputs))
        earlier = [each.mean(2) for each in maps[:-1]] if self.fused_ else []
        return torch.cat([*earlier, vectors], 1)
