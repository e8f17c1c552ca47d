"""Soak test of the nodes under camera faults and continuous teaching, which records each process's resource use.

    python -m benchmarks.soak VIDEO [--minutes 20] [--plot soak.png] [--detector NAME] [--preset NAME]

The camera plays the video forward and backward, with a fault every 30 s. Each round of sentences teaches three new
words, and forgets those of an earlier round. The test fails if a node exits or logs a traceback.
"""

from __future__ import annotations

import argparse
import itertools
import re
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.video_playback import FRAME_RATE, format_percentiles, read_frames
from ctx_perception.common import boxes, defaults, images
from ctx_perception.reply import Reply, Status
from ctx_perception.ros.conversions.images import to_image_message
from ctx_perception.ros.conversions.interfaces import from_scene_message
from ctx_perception.ros.runtime import environment
from ctx_perception.ros.tools.demo_client import DemoClient
from ctx_perception.ros.tools.node_process import NodeProcess
from ctx_perception.scene import Box, Image

NAMESPACE = "soak"
CLIP_DURATION_S = 12
PHASE_DURATION_S = 30.0
PAUSE_S = 0.5
SAMPLE_PERIOD_S = 2.0
RETAINED_ROUND_COUNT = 4
WARM_UP_FRACTION = 0.25


class CameraPhase(NamedTuple):
    """A period of camera output, and the fault at its start: a gap, a new image size or a timestamp reset."""

    gap_s: float = 0.0
    size: tuple[int, int] = (640, 480)
    restarts_stamps: bool = False


CAMERA_PHASES = [
    CameraPhase(),
    CameraPhase(gap_s=1),
    CameraPhase(size=(1280, 720)),
    CameraPhase(gap_s=8),
    CameraPhase(restarts_stamps=True),
]


class ResourceSample(NamedTuple):
    """A process's resident memory, thread count and open file count at one time."""

    minute: float
    megabytes: float
    threads: int
    open_files: int


def publish_frames(client: DemoClient, frames: list[Image], rate: float, stop_event: threading.Event) -> None:
    """Publish `frames` at `rate` Hz, cycling through CAMERA_PHASES, until `stop_event` is set."""
    from rclpy.time import Time
    from sensor_msgs.msg import Image as ImageMessage
    from std_msgs.msg import Header

    publisher, epoch = client.node.create_publisher(ImageMessage, "image", 1), time.monotonic()
    for phase in itertools.cycle(CAMERA_PHASES):
        deadline = time.monotonic() + PHASE_DURATION_S
        epoch = time.monotonic() if phase.restarts_stamps else epoch
        stop_event.wait(phase.gap_s)
        while (now := time.monotonic()) < deadline:
            frame = images.resize_image(frames[int(now * FRAME_RATE) % len(frames)], phase.size)
            header = Header(stamp=Time(seconds=1 + now - epoch).to_msg(), frame_id="camera")
            publisher.publish(to_image_message(frame, "bgr8", header))
            if stop_event.wait(now + 1 / rate - time.monotonic()):
                return


def sample_resources(
    nodes: list[NodeProcess], samples: dict[str, list[ResourceSample]], stop_event: threading.Event
) -> None:
    """Append each node's resource use to `samples` periodically, until `stop_event` is set."""
    processes, start_time = {node.name: psutil.Process(node.process.pid) for node in nodes}, time.monotonic()
    while not stop_event.wait(SAMPLE_PERIOD_S):
        for name, process in processes.items():
            minute, megabytes = (time.monotonic() - start_time) / 60, process.memory_info().rss / 2**20
            samples[name].append(ResourceSample(minute, megabytes, process.num_threads(), process.num_fds()))


def generate_pseudowords() -> Iterator[str]:
    """Return an iterator of distinct pseudowords."""
    syllables = ["".join(letters) for letters in itertools.product("zvkmtd", "aou", "rlm")]
    return ("".join(parts) + "p" for parts in itertools.product(syllables, repeat=3))


def generate_sentences(select_untaught_box: Callable[[], Box | None]) -> Iterator[tuple[str, Box | None]]:
    """Yield rounds of lessons, queries and forget commands without end, each sentence with its box or None."""
    words, rounds = generate_pseudowords(), list[tuple[str, str, str]]()
    while True:
        name, attribute, relation = next(words), next(words), next(words)
        rounds.append((name, attribute, relation))
        earlier_name = rounds[max(len(rounds) - 2, 0)][0]
        yield f"this is a {name}", select_untaught_box()
        yield f"this is {attribute}", select_untaught_box()
        yield f"this is {relation} of the {name}", select_untaught_box()
        yield f"this is not a {name}", select_untaught_box()
        yield "undo", None
        yield f"how many {earlier_name}s are there", None
        yield f"show me {attribute}", None
        yield f"find the {attribute} thing {relation} of the {name}", None
        yield f"find the {name}", None
        for word in rounds.pop(0) if len(rounds) > RETAINED_ROUND_COUNT else ():
            yield f"forget {word}", None


def run_dialogue(client: DemoClient, minutes: float) -> Iterator[tuple[Reply, float]]:
    """Send sentences for `minutes`, and yield each reply with its latency in seconds."""

    def select_untaught_box() -> Box | None:
        scene = from_scene_message(client.latest_scene, None)
        taught_boxes = [scene_object.box for scene_object in scene.objects if scene_object.taught]
        untaught_boxes = [
            scene_object.box
            for scene_object in [*scene.objects, *scene.candidates]
            if not boxes.compute_iou_matrix([scene_object.box], taught_boxes).any()
        ]
        return untaught_boxes[rng.integers(len(untaught_boxes))] if untaught_boxes else None

    rng, deadline = np.random.default_rng(0), time.monotonic() + 60 * minutes
    for sentence, box in itertools.takewhile(
        lambda _: time.monotonic() < deadline, generate_sentences(select_untaught_box)
    ):
        start_time = time.monotonic()
        reply = client.hear(sentence, box)
        yield reply, time.monotonic() - start_time
        time.sleep(PAUSE_S)


def summarize_samples(samples: list[ResourceSample]) -> str:
    """Return a summary of the `samples` after warm-up. The memory slope is a least-squares fit."""
    minutes, megabytes, threads, open_files = np.array(samples[int(WARM_UP_FRACTION * len(samples)) :]).T
    thirds = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(megabytes, 3))
    return (
        f"from minute {minutes[0]:.0f}: {np.polyfit(minutes, megabytes, 1)[0]:+.1f} MB/min; "
        f"median by thirds {thirds} MB; peak {megabytes.max():.0f} MB; "
        f"{threads.min():.0f} to {threads.max():.0f} threads; "
        f"{open_files.min():.0f} to {open_files.max():.0f} open files"
    )


def plot_samples(samples: dict[str, list[ResourceSample]], path: Path) -> None:
    """Write a plot of each node's resource use over time to `path`."""
    from matplotlib.figure import Figure

    figure = Figure((12, 7), layout="constrained")
    for column, (name, node_samples) in zip(
        figure.subplots(3, len(samples), sharex=True).T, samples.items(), strict=True
    ):
        minutes, *series = np.array(node_samples).T
        for axes, values, label in zip(column, series, ("resident MB", "threads", "open files"), strict=True):
            axes.plot(minutes, values)
            axes.set_ylabel(label)
        column[0].set_title(name)
        column[-1].set_xlabel("minutes")
    figure.savefig(path)


def run_soak_test(arguments: argparse.Namespace, directory: Path) -> None:
    """Run the nodes with their logs and memory file in `directory`, and print the results."""
    from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
    from sensor_msgs.msg import Image as ImageMessage

    forward_frames = read_frames(arguments.video, CLIP_DURATION_S * FRAME_RATE)
    samples: dict[str, list[ResourceSample]] = defaultdict(list)
    latencies_s: dict[Status, list[float]] = defaultdict(list)
    error_replies, diagnostic_errors, stop_event = Counter[str](), Counter[str](), threading.Event()

    def record_errors(report: DiagnosticArray) -> None:
        for entry in report.status:
            if entry.level == DiagnosticStatus.ERROR and entry.name.startswith(f"{NAMESPACE}/"):
                diagnostic_errors.update(
                    f"{entry.name}: {part}" for part in re.sub(r"\d+", "N", entry.message).split("; ")
                )

    with ExitStack() as cleanup:

        def start_thread(target: Callable[..., None], *target_arguments: object) -> None:
            (thread := threading.Thread(target=target, args=[*target_arguments, stop_event])).start()
            cleanup.callback(thread.join)
            cleanup.callback(stop_event.set)

        model_options = {"detector": arguments.detector, "preset": arguments.preset}
        nodes = [
            NodeProcess("scene_node", NAMESPACE, directory / "scene.log", **model_options),
            NodeProcess("grounding_node", NAMESPACE, directory / "grounding.log", memory=directory / "memory.db"),
        ]
        for node in nodes:
            cleanup.callback(node.stop_process)
        client = cleanup.enter_context(closing(DemoClient(NAMESPACE, nodes)))
        client.node.create_subscription(ImageMessage, "overlay", lambda _: None, 1)
        start_thread(publish_frames, client, [*forward_frames, *forward_frames[-2:0:-1]], arguments.rate)
        client.wait_until(lambda: client.latest_scene, "a first scene")
        client.node.create_subscription(DiagnosticArray, "/diagnostics", record_errors, 10)
        start_thread(sample_resources, nodes, samples)
        for reply, latency_s in run_dialogue(client, arguments.minutes):
            latencies_s[reply.status].append(latency_s)
            error_replies.update([reply.text] * (reply.status is Status.ERROR))

    for status, status_latencies_s in latencies_s.items():
        print(f"{status!s:<16}{len(status_latencies_s):>5}  {format_percentiles(status_latencies_s)}")
    for text, count in [*error_replies.most_common(), *diagnostic_errors.most_common()]:
        print(f"{count:>5} x {text}")
    for name, node_samples in samples.items():
        print(f"{name:<16}{summarize_samples(node_samples)}")
    print(f"memory file     {(directory / 'memory.db').stat().st_size / 2**20:.0f} MB")
    if arguments.plot:
        plot_samples(samples, arguments.plot)
    for node in nodes:
        if "Traceback" in (log := node.log_path.read_text()) or node.process.returncode:
            raise SystemExit(f"{node.name} failed with exit code {node.process.returncode}:\n{log}")
    print("No crash and no traceback.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--minutes", type=float, default=20.0)
    parser.add_argument("--rate", type=float, default=FRAME_RATE, help="frames per second")
    parser.add_argument("--plot", type=Path, help="output path for a plot of the resource samples")
    parser.add_argument("--detector", default=defaults.DEFAULT_DETECTOR)
    parser.add_argument("--preset", default=defaults.DEFAULT_PRESET)
    arguments = parser.parse_args()
    environment.use_isolated_domain()
    with tempfile.TemporaryDirectory() as directory:
        run_soak_test(arguments, Path(directory))


if __name__ == "__main__":
    main()
