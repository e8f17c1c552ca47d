"""End-to-end tests of the node processes over DDS."""

import array
import shutil
import signal
import time
from pathlib import Path

import ctx_perception.msg as msg
import numpy as np
import pytest
from helpers import (
    COFFEE_IMAGE,
    ENGINE_BOX,
    GARAGE_IMAGE,
    REPOSITORY_ROOT,
    TANK_BOX,
    compute_iou,
    contains_point,
    find_peak,
    read_video_frames,
    require_shared_path,
)
from sensor_msgs.msg import Image
from std_msgs.msg import String

from ctx_perception.ros.runtime.qos import QOS_DEPTH_100
from ctx_perception.sensors import image_decoding

BALL = (180, 212, 221, 254)
JITTERED_GARAGE_FRAMES = [np.roll(GARAGE_IMAGE, shift, axis=1) for shift in (0, 2, 4, 6, 8, 5, 3)]


def list_statuses(replies):
    return [reply.status.value for reply in replies]


def test_lessons_on_video_give_same_answers_after_restart(harness):
    require_shared_path("models")
    clip = read_video_frames("cups.mp4")
    initial_frames = clip[:10] + clip[8:0:-1]  # The ball is occluded after these. YOLO labels it an orange.
    maps, overlays, say_messages = (
        harness.record_topic(Image, "response_map"),
        harness.record_topic(Image, "overlay"),
        harness.record_topic(String, "say"),
    )
    harness.start_camera(initial_frames)
    harness.start_nodes()
    harness.wait_until_ready()
    lesson_replies = harness.publish_sentences(
        "the orange is a widget", "the widget is zorp", "the widget is glorp of the person"
    )
    assert list_statuses(lesson_replies) == ["learned"] * 3

    def check_answers():
        attribute_reply, relation_reply, yes_reply, unknown_word_reply, find_reply = replies = (
            harness.publish_sentences(
                "show me zorp",
                "show glorp of the person",
                "is the widget glorp of the person",
                "is the person zorp of the widget",
                "find the zorp widget glorp of the person",
            )
        )
        assert list_statuses(replies) == ["told", "told", "yes", "unknown_word", "found"]
        assert unknown_word_reply.response_map.shape == (360, 640)
        assert contains_point(BALL, find_peak(attribute_reply.response_map))
        assert contains_point((120, 190, 290, 300), find_peak(relation_reply.response_map))
        assert contains_point(BALL, find_peak(find_reply.response_map))
        assert compute_iou(find_reply.matches[0].box, BALL) > 0.6
        assert yes_reply.score > 0.5
        return [(reply.text, reply.logic) for reply in replies if reply is not relation_reply]

    answers_before_restart = check_answers()

    # Over the whole clip, the continuous query announces the ball's occlusion on `say` and publishes no replies.
    reply_count, map_count = len(harness.replies), len(maps)
    harness.wait_until(lambda: len(maps) > map_count + 5, "refreshed maps")
    assert contains_point(BALL, find_peak(image_decoding.to_array(maps[-1])))
    harness.camera.frames = clip
    harness.wait_until(lambda: "not see the widget" in say_messages[-1].data, "the loss to be announced", 20)
    time.sleep(len(clip) / 30)
    assert len(harness.replies) == reply_count
    assert (maps[-1].encoding, overlays[-1].encoding, overlays[-1].header.frame_id) == ("32FC1", "rgb8", "camera")
    assert image_decoding.get_stamp_seconds(maps[-1].header) in harness.camera.stamps

    harness.camera.frames = initial_frames
    assert harness.stop_nodes() == [0, 0]
    harness.start_nodes()
    harness.wait_until_ready()
    assert check_answers() == answers_before_restart


@pytest.mark.parametrize(
    ("camera_options", "program"),
    [
        pytest.param({}, None, id="clean"),
        pytest.param({"drop_probability": 0.8, "best_effort": True}, None, id="lost frames"),
        pytest.param({"zero_stamps": True}, None, id="zero stamps"),
        pytest.param({}, Path(__file__).with_name("slow_scene_node.py"), id="slow detector"),
    ],
)
def test_lesson_and_its_removal_apply_to_next_sentence(harness, camera_options, program):
    # Subscribe first: Jazzy's Fast DDS can hang if a second reader joins an active stream.
    scenes = harness.record_topic(msg.Scene, "scene")
    harness.start_camera(JITTERED_GARAGE_FRAMES, **camera_options)
    harness.start_nodes(program=program)
    harness.wait_until_ready()
    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "learned"
    assert compute_iou(harness.client.hear("find the engine").matches[0].box, ENGINE_BOX) > 0.6
    replies = harness.publish_sentences(
        "the engine is called Rex", "find Rex", "forget Rex", "find Rex", "undo", "find Rex"
    )
    assert list_statuses(replies) == ["learned", "found", "forgotten", "unknown_word", "forgotten", "found"]
    assert not any(match.label == "engine" for match in replies[-1].matches)

    if not camera_options:
        # If frames were queued instead of dropped, many more scenes would follow after the camera stops.
        harness.wait_until(lambda: len(scenes) >= 4, "scenes")
        harness.camera.stop_publishing()
        scene_count = len(scenes)
        harness.wait_until(
            lambda: image_decoding.get_stamp_seconds(scenes[-1].header) == harness.camera.stamps[-1],
            "the last frame",
            20,
        )
        assert len(scenes) - scene_count <= 4


def test_nodes_tolerate_malformed_frames_scene_node_restart_and_stopped_camera(harness):
    harness.start_nodes()
    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "no_image"
    harness.start_camera([])
    harness.wait_until(harness.camera.publisher.get_subscription_count, "scene_node")
    for encoding, size in [("bgr8", 10), ("jpeg", 64 * 64 * 3), ("32FC1", 64 * 64 * 4), ("", 0)]:
        data = array.array("B", bytes(size))
        harness.camera.publisher.publish(Image(width=64, height=64, step=size // 64, encoding=encoding, data=data))
        time.sleep(0.2)
    harness.wait_until(lambda: "Dropped a frame" in harness.read_log("scene_node"), "the log line")
    harness.camera.frames = [GARAGE_IMAGE]
    harness.wait_until_ready()
    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "learned"

    assert harness.stop_nodes("scene_node", signal_number=signal.SIGTERM) == [0]
    assert harness.client.hear("this is a wheel", ENGINE_BOX).status in ("error", "no_image")
    harness.start_nodes("scene_node")
    harness.wait_until_ready()
    assert list_statuses(harness.publish_sentences("find the engine", "what is a wheel")) == ["found", "unknown_word"]

    harness.camera.stop_publishing()
    harness.wait_until(
        lambda: harness.client.hear("find the engine").status == "no_image" or time.sleep(0.3), "no_image", 15
    )
    assert list_statuses(harness.publish_sentences("forget engine", "find the engine")) == ["forgotten", "no_image"]


def test_utterance_is_evaluated_on_frame_at_its_timestamp(harness):
    utterance_publisher = harness.node.create_publisher(msg.Utterance, "utterance", QOS_DEPTH_100)
    harness.start_camera([COFFEE_IMAGE])
    harness.start_nodes()
    harness.wait_until_ready()
    earlier_header = harness.client.latest_scene.header
    harness.camera.frames = [GARAGE_IMAGE]
    harness.wait_until(
        lambda: "motorcycle" in harness.client.hear("what do you see").text or time.sleep(0.1), "the new frame"
    )
    utterance_publisher.publish(msg.Utterance(header=earlier_header, data="is there a cup"))
    harness.wait_until(lambda: harness.replies[-1].sentence == "is there a cup", "the reply")
    assert harness.replies[-1].status == "yes"


def test_missing_checkpoint_exits_with_error_message(harness, tmp_path):
    harness.detector = tmp_path / "absent.pt"
    harness.start_nodes("scene_node")
    assert harness.processes["scene_node"].process.wait(60) == 1
    assert "no checkpoint at" in harness.read_log("scene_node")


def test_format_1_memory_is_reembedded_and_supports_explanations(harness):
    shutil.copy(REPOSITORY_ROOT / "test/data/format_1.db", harness.directory / "robot.db")
    harness.start_camera([GARAGE_IMAGE])
    harness.start_nodes()
    scenes = harness.record_topic(msg.Scene, "scene")
    harness.wait_until(
        lambda: scenes and any(scene_object.label == "engine" for scene_object in scenes[-1].objects),
        "the label, with no query",
    )
    explanation = harness.client.hear("why is this an engine", ENGINE_BOX)
    assert (explanation.status, "the motorcycle counted most" in explanation.text) == ("told", True)
    assert [harness.client.hear("is this an engine", box).status for box in (ENGINE_BOX, TANK_BOX)] == ["yes", "no"]


def test_zero_shot_query_works_over_ros(harness, requires_vision_language_model):
    harness.start_camera([COFFEE_IMAGE])
    harness.start_nodes()
    harness.wait_until_ready()
    assert list_statuses(harness.publish_sentences("find the espresso", "find the zorp")) == ["guessed", "unknown_word"]
