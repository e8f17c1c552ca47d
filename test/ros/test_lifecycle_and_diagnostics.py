"""Tests of lifecycle transitions, parameters, diagnostics and vision_msgs."""

import re
import time
from pathlib import Path

import ctx_perception.msg as msg
import pytest
from helpers import COFFEE_IMAGE, ENGINE_BOX, GARAGE_IMAGE, compute_iou
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from ctx_perception.ros.conversions import vision_msgs
from ctx_perception.ros.runtime import parameters
from ctx_perception.scene import Scene, SceneObject
from ctx_perception.sensors import image_decoding


def trigger_transitions(harness, node_name, *transitions):
    transition_ids = (getattr(Transition, f"TRANSITION_{name.upper()}") for name in transitions)
    return all(
        harness.call_service(ChangeState, f"{node_name}/change_state", transition=Transition(id=transition_id)).success
        for transition_id in transition_ids
    )


def set_parameter(harness, node_name, name, value):
    changes = [Parameter(name, value=value).to_parameter_msg()]
    return harness.call_service(SetParameters, f"{node_name}/set_parameters", parameters=changes).results[0]


def get_resident_megabytes(harness, node_name):
    return (
        int(
            re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{harness.processes[node_name].process.pid}/status").read_text())[
                1
            ]
        )
        / 1024
    )


def test_lifecycle_transitions_load_and_release_resources(harness, tmp_path):
    node_names = ("scene_node", "grounding_node")
    harness.start_camera([GARAGE_IMAGE])
    for node_name in node_names:
        harness.launch_node(node_name, autostart=False)
    assert harness.call_service(GetState, "scene_node/get_state").current_state.label == "unconfigured"
    harness.wait_for_diagnostics("scene_node", lambda report: report["message"] == "unconfigured")
    unconfigured_mb = get_resident_megabytes(harness, "scene_node")

    assert set_parameter(harness, "scene_node", "detector", str(tmp_path / "absent.pt")).successful
    assert not trigger_transitions(harness, "scene_node", "configure")
    harness.wait_for_diagnostics("scene_node", lambda report: "no checkpoint at" in report["message"])
    assert set_parameter(harness, "scene_node", "detector", harness.detector).successful
    assert all(trigger_transitions(harness, node_name, "configure", "activate") for node_name in node_names)
    harness.wait_until_ready()
    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "learned"
    configured_mb = get_resident_megabytes(harness, "scene_node")

    assert trigger_transitions(harness, "scene_node", "deactivate")
    harness.wait_for_reply("find the engine", lambda reply: reply.status == "no_image")
    assert harness.camera.publisher.get_subscription_count() == 0
    assert trigger_transitions(harness, "scene_node", "cleanup")
    assert get_resident_megabytes(harness, "scene_node") - unconfigured_mb < (configured_mb - unconfigured_mb) / 2

    assert trigger_transitions(harness, "grounding_node", "deactivate", "cleanup", "configure", "activate")
    assert trigger_transitions(harness, "scene_node", "configure", "activate")
    harness.wait_for_reply("find the engine", lambda reply: reply.status == "found")
    assert all(trigger_transitions(harness, node_name, "active_shutdown") for node_name in node_names)
    assert harness.stop_nodes() == [0, 0]


def test_nodes_validate_parameters_and_publish_diagnostics_and_detections(harness):
    detections = harness.record_topic(Detection2DArray, "detections")
    harness.start_camera([COFFEE_IMAGE])
    harness.launch_node("scene_node", device="cpu")
    harness.launch_node("grounding_node")
    harness.wait_until_ready()
    harness.wait_until(lambda: detections, "detections")
    assert "cup" in [detection.results[0].hypothesis.class_id for detection in detections[-1].detections]
    assert image_decoding.get_stamp_seconds(detections[-1].header) in harness.camera.stamps

    response = harness.call_service(
        DescribeParameters, "scene_node/describe_parameters", names=list(parameters.SCENE_NODE)
    )
    assert all(descriptor.description for descriptor in response.descriptors)
    for node_name, name, value, expected_reason in [
        ("scene_node", "max_rate", -1.0, "must be 1 or more"),
        ("scene_node", "max_rate", "fast", "must be a number"),
        ("scene_node", "preset", "huge", "default or light"),
        ("scene_node", "preset", "default", "clean it up first"),
        ("grounding_node", "target_frame", "/map", "no leading slash"),
        ("grounding_node", "cameras", ["front", "front"], "distinct namespaces"),
    ]:
        result = set_parameter(harness, node_name, name, value)
        assert (result.successful, expected_reason in result.reason) == (False, True)

    assert set_parameter(harness, "scene_node", "max_rate", 2).successful
    report = harness.wait_for_diagnostics(
        "scene_node", lambda values: 1 < float(values["scene rate (Hz)"]) < 2.5 < float(values["image rate (Hz)"])
    )
    assert (report["level"], report["image"], report["depth"][:7]) == (0, "600x400 bgr8", "missing")
    assert report["device"] == "cpu"
    assert int(report["frames dropped, to keep up"]) > 0
    assert int(harness.wait_for_diagnostics("grounding_node", lambda values: values["level"] == 0)["sentences"]) > 0


def test_invalid_startup_parameter_exits_with_its_name(harness):
    harness.launch_node("grounding_node", click_lifetime=-3)
    harness.launch_node("speech_node", wakeword="rex")
    assert harness.processes["speech_node"].process.wait(60) == 1
    assert "no parameter wakeword; the nearest is wake_word" in harness.read_log("speech_node")
    assert harness.processes["grounding_node"].process.wait(60) == 1
    assert "click_lifetime must be 0.1 or more, not -3" in harness.read_log("grounding_node")


def test_external_detections_are_matched_to_their_frames(harness):
    detections_publisher, scenes = (
        harness.node.create_publisher(Detection2DArray, "external_detections", 5),
        harness.record_topic(msg.Scene, "scene"),
    )
    image_messages, is_detecting = harness.record_topic(Image, "image"), [True]

    def publish_delayed_detections():
        if len(image_messages) > 3 and is_detecting[0]:
            offset = image_messages[-3].header.stamp.nanosec % 50  # Makes the box identify its frame.
            objects = [
                SceneObject((100.0 + offset, 100.0, 700.0, 450.0), "3"),
                SceneObject((10.0, 10.0, 60.0, 90.0), "Crate"),
            ]
            detections_publisher.publish(
                vision_msgs.to_detection_array(Scene(GARAGE_IMAGE, objects), image_messages[-3].header)
            )

    harness.node.create_timer(0.1, publish_delayed_detections)
    harness.start_camera([GARAGE_IMAGE], rate_hz=10)
    harness.launch_node("scene_node", external_detector=True, detector="never_loaded.pt")
    harness.launch_node("grounding_node")
    harness.wait_for_reply("find the crate", lambda reply: reply.status == "found", 90)
    scene = scenes[-1]
    assert {scene_object.label for scene_object in scene.objects} == {"motorcycle", "Crate"}
    assert min(
        scene_object.box[0] for scene_object in scene.objects if scene_object.label == "motorcycle"
    ) == pytest.approx(100 + scene.header.stamp.nanosec % 50)

    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "learned"
    is_detecting[0] = False
    harness.wait_for_reply("find the crate", lambda reply: reply.status == "not_found")
    harness.wait_for_diagnostics("scene_node", lambda report: "external_detections" in report["message"])
    time.sleep(3)
    assert compute_iou(harness.client.hear("find the engine").matches[0].box, ENGINE_BOX) > 0.6
