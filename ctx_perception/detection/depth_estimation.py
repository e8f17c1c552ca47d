"""Estimates metric positions and sizes from an aligned depth image."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.detection.config import DETECTION_CONFIG
from ctx_perception.scene import Array, SceneObject

SAMPLE_COORDINATES = np.random.default_rng(0).random((2, DETECTION_CONFIG.depth_sample_count))
"""Rows and columns in a box, as fractions. A regular grid could alias with a sensor's pattern of invalid pixels."""
CENTER_WEIGHTS = np.exp(-0.5 * (((SAMPLE_COORDINATES - 0.5) / DETECTION_CONFIG.depth_weight_sigma) ** 2).sum(axis=0))


def estimate_position_and_size(scene_object: SceneObject, depth: Array, intrinsics: Array) -> SceneObject:
    """Return `scene_object` with its position and size in meters, or unchanged if its box has no valid depth.

    The position is the box center, unprojected to the object's weighted median depth.

    Args:
        depth: (height, width) in meters, aligned with the image. Non-finite and non-positive values are invalid.
        intrinsics: The 3x3 camera matrix.
    """
    box, mask = scene_object.box, scene_object.mask
    samples = _sample_values(boxes.crop_image(depth, box))
    weights = CENTER_WEIGHTS if mask is None else _sample_values(mask)
    is_valid = np.isfinite(samples) & (samples > 0) & (weights > 0)
    if not is_valid.any():
        return scene_object
    order = np.argsort(samples[is_valid])
    depths, weights = samples[is_valid][order], weights[is_valid][order]
    median_depth = float(_compute_weighted_quantiles(depths, weights, 0.5))
    x, y, _ = median_depth * np.linalg.solve(intrinsics, [*boxes.compute_centers([box])[0], 1.0])
    width, height = median_depth * np.subtract(box[2:], box[:2]) / intrinsics.diagonal()[:2]
    is_inlier = np.abs(depths - median_depth) <= max(width, height) / 2
    thickness = np.ptp(
        _compute_weighted_quantiles(depths[is_inlier], weights[is_inlier], DETECTION_CONFIG.thickness_quantiles)
    )
    return replace(
        scene_object, position=(float(x), float(y), median_depth), size=(float(width), float(height), float(thickness))
    )


def _sample_values(values: Array) -> Array:
    rows, columns = (SAMPLE_COORDINATES * np.reshape(values.shape, (2, 1))).astype(int)
    return values[rows, columns]


def _compute_weighted_quantiles(sorted_values: Array, weights: Array, quantiles: float | tuple[float, ...]) -> Array:
    cumulative_weights = np.cumsum(weights)
    return sorted_values[np.searchsorted(cumulative_weights, np.multiply(quantiles, cumulative_weights[-1]))]
