"""The constants by which densities and ranges are estimated."""

from dataclasses import dataclass

from faultstream._utils.parts import storable


@storable
@dataclass(frozen=True)
class Tuning:
    """A model keeps these, so its later stages are learned by the rules of its first."""

    # Chosen by benchmarks/plant_constants.py, on validation splits of four data sets.
    #: Of the covariance between the modes of a class, in a pooled one: directions in which states
    #: of one class differ count for less.
    mode_weight: float = 0.1
    #: Single rows take the pooled covariance, if it puts less than this share of each class wrong.
    few_errors: float = 0.02
    #: Up to this many modes, each has its class's covariance at its own scale.
    most_covariances: int = 32
    #: ``dependence``, for windows of one frame.
    row_dependence: float = 1.0
    #: A stray lies this many spreads from every mode.
    stray_beyond: float = 16.0
    #: Whether far windows at the start of a fault are its onset, and not strays.
    keeps_onset: bool = False

    # Tuned on validation splits of the laboratory benchmarks.
    ridge: float = 1e-3
    most_shrinkage: float = 0.8
    #: The least shrinkage of the correlations, past ``many_features``.
    shrinkage_of_many: float = 0.5
    #: Of overlapping windows, about one frame in this many is independent.
    dependence: float = 3.0
    #: The axes of a sketch.
    axes: int = 16
    #: A floor under the share of a feature's variance that lies between modes.
    least_signal: float = 0.003
    #: A class's own covariance weighs half at this many frames per feature, and at most this.
    frames_per_feature: float = 1.5
    most_own_weight: float = 0.7
    #: Of the covariance between all modes, in that of a class with one window.
    between_weight: float = 0.005
    untempered_features: int = 49
    #: A mode's variances grow by this over its count, since its centre and scales are estimates.
    unsure: float = 2.0
    #: A class of few windows may lie this share nearer to the others, or farther.
    severity: float = 0.5
    #: Of a region with all its correlations, and of one with the leading few.
    power: float = 4.0
    sketched_power: float = 3.0

    # Tuned on the training runs of SKAB.
    #: A feature with this many visits has its variance doubled; none gains more times than this.
    enough_visits: float = 60.0
    most_widening: float = 30.0
    #: A mode's own variances weigh half at this many frames.
    frames_for_own: int = 30
    folds: int = 3
    #: A mode reaches this many spreads from its centre, times the root of a window's frames.
    reach: float = 8.0

    # Chosen by benchmarks/wide_constants.py, on training runs among 1920 simulated healthy tags.
    #: With only clear differences kept, the number of features no longer sets the temperature.
    low_rank_temperature: float = 1.0
    #: A mode's mean squared score on the marked features must pass this before they count for it.
    chance_on_marked: float = 2.0
    #: Few windows understate their errors, as the scores of ordinary features show. At this many
    #: visits that may be by a factor of 2; the rest is a fault that moves many sensors.
    few_visits: float = 30.0
    #: ``power``, where one sensor's fault must show among hundreds.
    wide_power: float = 10.0

    # Set by hand.
    #: Past this, a matrix for each class is too large, and too uncertain.
    many_features: int = 512
    #: Of one cell, as a bound on the model's size.
    most_modes: int = 8
    #: Fewer windows than this show neither a mode nor a glitch.
    few_windows: int = 16
    #: New windows this many standard deviations from a known mode are another.
    other_mode: float = 4.0
    #: A glitch fills fewer independent windows than this, and at most this share of a cell.
    fewest_independent: int = 3
    most_strays: float = 0.25
    #: Among this many values of a spectrum, one is always far out.
    features_per_outlier: int = 300
