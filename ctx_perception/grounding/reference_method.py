"""Implements the grounding paper's method as published, for comparison.

Eq. 15 has the minus sign that the paper omits, and Eq. 7 is a mean.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ctx_perception.common.lessons import Measurement
from ctx_perception.grounding.concept_statistics import ConceptStatistics
from ctx_perception.grounding.features import color, motion, texture
from ctx_perception.grounding.features.feature_spaces import Feature, FeatureSpace
from ctx_perception.grounding.gaussian_concept import FeatureLookup, GaussianConcept
from ctx_perception.grounding.grid import compute_weighted_moments
from ctx_perception.grounding.moments import Moments, compute_kl_divergence
from ctx_perception.grounding.scene_features import SceneFeatures
from ctx_perception.scene import Array, SceneObject

VARIANCE_FLOOR = 1e-3
"""Added to each variance, because Eq. 15 and 16 divide by it and the flow of a still image has zero variance."""
_GABOR_FEATURE_NAMES = [
    f"gabor_{scale}_{angle}" for scale in texture.GABOR_SCALES for angle in texture.GABOR_ANGLES_DEG
]
_TOPIC_BY_FEATURE = {
    "L": "lightness",
    "a": "colour",
    "b": "colour",
    "column": "position from left to right",
    "row": "height in the picture",
    "flow_magnitude": "speed",
    "flow_angle": "direction of motion",
    **dict.fromkeys(_GABOR_FEATURE_NAMES, "texture"),
}


def _make_feature_space(topics: dict[str, str]) -> FeatureSpace:
    return FeatureSpace(tuple(Feature(name, topic, topic, 0.0, 1.0, 1.0) for name, topic in topics.items()))


ATTRIBUTE_SPACE = _make_feature_space(_TOPIC_BY_FEATURE)
RELATION_SPACE = _make_feature_space(
    {f"delta_{name}": f"the difference in {topic}" for name, topic in _TOPIC_BY_FEATURE.items()}
    | {f"squared_{name}": f"the squared difference in {topic}" for name, topic in _TOPIC_BY_FEATURE.items()}
)


def compute_relation_planes(
    planes: dict[str, Array], landmark_means: dict[str, Array] | dict[str, float]
) -> dict[str, Array]:
    """Return each plane's difference from its mean over the landmark, and the square of that difference (Eq. 11)."""
    deltas = {name: plane - landmark_means[name] for name, plane in planes.items()}
    return {f"delta_{name}": delta for name, delta in deltas.items()} | {
        f"squared_{name}": delta**2 for name, delta in deltas.items()
    }


class ReferenceConcept(GaussianConcept):
    """The paper's concept model: W and E are moments of pixels, with no priors and no negative examples."""

    def __init__(self, statistics: ConceptStatistics, observed_environment: Moments, has_depth: bool = True) -> None:
        self.space = statistics.space
        self.gaussian, self.environment = (
            Moments(moments.weight, moments.mean, moments.variance + VARIANCE_FLOOR)
            for moments in (statistics.moments, observed_environment)
        )
        self.divergences = compute_kl_divergence(self.gaussian, self.environment) * (statistics.moments.weight > 0)
        self.weights = self.weighted_divergences = self.divergences

    def compute_ranking_score(self, get_feature: FeatureLookup) -> Array:
        """Return the exponent of Eq. 15."""
        scales = self.weights / np.sqrt(self.gaussian.variance)
        terms = (
            scales[index] * np.abs(get_feature(self.space.names[index]) - self.gaussian.mean[index])
            for index in np.flatnonzero(scales > 1e-9)
        )
        return -(sum(terms, np.zeros(())) ** 2)

    @property
    def is_open_ended(self) -> bool:
        """Always False: Eq. 15 is symmetric about the mean."""
        return False


class ReferenceSceneFeatures(SceneFeatures):
    """The paper's per-pixel features. The k of Eq. 15 normalizes the maximum response in the image to 1."""

    def compute_memberships(
        self, concept: GaussianConcept, objects: Sequence[SceneObject], landmark: SceneObject | None = None
    ) -> Array:
        """Return Eq. 15 at each object's mean features or, for a relation, the field's mean over each object."""
        if landmark is not None:
            field = self.compute_field(concept, landmark)
            return np.array(
                [np.average(field, weights=self._make_object_field(scene_object)) for scene_object in objects]
            )
        peak = concept.compute_ranking_score(self._planes.__getitem__).max()
        return np.exp(np.minimum(self.compute_ranking_scores(concept, objects) - peak, 0))

    def compute_field(self, concept: GaussianConcept, landmark: SceneObject | None = None) -> Array:
        """Return Eq. 15 at each grid pixel."""
        exponents = concept.compute_ranking_score(self._compute_planes(landmark).__getitem__) + np.zeros(
            self.grid.shape
        )
        return np.exp(exponents - exponents.max())

    def make_feature_lookup(
        self, objects: Sequence[SceneObject], landmark: SceneObject | None, group_center: Sequence[float] = (0.5, 0.5)
    ) -> FeatureLookup:
        """Return a lookup of each object's mean features (Eq. 7). `group_center` is ignored."""
        planes, fields = self._compute_planes(landmark), list(map(self._make_object_field, objects))
        return lambda name: np.array([compute_weighted_moments(planes[name], field)[0] for field in fields])

    def measure_object(self, scene_object: SceneObject, landmark: SceneObject | None = None) -> Measurement:
        """Return the moments of the object's pixels, with the other pixels as the environment."""
        return self._measure_field(self._compute_planes(landmark), self._make_object_field(scene_object))

    def measure_image_center(self) -> Measurement:
        """Return the center-weighted moments of a weakly labeled image (Section 4.3)."""
        return self._measure_field(self._planes, self.grid.make_center_field())

    def _measure_field(self, planes: dict[str, Array], field: Array) -> Measurement:
        """Return the word's moments weighted by `field`, and the environment's by `1 - field` (Algorithms 1 and 2)."""
        object_moments = {name: compute_weighted_moments(plane, field) for name, plane in planes.items()}
        environment = {
            name: compute_weighted_moments(plane, 1 - field) for name, plane in planes.items() if field.min() < 1
        }
        point, variances = (
            {name: moments[moment_index] for name, moments in object_moments.items()} for moment_index in (0, 1)
        )
        return Measurement(point, environment, variances, float(field.mean()), float(1 - field.mean()))

    def _make_object_field(self, scene_object: SceneObject) -> Array:
        """Return the object's indicator field (Eq. 14)."""
        field = np.zeros(self.grid.shape)
        window, mask = self.grid.compute_footprint(scene_object, radius=np.inf)
        field[window] = mask
        return field

    def _compute_planes(self, landmark: SceneObject | None) -> dict[str, Array]:
        if landmark is None:
            return self._planes
        field = self._make_object_field(landmark)
        return compute_relation_planes(
            self._planes, {name: compute_weighted_moments(plane, field)[0] for name, plane in self._planes.items()}
        )

    @cached_property
    def _planes(self) -> dict[str, Array]:
        (width, height), previous_frame = self.scene.size, self._get_previous_frame()
        flow = np.zeros((*self.grid.shape, 2))
        if previous_frame:
            flow = (
                motion.compute_optical_flow(self._downsampled_image, self.grid.resample_image(previous_frame.image))
                * width
                / self.grid.shape[1]
            )
        lab = color.to_cielab(self._downsampled_image)
        values = [
            *lab,
            (self.grid.x - 0.5) * width,
            (self.grid.y - 0.5) * height,
            np.hypot(flow[..., 0], flow[..., 1]),
            np.arctan2(flow[..., 1], flow[..., 0]),
            *texture.compute_gabor_energies(lab[0]).reshape(-1, *self.grid.shape),
        ]
        return dict(zip(_TOPIC_BY_FEATURE, values, strict=True))
