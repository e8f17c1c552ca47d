"""Metric positions of detections in real and synthetic depth images."""

import numpy as np
import pytest
from helpers import COFFEE_IMAGE, GARAGE_IMAGE, require_shared_path

from benchmarks import space
from ctx_perception.common import boxes
from ctx_perception.perceiver import Perceiver

INTRINSICS = np.array([[500, 0, 300], [0, 500, 200], [0, 0, 1]])


def test_world_positions_agree_across_real_views():
    error_groups = space.measure_position_errors(require_shared_path("data/apc_shelf_rgbd")).values()
    assert max(np.median(errors_m) for errors_m in error_groups) < 0.03
    assert np.mean(np.concatenate(list(error_groups)) < 0.03) > 0.8


def test_segmentation_mask_excludes_background_depth():
    with Perceiver(":memory:", require_shared_path("models/yolo11n-seg.pt"), preset="light") as perceiver:
        motorcycle = perceiver.observe(GARAGE_IMAGE).objects[0]
        depth = np.full(GARAGE_IMAGE.shape[:2], 9.0, np.float32)
        depth_crop = boxes.crop_image(depth, motorcycle.box)
        rows, columns = (
            np.arange(crop_size) * mask_size // crop_size
            for crop_size, mask_size in zip(depth_crop.shape, motorcycle.mask.shape, strict=True)
        )
        depth_crop[motorcycle.mask[rows][:, columns]] = 2.0
        boxes.crop_image(depth, boxes.expand_box(motorcycle.box, -0.25))[:] = np.nan
        scene = perceiver.observe(GARAGE_IMAGE, depth=depth, intrinsics=INTRINSICS)
        assert scene.objects[0].position[2] == pytest.approx(2.0)


def test_positions_ignore_invalid_depth_pixels(perceiver):
    depth = np.full(COFFEE_IMAGE.shape[:2], 2.0, np.float32)
    depth[::2], depth[:, ::3], depth[:100] = np.nan, 0, np.inf
    detections = [("cup", (350, 200, 450, 300)), ("bowl", (10, 10, 60, 60))]
    cup, bowl = perceiver.observe(COFFEE_IMAGE, detections=detections, depth=depth, intrinsics=INTRINSICS).objects
    assert (cup.position, bowl.position) == (pytest.approx((0.4, 0.2, 2.0)), None)
