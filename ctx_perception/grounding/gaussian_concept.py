"""Models a word as a diagonal Gaussian whose features are weighted by their KL divergence from the environment."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ctx_perception.grounding.concept_statistics import ConceptStatistics
from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.grounding.features.feature_spaces import FeatureSpace
from ctx_perception.grounding.moments import Moments, compute_kl_divergence
from ctx_perception.scene import Array

MEMBERSHIP_THRESHOLD = 0.5
"""The threshold T of Eq. 10."""
DEPTH_FEATURES = ("range", "further", "depth_gap")

FeatureLookup = Callable[[str], Array]
"""Returns a feature's values, given its name. NaN marks a value that could not be measured."""


def estimate_environment(space: FeatureSpace, observed_environment: Moments) -> Moments:
    """Return E of Eq. 13, which substitutes for negative examples.

    Args:
        observed_environment: The pooled environment moments of all examples. They are merged with the prior.
    """
    prior = Moments.from_gaussian(
        space.columns["mean"], space.columns["environment_std"] ** 2, GROUNDING_CONFIG.environment_prior_weight
    )
    return prior + observed_environment.clip_weight(GROUNDING_CONFIG.max_environment_weight)


class GaussianConcept:
    """The membership function of one attribute or relation word.

    Attributes:
        gaussian: W of Eq. 13, with its variances shrunk toward the prior `concept_std`.
        environment: E of Eq. 13.
        divergences: Each feature's KL divergence from the environment (Eq. 16).
        weighted_divergences: `divergences` multiplied by the attention on each feature's domain.
        weights: Each feature's weight in the distance, 0 to 1.
    """

    def __init__(self, statistics: ConceptStatistics, observed_environment: Moments, has_depth: bool = True) -> None:
        """Fit the concept.

        Args:
            observed_environment: The pooled environment moments of all examples.
            has_depth: If False, `DEPTH_FEATURES` get weight 0 and the other features share the attention.
        """
        self.space, observed = statistics.space, statistics.moments
        columns = self.space.columns
        self.environment = environment = estimate_environment(self.space, observed_environment)
        scatter = (
            observed.weight * observed.variance + GROUNDING_CONFIG.concept_prior_weight * columns["concept_std"] ** 2
        )
        self.gaussian = Moments(
            observed.weight,
            observed.mean,
            scatter / (np.maximum(observed.weight - 1, 0) + GROUNDING_CONFIG.concept_prior_weight),
        )

        # A variance above the environment's is uninformative, although it would increase the divergence.
        clipped = Moments(observed.weight, observed.mean, np.minimum(self.gaussian.variance, environment.variance))
        is_usable = (observed.weight > 0) & (has_depth | ~np.isin(self.space.names, DEPTH_FEATURES))
        self.divergences = is_usable * (compute_kl_divergence(clipped, environment) + 1e-9)
        uncertainty = np.clip(
            GROUNDING_CONFIG.small_sample_count / observed.weight.max(initial=1),
            GROUNDING_CONFIG.min_sample_uncertainty,
            1,
        )
        attention = self._compute_attention(observed.weight, uncertainty)
        self.weighted_divergences = attention * self.divergences
        weights = self.weighted_divergences / (self.divergences + uncertainty * GROUNDING_CONFIG.half_weight_divergence)
        self.weights = np.where(weights >= GROUNDING_CONFIG.min_relative_feature_weight * weights.max(), weights, 0)

        # Squared deviations are scaled asymmetrically: inward is toward the environment's mean, outward away from it.
        self._z_scores = (observed.mean - environment.mean) / np.sqrt(environment.variance)
        self._outward_scales = np.maximum(
            1 / (1 + (self._z_scores / columns["open_end_threshold"]) ** 8), GROUNDING_CONFIG.min_outward_scale
        )
        self._distance_unit = self.space.half_membership_distance * np.sqrt(self.weights.sum() * self.weights.max())
        self._has_open_end = self._outward_scales < 0.9
        self._inward_scales = np.ones(len(self.weights))
        is_separated = self._has_open_end | (np.abs(self._z_scores) > GROUNDING_CONFIG.min_separation_std)
        if self.space.boundary_fraction and is_separated[self.weighted_divergences.argmax()]:
            boundary = observed.mean + self.space.boundary_fraction * is_separated * (environment.mean - observed.mean)
            boundary_distance = np.clip(
                self._compute_distance(self._make_point_lookup(boundary), observed.mean),
                1 / GROUNDING_CONFIG.max_inward_scale,
                1,
            )
            self._inward_scales[is_separated] = 1 / boundary_distance
        self._positive_exceptions: list[Array] = []
        self._negative_exceptions: list[Array] = []
        self._select_exceptions(statistics)

    def compute_membership(self, get_feature: FeatureLookup) -> Array:
        """Return the membership degree, 0 to 1, of each point in `get_feature`. This replaces Eq. 15."""
        distances = [self._compute_distance(get_feature, self.gaussian.mean, is_asymmetric=True)]
        distances += [
            self._compute_distance(get_feature, point, use_prior_variance=True) for point in self._positive_exceptions
        ]
        membership = 1 / (1 + _compute_minimum(distances) ** GROUNDING_CONFIG.membership_exponent)
        if self._negative_exceptions:
            # Suppress membership wherever a negative example is about as near as the nearest positive one, or nearer.
            positive_distance, negative_distance = (
                _compute_minimum([self._compute_distance(get_feature, point) for point in points])
                for points in (self._positive_points, self._negative_exceptions)
            )
            margin = (positive_distance - negative_distance) / GROUNDING_CONFIG.same_example_distance + 0.5
            membership = membership * np.exp(-np.logaddexp(0, np.minimum(3 * margin, 30)))
        return membership

    def compute_ranking_score(self, get_feature: FeatureLookup) -> Array:
        """Return a score that orders points for "bigger" or "leftmost", in environment standard deviations.

        Unlike membership, the score does not saturate.
        """
        if not self.is_open_ended:
            return -np.sqrt(self._compute_distance(get_feature, self.gaussian.mean))
        environment_std = np.sqrt(self.environment.variance)
        slopes = self.weights * self._z_scores * (1 - self._outward_scales)
        terms = (
            slopes[index]
            / environment_std[index]
            * np.nan_to_num(get_feature(self.space.names[index]) - self.environment.mean[index])
            for index in np.flatnonzero(slopes)
        )
        return sum(terms, np.zeros(())) / np.abs(slopes).sum()

    @property
    def is_open_ended(self) -> bool:
        """Whether membership stays high beyond the examples along the dominant feature, as for "big"."""
        return bool(self._has_open_end[self.weighted_divergences.argmax()])

    @property
    def domain(self) -> str:
        """The domain of the feature with the largest weighted divergence."""
        return self.space.features[self.weighted_divergences.argmax()].domain

    def get_feature_weight(self, feature_name: str) -> float:
        """Return the feature's entry in `weights`."""
        return float(self.weights[self.space.names.index(feature_name)])

    def is_dominant_topic(self, topic: str) -> bool:
        """Return whether a feature of `topic` has at least 75% of the largest weight."""
        return bool(self.weights[self.space.columns["topic"] == topic].max(initial=0) >= 0.75 * self.weights.max())

    def compute_point_membership(self, point: Array) -> float:
        """Return the membership degree of one feature vector, ordered as `space.names`."""
        return float(self.compute_membership(self._make_point_lookup(point)))

    def _compute_attention(self, example_counts: Array, uncertainty: float) -> Array:
        """Return the attention, 0 to 1, on each feature's domain.

        One example is as specific in position as in color, so a domain outside `default_domains` needs several.
        """
        domains = self.space.columns["domain"]
        is_default = np.isin(domains, self.space.default_domains)
        confidence = np.where(is_default, 1, np.clip((example_counts - 1) * 0.8, 0, 1))
        feature_evidence = self.space.columns["prior_weight"] * np.minimum(
            self.divergences, self.space.max_feature_evidence
        )
        evidence = (domains[:, None] == domains) @ (confidence * feature_evidence)
        evidence = np.minimum(evidence, np.where(domains == "texture", self.space.max_texture_evidence, np.inf))
        exponent = np.interp(
            uncertainty, (GROUNDING_CONFIG.min_sample_uncertainty, 1), self.space.attention_exponents[::-1]
        )
        min_attention = is_default * np.interp(evidence, self.space.attention_floor_evidence_range, (0, 1))
        return np.maximum((evidence / evidence.max()) ** exponent, min_attention)

    def _select_exceptions(self, statistics: ConceptStatistics) -> None:
        """Select the stored examples that the Gaussian misclassifies, so that each lesson takes effect immediately.

        Where a positive and a negative example coincide, the later one has priority.
        """
        examples = [*statistics.recent_examples, *statistics.outliers]
        self._positive_points = [self.gaussian.mean, *(point for _, point in examples)]
        for _, point in examples:
            if self.compute_point_membership(point) < GROUNDING_CONFIG.confident_membership:
                self._positive_exceptions.append(point)

        def is_superseded(lesson_number: int, negative_point: Array) -> bool:
            later_points = (point for example_number, point in examples if example_number > lesson_number)
            return any(
                self._compute_distance(self._make_point_lookup(point), negative_point)
                < GROUNDING_CONFIG.same_example_distance
                for point in later_points
            )

        negative_points = (
            point for lesson_number, point in statistics.negative_examples if not is_superseded(lesson_number, point)
        )
        self._negative_exceptions = [
            point
            for point in negative_points
            if self.compute_point_membership(point) > 1 - GROUNDING_CONFIG.confident_membership
        ]

    def _compute_distance(
        self, get_feature: FeatureLookup, center: Array, is_asymmetric: bool = False, use_prior_variance: bool = False
    ) -> Array:
        """Return the weighted Cauchy loss of each point from `center`, scaled to be 1 where membership is 0.5.

        Args:
            is_asymmetric: Apply the inward and outward scales.
            use_prior_variance: Normalize by the prior `concept_std` instead of the fitted variance.
        """
        distance: Array = np.zeros((), np.float32)
        loss_scale = self.space.robust_loss_scale
        variances = self.space.columns["concept_std"] ** 2 if use_prior_variance else self.gaussian.variance
        for index in np.flatnonzero(self.weights * ~np.isnan(center)):
            name = self.space.names[index]
            deviation = get_feature(name) - float(center[index])
            if name in DEPTH_FEATURES:
                deviation = np.where(
                    np.isnan(deviation), float(self.environment.mean[index] - center[index]), deviation
                )
            precision = 1 / float(variances[index] * loss_scale)
            squared_deviation = deviation * deviation
            outward_scale, inward_scale = float(self._outward_scales[index]), float(self._inward_scales[index])
            if is_asymmetric and inward_scale - outward_scale > 0.01:
                is_outward = deviation > 0 if self._z_scores[index] > 0 else deviation < 0
                squared_deviation = squared_deviation * (
                    is_outward * np.float32(outward_scale - inward_scale) + np.float32(inward_scale)
                )
            loss = np.log(1 + squared_deviation * precision)  # NumPy's log1p is several times slower on most CPUs.
            distance = distance + float(self.weights[index] * loss_scale / self._distance_unit) * loss
        return distance

    def _make_point_lookup(self, point: Array) -> FeatureLookup:
        """Return a lookup for one feature vector. NaN is imputed with the word's mean, so it carries no penalty."""
        return dict(
            zip(self.space.names, np.where(np.isnan(point), self.gaussian.mean, point), strict=True)
        ).__getitem__


def _compute_minimum(distances: list[Array]) -> Array:
    return functools.reduce(np.minimum, distances)
