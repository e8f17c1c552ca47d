"""Measures how the time of an object lesson grows with the number of examples in memory.

    python -m benchmarks.lesson_cost COCO VIDEO [--preset NAME] [--names 200]

The small memory has 20 examples of 20 names. The large one has 1,950, which leaves room below the limit of 2,000. Its
examples are blends of two of the 20 real ones, at random positions. The camera plays the video's first second forward
and backward at 30 Hz. Each figure is the median time from sentence to reply.
"""

from __future__ import annotations

import argparse
import itertools
import multiprocessing
import shutil
import statistics
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.interfaces import publish_frames
from benchmarks.soak import generate_pseudowords
from benchmarks.video_playback import FRAME_RATE, iter_realtime_frames, read_frames, run_in_subprocess
from ctx_perception.common import boxes, defaults, images
from ctx_perception.common.lessons import Changeset
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Reply, Status
from ctx_perception.ros.runtime import environment
from ctx_perception.scene import Image
from ctx_perception.storage.lesson_store import LessonStore
from ctx_perception.training import datasets

SMALL_EXAMPLE_COUNT, LARGE_EXAMPLE_COUNT = 20, 1950
LESSON_COUNT, PAUSE_S = 9, 1.0
IMAGE_SIZE = 640, 480


def create_small_memory(path: Path, coco_directory: Path, preset: str) -> None:
    """Teach one object from each of the data set's first images."""
    annotated_images = (image for image in datasets.read_dataset(coco_directory).images if image.objects)
    with Perceiver(path, preset=preset) as perceiver:
        for name, image in itertools.islice(
            zip(generate_pseudowords(), annotated_images, strict=False), SMALL_EXAMPLE_COUNT
        ):
            perceiver.observe(images.read_image(image.path), stamp=time.monotonic())
            perceiver.hear(f"this is a {name}", image.objects[0][1])


def add_blended_examples(path: Path, name_count: int) -> None:
    """Fill the memory up to LARGE_EXAMPLE_COUNT examples of `name_count` names."""
    rng, names = np.random.default_rng(0), list(itertools.islice(generate_pseudowords(), name_count))
    with closing(LessonStore(path)) as store, store.open_transaction():
        lessons = store.load_active_lessons()
        for index in range(len(lessons), LARGE_EXAMPLE_COUNT):
            first, second = (lessons[lesson_index] for lesson_index in rng.choice(len(lessons), 2, replace=False))
            embedding = (first.appearance.visual_embedding + second.appearance.visual_embedding) / 2
            corner = rng.random(2) * 0.9
            lesson = replace(
                first,
                id=uuid.uuid4().hex,
                origin=None,
                word=names[index % name_count],
                normalized_box=boxes.as_box([*corner, *(corner + 0.1)]),
                appearance=replace(first.appearance, visual_embedding=embedding),
            )
            store.add_changeset(Changeset(f"this is a {lesson.word}", (lesson,)))


def measure_lessons(hear: Callable[..., Reply]) -> float:
    """Return the median seconds of lessons that teach new names, each for another part of the image."""
    durations_s = []
    for index in range(LESSON_COUNT):
        x, y = 40 + 200 * (index % 3), 30 + 150 * (index // 3)
        time.sleep(PAUSE_S)
        start_time = time.perf_counter()
        reply = hear(f"this is a blick{'abcdefghi'[index]}n", [x, y, x + 150, y + 120])
        durations_s.append(time.perf_counter() - start_time)
        if reply.status is not Status.LEARNED:
            raise SystemExit(reply.text)
    return statistics.median(durations_s)


def measure_still_image(path: Path, frames: list[Image], preset: str) -> float:
    """Time lessons through Python on a still image."""
    with Perceiver(path, preset=preset) as perceiver:
        perceiver.observe(frames[0])
        return measure_lessons(perceiver.hear)


def measure_stream(path: Path, frames: list[Image], preset: str) -> float:
    """Time lessons through Python while a thread supplies frames."""
    with Perceiver(path, preset=preset) as perceiver:
        perceiver.observe(frames[0], time.monotonic())
        stop_event = threading.Event()

        def stream_frames() -> None:
            for index, stamp in itertools.takewhile(lambda _: not stop_event.is_set(), iter_realtime_frames(10**6)):
                perceiver.observe(frames[index % len(frames)], stamp)

        (camera_thread := threading.Thread(target=stream_frames)).start()
        try:
            return measure_lessons(perceiver.hear)
        finally:
            stop_event.set()
            camera_thread.join()


def measure_nodes(path: Path, frames: list[Image], preset: str) -> float:
    """Time lessons through the `hear` service."""
    from ctx_perception.ros.tools.demo_client import DemoClient
    from ctx_perception.ros.tools.node_process import NodeProcess

    with ExitStack() as cleanup:
        np.save(frames_path := path.with_name("frames.npy"), frames)
        (camera := multiprocessing.get_context("spawn").Process(target=publish_frames, args=[frames_path])).start()
        cleanup.callback(camera.kill)
        nodes = [
            NodeProcess("scene_node", "benchmark", path.with_name("scene.log"), preset=preset),
            NodeProcess("grounding_node", "benchmark", path.with_name("grounding.log"), memory=path),
        ]
        for node in nodes:
            cleanup.callback(node.stop_process)
        client = cleanup.enter_context(closing(DemoClient("benchmark", nodes)))
        client.wait_until(lambda: time.sleep(0.2) or client.hear("what do you see").status is Status.TOLD, "a scene")
        return measure_lessons(client.hear)


def iter_copies(paths: list[Path]) -> Iterator[Path]:
    """Yield a temporary copy of each memory file."""
    for path in paths:
        with tempfile.TemporaryDirectory() as directory:
            yield Path(shutil.copy(path, directory))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("coco", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--preset", default=defaults.DEFAULT_PRESET)
    parser.add_argument("--names", type=int, default=200, help="the number of names in the large memory")
    arguments = parser.parse_args()
    forward_frames = [images.resize_image(frame, IMAGE_SIZE) for frame in read_frames(arguments.video, FRAME_RATE)]
    frames = [*forward_frames, *forward_frames[-2:0:-1]]
    environment.use_isolated_domain()
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, "small.db"), Path(directory, "large.db")]
        run_in_subprocess(create_small_memory, paths[0], arguments.coco, arguments.preset)
        add_blended_examples(shutil.copy(*paths), arguments.names)
        cases = {"Python, stream": measure_stream, "Python, still image": measure_still_image}
        for label, measure in (cases | ({"ROS, stream": measure_nodes} if environment.has_ros() else {})).items():
            small_s, large_s = (measure(path, frames, arguments.preset) for path in iter_copies(paths))
            print(
                f"{label:<22}{1000 * small_s:.0f} ms with {SMALL_EXAMPLE_COUNT} examples, "
                f"{1000 * large_s:.0f} ms with {LARGE_EXAMPLE_COUNT}: {large_s / small_s:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
