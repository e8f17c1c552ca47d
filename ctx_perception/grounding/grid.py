"""Defines the pixel grid on which features and fields are computed, independent of the image's resolution."""

from __future__ import annotations

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.scene import Array, Box, SceneObject

WORKING_SIZE_PX = 160
"""Length of the grid's longer edge."""

Window = tuple[slice, slice]
"""The rows and columns of a rectangle on a grid."""


class Grid:
    """The pixel grid at working resolution for an image of (width, height) `image_size`.

    Attributes:
        shape: (height, width) in grid pixels.
        x: Pixel centers as fractions of the image width, with shape (1, width).
        y: Pixel centers as fractions of the image height, with shape (height, 1).
    """

    def __init__(self, image_size: tuple[int, int], working_size_px: int = WORKING_SIZE_PX) -> None:
        width, height = images.compute_scaled_size(image_size[::-1], working_size_px)
        self.shape = height, width
        self._scale = np.tile([width / image_size[0], height / image_size[1]], 2)
        self.x = ((np.arange(width, dtype=np.float32) + 0.5) / width)[None, :]
        self.y = ((np.arange(height, dtype=np.float32) + 0.5) / height)[:, None]

    def resample_image(self, image: Array) -> Array:
        """Return `image` resized to the grid."""
        return images.resize_image(image, self.shape[::-1])

    def get_window(self, box: Box) -> Window:
        """Return the grid pixels covered by `box`, which is in image pixels."""
        return boxes.to_slices(np.array(box) * self._scale, self.shape)

    def compute_footprint(
        self, scene_object: SceneObject, radius: float = GROUNDING_CONFIG.core_radius
    ) -> tuple[Window, Array]:
        """Return the window of an object's box, and a boolean mask of the object's pixels in that window.

        Args:
            radius: Normalized radius of the ellipse that is used if the object's mask is missing or empty.
        """
        window = self.get_window(scene_object.box)
        radii = self.compute_normalized_radii(window)
        if scene_object.mask is not None and (mask := resize_mask(scene_object.mask, radii.shape)).any():
            return window, mask
        return window, radii <= max(radius, radii.min())

    def make_center_field(self) -> Array:
        """Return the object field of a weakly labeled image: a Gaussian at the image center (Section 4.3)."""
        return np.exp(-((self.x - 0.5) ** 2 + (self.y - 0.5) ** 2) / (2 * GROUNDING_CONFIG.center_field_std**2))

    @staticmethod
    def compute_normalized_radii(window: Window) -> Array:
        """Return each pixel's elliptical radius in `window`: 0 at the center and 1 at the midpoint of each edge."""
        y_offsets, x_offsets = (
            np.arange(1 - length, length, 2) / length for length in (span.stop - span.start for span in window)
        )
        return np.sqrt(y_offsets[:, None] ** 2 + x_offsets**2)

    def to_image_box(self, left: int, top: int, width: int, height: int) -> Box:
        """Convert a rectangle in grid pixels to a box in image pixels."""
        return boxes.as_box(np.array([left, top, left + width, top + height]) / self._scale)


def resize_mask(mask: Array, shape: tuple[int, ...]) -> Array:
    """Return a boolean mask resized to (height, width) `shape` by nearest-neighbor interpolation."""
    return cv2.resize(mask.astype(np.uint8), (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST) > 0


def compute_weighted_moments(plane: Array, field: Array) -> tuple[float, float]:
    """Return the mean (Eq. 7) and variance of the feature values in `plane`, weighted by `field`."""
    values = np.broadcast_to(plane, field.shape).astype(np.float64)
    mean = np.average(values, weights=field)
    return float(mean), float(np.average((values - mean) ** 2, weights=field))
