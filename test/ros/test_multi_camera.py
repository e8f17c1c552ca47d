"""Tests with two cameras, and with two hosts."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from helpers import (
    COFFEE_IMAGE,
    ENGINE_BOX,
    ENGINE_BOX_IN_RIGHT_IMAGE,
    GARAGE_IMAGE,
    GARAGE_RIGHT_IMAGE,
    compute_iou,
    contains_point,
    find_peak,
)
from sensor_msgs.msg import Image

from ctx_perception.sensors import image_decoding


def test_two_cameras_share_one_vocabulary(harness):
    front_maps, wrist_maps = (harness.record_topic(Image, f"{name}/response_map") for name in ("front", "wrist"))
    front_camera, wrist_camera = (
        harness.start_camera([COFFEE_IMAGE], topic="front/image", rate_hz=10),
        harness.start_camera([GARAGE_IMAGE], topic="wrist/image", rate_hz=10),
    )
    for name in ("front", "wrist"):
        harness.launch_node("scene_node", name)
    harness.launch_node("grounding_node", cameras=["front", "wrist"])
    assert harness.wait_for_reply("find the cup", lambda reply: reply.status == "found", 120).camera == "front"
    assert (
        harness.wait_for_reply("find the biggest motorcycle", lambda reply: reply.status == "found", 120).camera
        == "wrist"
    )
    assert "no camera 'rear'" in harness.client.hear("this is an engine", ENGINE_BOX, "rear").text
    assert harness.client.hear("this is an engine", ENGINE_BOX, "wrist").status == "learned"
    assert harness.client.hear("is it an engine").status == "yes"

    front_camera.frames, wrist_camera.frames = [GARAGE_RIGHT_IMAGE], [COFFEE_IMAGE]
    engine_reply = harness.wait_for_reply(
        "find the engine", lambda reply: (reply.status, reply.camera) == ("found", "front")
    )
    assert compute_iou(engine_reply.matches[0].box, ENGINE_BOX_IN_RIGHT_IMAGE) > 0.5
    front_maps.clear()
    harness.wait_until(lambda: front_maps and wrist_maps[-1].width == 600, "a response map from each camera")
    assert contains_point(ENGINE_BOX_IN_RIGHT_IMAGE, find_peak(image_decoding.to_array(front_maps[-1])))
    assert np.max(image_decoding.to_array(wrist_maps[-1])) < 0.5

    harness.stop_nodes("front")
    harness.wait_for_diagnostics(
        "grounding_node", lambda report: (report["level"], "front/scene" in report["message"]) == (1, True)
    )
    assert harness.client.hear("the cup is a beaker").status == "learned"


def test_remote_scene_node_resynchronizes_after_either_node_restarts(two_hosts, tmp_path, detector):
    scenario = [sys.executable, Path(__file__).with_name("two_hosts.py"), tmp_path, detector, two_hosts[1]]
    python_path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parents[1])])
    variables = os.environ | {"ROS_STATIC_PEERS": "10.77.0.2", "PYTHONPATH": python_path}
    result = subprocess.run(["ip", "netns", "exec", two_hosts[0], *scenario], env=variables, timeout=300, check=False)
    assert result.returncode == 0, [log_path.read_text() for log_path in tmp_path.glob("*.log")]
