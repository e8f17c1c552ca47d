"""Converts objects to fields (Eq. 14), and fields to objects and response maps.

A field is an array with one value per pixel of a `Grid`.
"""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np

from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.grounding.grid import Grid, resize_mask
from ctx_perception.scene import Array, SceneObject


def render_object_field(weighted_objects: Iterable[tuple[SceneObject, float]], grid: Grid) -> Array:
    """Return the per-pixel maximum over (object, weight) pairs, each rendered with its weight over its mask or box."""
    field = np.zeros(grid.shape, np.float32)
    for scene_object, weight in weighted_objects:
        if weight > 0:
            window = grid.get_window(scene_object.box)
            values = weight * (1 - GROUNDING_CONFIG.field_edge_falloff * grid.compute_normalized_radii(window) ** 2)
            if scene_object.mask is not None and scene_object.mask.any():
                values *= resize_mask(scene_object.mask, values.shape)
            field[window] = np.maximum(field[window], values)
    return field


def find_strongest_region(field: Array, grid: Grid, threshold: float) -> SceneObject | None:
    """Return the connected component of `field >= threshold` with the largest sum of `field`.

    Returns:
        An object with the component's box in image pixels, or None if there is no component or it is too small.
    """
    _, labels, component_statistics, _ = cv2.connectedComponentsWithStats((field >= threshold).astype(np.uint8))
    component_sums = np.bincount(labels.ravel().astype(np.intp), field.ravel())[1:]
    if not component_sums.size:
        return None
    *rectangle, area = component_statistics[1 + component_sums.argmax()]
    return SceneObject(grid.to_image_box(*rectangle)) if area >= GROUNDING_CONFIG.min_region_area_px else None


def to_response_map(field: Array, size: tuple[int, int]) -> Array:
    """Return `field` clipped to [0, 1] and resized to `size`, the image's (width, height)."""
    return cv2.resize(field.clip(0, 1).astype(np.float32), size, interpolation=cv2.INTER_LINEAR)
