"""Training recipes, which are stored with each model, and the hyperparameters that all recipes share."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ctx_perception.common import defaults
from ctx_perception.errors import InputError

LIVE_MODEL = "live"
MODEL_NAMES = (LIVE_MODEL, "protonet", "am3", "average", "am3-average", "attention", "paper")
MIN_INPUT_SIZE_PX = 16
FROZEN_BACKBONE, RESNET_BACKBONE = BACKBONES = ("dinov2", "resnet12")


@dataclass(frozen=True)
class TrainingConfig:
    """A training recipe. The field names are command-line options and checkpoint metadata keys.

    Attributes:
        preset: The encoder preset of a live model.
        side: Width and height of the ResNet-12 input, in pixels.
        word2vec: Path of a Word2vec file. If empty, word vectors come from the live pipeline's MiniLM.
        ways: Classes per episode, in validation and in the training of the reference models.
        shots: Support examples per class in those episodes.
        queries: Queries per class in an episode.
        decay_every: Interval, in episodes, at which the learning rate is divided by 10.
        validate_every: Validation interval, in episodes.
        patience: Number of validations without improvement after which training stops.
        min_side: With the fields after it, as in `splits.SplitConfig`.
    """

    model: str = LIVE_MODEL
    preset: str = defaults.DEFAULT_PRESET
    backbone: str = FROZEN_BACKBONE
    side: int = 84
    word2vec: str = ""
    episodes: int = 1500
    ways: int = 16
    shots: int = 1
    queries: int = 3
    learning_rate: float = 0.03
    decay_every: int = 1000
    validate_every: int = 250
    validation_episodes: int = 100
    patience: int = 5
    min_side: float = 12
    min_photos: int = 8
    max_similarity: float = 0.75
    per_class: int = 40
    seed: int = 0

    def __post_init__(self) -> None:
        positive_fields = (
            "episodes ways shots queries learning_rate decay_every validate_every validation_episodes patience "
            "min_side min_photos"
        )
        for name in positive_fields.split():
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be a number above 0, not {getattr(self, name)}")
        if min(self.seed, self.per_class) < 0 or self.side < MIN_INPUT_SIZE_PX:
            raise InputError(
                f"seed ({self.seed}) and per_class ({self.per_class}) must not be negative, "
                f"and side ({self.side}) must be at least {MIN_INPUT_SIZE_PX}"
            )
        if math.isnan(self.max_similarity):
            raise InputError("max_similarity must be a number, not NaN")
        if self.model == LIVE_MODEL and (self.backbone != FROZEN_BACKBONE or self.word2vec):
            raise InputError(
                f"model {LIVE_MODEL!r} uses the live pipeline's encoders; "
                f"choose another model for backbone={self.backbone!r} and word2vec={self.word2vec!r}"
            )


RECIPES = {
    LIVE_MODEL: TrainingConfig(),
    "frozen": TrainingConfig(model="paper", learning_rate=1e-3, validate_every=100),
    "paper": TrainingConfig(
        model="paper",
        backbone=RESNET_BACKBONE,
        episodes=30_000,
        ways=5,
        shots=5,
        queries=10,
        learning_rate=1e-3,
        decay_every=10_000,
        validate_every=3000,
        validation_episodes=500,
        min_side=25,
        min_photos=10,
        per_class=0,
    ),
}


@dataclass(frozen=True)
class Hyperparameters:
    """Tuned parameters of splits, episodes and models that no recipe or command-line option overrides."""

    # Splits and names
    partition_image_fractions: tuple[float, float, float] = (0.7, 0.1, 0.2)
    """Probabilities of the base, validation and novel partitions, for images without a published partition."""
    novel_class_fraction: float = 0.5
    validation_class_fraction: float = 0.2
    """Fraction of the classes that are not novel."""
    pseudoword_count: int = 60
    """Number of generated nonsense names."""

    # Episodes of the live model. Each episode samples one element of each tuple, so that training covers few and many
    # classes, real and synthetic names, and accurate and noisy detectors.
    live_way_multipliers: tuple[float, ...] = (0.0, 0.25, 0.5, 1.0, 1.0, 1.0, 2.0)
    """Multipliers of `TrainingConfig.ways`. An episode has at least one class."""
    live_shot_counts: tuple[int, ...] = (1, 1, 1, 2, 3, 5)
    live_naming_probabilities: tuple[tuple[float, float, float], ...] = (
        (1, 0, 0),
        (1, 0, 0),
        (0, 1, 0),
        (0.5, 0.35, 0.15),
        (0.8, 0.1, 0.1),
        (0.1, 0.5, 0.4),
    )
    """Values of `EpisodeSpec.naming_probabilities`."""
    live_context_noise_levels: tuple[float, ...] = (0.0, 0.0, 0.25, 0.5)
    """Values of `EpisodeSpec.context_noise`."""
    live_open_set_query_count: int = 24

    # Optimization
    learning_rate_decay_factor: float = 0.1
    attention_learning_rate_factor: float = 0.03
    """Learning rate of the live model's attention matrices, relative to that of its other parameters."""
    open_set_loss_weight: float = 3.0
    """Weight of open-set queries relative to known ones, because most boxes in a scene have no taught name.

    It is scaled up in episodes with fewer than REFERENCE_CLASS_COUNT classes.
    """

    # Live model
    live_attention_dim: int = 32
    trust_hidden_dim: int = 8
    """Hidden size of the network that estimates how reliable a class name is."""
    image_embedding_axis_count: int = 128
    """Number of principal axes that approximate the covariance of the SigLIP image embeddings."""
    whitening_regularization: tuple[float, ...] = (3.0, 2.0, 1.0, 4.0)
    """For each embedding part, the multiple of the mean within-class variance that is added to each eigenvalue."""
    image_embedding_centering: float = 0.7
    """Fraction of the mean SigLIP image embedding that is stored as `usual_meaning`; the rest is `meaning_centre`."""
    visual_regression_weight: float = 0.5
    """Scale of the ridge regression that predicts the SigLIP image embedding from the visual embedding."""
    visual_regression_ridge: float = 2.0

    # Reference models
    reference_attention_dim: int = 128
    reference_hidden_dim: int = 300
    reference_dropout: float = 0.5
    initial_frozen_embedding_norm: float = 3.0
    """At this norm, squared distances between embeddings give logits with a useful range."""


HYPERPARAMETERS = Hyperparameters()
