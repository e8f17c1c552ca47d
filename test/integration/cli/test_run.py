"""The run command on videos and ROS 2 bags."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import COFFEE_IMAGE, ENGINE_BOX, GARAGE_IMAGE, compute_iou
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from ctx_perception.cli.main import main
from ctx_perception.sensors import frame_sources
from ctx_perception.sensors.capture import CameraTopics

TYPESTORE = get_typestore(Stores.ROS2_JAZZY)


@pytest.fixture
def run_script(detector, memory, capsys, tmp_path):
    """A function that runs a script on a frame source and returns (exit code, replies, stderr)."""

    def run_command(source, script, *options):
        (script_path := tmp_path / "script.txt").write_text(script)
        arguments = ["run", source, "--script", script_path, "--detector", detector, "--preset=light"]
        arguments += ["--memory", memory, "--json", "--no-show", *options]
        exit_code = main(list(map(str, arguments)))
        output = capsys.readouterr()
        return exit_code, list(map(json.loads, output.out.splitlines())), output.err

    return run_command


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def make_message(type_name, **fields):
    return TYPESTORE.types[type_name.replace("/", "/msg/")](**fields)


def make_depth_message(header, depth_mm):
    data = np.full(400 * 600, depth_mm, "<u2").view(np.uint8)
    layout = {"height": 400, "width": 600, "encoding": "16UC1", "is_bigendian": 0, "step": 1200}
    return make_message("sensor_msgs/Image", header=header, data=data, **layout)


def make_camera_info_message(header):
    return make_message(
        "sensor_msgs/CameraInfo",
        header=header,
        height=400,
        width=600,
        distortion_model="",
        d=np.zeros(0),
        k=np.array([500.0, 0, 300, 0, 500, 200, 0, 0, 1]),
        r=np.zeros(9),
        p=np.zeros(12),
        binning_x=0,
        binning_y=0,
        roi=make_message("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False),
    )


def write_bag(path, storage, color_topics):
    """Write six RGB-D frames at 10 Hz. Each depth image is recorded after the next color image; JPEG 2 is truncated."""
    connections = {}

    def write_message(topic, frame_offset, message):
        if topic not in connections:
            connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=TYPESTORE)
        record_time_ns = round((50 + frame_offset / 10) * 1e9)
        writer.write(connections[topic], record_time_ns, TYPESTORE.serialize_cdr(message, message.__msgtype__))

    with Writer(path, version=9, storage_plugin=storage) as writer:
        for frame_index in range(6):
            stamp = make_message("builtin_interfaces/Time", sec=7, nanosec=frame_index * 10**8)
            header = make_message("std_msgs/Header", stamp=stamp, frame_id="camera")
            jpeg = cv2.imencode(".jpg", COFFEE_IMAGE)[1].ravel()[: 99 if frame_index == 2 else None]
            color_message = make_message("sensor_msgs/CompressedImage", header=header, format="jpeg", data=jpeg)
            for topic in color_topics:
                write_message(topic, frame_index, color_message)
            depth_message = make_depth_message(header, 1000 + 100 * frame_index)
            write_message("/eye/aligned_depth_to_color/image_raw", frame_index + 1.5, depth_message)
            write_message("/eye/color/camera_info", frame_index, make_camera_info_message(header))
    return path


def test_script_teaches_on_video_and_overlay_is_recorded(run_script, tmp_path):
    garage = np.ascontiguousarray(GARAGE_IMAGE[:400, :600])
    video_path = write_video(tmp_path / "clip 1.avi", [garage] * 10 + [COFFEE_IMAGE] * 20)
    recording_path = tmp_path / "out/overlay.mp4"
    script = f"# a lesson\n0.5 find the engine\n0.2 this is an engine {list(ENGINE_BOX)}\n\n9 is there a cup\n"
    exit_code, replies, _ = run_script(video_path, script, "--record", recording_path)
    assert exit_code == 0
    assert [(reply["status"], reply["update"]) for reply in replies] == [
        ("learned", False),
        ("found", False),
        ("not_found", True),
        ("yes", False),
    ]
    assert replies[1]["time"] == 0.5
    assert compute_iou(replies[1]["matches"][0]["box"], ENGINE_BOX) > 0.6
    recorded_frames = list(frame_sources.read_frames(str(recording_path), CameraTopics()))
    assert recorded_frames[-1].elapsed_s == pytest.approx(2.9, abs=0.05)
    blue, green, red = recorded_frames[21].image[300:360, 380:450].mean(axis=(0, 1))
    assert min(green, red) > blue + 60


@pytest.mark.parametrize("storage", StoragePlugin)
def test_bag_color_and_depth_are_synchronized_by_stamp(run_script, tmp_path, storage, caplog):
    bag_path = write_bag(tmp_path / "bag", storage, ["/eye/color/image_raw/compressed", "/eye/color/image_raw/zstd"])
    source = bag_path if storage is StoragePlugin.SQLITE3 else next(bag_path.glob("*.mcap"))
    exit_code, replies, _ = run_script(source, "0 find the cup\n0.4 find the cup")
    assert exit_code == 0
    assert [reply["matches"][0]["position"][2] for reply in replies] == pytest.approx([1.0, 1.4])
    assert "Dropped a frame" in caplog.text


def test_invalid_source_or_recording_path_is_rejected(run_script, tmp_path):
    color_topics = ["/left/image/compressed", "/right/image/compressed"]
    stereo_bag_path = write_bag(tmp_path / "bag", StoragePlugin.MCAP, color_topics)
    video_path = write_video(tmp_path / "clip.avi", [COFFEE_IMAGE])
    (tmp_path / "notes.mp4").write_text("no video")
    (tmp_path / "notes.mcap").write_text("no bag")
    for source, options, expected_message in [
        (tmp_path / "absent.mp4", [], "there is no file"),
        (tmp_path / "notes.mp4", [], "not a video"),
        (tmp_path / "notes.mcap", [], "not a ROS 2 bag"),
        (tmp_path, [], "not a ROS 2 bag"),
        ("/dev/video99", [], "not a webcam"),
        (stereo_bag_path, [], "--image; the bag has"),
        (stereo_bag_path, ["--image", "/rear"], "nothing on /rear"),
        (video_path, ["--record", video_path], "would replace the source"),
        (video_path, ["--record", tmp_path / "out.txt"], "end the name with .mp4"),
    ]:
        exit_code, _, stderr = run_script(source, "", *options)
        assert exit_code == 1, stderr
        assert expected_message in stderr


def test_sentences_are_read_from_standard_input(tmp_path, detector):
    video_path = write_video(tmp_path / "clip.avi", [COFFEE_IMAGE] * 3)
    program = [sys.executable, "-c", "import sys; from ctx_perception.cli.main import main; sys.exit(main())"]
    command = [*program, "run", video_path, "--detector", detector, "--preset=light", "--no-show"]
    process = subprocess.run(command, input="find the cup\r\n\r\nstop", text=True, capture_output=True, check=True)
    assert "[found] I see the cup" in process.stdout
    assert "[told]" in process.stdout
