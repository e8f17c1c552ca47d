"""Invalid and extreme frames."""

import numpy as np
import pytest
from helpers import COFFEE_IMAGE

from ctx_perception.errors import InputError

INTRINSICS = np.array([[500, 0, 300], [0, 500, 200], [0, 0, 1]])


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"image": None}, "NumPy array"),
        ({"image": COFFEE_IMAGE[..., 0]}, "BGR"),
        ({"image": COFFEE_IMAGE / 255}, "uint8"),
        ({"image": COFFEE_IMAGE[:4]}, "600x4"),
        ({"stamp": float("nan")}, "stamp"),
        ({"detections": [("cup", (5, 5, 5, 9))]}, "covers no pixel"),
        ({"depth": np.ones((9, 9)), "intrinsics": INTRINSICS}, "aligned"),
        ({"depth": np.ones((400, 600), np.uint16), "intrinsics": INTRINSICS}, "meters"),
        ({"depth": np.ones((400, 600))}, "intrinsics"),
    ],
)
def test_invalid_frame_raises_and_preserves_previous_scene(perceiver, arguments, expected_message):
    perceiver.observe(COFFEE_IMAGE, detections=[("cup", (1, 1, 99, 99))])
    with pytest.raises(InputError, match=expected_message):
        perceiver.observe(**{"image": COFFEE_IMAGE, **arguments})
    assert perceiver.hear("find the cup").status == "found"


@pytest.mark.parametrize("shape", [(16, 16), (16, 3000), (2160, 3840)])
def test_lessons_succeed_at_extreme_image_sizes(perceiver, shape):
    image = np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
    perceiver.observe(image, stamp=0)
    for sentence in ("this is a speck", "this is grey"):
        assert perceiver.hear(sentence, box=(2, 2, 12, 12)).status == "learned"
    perceiver.observe(image[::-1], stamp=0.03)
    assert perceiver.hear("show me grey").response_map.shape == shape
