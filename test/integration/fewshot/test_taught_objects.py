"""Teaching and finding objects in real images and streams."""

import json

import numpy as np
import pytest
from helpers import (
    COFFEE_IMAGE,
    ENGINE_BOX,
    ENGINE_BOX_IN_RIGHT_IMAGE,
    FRONT_WHEEL_BOX,
    GARAGE_IMAGE,
    GARAGE_RIGHT_IMAGE,
    REAR_WHEEL_BOX,
    TANK_BOX,
    compute_iou,
    contains_point,
    find_peak,
    read_video_frames,
    require_shared_path,
)

from ctx_perception.common import images

PART_DETECTIONS = [(None, ENGINE_BOX), ("frisbee", FRONT_WHEEL_BOX), (None, TANK_BOX)]
OCCLUDER_COLOR = (120, 130, 150)


def get_labels(scene):
    return [detection.label for detection in scene.objects]


def get_taught_detections(scene):
    return [detection for detection in scene.objects if detection.taught]


def test_one_shot_object_is_found_in_other_view_after_restart_without_false_positives(make_perceiver):
    with make_perceiver() as perceiver:
        assert all(
            compute_iou(detection.box, ENGINE_BOX) < 0.5 for detection in perceiver.observe(GARAGE_IMAGE).objects
        )
        assert perceiver.hear("this is an engine", box=ENGINE_BOX).status == "learned"
        assert compute_iou(perceiver.hear("find the engine").matches[0].box, ENGINE_BOX) > 0.9
    with make_perceiver() as perceiver:
        perceiver.observe(GARAGE_RIGHT_IMAGE)
        reply = perceiver.hear("where is the engine")
        assert reply.status == "found"
        assert compute_iou(reply.matches[0].box, ENGINE_BOX_IN_RIGHT_IMAGE) > 0.6
        assert contains_point(ENGINE_BOX_IN_RIGHT_IMAGE, find_peak(reply.response_map))
        assert not get_taught_detections(perceiver.observe(COFFEE_IMAGE))
        assert perceiver.hear("find the engine").status == "not_found"


def test_one_shot_waste_bin_is_found_in_other_images(perceiver):
    directory = require_shared_path("data/home_robot")
    coco = json.loads((directory / "annotations.json").read_text())
    (category_id,) = (category["id"] for category in coco["categories"] if category["name"] == "wastecontainer")
    paths_by_id = {record["id"]: directory / "images" / record["file_name"] for record in coco["images"]}
    (support_path, support_box), *queries = sorted(
        (paths_by_id[annotation["image_id"]], (x, y, x + width, y + height))
        for annotation in coco["annotations"]
        if annotation["category_id"] == category_id
        for x, y, width, height in [annotation["bbox"]]
    )
    perceiver.observe(images.read_image(support_path))
    assert perceiver.hear("this is a waste bin", box=support_box).status == "learned"
    hit_count = 0
    for query_path, expected_box in queries:
        if query_path != support_path:
            perceiver.observe(images.read_image(query_path))
            reply = perceiver.hear("find the waste bin")
            hit_count += reply.status == "found" and compute_iou(reply.matches[0].box, expected_box) >= 0.5
    assert hit_count >= 5


def test_external_detections_keep_order_and_receive_class_probabilities(perceiver):
    perceiver.observe(GARAGE_IMAGE, detections=PART_DETECTIONS)
    perceiver.hear("this is an engine", box=ENGINE_BOX)
    perceiver.hear("the frisbee is called Front Wheel")
    engine, wheel, tank = perceiver.observe(GARAGE_IMAGE, detections=PART_DETECTIONS).objects
    assert [engine.box, wheel.box, tank.box] == [ENGINE_BOX, FRONT_WHEEL_BOX, TANK_BOX]
    assert (wheel.label, wheel.base_label, wheel.taught) == ("front wheel", "frisbee", True)
    assert [name for name, _ in engine.guesses] == ["engine", "front wheel"]
    assert (tank.label, tank.taught, len(tank.guesses)) == (None, False, 2)
    assert sum(probability for _, probability in tank.guesses) < 0.5
    assert perceiver.hear("find the frisbee").matches[0].label == "front wheel"


def test_referring_expression_selects_unlabeled_object_for_lesson(perceiver):
    perceiver.observe(GARAGE_IMAGE, detections=PART_DETECTIONS[:2])
    perceiver.hear("this is left of the frisbee", box=ENGINE_BOX)
    assert perceiver.hear("the thing left of the frisbee is an egg box").status == "learned"
    assert perceiver.hear("find the egg box").matches[0].box == ENGINE_BOX


def test_box_without_detection_is_classified_on_request(perceiver):
    perceiver.observe(GARAGE_IMAGE, detections=[])
    perceiver.hear("this is an engine", box=ENGINE_BOX)
    assert [perceiver.hear("is this an engine", box).status for box in (ENGINE_BOX, TANK_BOX)] == ["yes", "no"]


def test_correction_negative_example_forget_and_undo_update_labels(perceiver):
    wheels = [(None, FRONT_WHEEL_BOX), (None, REAR_WHEEL_BOX)]
    perceiver.observe(GARAGE_IMAGE, detections=wheels)
    perceiver.hear("this is a corkscrew", box=FRONT_WHEEL_BOX)
    assert perceiver.hear("no, that's a wheel").status == "learned"
    assert perceiver.hear("find the corkscrew").status == "unknown_word"

    perceiver.hear("this is a wheel", box=REAR_WHEEL_BOX)
    assert perceiver.hear("find the wheel").status == "ambiguous"
    assert perceiver.hear("this is not a wheel", box=REAR_WHEEL_BOX).status == "learned"
    assert get_labels(perceiver.observe(GARAGE_IMAGE, detections=wheels)) == ["wheel", None]
    perceiver.hear("undo")
    assert len(perceiver.hear("find the wheels").matches) == 2

    assert perceiver.hear("forget wheel").status == "forgotten"
    assert perceiver.hear("find the wheel").status == "unknown_word"
    assert perceiver.observe(GARAGE_IMAGE, detections=wheels).objects[0].guesses == []
    perceiver.hear("undo")
    assert perceiver.hear("is there a wheel").status == "yes"


@pytest.mark.parametrize("correction", ["this is not a frisbee", "no, that's a wheel"])
def test_correction_overrides_detector_label(perceiver, correction):
    perceiver.observe(GARAGE_IMAGE, detections=PART_DETECTIONS)
    assert perceiver.hear("find the frisbee").status == "found"
    assert perceiver.hear(correction).status == "learned"
    assert perceiver.hear("find the frisbee").status == "not_found"


def test_label_tracks_moving_object_and_is_dropped_on_occlusion(perceiver):
    perceiver.observe(GARAGE_IMAGE, stamp=0)
    perceiver.hear("this is an engine", box=ENGINE_BOX)
    track_ids = set()
    for frame_index in range(1, 16):
        shifted_image = np.roll(GARAGE_IMAGE, -5 * frame_index, axis=1)
        (engine,) = get_taught_detections(perceiver.observe(shifted_image, stamp=frame_index / 30))
        assert compute_iou(engine.box, np.subtract(ENGINE_BOX, [5 * frame_index, 0] * 2)) > 0.6
        track_ids.add(engine.track_id)
    assert len(track_ids) == 1
    assert None not in track_ids
    shifted_image[250:400, 250:420] = OCCLUDER_COLOR
    assert "engine" not in get_labels(perceiver.observe(shifted_image, stamp=16 / 30))


def test_label_does_not_transfer_to_identical_negative_example(perceiver):
    image = np.full((400, 900, 3), 150, np.uint8)
    positive_box, negative_box = (50, 100, 192, 223), (600, 100, 742, 223)
    detections = [(None, positive_box), (None, negative_box)]
    image[100:223, 50:192] = image[100:223, 600:742] = GARAGE_IMAGE[262:385, 338:480]
    perceiver.observe(image, stamp=0, detections=detections)
    perceiver.hear("this is my engine", box=positive_box)
    perceiver.hear("this is not my engine", box=negative_box)
    assert get_labels(perceiver.observe(image, stamp=0.03, detections=detections)) == ["my engine", None]
    image[100:223, 50:192] = 150
    assert get_labels(perceiver.observe(image, stamp=0.06, detections=[(None, negative_box)])) == [None]


def test_appearing_object_is_labeled_on_query_or_by_background_search(perceiver):
    perceiver.observe(GARAGE_IMAGE)
    perceiver.hear("this is an engine", box=ENGINE_BOX)
    occluded_image = GARAGE_RIGHT_IMAGE.copy()
    occluded_image[230:420, 130:460] = OCCLUDER_COLOR

    assert "engine" not in get_labels(perceiver.observe(occluded_image, stamp=0))
    assert not perceiver.observe(GARAGE_RIGHT_IMAGE, stamp=0.03).complete
    assert perceiver.hear("find the engine").status == "found"

    perceiver.observe(occluded_image, stamp=100)
    scenes = (perceiver.observe(GARAGE_RIGHT_IMAGE, stamp=100 + frame_index / 30) for frame_index in range(1, 900))
    assert any("engine" in get_labels(scene) for scene in scenes)


def test_detector_skips_static_frames_and_runs_on_change(perceiver):
    for frame_index in range(10):
        static_scene = perceiver.observe(COFFEE_IMAGE, stamp=frame_index / 30)
    assert perceiver.detector_runs == 1
    assert "cup" in get_labels(static_scene)
    assert "cup" not in get_labels(perceiver.observe(np.full_like(COFFEE_IMAGE, 90), stamp=10 / 30))


def test_labels_track_shuffled_cups_in_real_video(perceiver):
    require_shared_path("models")
    frames = read_video_frames("cups.mp4")
    perceiver.observe(frames[0], stamp=0)
    perceiver.hear("this is a beaker", box=(284, 145, 370, 272))
    has_label_by_frame = []
    for frame_index, frame in enumerate(frames[:150]):
        beakers = get_taught_detections(perceiver.observe(frame, stamp=frame_index / 30))
        has_label_by_frame.append(bool(beakers))
        for x1, y1, x2, y2 in (map(int, beaker.box) for beaker in beakers):
            blue, green, red = frame[y1:y2, x1:x2].astype(int).transpose(2, 0, 1)
            red_fraction = ((red > 2.5 * green) & (blue > 0.8 * green)).mean()
            assert red_fraction > 0.25, f"the labeled box in frame {frame_index} contains no red cup"
    assert np.mean(has_label_by_frame) > 0.9
