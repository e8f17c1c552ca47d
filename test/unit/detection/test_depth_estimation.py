"""Estimation of an object's metric position and size from a depth image."""

import numpy as np
import pytest

from ctx_perception.detection.depth_estimation import estimate_position_and_size
from ctx_perception.scene import SceneObject

INTRINSICS = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])


def test_position_and_size_ignore_invalid_and_background_depth():
    depth = np.full((480, 640), 3.0, np.float32)
    depth[200:300, 400:450] = np.linspace(0.95, 1.05, 50)
    depth[200:300:3], depth[201:300:7], depth[202:300:9] = 0, np.nan, np.inf
    estimate = estimate_position_and_size(SceneObject((395, 195, 455, 305)), depth, INTRINSICS)
    assert estimate.position == pytest.approx((0.21, 0.02, 1.0), abs=0.015)
    assert estimate.size == pytest.approx((0.12, 0.22, 0.09), abs=0.015)
    assert estimate_position_and_size(SceneObject((0, 0, 9, 9)), 0 * depth[:99], INTRINSICS).position is None
