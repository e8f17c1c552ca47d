"""Computes the optical flow between consecutive thumbnails, and the change that the flow does not explain."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.scene import Array, Box, Image
from ctx_perception.tracking.config import TRACKING_CONFIG
from ctx_perception.tracking.thumbnail import Thumbnail

_CLOSING_KERNEL, _DILATION_KERNEL = np.ones((3, 3), np.uint8), np.ones((7, 7), np.uint8)


class OpticalFlow:
    """Dense flow from `source` to `target`. Its maps have one value per cell (thumbnail pixel) of `source`.

    Attributes:
        residual: The intensity difference (0 to 255) of each cell after motion compensation.
        abrupt_change_box: The largest high-residual region that had no such change in the last few flows up to
            `previous_flow`, in image pixels, or None. It indicates that an object has appeared or disappeared.
    """

    def __init__(self, source: Thumbnail, target: Thumbnail, previous_flow: OpticalFlow | None) -> None:
        height, width = target.pixels.shape[:2]
        self._image_size = target.image_size
        self._cell_size_px = np.tile(np.divide(target.image_size, (width, height)), 2)
        flow = images.compute_optical_flow(source.grayscale, target.grayscale, full_resolution=False)
        self._displacements = images.resize_image(flow, (width, height)) / 2
        self._source_pixels, self._coordinates = source.pixels, _create_coordinate_grid(width, height)
        compensated_pixels = cv2.remap(
            target.pixels, self._coordinates + self._displacements, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        self.residual, frame_difference = (
            _compute_difference(pixels, source.pixels) for pixels in (compensated_pixels, target.pixels)
        )
        self._integral_image = cv2.integral(
            np.dstack([self._displacements, self.residual, frame_difference]), sdepth=cv2.CV_32F
        )
        unexplained_difference = np.minimum(self.residual, frame_difference)
        change_mask = (unexplained_difference > TRACKING_CONFIG.abrupt_change_residual).astype(np.uint8)
        recent_changes = (
            previous_flow._recent_changes
            if previous_flow and previous_flow._recent_changes.shape == change_mask.shape
            else np.zeros_like(change_mask)
        )
        self._recent_changes: Array = np.maximum(
            cv2.subtract(recent_changes, np.ones_like(recent_changes)),
            cv2.dilate(change_mask, _DILATION_KERNEL) * TRACKING_CONFIG.recent_change_frame_count,
        )
        """For each cell, the number of frames for which abrupt changes remain suppressed."""
        self.abrupt_change_box = (
            self._find_largest_component(change_mask * (recent_changes == 0)) if change_mask.any() else None
        )

    @property
    def is_scene_cut(self) -> bool:
        """Whether the mean residual is so high that the two frames show unrelated views."""
        return bool(self._integral_image[-1, -1, 2] > TRACKING_CONFIG.scene_cut_residual * self.residual.size)

    def has_source_thumbnail(self, thumbnail: Thumbnail) -> bool:
        """Return whether this flow starts at a thumbnail with exactly the pixels of `thumbnail`."""
        return np.array_equal(thumbnail.pixels, self._source_pixels)

    def propagate_boxes(self, source_boxes: boxes.Boxes) -> Array:
        """Return `source_boxes` moved to the target frame, with shape (n, 4).

        A static box is returned exactly as given, and an edge on the image border stays on the border.
        """
        corners = boxes.as_array(source_boxes)
        means = self._compute_box_means(corners)
        is_moving = means[:, 3:] > means[:, 2:3] + TRACKING_CONFIG.min_motion_improvement
        displacements = means[:, [0, 1, 0, 1]] * self._cell_size_px * is_moving
        border_tolerance_px = TRACKING_CONFIG.border_tolerance_cells * self._cell_size_px
        is_on_border = np.abs(corners - (0, 0, *self._image_size)) < border_tolerance_px
        moved = boxes.clip_boxes(np.where(is_on_border, corners, corners + displacements), self._image_size)
        return np.where((moved[:, 2:] - moved[:, :2] >= 1).all(axis=1, keepdims=True), moved, corners)

    def compute_box_residuals(self, source_boxes: boxes.Boxes) -> Array:
        """Return the smaller of each box's mean flow residual and mean frame difference, in intensity levels."""
        return self._compute_box_means(boxes.as_array(source_boxes))[:, 2:].min(axis=1)

    def warp_map(self, cell_values: Array, fill_value: float) -> Array:
        """Return a map of the source frame warped to the target frame. Cells that enter the view get `fill_value`."""
        source_coordinates = self._coordinates - self._displacements
        return cv2.remap(
            cell_values, source_coordinates, None, cv2.INTER_LINEAR, None, cv2.BORDER_CONSTANT, (fill_value,)
        )

    def _find_largest_component(self, mask: Array) -> Box | None:
        _, _, components, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _CLOSING_KERNEL))
        left, top, width, height, area = max(components[1:].tolist(), key=lambda stats: stats[4], default=[0] * 5)
        if area < TRACKING_CONFIG.min_abrupt_change_cell_count:
            return None
        return boxes.as_box(self._cell_size_px * (left, top, left + width, top + height))

    def _compute_box_means(self, corners: Array) -> Array:
        """Return the (n, 4) means over each box's core: x and y displacement in cells, residual, frame difference."""
        centers = boxes.compute_centers(corners)
        half_sizes = TRACKING_CONFIG.box_core_fraction * (corners[:, 2:] - corners[:, :2]) / 2
        grid_size = np.array(self.residual.shape[::-1])
        start = np.clip(np.floor((centers - half_sizes) / self._cell_size_px[:2]).astype(int), 0, grid_size - 1)
        stop = np.clip(np.ceil((centers + half_sizes) / self._cell_size_px[:2]).astype(int), start + 1, grid_size)
        (x1, y1), (x2, y2), sums = start.T, stop.T, self._integral_image
        return (sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]) / ((x2 - x1) * (y2 - y1))[:, None]


def _compute_difference(first: Image, second: Image) -> Array:
    """Return each pixel's maximum absolute difference over the color channels."""
    return functools.reduce(np.maximum, cv2.split(cv2.absdiff(first, second))).astype(np.float32)


@functools.lru_cache(4)
def _create_coordinate_grid(width: int, height: int) -> Array:
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
