"""Keyframe detection and incremental search on video streams: fewer model calls, with correct results."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from helpers import COFFEE_IMAGE, ENGINE_BOX, FRONT_WHEEL_BOX, GARAGE_IMAGE, compute_iou
from synthetic_pan import compute_panned_box, make_pan_frame

from ctx_perception.pipeline import scene_pipeline
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.recognition_service import LocalRecognitionService
from ctx_perception.pipeline.scene_pipeline import ScenePipeline
from ctx_perception.pipeline.search_job import SearchJob
from ctx_perception.pipeline.support_index import SupportIndex

FRAME_RATE_HZ = 30


def get_boxes(scene, label):
    return [detection.box for detection in scene.objects if detection.label == label]


def process_pan_frame(perceiver, image, frame_index, start_stamp=0):
    return perceiver.observe(make_pan_frame(image, frame_index), stamp=start_stamp + frame_index / FRAME_RATE_HZ)


def test_boxes_are_propagated_between_keyframes_during_pan(perceiver):
    initial_box = get_boxes(process_pan_frame(perceiver, COFFEE_IMAGE, 0), "cup")[0]
    track_ids = set()
    for frame_index in range(1, 21):
        scene = process_pan_frame(perceiver, COFFEE_IMAGE, frame_index)
        cup = next(detection for detection in scene.objects if detection.label == "cup")
        assert compute_iou(cup.box, compute_panned_box(initial_box, frame_index)) > 0.8
        track_ids.add(cup.track_id)
    assert len(track_ids) == 1
    min_detector_runs = 21 / FRAME_RATE_HZ / (PIPELINE_CONFIG.max_moving_keyframe_interval_s + 1 / FRAME_RATE_HZ)
    assert min_detector_runs <= perceiver.detector_runs <= 9


@pytest.mark.parametrize("removal_index", [6, 7, 8])
def test_object_removed_during_pan_is_dropped_in_same_frame(perceiver, removal_index):
    image_without_cup = COFFEE_IMAGE.copy()
    image_without_cup[:330, 150:430] = COFFEE_IMAGE[350:, 500:].mean(axis=(0, 1))
    for frame_index in range(removal_index):
        assert get_boxes(process_pan_frame(perceiver, COFFEE_IMAGE, frame_index), "cup")
    assert not get_boxes(process_pan_frame(perceiver, image_without_cup, removal_index), "cup")


def test_prefetch_runs_detector_between_frames(detector):
    pipeline = ScenePipeline.from_pretrained(detector, "cpu", None, "light", None)
    blocking_run_count = 0
    for frame_index in range(21):
        previous_run_count = pipeline.detector_runs
        assert get_boxes(
            pipeline.process_frame(make_pan_frame(COFFEE_IMAGE, frame_index), frame_index / FRAME_RATE_HZ), "cup"
        )
        blocking_run_count += pipeline.detector_runs - previous_run_count
        pipeline.prefetch_detections()
    pipeline.close()
    assert blocking_run_count <= 2
    assert 5 <= pipeline.detector_runs <= 12


def test_appearing_object_is_labeled_by_roi_search(perceiver):
    perceiver.observe(GARAGE_IMAGE)
    perceiver.hear("this is an engine", box=ENGINE_BOX)
    occluded_image = GARAGE_IMAGE.copy()
    occluded_image[250:400, 325:495] = (120, 130, 150)
    for frame_index in range(5):
        assert not get_boxes(perceiver.observe(occluded_image, stamp=frame_index / FRAME_RATE_HZ), "engine")
    scenes = (perceiver.observe(GARAGE_IMAGE, stamp=frame_index / FRAME_RATE_HZ) for frame_index in range(5, 900))
    first_labeled_scene = next(scene for scene in scenes if get_boxes(scene, "engine"))
    assert compute_iou(get_boxes(first_labeled_scene, "engine")[0], ENGINE_BOX) > 0.7
    assert not first_labeled_scene.complete


def test_lesson_on_earlier_frame_is_propagated_to_latest_frame(perceiver):
    for frame_index in range(25):
        process_pan_frame(perceiver, GARAGE_IMAGE, frame_index, start_stamp=1)
    assert perceiver.hear("this is an engine", box=ENGINE_BOX, stamp=1).status == "learned"
    scene = process_pan_frame(perceiver, GARAGE_IMAGE, 25, start_stamp=1)
    assert not scene.complete
    assert compute_iou(get_boxes(scene, "engine")[0], compute_panned_box(ENGINE_BOX, 25)) > 0.8


def test_search_duration_does_not_count_as_frame_gap(perceiver, monkeypatch):
    """Otherwise each full-frame search would reset the stream and trigger another, indefinitely."""
    monkeypatch.setattr(scene_pipeline, "PIPELINE_CONFIG", replace(PIPELINE_CONFIG, max_frame_gap_s=0.001))
    perceiver.observe(GARAGE_IMAGE)
    perceiver.hear("this is an engine", box=ENGINE_BOX)
    first_scene = perceiver.observe(make_pan_frame(GARAGE_IMAGE, 0), stamp=0)
    second_scene = perceiver.observe(make_pan_frame(GARAGE_IMAGE, 1), stamp=0.02)
    assert (first_scene.complete, second_scene.complete) == (True, False)


def raise_model_error(*_):
    raise RuntimeError("CUDA out of memory")


def test_model_error_before_the_commit_stores_nothing(perceiver, monkeypatch):
    perceiver.observe(GARAGE_IMAGE, stamp=0)
    with monkeypatch.context() as patch:
        patch.setattr(SupportIndex, "embed_box", raise_model_error)
        assert perceiver.hear("this is an engine", box=ENGINE_BOX).status == "error"
    assert not get_boxes(perceiver.observe(GARAGE_IMAGE), "engine")


def test_model_error_after_the_commit_keeps_the_lesson(perceiver, monkeypatch):
    perceiver.observe(GARAGE_IMAGE, stamp=0)
    with monkeypatch.context() as patch:
        patch.setattr(SupportIndex, "classify_last_embedded", raise_model_error)
        patch.setattr(SearchJob, "run_search", raise_model_error)
        assert perceiver.hear("this is an engine", box=ENGINE_BOX).status == "learned"
        assert perceiver.hear("find the engine").status == "error"
    assert compute_iou(perceiver.hear("find the engine").matches[0].box, ENGINE_BOX) > 0.7


def test_click_from_another_thread_never_runs_the_detector_during_a_frame(detector, monkeypatch):
    detector_type, detector_lock = type(scene_pipeline.load_detector(detector, "cpu", None)), threading.Lock()
    detect_objects = detector_type.__call__

    def detect_exclusively(self, image):
        assert detector_lock.acquire(blocking=False), "two threads are in the detector"
        try:
            return detect_objects(self, image)
        finally:
            detector_lock.release()

    monkeypatch.setattr(detector_type, "__call__", detect_exclusively)
    with closing(ScenePipeline.from_pretrained(detector, "cpu", None, "light", None)) as pipeline:
        recognizer = LocalRecognitionService(pipeline)
        with ThreadPoolExecutor(1) as pool:
            clicks = [pool.submit(recognizer.select_box, COFFEE_IMAGE, [], (290, 150)) for _ in range(5)]
            scenes = [pipeline.process_frame(COFFEE_IMAGE, None) for _ in range(5)]
    assert compute_iou(clicks[0].result(), get_boxes(scenes[0], "cup")[0]) > 0.7
    assert len({click.result() for click in clicks}) == 1


def test_lessons_on_a_still_image_are_followed_by_one_search_when_a_question_needs_it(perceiver, monkeypatch):
    searches, run_search = [], SearchJob.run_search
    monkeypatch.setattr(SearchJob, "run_search", lambda job: searches.append(job) or run_search(job))
    perceiver.observe(GARAGE_IMAGE)
    assert perceiver.hear("find the engine").status != "found"
    for name, box in (("an engine", ENGINE_BOX), ("a wheel", FRONT_WHEEL_BOX)):
        assert perceiver.hear(f"this is {name}", box).status == "learned"
    assert searches == []
    assert compute_iou(perceiver.answer().matches[0].box, ENGINE_BOX) > 0.7
    scene = perceiver.hear("what do you see").scene
    assert len(searches) == 1
    assert scene.objects == perceiver.observe(GARAGE_IMAGE).objects
