"""Validation of boxes, external detections and camera intrinsics."""

import itertools

import numpy as np
import pytest

from ctx_perception.common import validation
from ctx_perception.errors import InputError

IMAGE_SIZE = (640, 480)
INTRINSICS = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])


@pytest.mark.parametrize(
    ("box", "expected"),
    [((90, 60, 10, 20), (10, 20, 90, 60)), ((-5, 20, 700, 60), (0, 20, 640, 60)), ([[1, 2], [3, 4]], (1, 2, 3, 4))],
)
def test_box_corners_are_sorted_and_clipped_to_image(box, expected):
    assert validation.validate_box(box, IMAGE_SIZE) == expected


@pytest.mark.parametrize(
    ("detections", "expected_message"),
    [
        ([("cup", (5, 5, 5, 9))], "covers no pixel"),
        ([("cup", (700, 0, 800, 9))], "covers no pixel"),
        ([("cup", (np.nan, 0, 9, 9))], "covers no pixel"),
        ([("cup", (0, 9, 9))], "four numbers"),
        ([(41, (0, 0, 9, 9))], "a name or None, not 41"),
        ([(0, 0, 9, 9)], "pairs"),
        (itertools.repeat(("cup", (0, 0, 9, 9))), "the limit is 1000"),
    ],
)
def test_invalid_detections_raise_descriptive_error(detections, expected_message):
    with pytest.raises(InputError, match=expected_message):
        validation.validate_detections(detections, IMAGE_SIZE)


@pytest.mark.parametrize("intrinsics", [None, "K", INTRINSICS.T, INTRINSICS * [1, 1, 0], INTRINSICS * np.nan])
def test_invalid_intrinsics_are_rejected(intrinsics):
    with pytest.raises(InputError, match="fx, 0, cx"):
        validation.validate_depth(np.ones((480, 640)), intrinsics, IMAGE_SIZE)
