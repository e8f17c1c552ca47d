"""Tests of perception.launch.py."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from geometry_msgs.msg import Point
from helpers import COFFEE_IMAGE, GARAGE_IMAGE
from std_msgs.msg import Float32MultiArray
from synthetic_speech import synthesize_speech

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command, which the ROS wheels lack")


@contextmanager
def run_launch_file(harness, node_count, expected_log_text, **arguments):
    arguments |= {
        "namespace": harness.namespace,
        "memory": harness.directory / "robot.db",
        "detector": harness.detector,
        "preset": "light",
    }
    command = [
        "ros2",
        "launch",
        "ctx_perception",
        "perception.launch.py",
        *(f"{name}:={value}" for name, value in arguments.items()),
    ]
    launcher = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )
    try:
        yield
    finally:
        os.killpg(launcher.pid, signal.SIGINT)
        output = launcher.communicate(timeout=60)[0]
        print(output)
    assert (launcher.returncode, output.count("finished cleanly")) == (0, node_count)
    assert output.count(expected_log_text) == node_count


def test_single_camera_launch_applies_arguments_and_exits_cleanly_on_sigint(harness):
    with run_launch_file(
        harness, 2, "because network is false", network="false", starter="false", target_frame="camera"
    ):
        harness.start_camera([COFFEE_IMAGE]).enable_depth(
            np.full(COFFEE_IMAGE.shape[:2], 900, np.uint16), np.diag([500.0, 500, 1])
        )
        harness.wait_until_ready()
        assert harness.client.hear("is the cup brown").status == "unknown_word"
        assert harness.client.hear("the cup is brown").status == "learned"
        harness.wait_for_reply("find the cup", lambda reply: reply.matches[0].position)
    assert (harness.directory / "robot.db").exists()


def test_two_launches_share_cameras_and_remap_audio_and_clicks(harness):
    topic_prefix = f"/{harness.namespace}"
    shared_arguments = {"cameras": "front,wrist", "image": f"{topic_prefix}/head/rgb,{topic_prefix}/arm/rgb/compressed"}
    network_cause = "because the launch has network:=true or only:="
    with (
        run_launch_file(harness, 3, network_cause, **shared_arguments, only="grounding,front", audio="mic"),
        run_launch_file(harness, 1, network_cause, **shared_arguments, only="wrist"),
    ):
        harness.start_camera([GARAGE_IMAGE], topic="head/rgb", rate_hz=5)
        harness.start_camera([COFFEE_IMAGE], topic="arm/rgb/compressed", rate_hz=5)
        click_publisher, audio_publisher = (
            harness.node.create_publisher(Point, "arm/rgb_mouse_left", 5),
            harness.node.create_publisher(Float32MultiArray, "mic", 5),
        )
        for name in ("biggest motorcycle", "cup"):
            harness.wait_for_reply(f"find the {name}", lambda reply: reply.status == "found", 120)
        harness.wait_until(
            lambda: click_publisher.get_subscription_count() and audio_publisher.get_subscription_count(), "discovery"
        )
        click_publisher.publish(Point(x=290.0, y=150.0))
        audio_publisher.publish(Float32MultiArray(data=synthesize_speech("Robot, what is this?", 1.0).tolist()))
        harness.wait_until(lambda: harness.replies[-1].sentence.startswith("What is this"), "the reply", 30)
        assert (harness.replies[-1].text, harness.replies[-1].camera) == ("That is a cup.", "wrist")
