"""The effect of class names, context and presets on few-shot classification."""

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import (
    COFFEE_IMAGE,
    ENGINE_BOX,
    ENGINE_BOX_IN_RIGHT_IMAGE,
    FRONT_WHEEL_BOX,
    GARAGE_IMAGE,
    GARAGE_RIGHT_IMAGE,
    REAR_WHEEL_BOX,
    compute_iou,
)

CAT = np.ascontiguousarray(skimage.data.chelsea()[..., ::-1])
CUP = (170, 15, 412, 300)


def compute_class_probabilities(perceiver, image, box, context_detections=()):
    return dict(perceiver.observe(image, detections=[(None, box), *context_detections]).objects[0].guesses)


def test_meaningful_name_raises_probability_for_partial_example(make_perceiver, requires_vision_language_model):
    def compute_probability(class_name):
        with make_perceiver(memory=":memory:") as perceiver:
            for image, box, label in [
                (GARAGE_IMAGE, (560, 380, 650, 452), class_name),
                (COFFEE_IMAGE, CUP, "coffee cup"),
            ]:
                perceiver.observe(image, detections=[])
                perceiver.hear(f"this is a {label}", box)
            return compute_class_probabilities(perceiver, GARAGE_IMAGE, REAR_WHEEL_BOX)[class_name]

    assert compute_probability("motorcycle wheel") > compute_probability("zorp")


def test_swapped_names_do_not_override_visual_examples(perceiver):
    perceiver.observe(GARAGE_IMAGE, detections=[])
    perceiver.hear("this is a wheel", ENGINE_BOX)
    perceiver.hear("this is an engine", FRONT_WHEEL_BOX)
    detections = [(None, ENGINE_BOX_IN_RIGHT_IMAGE), (None, (455, 268, 642, 452))]
    scene = perceiver.observe(GARAGE_RIGHT_IMAGE, detections=detections)
    assert [detection.label for detection in scene.objects] == ["wheel", "engine"]
    assert perceiver.observe(CAT, detections=[(None, (0, 0, 400, 300))]).objects[0].label is None


def test_two_instances_of_one_class_are_distinguished(perceiver):
    perceiver.observe(GARAGE_IMAGE)
    perceiver.hear("this is my wheel", FRONT_WHEEL_BOX)
    perceiver.hear("this is your wheel", REAR_WHEEL_BOX)
    scene = perceiver.observe(GARAGE_RIGHT_IMAGE)
    boxes_by_label = {detection.label: detection.box for detection in scene.objects if detection.taught}
    assert compute_iou(boxes_by_label["my wheel"], np.subtract(FRONT_WHEEL_BOX, [50, 0] * 2)) > 0.6
    assert compute_iou(boxes_by_label["your wheel"], np.subtract(REAR_WHEEL_BOX, [45, 0] * 2)) > 0.6


def test_taught_name_relabels_existing_detection(perceiver):
    initial_count = len(perceiver.observe(COFFEE_IMAGE).objects)
    perceiver.hear("the cup is my mug")
    detections = perceiver.observe(COFFEE_IMAGE[:, ::-1]).objects
    assert [detection.base_label for detection in detections if detection.taught] == ["cup"]
    assert len(detections) <= initial_count + 1


def test_taught_object_is_found_at_quarter_scale(perceiver):
    perceiver.observe(COFFEE_IMAGE)
    perceiver.hear("this is my mug", CUP)
    composite = GARAGE_IMAGE.copy()
    composite[20:120, 560:710] = cv2.resize(COFFEE_IMAGE, (150, 100), interpolation=cv2.INTER_AREA)
    perceiver.observe(composite)
    reply = perceiver.hear("find my mug")
    assert reply.status == "found"
    assert compute_iou(reply.matches[0].box, np.divide(CUP, 4) + [560, 20] * 2) > 0.5


def test_context_disambiguates_visually_identical_classes(perceiver):
    tiled_image = np.hstack([COFFEE_IMAGE[100:140, 200:240]] * 8).repeat(4, axis=0)
    for class_name, box, context_label in [("zorp", (40, 0, 60, 20), "toilet"), ("dax", (200, 0, 220, 20), "oven")]:
        perceiver.observe(tiled_image, detections=[(context_label, (280, 100, 320, 160))])
        perceiver.hear(f"this is a {class_name}", box)
    query_box, context_box = (120, 0, 140, 20), (0, 100, 40, 160)
    toilet_probabilities, oven_probabilities = (
        compute_class_probabilities(perceiver, tiled_image, query_box, [(context_label, context_box)])
        for context_label in ("toilet", "oven")
    )
    assert toilet_probabilities["zorp"] > toilet_probabilities["dax"]
    assert oven_probabilities["zorp"] < oven_probabilities["dax"]


@pytest.mark.parametrize("read_only", [False, True])
def test_lessons_persist_across_preset_change(make_perceiver, requires_vision_language_model, read_only):
    with make_perceiver(preset="light") as perceiver:
        perceiver.observe(GARAGE_IMAGE)
        perceiver.hear("this is an engine", ENGINE_BOX)
        assert perceiver.hear("find the tyre").status == "unknown_word"
    with make_perceiver(read_only=read_only) as perceiver:
        perceiver.observe(GARAGE_RIGHT_IMAGE)
        assert compute_iou(perceiver.hear("find the engine").matches[0].box, ENGINE_BOX_IN_RIGHT_IMAGE) > 0.6


def test_parts_of_taught_object_do_not_inherit_its_label(perceiver):
    motorcycle = (115, 85, 695, 455)
    perceiver.observe(GARAGE_IMAGE, detections=[])
    perceiver.hear("this is a zorp", motorcycle)
    scene = perceiver.observe(
        GARAGE_IMAGE, detections=[(None, box) for box in (motorcycle, ENGINE_BOX, FRONT_WHEEL_BOX, REAR_WHEEL_BOX)]
    )
    assert [detection.label for detection in scene.objects] == ["zorp", None, None, None]
