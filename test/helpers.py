"""Sample images, boxes and helper functions that several test modules use."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data

from ctx_perception.common import boxes

REPOSITORY_ROOT = Path(__file__).parents[1]
SHARED_DIRECTORY = REPOSITORY_ROOT.parent / "shared"

# Colors and images are BGR.
RED, BLUE, GREEN, YELLOW = (40, 40, 200), (200, 70, 30), (60, 170, 50), (30, 210, 230)
GARAGE_IMAGE, GARAGE_RIGHT_IMAGE = (
    np.ascontiguousarray(view[..., ::-1]) for view in skimage.data.stereo_motorcycle()[:2]
)
COFFEE_IMAGE = np.ascontiguousarray(skimage.data.coffee()[..., ::-1])

# Boxes of the motorcycle's parts in the garage images, as (x1, y1, x2, y2) in pixels.
ENGINE_BOX, ENGINE_BOX_IN_RIGHT_IMAGE = (338, 262, 480, 385), (288, 262, 430, 385)
FRONT_WHEEL_BOX, REAR_WHEEL_BOX, TANK_BOX = (505, 268, 692, 452), (120, 238, 310, 410), (345, 170, 470, 228)


def skip_unless_ci(reason):
    """Skip the test for a missing prerequisite, or fail it in CI, where all prerequisites must be present."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_shared_path(path):
    """Return `path` below ../shared. If it does not exist, skip the test, or fail it in CI."""
    if not (SHARED_DIRECTORY / path).exists():
        skip_unless_ci(f"requires ../shared/{path}")
    return SHARED_DIRECTORY / path


def read_video_frames(name):
    """Return all frames of the video ../shared/data/videos/`name`."""
    capture = cv2.VideoCapture(str(require_shared_path(f"data/videos/{name}")))
    frames = []
    while (result := capture.read())[0]:
        frames.append(result[1])
    return frames


def process_synthetic_frame(perceiver, *objects, stamp=None, scale=1):
    """Draw each (label, color, box) as a filled rectangle on gray noise, observe the image and return the scene.

    The image is 640x480, and `scale` multiplies both its size and the boxes. The boxes are passed as external
    detections, so the detector does not run.
    """
    image = np.random.default_rng(0).normal(150, 3, (480 * scale, 640 * scale, 3)).astype(np.uint8)
    detections = [(label, tuple(scale * coordinate for coordinate in box)) for label, _, box in objects]
    for (_, color, _), (_, box) in zip(objects, detections, strict=True):
        cv2.rectangle(image, box[:2], box[2:], color, cv2.FILLED)
    return perceiver.observe(image, stamp, detections)


def make_box(x, y, half_size=35):
    """Return the square box centered on (x, y)."""
    return x - half_size, y - half_size, x + half_size, y + half_size


def compute_iou(first_box, second_box):
    return boxes.compute_iou_matrix([first_box], [second_box])[0, 0]


def find_peak(heatmap):
    """Return the (x, y) position of the heatmap's maximum."""
    return divmod(int(heatmap.argmax()), heatmap.shape[1])[::-1]


def contains_point(box, point):
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]
