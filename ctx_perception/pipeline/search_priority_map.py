"""Records which regions of a view have changed since they were last searched."""

from __future__ import annotations

import cv2
import numpy as np

from ctx_perception.common import boxes
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.scene import Array, Box
from ctx_perception.tracking.optical_flow import OpticalFlow
from ctx_perception.tracking.thumbnail import Thumbnail


class SearchPriorityMap:
    """A priority for each thumbnail cell, warped with the optical flow. A cell with 1 or more is pending a search."""

    def __init__(self, thumbnail: Thumbnail) -> None:
        self._image_size, self._priorities = thumbnail.image_size, np.zeros(thumbnail.pixels.shape[:2], np.float32)
        self._cell_size_px = np.tile(np.divide(thumbnail.image_size, self._priorities.shape[::-1]), 2)
        self._priority_limits = np.full_like(self._priorities, PIPELINE_CONFIG.max_priority)
        self._priority_limits[1:-1, 1:-1] = PIPELINE_CONFIG.max_residual_priority
        self._requested_box: Box | None = None

    def update_priorities(self, flow: OpticalFlow, elapsed_s: float) -> None:
        """Raise the priorities by the residual of `flow` and by `elapsed_s`, and warp them to the flow's new frame."""
        excess_residual = np.maximum(cv2.blur(flow.residual, (3, 3)) - PIPELINE_CONFIG.baseline_flow_residual, 0)
        increments = excess_residual / PIPELINE_CONFIG.pending_flow_residual + elapsed_s / PIPELINE_CONFIG.cell_expiry_s
        priorities = np.maximum(self._priorities, np.minimum(self._priorities + increments, self._priority_limits))
        priorities = np.minimum(priorities + np.float32(elapsed_s) * (priorities >= 1), PIPELINE_CONFIG.max_priority)
        self._priorities = flow.warp_map(priorities, PIPELINE_CONFIG.max_priority)

    @property
    def has_pending_region(self) -> bool:
        """Whether a box has been requested, or enough cells are pending to justify a search."""
        min_cell_count = min(PIPELINE_CONFIG.min_pending_cell_count, self._priorities.size)
        return bool(self._requested_box or np.count_nonzero(self._priorities >= 1) >= min_cell_count)

    def pop_roi(self, box: Box | None = None) -> Box:
        """Return the next ROI to search, and clear the priorities inside its margin.

        Args:
            box: The box to enclose. The default is the requested box if any, otherwise the highest-priority region.
        """
        if box is None:
            box, self._requested_box = self._requested_box or self._find_highest_priority_box(), None
        image_size, max_dimension = np.array(self._image_size), max(self._image_size)
        margin_px = PIPELINE_CONFIG.roi_margin_fraction * max_dimension
        core_size = np.maximum(np.subtract(box[2:], box[:2]), PIPELINE_CONFIG.min_roi_core_fraction * max_dimension)
        roi_size = np.minimum(core_size + 2 * margin_px, image_size)
        top_left = np.clip(boxes.compute_centers([box])[0] - roi_size / 2, 0, image_size - roi_size)
        roi = np.array([*top_left, *(top_left + roi_size)])
        insets = margin_px * np.array([1, 1, -1, -1]) * (np.abs(roi - (0, 0, *image_size)) > 1)
        self._priorities[boxes.to_slices((roi + insets) / self._cell_size_px, self._priorities.shape)] = 0
        return boxes.as_box(roi)

    def request_roi(self, box: Box) -> None:
        """Make `box` the next region to search."""
        self._requested_box = boxes.as_box(boxes.clip_boxes([box], self._image_size)[0])

    def restore_roi(self, roi: Box) -> None:
        """Mark the cells of `roi` as pending."""
        priorities = self._priorities[boxes.to_slices(roi / self._cell_size_px, self._priorities.shape)]
        np.maximum(priorities, PIPELINE_CONFIG.restored_priority, out=priorities)

    def _find_highest_priority_box(self) -> Box:
        """Return the bounding box of the pending cells in the window with the largest sum of squared priorities."""
        window_size = round(PIPELINE_CONFIG.min_roi_core_fraction * max(self._priorities.shape))
        weights = self._priorities**2 * (self._priorities >= 1)
        x, y = cv2.minMaxLoc(cv2.blur(weights, (window_size, window_size), borderType=cv2.BORDER_CONSTANT))[3]
        radius = window_size / 2
        rows, columns = boxes.to_slices((x - radius, y - radius, x + radius + 1, y + radius + 1), weights.shape)
        left, top, width, height = cv2.boundingRect(np.array(weights[rows, columns] > 0, np.uint8))
        cell_box: Array = np.array([left, top, left + width, top + height]) + (columns.start, rows.start) * 2
        return boxes.as_box(cell_box * self._cell_size_px)
