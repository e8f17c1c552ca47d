"""Measures latency through Python, the command line and ROS, at a small and a large image size.

    python -m benchmarks.interfaces VIDEO [--detector NAME] [--preset NAME]

The camera plays the video's first second forward and backward at 30 Hz, upscaled for the large size. Six objects are
taught, and a continuous query with an attribute and a relation is active.
"""

from __future__ import annotations

import argparse
import itertools
import multiprocessing
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from benchmarks.frame_rate import OBJECT_NAMES
from benchmarks.video_playback import FRAME_RATE, format_percentiles, iter_realtime_frames, read_frames
from ctx_perception.common import boxes, defaults, images
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Reply, Status
from ctx_perception.ros.runtime import environment
from ctx_perception.scene import Image, Scene
from ctx_perception.sensors import image_decoding

IMAGE_SIZES = [(640, 480), (1920, 1080)]
STREAM_DURATION_S = 10
QUERY_COUNT = 40
PAUSE_S = 0.07

ModelOptions = dict[str, str]


def report_latency(label: str, action: Callable[[], object], repeat_count: int = 1, pause_s: float = 0.0) -> None:
    """Print the duration of `action`, or its percentiles if `repeat_count` exceeds 1."""
    durations_s = []
    for _ in range(repeat_count):
        time.sleep(pause_s)
        start_time = time.perf_counter()
        action()
        durations_s.append(time.perf_counter() - start_time)
    print(
        f"  {label:<40}{format_percentiles(durations_s) if repeat_count > 1 else f'{1000 * durations_s[0]:.0f} ms'}",
        flush=True,
    )


def benchmark_dialogue(hear: Callable[..., Reply], get_latest_scene: Callable[[], Scene]) -> None:
    """Time lessons and queries. It teaches the objects nearest to the image center, which stay in view."""

    def teach_word(sentence: str, box: tuple[float, ...] | None) -> None:
        if (reply := hear(sentence, box and list(box))).status is not Status.LEARNED:
            raise SystemExit(f"{sentence!r} returned {reply.text!r}")

    def select_untaught_box() -> tuple[float, ...]:
        scene = get_latest_scene()
        taught_boxes = [scene_object.box for scene_object in scene.objects if scene_object.taught]
        small_boxes = (
            scene_object.box
            for scene_object in [*scene.objects, *scene.candidates]
            if scene_object.box[2] - scene_object.box[0] < scene.size[0] / 3
        )
        untaught_boxes = [box for box in small_boxes if not boxes.compute_intersection_areas([box], taught_boxes).any()]
        return min(untaught_boxes, key=lambda box: np.abs(boxes.compute_centers([box]) / scene.size - 0.5).max())

    names = iter(OBJECT_NAMES)
    report_latency(
        "teach an object", lambda: teach_word(f"this is a {next(names)}", select_untaught_box()), len(OBJECT_NAMES), 1.0
    )
    report_latency("teach an attribute", lambda: teach_word("this is zorp", select_untaught_box()), 10, PAUSE_S)
    hear("what do you see")
    time.sleep(3)
    visible_names = [
        name for name in OBJECT_NAMES if any(scene_object.label == name for scene_object in get_latest_scene().objects)
    ]
    query = f"find the zorp {visible_names[0]} left of the {visible_names[1]}"
    report_latency("query visible objects", lambda: hear(query), QUERY_COUNT, PAUSE_S)
    report_latency("count (full-frame search)", lambda: hear(f"how many {visible_names[0]}s are there"), 3, 1.0)
    hear(query)


def benchmark_python(frames: list[Image], directory: Path, model_options: ModelOptions) -> None:
    """Time the Perceiver API while a thread supplies frames."""
    with Perceiver(directory / "python.db", **model_options) as perceiver:
        scenes, stop_event = [perceiver.observe(frames[0], time.monotonic())], threading.Event()

        def stream_frames() -> None:
            for index, stamp in itertools.takewhile(lambda _: not stop_event.is_set(), iter_realtime_frames(10**6)):
                scenes[0] = perceiver.observe(frames[index % len(frames)], stamp)
                perceiver.answer()

        (camera_thread := threading.Thread(target=stream_frames)).start()
        try:
            benchmark_dialogue(perceiver.hear, lambda: scenes[0])
        finally:
            stop_event.set()
            camera_thread.join()
        still_images = iter(frames[::7])
        report_latency("process a still image", lambda: perceiver.observe(next(still_images)), 5)


def benchmark_cli(frames: list[Image], directory: Path, model_options: ModelOptions) -> None:
    """Time CLI commands, from process start to exit."""

    def run_command(*arguments: object) -> None:
        program = environment.find_installed_file("bin/ctx-perception")
        if (result := subprocess.run([sys.executable, program, *map(str, arguments)], capture_output=True)).stderr:
            raise SystemExit(result.stderr.decode())

    images.write_image(image_path := directory / "photo.jpg", frames[0])
    options = ["--memory", directory / "python.db", *(f"--{name}={value}" for name, value in model_options.items())]
    report_latency("--help", lambda: run_command("--help"), 3)
    report_latency(
        "ask, from start to answer", lambda: run_command("ask", image_path, f"find the {OBJECT_NAMES[0]}", *options), 3
    )
    report_latency(
        "teach an object",
        lambda: run_command("teach", image_path, "this is a tulver", "--box", 100, 100, 200, 200, *options),
    )


def publish_frames(frames_path: Path) -> None:
    """Publish the frames of a .npy file in a loop, as a camera driver would. Runs in a separate process."""
    import rclpy
    from sensor_msgs.msg import Image as ImageMessage

    from ctx_perception.ros.conversions.images import to_image_message

    environment.configure_environment()
    rclpy.init()
    node = rclpy.create_node("camera", namespace="benchmark")
    publisher = node.create_publisher(ImageMessage, "image", 1)
    messages = [to_image_message(frame, "bgr8") for frame in np.load(frames_path)]
    for index, _ in iter_realtime_frames(10**6):
        message = messages[index % len(messages)]
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)


def benchmark_ros(frames: list[Image], directory: Path, model_options: ModelOptions) -> None:
    """Time the scene and grounding nodes, and print their scene rate and memory use."""
    import ctx_perception.msg as msg

    from ctx_perception.ros.conversions.interfaces import from_scene_message
    from ctx_perception.ros.tools.demo_client import DemoClient
    from ctx_perception.ros.tools.node_process import NodeProcess

    with ExitStack() as cleanup:
        np.save(directory / "frames.npy", frames)
        camera_process = multiprocessing.get_context("spawn").Process(
            target=publish_frames, args=[directory / "frames.npy"]
        )
        camera_process.start()
        cleanup.callback(camera_process.kill)
        time.sleep(5)
        nodes = [
            NodeProcess("scene_node", "benchmark", directory / "scene.log", **model_options),
            NodeProcess("grounding_node", "benchmark", directory / "grounding.log", memory=directory / "ros.db"),
        ]
        for node in nodes:
            cleanup.callback(node.stop_process)
        client = cleanup.enter_context(closing(DemoClient("benchmark", nodes)))
        report_latency(
            "start to the first answer",
            lambda: client.wait_until(lambda: client.hear("what do you see").status is Status.TOLD, "an answer"),
        )
        benchmark_dialogue(client.hear, lambda: from_scene_message(client.latest_scene, None))
        latencies_s: list[float] = []

        def record_latency(scene: msg.Scene) -> None:
            latencies_s.append(
                client.node.get_clock().now().nanoseconds * 1e-9 - image_decoding.get_stamp_seconds(scene.header)
            )

        time.sleep(2)
        client.node.create_subscription(msg.Scene, "scene", record_latency, 1)
        time.sleep(STREAM_DURATION_S)
        print(f"  {'image published to scene received':<40}{format_percentiles(latencies_s)}")
        print(f"  {'scenes per second':<40}{len(latencies_s) / STREAM_DURATION_S:.1f} of {FRAME_RATE}")
        status_texts = (Path(f"/proc/{node.process.pid}/status").read_text() for node in nodes)
        resident_kb = sum(int(re.search(r"VmRSS:\s*(\d+)", status_text)[1]) for status_text in status_texts)
        print(f"  {'resident memory of both nodes':<40}{resident_kb / 1024:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--detector", default=defaults.DEFAULT_DETECTOR)
    parser.add_argument("--preset", default=defaults.DEFAULT_PRESET)
    parser.add_argument("--small-ros-only", action="store_true")
    arguments = parser.parse_args()
    model_options = {"detector": arguments.detector, "preset": arguments.preset}
    forward_frames = read_frames(arguments.video, FRAME_RATE)
    interfaces = [benchmark_python, benchmark_cli, *([benchmark_ros] * environment.has_ros())]
    environment.use_isolated_domain()
    for size in IMAGE_SIZES[:1] if arguments.small_ros_only else IMAGE_SIZES:
        frames = [images.resize_image(frame, size) for frame in [*forward_frames, *forward_frames[-2:0:-1]]]
        with tempfile.TemporaryDirectory() as directory:
            for interface in [benchmark_ros] if arguments.small_ros_only else interfaces:
                print(f"{size[0]}x{size[1]} {interface.__name__.removeprefix('benchmark_')}, {arguments.preset} preset")
                interface(frames, Path(directory), model_options)


if __name__ == "__main__":
    main()
