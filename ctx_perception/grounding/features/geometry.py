"""Computes resolution-independent features of boxes, alone and relative to a landmark."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.scene import Array, SceneObject


class BoxExtents(NamedTuple):
    """Box centers and sizes in pixels, and depths in meters or NaN. The arrays must be mutually broadcastable."""

    x: Array
    y: Array
    width: Array
    height: Array
    depth: Array

    @classmethod
    def from_boxes(cls, corners: boxes.Boxes) -> BoxExtents:
        """Return the extents of (x1, y1, x2, y2) boxes, with NaN depths."""
        x1, y1, x2, y2 = boxes.as_array(corners).T
        return cls((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, np.full(len(x1), np.nan))

    @classmethod
    def from_objects(cls, objects: Sequence[SceneObject]) -> BoxExtents:
        """Return the extents of `objects`. The depth of an object without a position is NaN."""
        depths = np.array([scene_object.position[2] if scene_object.position else np.nan for scene_object in objects])
        return cls.from_boxes([scene_object.box for scene_object in objects])._replace(depth=depths)

    @property
    def mean_size_px(self) -> Array:
        """The geometric mean of width and height."""
        return np.sqrt(self.width * self.height)


def compute_box_features(
    extents: BoxExtents, image_size: tuple[int, int], group_center: Sequence[float] = (0.5, 0.5)
) -> dict[str, Array]:
    """Return the position, size and shape features, by feature name.

    Args:
        image_size: (width, height) in pixels.
        group_center: (x, y) from which "off_centre" is measured, as fractions of `image_size`.
    """
    x, y, width, height = (
        extents.x / image_size[0],
        extents.y / image_size[1],
        extents.width / image_size[0],
        extents.height / image_size[1],
    )
    return {
        "x": x,
        "left_edge": x - width / 2,
        "right_edge": x + width / 2,
        "y": y,
        "top_edge": y - height / 2,
        "bottom_edge": y + height / 2,
        "off_centre": np.hypot(
            x - group_center[0], GROUNDING_CONFIG.off_center_vertical_weight * (y - group_center[1])
        ),
        "size": np.log(width * height) / 2,
        "tallness": np.log(extents.height / extents.width),
    }


class RelationFeatures:
    """A `FeatureLookup` for trajectors relative to a landmark (after Eq. 11). Each feature is computed on first use.

    Offsets are normalized by the mean size of the two boxes, so that a word is independent of the landmark's size.
    The public properties are named as the features of `RELATION_SPACE`, which are keys in stored lessons.
    """

    def __init__(
        self,
        trajector: BoxExtents,
        landmark: BoxExtents,
        image_diagonal_px: Array | float,
        focal_length_px: float = np.nan,
    ) -> None:
        self._trajector, self._landmark, self._image_diagonal_px, self._focal_length_px = (
            trajector,
            landmark,
            image_diagonal_px,
            focal_length_px,
        )
        self._dx, self._dy = trajector.x - landmark.x, trajector.y - landmark.y
        self._mean_width, self._mean_height = (
            (trajector.width + landmark.width) / 2,
            (trajector.height + landmark.height) / 2,
        )
        self._mean_size = (trajector.mean_size_px + landmark.mean_size_px) / 2

    def __call__(self, feature_name: str) -> Array:
        return getattr(self, feature_name)

    @cached_property
    def rightness(self) -> Array:
        """The x component of the unit vector from the landmark's center to the trajector's."""
        return self._dx / self._center_distance

    @cached_property
    def lowness(self) -> Array:
        """The y component of that unit vector, positive downward."""
        return self._dy / self._center_distance

    @cached_property
    def abreast(self) -> Array:
        """1 if the boxes are side by side, and 0 if one is directly above the other."""
        return self.rightness**2

    @cached_property
    def clear_right(self) -> Array:
        """The horizontal offset over the mean width, saturating at -1 and 1."""
        return np.tanh(1.5 * self._dx / self._mean_width)

    @cached_property
    def clear_below(self) -> Array:
        """The vertical offset over the mean height, saturating at -1 and 1."""
        return np.tanh(1.5 * self._dy / self._mean_height)

    @cached_property
    def base_drop(self) -> Array:
        """As `clear_below`, for the offset of the bottom edges."""
        return np.tanh(1.5 * (self._dy + (self._trajector.height - self._landmark.height) / 2) / self._mean_height)

    @cached_property
    def top_drop(self) -> Array:
        """As `clear_below`, for the offset of the top edges."""
        return np.tanh(1.5 * (self._dy - (self._trajector.height - self._landmark.height) / 2) / self._mean_height)

    @cached_property
    def separation(self) -> Array:
        """The log distance between the centers, relative to the mean size."""
        return np.log(self._center_distance / self._mean_size + 0.3)

    @cached_property
    def gap(self) -> Array:
        """The log distance between the centers, with x relative to the mean width and y to the mean height."""
        return np.log(np.sqrt((self._dx / self._mean_width) ** 2 + (self._dy / self._mean_height) ** 2) + 0.5)

    @cached_property
    def span(self) -> Array:
        """The log distance between the centers, relative to the image diagonal."""
        return np.log(np.sqrt(self._dx**2 + self._dy**2) / self._image_diagonal_px + 0.1)

    @cached_property
    def alignment(self) -> Array:
        """The horizontal overlap, as a fraction of the narrower box's width."""
        return np.clip(
            (self._mean_width - np.abs(self._dx)) / np.minimum(self._trajector.width, self._landmark.width), 0, 1
        )

    @cached_property
    def inside(self) -> Array:
        """The intersection area, as a fraction of the trajector's area."""
        return self._intersection_area / self._trajector.mean_size_px**2

    @cached_property
    def around(self) -> Array:
        """The intersection area, as a fraction of the landmark's area."""
        return self._intersection_area / self._landmark.mean_size_px**2

    @cached_property
    def size_ratio(self) -> Array:
        """The log ratio of trajector size to landmark size, saturating at -1 and 1."""
        return np.tanh(0.7 * np.log(self._trajector.mean_size_px / self._landmark.mean_size_px))

    @staticmethod
    def invert_size_ratio(size_ratio: float) -> float:
        """Return the ratio of trajector size to landmark size at which the feature equals `size_ratio`."""
        return float(np.exp(np.arctanh(np.clip(size_ratio, -0.99, 0.99)) / 0.7))

    @cached_property
    def further(self) -> Array:
        """The log ratio of trajector depth to landmark depth, saturating at -1 and 1."""
        return np.tanh(GROUNDING_CONFIG.log_depth_ratio_gain * np.log(self._trajector.depth / self._landmark.depth))

    @cached_property
    def depth_gap(self) -> Array:
        """The log of 1 + the absolute depth difference over the mean metric size."""
        mean_size_m = (
            (self._trajector.mean_size_px * self._trajector.depth + self._landmark.mean_size_px * self._landmark.depth)
            / 2
            / self._focal_length_px
        )
        return np.log1p(np.abs(self._trajector.depth - self._landmark.depth) / mean_size_m)

    @cached_property
    def _center_distance(self) -> Array:
        """Regularized to be positive, so that the direction features fall to 0 at the landmark's center."""
        return np.sqrt(self._dx**2 + self._dy**2 + (0.2 * self._mean_size) ** 2)

    @cached_property
    def _intersection_area(self) -> Array:
        intersection_height = np.clip(
            self._mean_height - np.abs(self._dy), 0, np.minimum(self._trajector.height, self._landmark.height)
        )
        return self.alignment * np.minimum(self._trajector.width, self._landmark.width) * intersection_height


def make_between_landmark(first: SceneObject, second: SceneObject) -> SceneObject:
    """Return one landmark that spans the two objects' centers, and is at least their mean width and height."""
    extents = BoxExtents.from_objects([first, second])
    center = np.array([extents.x.mean(), extents.y.mean()])
    half_size = np.maximum([np.ptp(extents.x), np.ptp(extents.y)], [extents.width.mean(), extents.height.mean()]) / 2
    position = tuple(np.mean([first.position, second.position], axis=0)) if first.position and second.position else None
    return SceneObject(boxes.as_box([*(center - half_size), *(center + half_size)]), position=position)
