"""Measures the features of `feature_spaces` in one scene, and evaluates concepts on its objects and pixels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import cv2
import numpy as np

from ctx_perception.common.lessons import Measurement
from ctx_perception.common.scene_buffer import PreviousFrame
from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.grounding.features import color, geometry, motion, texture
from ctx_perception.grounding.features.feature_spaces import ATTRIBUTE_SPACE, RELATION_SPACE
from ctx_perception.grounding.features.geometry import BoxExtents, RelationFeatures
from ctx_perception.grounding.gaussian_concept import DEPTH_FEATURES, FeatureLookup, GaussianConcept
from ctx_perception.grounding.grid import WORKING_SIZE_PX, Grid, compute_weighted_moments
from ctx_perception.scene import Array, Scene, SceneObject

SURFACE_DOMAINS = {
    feature.name: feature.domain
    for feature in ATTRIBUTE_SPACE.features
    if feature.domain in ("colour", "texture", "motion")
}
"""The domain of each feature that is computed from pixel values, by feature name."""


class SceneFeatures:
    """The features of one scene, each computed on first use.

    A method with a `landmark` argument evaluates a relation if one is given, and an attribute otherwise.
    """

    def __init__(self, scene: Scene, get_previous_frame: Callable[[], PreviousFrame | None] = lambda: None) -> None:
        self.scene, self.grid, self._get_previous_frame = scene, Grid(scene.size), get_previous_frame

    def compute_memberships(
        self, concept: GaussianConcept, objects: Sequence[SceneObject], landmark: SceneObject | None = None
    ) -> Array:
        """Return each object's membership degree in `concept`, 0 to 1."""
        return concept.compute_membership(self.make_feature_lookup(objects, landmark)) + np.zeros(len(objects))

    def compute_ranking_scores(
        self,
        concept: GaussianConcept,
        objects: Sequence[SceneObject],
        landmark: SceneObject | None = None,
        group_center: Sequence[float] = (0.5, 0.5),
    ) -> Array:
        """Return each object's ranking score for `concept`.

        Args:
            group_center: (x, y) of the center of the compared objects, as fractions of the image size.
        """
        return concept.compute_ranking_score(self.make_feature_lookup(objects, landmark, group_center)) + np.zeros(
            len(objects)
        )

    def estimate_depth_scores_from_size(
        self, concept: GaussianConcept, objects: Sequence[SceneObject]
    ) -> Array | float:
        """Return ranking scores for a scene without depth: among similar objects, the nearer one appears larger.

        The result is 0.0 if the concept's domain is not depth.
        """
        if concept.domain != "depth":
            return 0.0
        log_sizes = self.make_feature_lookup(objects, None)("size")
        return (
            np.sign(concept.gaussian.mean[ATTRIBUTE_SPACE.names.index("range")])
            * (log_sizes.mean() - log_sizes)
            * GROUNDING_CONFIG.size_depth_cue_gain
        )

    def compute_field(self, concept: GaussianConcept, landmark: SceneObject | None = None) -> Array:
        """Return the membership degree at each grid pixel (Eq. 9).

        For a relation, it is the membership of a probe: a hypothetical trajector centered on that pixel.
        """
        if landmark is None:
            return concept.compute_membership(self._get_feature_plane)
        extents = BoxExtents(*(np.float32(values[0]) for values in BoxExtents.from_objects([landmark])))  # type: ignore[arg-type]
        scale = GROUNDING_CONFIG.default_probe_scale
        if max(map(concept.get_feature_weight, ("size_ratio", "inside", "around"))) > 0.1 * concept.weights.max():
            scale = RelationFeatures.invert_size_ratio(concept.gaussian.mean[RELATION_SPACE.names.index("size_ratio")])
        probes = self._pixel_extents._replace(width=scale * extents.width, height=scale * extents.height)
        width, height = self.scene.size
        min_landmark_size = GROUNDING_CONFIG.coarse_field_min_landmark_fraction * max(self.scene.size)
        is_large = min(extents.width, extents.height) >= min_landmark_size
        if not is_large or self.scene.depth is not None:
            return concept.compute_membership(self._make_relation_features(probes, extents))
        coarse_grid = Grid(self.scene.size, WORKING_SIZE_PX // 2)
        field = concept.compute_membership(
            self._make_relation_features(probes._replace(x=coarse_grid.x * width, y=coarse_grid.y * height), extents)
        )
        return cv2.resize(field + np.zeros(coarse_grid.shape, np.float32), self.grid.shape[::-1])

    def make_feature_lookup(
        self, objects: Sequence[SceneObject], landmark: SceneObject | None, group_center: Sequence[float] = (0.5, 0.5)
    ) -> FeatureLookup:
        """Return a lookup that gives one value per object. See `compute_ranking_scores` for `group_center`."""
        extents = BoxExtents.from_objects(objects)
        if landmark is not None:
            return self._make_relation_features(extents, BoxExtents.from_objects([landmark]))
        values = geometry.compute_box_features(extents, self.scene.size, group_center) | {
            "range": self._compute_relative_depth(extents.depth)
        }

        def get_feature(name: str) -> Array:
            if name not in values:
                values.update(self._compute_surface_medians(SURFACE_DOMAINS[name], objects))
            return values[name]

        return get_feature

    def measure_object(self, scene_object: SceneObject, landmark: SceneObject | None = None) -> Measurement:
        """Return the measurement of one example.

        Its environment is the pixels outside its box for a surface feature, and the other objects otherwise.
        """
        space = ATTRIBUTE_SPACE if landmark is None else RELATION_SPACE
        get_object_feature = self.make_feature_lookup([scene_object], landmark)
        point = {name: value for name in space.names if not math.isnan(value := float(get_object_feature(name)[0]))}
        excluded_boxes = (scene_object.box, landmark and landmark.box)
        get_environment_feature = self.make_feature_lookup(
            [other for other in self.scene.objects if other.box not in excluded_boxes], landmark
        )
        is_outside = np.ones(self.grid.shape, bool)
        is_outside[self.grid.get_window(scene_object.box)] = False
        samples = {
            name: self._get_feature_plane(name)[is_outside]
            if name in SURFACE_DOMAINS
            else get_environment_feature(name)
            for name in point
            if name not in DEPTH_FEATURES
        }
        return Measurement(
            point,
            {name: (float(values.mean()), float(values.var())) for name, values in samples.items() if values.size},
        )

    def measure_image_center(self) -> Measurement:
        """Return the measurement of a weakly labeled image: center-weighted medians of color and texture only."""
        field = self.grid.make_center_field()[::3, ::3]  # A ninth of the pixels gives the same statistics.
        planes = {name: plane[::3, ::3] for name, plane in (self._color_planes | self._texture_planes).items()}
        sort_orders = {name: np.argsort(plane, axis=None) for name, plane in planes.items()}
        median_ranks = {
            name: np.searchsorted(field.flat[order].cumsum(), field.sum() / 2) for name, order in sort_orders.items()
        }
        medians = {name: float(plane.flat[sort_orders[name][median_ranks[name]]]) for name, plane in planes.items()}
        environment = {name: compute_weighted_moments(plane, 1 - field) for name, plane in planes.items()}
        return Measurement(medians, environment)

    def _make_relation_features(self, trajectors: BoxExtents, landmark: BoxExtents) -> RelationFeatures:
        focal_length_px = math.nan if self.scene.intrinsics is None else float(self.scene.intrinsics[0, 0])
        return RelationFeatures(trajectors, landmark, math.hypot(*self.scene.size), focal_length_px)

    def _compute_surface_medians(self, domain: str, objects: Sequence[SceneObject]) -> dict[str, Array]:
        """Return Eq. 7 with the median in place of the mean, for robustness to background pixels in the box."""
        planes = self._get_surface_planes(domain)
        medians = np.empty((len(planes), len(objects)))
        for column, scene_object in enumerate(objects):
            window, mask = self.grid.compute_footprint(scene_object)
            if domain == "motion":
                mask = planes["speed"][window] >= np.quantile(
                    planes["speed"][window], 1 - GROUNDING_CONFIG.moving_pixel_fraction
                )
            sorted_values = np.sort([plane[window][mask] for plane in planes.values()])
            medians[:, column] = sorted_values[:, sorted_values.shape[1] // 2]
        return dict(zip(planes, medians, strict=True))

    def _get_surface_planes(self, domain: str) -> dict[str, Array]:
        if domain == "colour":
            return self._color_planes
        return self._texture_planes if domain == "texture" else self._motion_planes

    def _get_feature_plane(self, name: str) -> Array:
        if name in SURFACE_DOMAINS:
            return self._get_surface_planes(SURFACE_DOMAINS[name])[name]
        if name in ("size", "tallness"):
            return self._render_object_feature(name)
        if name == "range":
            return self._compute_relative_depth(self._pixel_extents.depth)
        return self._position_planes[name]

    def _render_object_feature(self, name: str) -> Array:
        """Return the feature of the smallest object that covers each pixel, or its prior mean where none does."""
        plane = np.full(self.grid.shape, ATTRIBUTE_SPACE.features[ATTRIBUTE_SPACE.names.index(name)].mean, np.float32)
        get_feature = self.make_feature_lookup(self.scene.objects, None)
        for index in np.argsort(-get_feature("size")):
            plane[self.grid.get_window(self.scene.objects[index].box)] = get_feature(name)[index]
        return plane

    def _compute_relative_depth(self, depth: Array) -> Array:
        """Return the log ratio of `depth` to the median depth of the scene's objects, or NaN if none has a depth."""
        object_depths = [scene_object.position[2] for scene_object in self.scene.objects if scene_object.position]
        return np.log(depth / (float(np.median(object_depths)) if object_depths else math.nan))

    @cached_property
    def _pixel_extents(self) -> BoxExtents:
        """A box at each grid pixel, a tenth of the image in width and height."""
        depth: Array = np.full((), np.nan, np.float32)
        if self.scene.depth is not None:
            depth = cv2.resize(self.scene.depth, self.grid.shape[::-1], interpolation=cv2.INTER_NEAREST)
            depth = np.where(np.isfinite(depth) & (depth > 0), depth, np.nan)
        (width, height), unit = self.scene.size, np.ones((), np.float32)
        return BoxExtents(self.grid.x * width, self.grid.y * height, unit * width / 10, unit * height / 10, depth)

    @cached_property
    def _position_planes(self) -> dict[str, Array]:
        return geometry.compute_box_features(self._pixel_extents, self.scene.size)

    @cached_property
    def _downsampled_image(self) -> Array:
        return self.grid.resample_image(self.scene.image)

    @cached_property
    def _color_planes(self) -> dict[str, Array]:
        return color.compute_color_planes(self._downsampled_image)

    @cached_property
    def _texture_planes(self) -> dict[str, Array]:
        return texture.compute_texture_planes(self._color_planes["light"])

    @cached_property
    def _motion_planes(self) -> dict[str, Array]:
        if (previous_frame := self._get_previous_frame()) is None:
            return dict.fromkeys(("speed", "rightward", "downward"), np.zeros(self.grid.shape, np.float32))
        return motion.compute_motion_planes(
            self._downsampled_image, self.grid.resample_image(previous_frame.image), previous_frame.interval_s
        )
