"""Measures the per-frame cost of a large vocabulary, and the time to compute a nested query's response map.

    python -m benchmarks.scale COCO VIDEO [--keep FOLDER]

Both vocabularies contain the six objects of the frame-rate benchmark, and run its pipeline. The small one has 30 words
in total. The large one adds 194 COCO objects, and attributes up to a total of 2,000 words.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks import frame_rate
from benchmarks.baselines import RunResult
from benchmarks.video_playback import format_percentiles, read_frames, run_in_subprocess
from ctx_perception.common import images
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Status
from ctx_perception.training import datasets

SMALL_VOCABULARY, LARGE_VOCABULARY = (6, 30), (200, 2000)
"""(object count, total word count)"""
NESTED_QUERY = "find the red cup left of the bowl that is behind the bottle"
TABLE_DETECTIONS = [("cup", (60, 250, 140, 340)), ("cup", (480, 260, 560, 350)), ("bowl", (250, 200, 380, 280))]
TABLE_DETECTIONS += [("bottle", (280, 260, 340, 440)), ("bowl", (400, 380, 540, 470)), ("book", (20, 380, 180, 470))]


def teach_vocabulary(memory_path: Path, coco_directory: Path, video: Path, object_count: int, word_count: int) -> None:
    """Create a memory file with `word_count` words, of which `object_count` are objects, and print the lesson times."""
    syllables = ["".join(letters) for letters in itertools.product("bdfgkmpvz", "aiou")]
    pseudowords = (f"{''.join(parts)}k" for parts in itertools.product(syllables, repeat=3))
    examples = (
        (annotated_image, box)
        for annotated_image in datasets.read_dataset(coco_directory).images
        for _, box in annotated_image.objects[:4]
    )
    durations_s: dict[str, list[float]] = {"an object": [], "an attribute": []}
    with Perceiver(memory_path) as perceiver:
        frame_rate.teach_six_objects(perceiver, read_frames(video, 30)[0])
        for word_index in range(len(frame_rate.OBJECT_NAMES) + 2, word_count):
            is_object = word_index < object_count + 2
            if is_object or (word_index - object_count - 2) % 20 == 0:
                annotated_image, box = next(examples)
                perceiver.observe(images.read_image(annotated_image.path), detections=[])
            start_time = time.perf_counter()
            reply = perceiver.hear(f"this is {'a ' * is_object}{next(pseudowords)}", box)
            durations_s["an object" if is_object else "an attribute"].append(time.perf_counter() - start_time)
            if reply.status is not Status.LEARNED:
                raise SystemExit(reply.text)
    for kind, kind_durations_s in durations_s.items():
        if kind_durations_s:
            percentiles = format_percentiles(kind_durations_s[-20:])
            print(f"teaching {kind} on an image, up to {word_count} words, last 20 lessons: {percentiles}")


def benchmark_vocabulary(memory_path: Path, video: Path) -> RunResult:
    """Run the frame-rate benchmark's pipeline with the vocabulary in `memory_path`."""
    with Perceiver(memory_path) as perceiver:
        return frame_rate.benchmark_pipeline(perceiver, read_frames(video, 300))


def benchmark_nested_query(video: Path) -> None:
    """Print the median time of `answer` for NESTED_QUERY."""
    frame, durations_s = images.resize_image(read_frames(video, 30)[0], (640, 480)), []
    with Perceiver(":memory:") as perceiver:
        perceiver.observe(frame, detections=TABLE_DETECTIONS)
        if (reply := perceiver.hear(NESTED_QUERY)).status not in (
            Status.FOUND,
            Status.NOT_FOUND,
        ) or not reply.landmarks:
            raise SystemExit(reply.text)
        for _ in range(200):
            perceiver.observe(frame, detections=TABLE_DETECTIONS)
            start_time = time.perf_counter()
            perceiver.answer()
            durations_s.append(time.perf_counter() - start_time)
    print(f"reply and response map of {NESTED_QUERY!r}: median {1000 * statistics.median(durations_s):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("coco", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--keep", type=Path, help="a directory for the two memory files, which later runs reuse")
    arguments = parser.parse_args()
    benchmark_nested_query(arguments.video)
    with tempfile.TemporaryDirectory() as directory:
        memory_paths = {
            size: (arguments.keep or Path(directory)) / f"{size[1]}.db" for size in (SMALL_VOCABULARY, LARGE_VOCABULARY)
        }
        for size, memory_path in memory_paths.items():
            if not memory_path.exists():
                teach_vocabulary(memory_path, arguments.coco, arguments.video, *size)
        rounds = [
            [
                run_in_subprocess(benchmark_vocabulary, memory_path, arguments.video).fps
                for memory_path in memory_paths.values()
            ]
            for _ in range(3)
        ]
    small_ms, large_ms = (1000 / statistics.median(rates) for rates in zip(*rounds, strict=True))
    print(
        f"frame time: {small_ms:.1f} ms with {SMALL_VOCABULARY}, "
        f"{large_ms:.1f} ms with {LARGE_VOCABULARY} objects and words: {large_ms / small_ms:.2f}x"
    )


if __name__ == "__main__":
    main()
