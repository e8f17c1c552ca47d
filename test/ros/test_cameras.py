"""Tests of camera input: late starts, transports, clocks and depth."""

import json
import re
import threading
import time

import ctx_perception.msg as msg
import numpy as np
from builtin_interfaces.msg import Time
from helpers import COFFEE_IMAGE, GARAGE_IMAGE, compute_iou
from rosgraph_msgs.msg import Clock

from ctx_perception.cli.main import main
from ctx_perception.common import images
from ctx_perception.ros.runtime.qos import QOS_DEPTH_100
from ctx_perception.sensors import image_decoding

INTRINSICS = np.array([[500.0, 0, 300], [0, 500, 200], [0, 0, 1]])


def wait_for_match_at_size(harness, size):
    return harness.wait_for_reply(
        "find the cup", lambda reply: reply.matches and reply.response_map.shape == size[::-1], 60
    )


def test_camera_may_start_late_and_restart_with_other_transports_and_resolutions(harness):
    other_camera = harness.start_camera([COFFEE_IMAGE], topic="usb/image_raw", rate_hz=2)
    harness.start_nodes()
    assert harness.client.hear("find the cup").status == "no_image"
    harness.wait_until(
        lambda: f"Available image topics: /{harness.namespace}/usb/image_raw" in harness.read_log("scene_node"),
        "the topics in the log",
    )
    assert harness.wait_for_diagnostics("scene_node", lambda report: "usb/image_raw" in report["message"])["level"] == 2
    other_camera.disconnect_publisher()

    normalized_boxes = []
    for size, camera_options in [
        ((320, 240), {"topic": "image/compressed", "best_effort": True}),
        ((3840, 2160), {"rate_hz": 3}),
        ((640, 480), {"best_effort": True}),
    ]:
        camera = harness.start_camera([images.resize_image(COFFEE_IMAGE, size)], **camera_options)
        normalized_boxes.append(np.divide(wait_for_match_at_size(harness, size).matches[0].box, size * 2))
        if size == (640, 480):
            camera.frames = [images.resize_image(COFFEE_IMAGE, (800, 600))]
            wait_for_match_at_size(harness, (800, 600))
        camera.disconnect_publisher()
    assert min(compute_iou(box, normalized_boxes[0]) for box in normalized_boxes) > 0.7

    harness.wait_for_reply("find the cup", lambda reply: reply.status == "no_image")
    assert harness.client.hear("find the cup").matches == []
    assert harness.wait_for_diagnostics("grounding_node", lambda report: "no scenes" in report["message"])["level"] == 2


def test_backward_jump_in_simulated_time_resets_tracks(harness):
    clock_publisher, utterance_publisher = (
        harness.node.create_publisher(Clock, "/clock", 10),
        harness.node.create_publisher(msg.Utterance, "utterance", QOS_DEPTH_100),
    )
    clock_origin_s = [time.monotonic() - 500]

    def publish_clock():
        seconds, nanoseconds = divmod(round(1e9 * (time.monotonic() - clock_origin_s[0])), 10**9)
        clock_publisher.publish(Clock(clock=Time(sec=seconds, nanosec=nanoseconds)))
        return Time(sec=seconds, nanosec=nanoseconds)

    harness.start_camera([COFFEE_IMAGE]).clock = publish_clock
    for node_name in ("scene_node", "grounding_node"):
        harness.launch_node(node_name, use_sim_time=True)
    harness.wait_until_ready()
    match_before_jump = harness.client.hear("find the cup").matches[0]
    assert abs(int(harness.wait_for_diagnostics("grounding_node", bool)[f"/{harness.namespace}/scene age (ms)"])) < 2000

    clock_origin_s[0] = time.monotonic() - 100
    match_after_jump = harness.wait_for_reply(
        "find the cup", lambda _: image_decoding.get_stamp_seconds(harness.replies[-1].header) < 400
    ).matches[0]
    assert match_after_jump.track_id != match_before_jump.track_id
    harness.camera.frames = [GARAGE_IMAGE]
    harness.wait_for_reply("is there a cup", lambda reply: reply.status == "no")
    utterance_publisher.publish(msg.Utterance(header=harness.client.latest_scene.header, data="is there a motorcycle"))
    harness.wait_until(lambda: harness.replies[-1].sentence == "is there a motorcycle", "the reply")
    assert harness.replies[-1].status == "yes"

    harness.camera.stop_publishing()  # This also pauses simulated time.
    harness.wait_for_reply("find the motorcycle", lambda reply: reply.status == "no_image")


def test_utterance_matches_its_frame_when_camera_clock_differs(harness):
    utterance_publisher = harness.node.create_publisher(msg.Utterance, "utterance", QOS_DEPTH_100)
    harness.start_camera([COFFEE_IMAGE]).clock = lambda: Time(
        sec=int(now := time.monotonic()), nanosec=int(now % 1 * 1e9)
    )
    harness.start_nodes()
    harness.wait_until_ready()
    time.sleep(1)
    utterance = msg.Utterance(data="is there a cup")
    utterance.header.stamp = harness.node.get_clock().now().to_msg()
    time.sleep(2)
    harness.camera.frames = [GARAGE_IMAGE]
    harness.wait_for_reply("is there a motorcycle", lambda reply: reply.status == "yes")
    utterance_publisher.publish(utterance)
    harness.wait_until(lambda: harness.replies[-1].sentence == utterance.data, "the reply")
    assert harness.replies[-1].status == "yes"
    assert harness.wait_for_diagnostics(
        "grounding_node", lambda report: "behind this node's clock" in report["message"]
    )


def test_depth_provides_positions_and_depth_errors_do_not_stop_color_processing(harness):
    camera = harness.start_camera([COFFEE_IMAGE], zero_stamps=True)
    camera.enable_depth(np.full((40, 60), 1500, np.uint16), INTRINSICS)
    harness.start_nodes()
    harness.wait_until_ready()
    assert (
        harness.wait_for_diagnostics("scene_node", lambda report: "must be aligned" in report["message"])["level"] == 1
    )
    camera.depth_frame, camera.depth = "infrared", np.full(COFFEE_IMAGE.shape[:2], 1500, np.uint16)
    harness.wait_for_diagnostics("scene_node", lambda report: "in the frame 'infrared'" in report["message"])
    assert harness.client.hear("find the cup").matches[0].position is None

    camera.depth_frame = "camera"
    cup = harness.wait_for_reply("find the cup", lambda reply: reply.matches[0].position).matches[0]
    assert cup.position[2] == 1.5
    np.testing.assert_allclose(cup.size, [*np.subtract(cup.box[2:], cup.box[:2]) * 1.5 / 500, 0])
    camera.depth = None
    harness.wait_for_diagnostics("scene_node", lambda report: "no depth: no messages received" in report["message"])
    assert harness.client.hear("find the cup").status == "found"


def test_doctor_probes_camera_and_checks_dds_profile(harness, capsys, monkeypatch, tmp_path):
    def run_doctor(*options):
        main(["doctor", "--json", "--detector", harness.detector, "--preset=light", *options])
        return {
            finding["check"]: f"{finding['status']}: {finding['text']}"
            for finding in json.loads(capsys.readouterr().out)
        }

    def start_camera():
        camera = harness.start_camera([COFFEE_IMAGE], topic="image/compressed", best_effort=True, rate_hz=10)
        camera.enable_depth(np.full(COFFEE_IMAGE.shape[:2], 1500, np.uint16), INTRINSICS)

    threading.Timer(3, start_camera).start()  # Simulates slow DDS discovery.
    findings = run_doctor("--depth", f"/{harness.namespace}/depth")
    assert re.fullmatch(
        r"ok: \S+/image/compressed gives 600x400 at \d+ Hz, with aligned depth", findings["camera topic"]
    )
    assert findings["DDS profile"].startswith("ok")

    harness.camera.depth_frame = "infrared"
    (profile := tmp_path / "own.xml").write_text('<profiles xmlns="http://www.eprosima.com"/>')
    monkeypatch.setenv("FASTDDS_DEFAULT_PROFILES_FILE", str(profile))
    findings = run_doctor("--depth", f"/{harness.namespace}/depth")
    assert findings["camera topic"].startswith("failed: depth is in the frame 'infrared'")
    assert "no shared-memory segment" in findings["DDS profile"]
