"""The starter vocabulary's attributes and relations, and how lessons modify them."""

import json

import cv2
import numpy as np
import pytest
from helpers import (
    BLUE,
    GARAGE_IMAGE,
    GREEN,
    RED,
    YELLOW,
    make_box,
    process_synthetic_frame,
    read_video_frames,
    require_shared_path,
)

from ctx_perception.grounding import starter_vocabulary
from tools import learn_starter

LAPTOP_BOX = (260, 200, 380, 280)
LAPTOP = ("laptop", GREEN, LAPTOP_BOX)
BGR_BY_COLOR_NAME = {
    "red": RED,
    "blue": BLUE,
    "green": GREEN,
    "yellow": YELLOW,
    "orange": (20, 125, 245),
    "purple": (140, 20, 120),
    "pink": (190, 140, 250),
    "brown": (30, 65, 105),
    "black": (12, 12, 12),
    "grey": (120, 120, 120),
    "white": (248, 248, 248),
}
INTRINSICS = np.array([[525, 0, 320], [0, 525, 240], [0, 0, 1]])


def select_true_predicates(perceiver, subject, predicates):
    """Return the predicates for which "is <subject> <predicate>" is answered with yes."""
    return {predicate for predicate in predicates if perceiver.hear(f"is {subject} {predicate}").status == "yes"}


@pytest.mark.parametrize(("color_name", "bgr"), BGR_BY_COLOR_NAME.items())
def test_color_is_named_and_other_basic_colors_are_false(perceiver, color_name, bgr):
    process_synthetic_frame(perceiver, ("cup", bgr, make_box(300, 200)))
    assert perceiver.hear("what colour is the cup").text == f"It is {color_name}."
    assert select_true_predicates(perceiver, "the cup", ["red", "green", "blue", "black", "white"]) <= {color_name}


@pytest.mark.parametrize(
    ("bgr", "box", "expected"),
    [
        ((25, 15, 50), make_box(70, 400, 25), {"dark", "small", "on the left", "at the bottom"}),
        ((235, 240, 225), make_box(320, 240, 150), {"light", "big", "in the middle"}),
        (RED, (520, 10, 580, 170), {"tall", "on the right", "at the top"}),
    ],
)
def test_lightness_size_and_position_attributes_match_object(perceiver, bgr, box, expected):
    process_synthetic_frame(perceiver, ("cup", bgr, box))
    positions = ["on the left", "on the right", "at the top", "at the bottom", "in the middle"]
    predicates = ["dark", "light", "big", "small", "tall", "wide", "moving", *positions]
    assert select_true_predicates(perceiver, "the cup", predicates) == expected


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize(
    ("box", "true_relations", "false_relations"),
    [
        (make_box(220, 240, 30), "left of, near, beside", "right of, above, below, on, in, under, far from"),
        (make_box(600, 60, 25), "right of, far from", "left of, near, beside, on, in, below"),
        (make_box(320, 180, 30), "on, above, near", "below, under, in, left of, beside"),
        (make_box(320, 245, 20), "in, in the middle of", "left of, right of, above, below, beside"),
        (make_box(320, 320, 30), "below, under, in front of", "above, on, in, behind, beside"),
    ],
)
def test_spatial_relations_match_box_geometry_at_each_scale(perceiver, box, true_relations, false_relations, scale):
    process_synthetic_frame(perceiver, LAPTOP, ("cup", RED, box), scale=scale)
    true_predicates, false_predicates = (
        {f"{relation} the laptop" for relation in relations.split(", ")}
        for relations in (true_relations, false_relations)
    )
    assert select_true_predicates(perceiver, "the cup", true_predicates | false_predicates) == true_predicates


@pytest.mark.parametrize(
    ("x", "y", "expected_status"), [(320, 250, "yes"), (220, 240, "yes"), (320, 60, "no"), (610, 240, "no")]
)
def test_between_is_true_only_near_segment_joining_landmarks(perceiver, x, y, expected_status):
    landmarks = ("bowl", BLUE, make_box(100, 240)), ("book", GREEN, make_box(520, 240))
    process_synthetic_frame(perceiver, *landmarks, ("cup", RED, make_box(x, y, 25)))
    assert perceiver.hear("is the cup between the bowl and the book").status == expected_status


@pytest.mark.parametrize(("cup_depth_m", "expected_relation"), [(0.7, "in front of"), (1.02, "near"), (1.6, "behind")])
def test_depth_distinguishes_relations_with_identical_boxes(perceiver, cup_depth_m, expected_relation):
    depth = np.full((480, 640), 1.0, np.float32)
    depth[220:280, 190:250] = cup_depth_m
    detections = [("laptop", LAPTOP_BOX), ("cup", (190, 220, 250, 280))]
    perceiver.observe(np.full((480, 640, 3), 128, np.uint8), detections=detections, depth=depth, intrinsics=INTRINSICS)
    predicates = [f"{relation} the laptop" for relation in ("in front of", "behind", "near")]
    assert select_true_predicates(perceiver, "the cup", predicates) == {f"{expected_relation} the laptop"}


@pytest.mark.parametrize(("pan_px_per_frame", "zoom_per_frame"), [(0, 0), (3, 0), (0, 0.006)])
def test_motion_attributes_compensate_for_camera_pan_and_zoom(perceiver, pan_px_per_frame, zoom_per_frame):
    for frame_index in range(10):
        image, cup_x = GARAGE_IMAGE.copy(), 200 + 7 * frame_index
        image[120:220, cup_x : cup_x + 100] = GARAGE_IMAGE[270:370, 350:450]
        camera_transform = cv2.getRotationMatrix2D((370, 250), 0, 1 + zoom_per_frame * frame_index)
        camera_transform[0, 2] -= pan_px_per_frame * frame_index
        cup_box, bowl_box = (
            cv2.transform(np.float32([corners]), camera_transform).ravel()
            for corners in ([[cup_x, 120], [cup_x + 100, 220]], [[500, 270], [620, 400]])
        )
        frame = cv2.warpAffine(image, camera_transform, (640, 480))
        perceiver.observe(frame, frame_index / 30, [("cup", cup_box), ("bowl", bowl_box)])
    assert select_true_predicates(perceiver, "the cup", ["moving", "still"]) == {"moving"}
    assert select_true_predicates(perceiver, "the bowl", ["moving", "still"]) == {"still"}


def test_static_scene_from_handheld_camera_has_few_moving_pixels(perceiver):
    moving_fractions = []
    for frame_index, frame in enumerate(read_video_frames("kitchen_handheld.mp4")):
        perceiver.observe(frame, frame_index / 30, [])
        if frame_index % 15 == 14:
            moving_fractions.append((perceiver.hear("show me moving").response_map > 0.5).mean())
    assert np.mean(moving_fractions) < 0.02


def test_lesson_adapts_starter_word_and_reset_restores_it(perceiver):
    process_synthetic_frame(
        perceiver,
        ("cup", (135, 135, 10), make_box(200, 240)),
        ("bowl", BLUE, make_box(450, 240)),
        ("book", RED, make_box(320, 80)),
    )

    def find_blue_labels():
        return {match.label for match in perceiver.hear("how many things are blue").matches}

    assert find_blue_labels() == {"bowl"}
    perceiver.hear("the cup is blue")
    assert find_blue_labels() == {"bowl", "cup"}
    assert perceiver.hear("forget blue").status == "forgotten"
    assert perceiver.hear("is the bowl blue").status == "unknown_word"
    assert perceiver.hear("reset blue").status == "forgotten"
    assert find_blue_labels() == {"bowl"}


def test_forgetting_object_keeps_starter_word_with_same_name(perceiver):
    process_synthetic_frame(perceiver, ("cup", BGR_BY_COLOR_NAME["white"], make_box(200, 240)))
    assert perceiver.hear("this is a light", make_box(450, 240)).status == "learned"
    assert perceiver.hear("forget light").status == "forgotten"
    assert perceiver.hear("is the cup light").status == "yes"
    assert "object" not in perceiver.vocabulary()["light"]


def test_disabled_starter_word_is_unknown_and_can_be_redefined(make_perceiver):
    with make_perceiver(starter=False) as perceiver:
        process_synthetic_frame(perceiver, LAPTOP, ("cup", RED, make_box(100, 240)))
        assert perceiver.hear("is the cup red").status == "unknown_word"
        perceiver.hear("the laptop is red")
        assert [perceiver.hear(f"is the {noun} red").status for noun in ("laptop", "cup")] == ["yes", "no"]


def test_learn_starter_reproduces_packaged_vocabulary():
    actual = learn_starter.learn_starter_vocabulary(require_shared_path("data/refcoco_spatial/sentences.jsonl"))
    expected = json.loads(starter_vocabulary.STARTER_VOCABULARY_PATH.read_text())
    assert expected.keys() == {"attribute", "relation"}
    for kind, statistics_by_word in expected.items():
        assert statistics_by_word
        assert list(actual[kind]) == list(statistics_by_word)
        for word, statistics in statistics_by_word.items():
            assert statistics
            for key, values in statistics.items():
                assert actual[kind][word][key] == pytest.approx(values, rel=0.03, abs=0.02), word
