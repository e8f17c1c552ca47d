"""Selection of an object by clicking on the image."""

import cv2
import numpy as np
import pytest
from helpers import COFFEE_IMAGE, ENGINE_BOX, GARAGE_IMAGE, compute_iou

from ctx_perception.errors import InputError


def compute_center(box):
    return np.reshape(box, (2, 2)).mean(axis=0)


def test_selection_tracks_object_and_is_cleared_by_lesson(perceiver):
    with pytest.raises(InputError, match="no image"):
        perceiver.point(5, 5)
    perceiver.observe(COFFEE_IMAGE, 0.0)
    spoon_box = perceiver.hear("find the spoon").matches[0].box
    assert compute_iou(perceiver.point(*compute_center(spoon_box)), spoon_box) > 0.9

    perceiver.observe(np.roll(COFFEE_IMAGE, 30, axis=1), 0.1)
    shifted_box = np.add(spoon_box, (30, 0, 30, 0))
    assert compute_iou(perceiver.hear("what is this").matches[0].box, shifted_box) > 0.7
    lesson_reply = perceiver.hear("this is shiny")
    assert lesson_reply.status == "learned"
    assert compute_iou(lesson_reply.matches[0].box, shifted_box) > 0.7
    assert perceiver.pointed_box() is None
    assert compute_iou(perceiver.hear("what is this").matches[0].box, lesson_reply.matches[0].box) < 0.5


def test_lesson_is_rejected_after_selected_object_disappears(perceiver):
    perceiver.observe(GARAGE_IMAGE, 0.0)
    perceiver.point(*compute_center(ENGINE_BOX))
    perceiver.observe(cv2.resize(COFFEE_IMAGE, GARAGE_IMAGE.shape[1::-1]), 0.1)
    reply = perceiver.hear("this is an engine")
    assert reply.status == "not_found"
    assert "click on it again" in reply.text
    assert "engine" not in perceiver.vocabulary()
