"""Selects the box of the object at a clicked point."""

from __future__ import annotations

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.detection.config import DETECTION_CONFIG
from ctx_perception.scene import Array, Box, Point


def select_box_at_point(point: Point, proposals: Array, scores: Array, image_size: tuple[int, int]) -> Box:
    """Return the proposal containing `point` that best combines a high score, a small area and a nearby center.

    If no proposal contains `point`, return a square centered on it, clipped to `image_size` (width, height).
    """
    offsets = (boxes.compute_centers(proposals) - point) / (proposals[:, 2:] - proposals[:, :2])
    contains_point = (np.abs(offsets) <= 0.5).all(axis=1)
    if not contains_point.any():
        half_size = DETECTION_CONFIG.fallback_box_fraction * min(image_size) / 2
        return boxes.as_box(boxes.clip_boxes(np.tile(point, 2) + half_size * np.array([-1, -1, 1, 1]), image_size)[0])
    log_posteriors = (
        np.log(np.maximum(scores, 1e-6) / boxes.compute_areas(proposals))
        - (offsets**2).sum(axis=1) / DETECTION_CONFIG.click_offset_scale**2
    )
    return boxes.as_box(proposals[contains_point][log_posteriors[contains_point].argmax()])
