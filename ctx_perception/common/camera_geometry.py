"""Converts between pixels and 3D points in the camera's optical frame (REP 103).

A scene without depth is treated as a fronto-parallel plane at DEFAULT_DEPTH_M.
"""

from __future__ import annotations

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.config import COMMON_CONFIG
from ctx_perception.scene import Array, Point, Scene

DEFAULT_DEPTH_M = 1.0


def get_camera_matrix(scene: Scene) -> Array:
    """Return the scene's intrinsics, or else a centered pinhole matrix whose focal length is the image width."""
    width, height = scene.size
    nominal_matrix = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]], float)
    return nominal_matrix if scene.intrinsics is None else scene.intrinsics


def unproject_pixels(scene: Scene, pixels: Array, depths_m: Array | float) -> Array:
    """Return the (N, 3) points, in meters, of the (N, 2) `pixels` at the z coordinates `depths_m`."""
    rays = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(get_camera_matrix(scene)).T
    return rays * np.reshape(depths_m, (-1, 1))


def project_point(scene: Scene, point: Array) -> Point | None:
    """Return the pixel (x, y) of a 3D point given in meters.

    Returns None if the point is outside the field of view, or if the depth image places it behind or in front of the
    visible surface.
    """
    if not np.isfinite(point).all() or point[2] <= 0:
        return None
    x, y, _ = get_camera_matrix(scene) @ point / point[2]
    if not (0 <= x <= scene.size[0] and 0 <= y <= scene.size[1]):
        return None
    if scene.depth is not None:
        window = boxes.as_box([x, y, x, y] + COMMON_CONFIG.depth_neighborhood_radius_px * np.array([-1, -1, 1, 1]))
        depths_m = boxes.crop_image(scene.depth, window)
        depths_m = depths_m[np.isfinite(depths_m) & (depths_m > 0)]
        tolerance_m = COMMON_CONFIG.depth_tolerance_m + COMMON_CONFIG.relative_depth_tolerance * point[2]
        if depths_m.size and np.abs(depths_m - point[2]).min() > tolerance_m:
            return None
    return float(x), float(y)
