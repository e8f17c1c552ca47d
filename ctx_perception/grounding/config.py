"""Tuned parameters of grounding. The per-feature priors are in features/feature_spaces.json."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class GroundingConfig:
    """Tuned parameters of feature extraction, concept learning and predicate classification."""

    # Grid and fields
    core_radius: float = 0.7
    """Radius of the ellipse that represents an object without a mask, as a fraction of its box's half size."""
    center_field_std: float = 0.18
    """Standard deviation of a weakly labeled image's field, as a fraction of the image's width and height."""
    field_edge_falloff: float = 0.15
    """Relative decrease of an object's field from center to edge, so that a response map peaks at a match's center."""
    min_region_area_px: int = 4
    """Smallest connected component of a field that counts as a region, in grid pixels."""

    # Color
    chroma_compression_scale: float = 0.11
    """Oklab chroma above which chroma is compressed, because shading changes a saturated color far more than a gray."""
    white_reference_fraction: float = 0.25
    """Fraction of the pixels, those with the highest minimum channel, from which the illuminant is estimated."""
    nominal_white_level: float = 0.8
    """Expected intensity of the white reference (0 to 1)."""
    max_brightness_gain: float = 1.6
    illuminant_channel_ratio_range: tuple[float, float] = (0.55, 0.7)
    """Range of the white reference's min/max channel ratio over which white balancing goes from none to full."""
    flare_level: float = 0.003
    """Offset added to the linear intensities (0 to 1)."""

    # Texture
    gabor_wavelength_px: float = 4.0
    """Wavelength at the finest scale. Each further scale halves the image."""
    gabor_sigma_px: float = 1.7
    gabor_kernel_size_px: int = 9
    narrow_pooling_sigma_px: float = 3.0
    """Gaussian pooling of the local lightness and of the energy per scale."""
    wide_pooling_sigma_px: float = 7.0
    """Gaussian pooling of the energy per orientation and of the skewness."""

    # Motion
    homography_stride_px: int = 6
    """Spacing of the flow vectors to which the background homography is fitted."""
    ransac_threshold_px: float = 0.7
    flow_noise_px: float = 0.25
    max_parallax_fraction: float = 0.6
    """Apparent motion of a static, near object before a moving camera, as a fraction of the background flow."""
    min_intensity_change: float = 3.0
    """Intensity difference (0 to 255) below which flow is ignored, because the estimator only interpolates there."""
    speed_unit_per_s: float = 0.02
    """Speed above which the speed feature is logarithmic, in multiples of the image's longer edge per second."""
    moving_pixel_fraction: float = 0.3
    """Fraction of a box's pixels, the fastest, that define its motion. Flow is unobservable on a uniform surface."""

    # Geometry
    off_center_vertical_weight: float = 0.5
    """Weight of the vertical offset from the center, relative to that of the horizontal offset."""
    log_depth_ratio_gain: float = 8.0
    """Gain on the log ratio of trajector depth to landmark depth, before the tanh."""
    size_depth_cue_gain: float = 1.2
    """Ranking score for nearness without depth, in environment standard deviations per unit of log size."""
    default_probe_scale: float = 0.4
    """Size of the hypothetical trajector in a relation's field, relative to the landmark, if the word implies none."""
    coarse_field_min_landmark_fraction: float = 0.07
    """Landmark size, as a fraction of the image's, from which a field without depth is smooth at half resolution."""

    # Concept statistics
    max_recent_example_count: int = 8
    max_exception_count: int = 64
    """Limit on a word's stored outliers and, separately, on its stored negative examples."""
    correction_weight_fraction: float = 0.55
    """Fraction of the total weight that a correction gets. All earlier lessons share the rest."""
    max_weight_after_correction: float = 4.0
    """Limit on a word's weight after a correction, in examples, so that later examples still move its mean."""
    max_correction_distance_std: float = 3.0
    """Distance up to which a correction widens a word's Gaussian. A more distant correction translates it."""
    starter_example_weight: float = 12.0
    """Weight of a starter word against a user's lessons, in examples."""

    # Gaussian concepts
    concept_prior_weight: float = 2.0
    """Weight of a feature's prior `concept_std`, in examples."""
    environment_prior_weight: float = 20.0
    """Weight of the prior environment, in examples."""
    max_environment_weight: float = 8.0
    """Limit on the observed environment's weight, so that the colors and layout of one scene cannot dominate."""
    half_weight_divergence: float = 0.5
    """KL divergence at which a fully attended feature has weight 0.5, when the small-sample uncertainty is 1."""
    small_sample_count: float = 3.0
    """Example count above which the small-sample uncertainty falls from 1. A small divergence may be chance."""
    min_sample_uncertainty: float = 0.25
    min_relative_feature_weight: float = 0.03
    """Fraction of the largest feature weight below which a weight is set to 0."""
    min_outward_scale: float = 0.02
    """Lower limit on the squared-deviation scale at an open end, so that a response map still peaks at the examples."""
    max_inward_scale: float = 10.0
    """Upper limit on the squared-deviation scale from a word's mean toward the environment's mean."""
    min_separation_std: float = 0.9
    """Offset from the environment's mean above which membership falls more steeply toward that mean."""
    membership_exponent: int = 3
    """The n in membership = 1 / (1 + distance ** n)."""
    confident_membership: float = 0.7
    """An example below this membership, or a negative example above its complement, is applied as an exception."""
    same_example_distance: float = 0.1
    """Distance below which two examples count as the same point."""

    # Predicate classification
    log_likelihood_weight: float = 0.27
    """Weight of each feature's log-likelihood. It is below 1 because the features are correlated."""
    student_t_degrees_of_freedom: float = 5.0
    variance_floor_fraction: float = 0.15
    """Fraction of the environment's variance that is added to a word's variance."""
    pair_prior_weight: float = 25.0
    """Pseudo-count that smooths the word counts of one class pair."""
    similar_pairs_prior_weight: float = 60.0
    """Pseudo-count that smooths the word counts of similar class pairs."""
    class_prior_weight: float = 50.0
    """Pseudo-count that smooths the word counts of one class."""
    class_evidence_exponent: float = 0.75
    """Exponent on P(word | class) / P(word)."""
    class_similarity_exponent: int = 28
    """Exponent on the Bhattacharyya coefficient of two classes' word distributions."""
    class_gaussian_prior_weights: tuple[float, float, float] = (30.0, 30.0, 12.0)
    """Weight of a word's Gaussian against its examples with the same trajector class, landmark class, and both."""


GROUNDING_CONFIG = GroundingConfig()
