"""Invalid sentences, boxes, stamps and depth values passed to `Perceiver`."""

import numpy as np
import pytest
from helpers import BLUE, RED, make_box, process_synthetic_frame

from ctx_perception.errors import InputError
from ctx_perception.reply import Status

INTRINSICS = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])


def test_invalid_input_leaves_perceiver_state_unchanged(perceiver):
    scene = process_synthetic_frame(perceiver, ("cup", RED, make_box(100, 240)), ("bowl", BLUE, make_box(500, 240)))
    for sentence in (None, b"find the cup", ["find"], "\0", "\udcff", "\U0001f600", "find " * 10**6):
        assert perceiver.hear(sentence).status is Status.NOT_UNDERSTOOD
    for box in ((5, 5, 5, 5), (np.nan, 0, 9, 9), "here"):
        assert perceiver.hear("this is zorp", box).status is Status.ERROR
    with pytest.raises(InputError, match="stamp"):
        perceiver.observe(scene.image, np.nan)
    assert "the stamp must be a number" in perceiver.hear("find the cup", stamp=np.nan).text

    # Only the right half of the image, which contains the bowl, has valid depth values.
    depth = np.resize([np.nan, np.inf, 0.0, -1.0], (480, 640))
    depth[::2, 320:] = 2.0
    detections = [(scene_object.label, scene_object.box) for scene_object in scene.objects]
    cup, bowl = perceiver.observe(scene.image, None, detections, depth, INTRINSICS).objects
    assert (cup.position, bowl.position[2]) == (None, 2.0)
    assert perceiver.hear("find the cup left of the bowl").status is Status.FOUND
    assert "zorp" not in perceiver.vocabulary()
