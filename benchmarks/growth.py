"""Measures time and memory at the typical size of each input, and at ten times that size.

    python -m benchmarks.growth DATA

One object is taught beforehand. Memory is the increase of the peak resident set size during a job. Linux only.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ctx_perception.common import defaults, images
from ctx_perception.common.allocator import release_memory
from ctx_perception.folders import detection_cache, image_files, search, weak_lessons
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Status
from ctx_perception.scene import Image
from ctx_perception.speech import audio_io
from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.speech_pipeline import SpeechPipeline
from ctx_perception.speech.whisper import Whisper

Job = Callable[[], object]

IMAGE_SIZE = 640, 480
CLIP_DURATION_S = 6
PIXEL_SHIFTS = itertools.count(3, 3)
QUESTIONS = ("find the cup left of the bowl", "are the cups left of the bowls", "what do you see")
LANDMARK = "to the left of the bowl"
SENTENCES = {4: "find the red cup", 40: f"find the red cup {' '.join([LANDMARK] * 6)}"}


def read_memory_mb(field: str) -> float:
    """Return a `field` of /proc/self/status, such as VmRSS, in megabytes."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure_job(job: Job) -> tuple[float, float, float]:
    """Run `job`, and return its wall time in seconds, CPU time in seconds and peak memory increase in megabytes."""
    release_memory()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak resident set size.
    initial_rss_mb, start_time, start_cpu_time = read_memory_mb("VmRSS"), time.perf_counter(), time.process_time()
    job()
    return (
        time.perf_counter() - start_time,
        time.process_time() - start_cpu_time,
        read_memory_mb("VmHWM") - initial_rss_mb,
    )


def compare_sizes(unit: str, base_size: float, create_job: Callable[..., Job]) -> None:
    """Print the cost of `create_job(size)` at `base_size` and at ten times that, after one warm-up run."""
    create_job(base_size)()
    base_cost, scaled_cost = (measure_job(create_job(size)) for size in (base_size, 10 * base_size))
    print(
        f"{base_size:g} and {10 * base_size:g} {unit}: {base_cost[0]:.2f} and {scaled_cost[0]:.2f} s, "
        f"{scaled_cost[1] / base_cost[1]:.1f}x the CPU time, {base_cost[2]:.0f} and {scaled_cost[2]:.0f} MB",
        flush=True,
    )


def run_sentences(perceiver: Perceiver, *sentences: str) -> None:
    """Execute `sentences`, and exit if one fails."""
    for reply in map(perceiver.hear, sentences):
        if reply.status in (Status.NOT_UNDERSTOOD, Status.UNKNOWN_WORD, Status.NO_IMAGE, Status.ERROR):
            raise SystemExit(reply.text)


def create_image_job(perceiver: Perceiver, image: Image, working_directory: Path, megapixels: float) -> Job:
    """Return a job that queries an image of `megapixels`. Each job has a new shift, to bypass the embedding cache."""
    image = np.roll(image, next(PIXEL_SHIFTS), axis=1)
    scale = (megapixels * 1e6 / np.prod(IMAGE_SIZE)) ** 0.5
    path = working_directory / "photo.jpg"
    images.write_image(path, images.resize_image(image, (round(IMAGE_SIZE[0] * scale), round(IMAGE_SIZE[1] * scale))))
    return lambda: (perceiver.observe(images.read_image(path)), run_sentences(perceiver, *QUESTIONS))


def create_detections_job(perceiver: Perceiver, image: Image, count: int) -> Job:
    """Return a job that queries a scene with `count` random external detections."""
    corners = np.random.default_rng().random((count, 2)) * np.subtract(IMAGE_SIZE, 60)
    detections = list(zip(itertools.cycle(("cup", "bowl")), np.hstack([corners, corners + 60])))
    return lambda: (perceiver.observe(image, detections=detections), run_sentences(perceiver, *QUESTIONS))


def create_directory_job(
    process_directory: Callable[[Path], object], paths: list[Path], working_directory: Path, count: int
) -> Job:
    """Return a job that processes a directory of `count` images, and then deletes its detection cache."""
    image_directory = Path(tempfile.mkdtemp(dir=working_directory))
    for path in paths[:count]:
        (image_directory / path.name).symlink_to(path)
    return lambda: (
        process_directory(image_directory),
        detection_cache.get_cache_path(image_directory).unlink(missing_ok=True),
    )


def create_audio_job(whisper: Whisper, clip: Path, duration_s: int) -> Job:
    """Return a job that transcribes `duration_s` of audio, in which `clip` repeats."""
    period_samples = CLIP_DURATION_S * audio_io.SAMPLE_RATE_HZ
    padded_clip = np.concatenate([audio_io.read_audio(clip), np.zeros(period_samples, np.float32)])[:period_samples]
    samples = np.resize(padded_clip, duration_s * audio_io.SAMPLE_RATE_HZ)
    pipeline = SpeechPipeline(whisper, LanguagePrior.from_starter_vocabulary(), "robot")
    return lambda: [*pipeline.process_samples(samples), *pipeline.flush_utterances()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory that contains coco_scenes/ and speech_orders/")
    data_directory = parser.parse_args().data.resolve()
    paths = image_files.list_image_files(data_directory / "coco_scenes" / "images")
    image = images.resize_image(images.read_image(paths[0]), IMAGE_SIZE)
    with tempfile.TemporaryDirectory() as temporary_directory, Perceiver(":memory:") as perceiver:
        working_directory = Path(temporary_directory)
        perceiver.observe(image)
        perceiver.hear("this is a wug", (200, 150, 400, 330))
        for megapixels in (0.3, 5):
            compare_sizes(
                "megapixels", megapixels, functools.partial(create_image_job, perceiver, image, working_directory)
            )
        compare_sizes("external detections", 5, functools.partial(create_detections_job, perceiver, image))
        create_detections_job(perceiver, image, 6)()
        compare_sizes(
            "words, 50 times", 4, lambda word_count: lambda: run_sentences(perceiver, *[SENTENCES[word_count]] * 50)
        )
        compare_sizes("sentences", 100, lambda count: lambda: run_sentences(perceiver, *[SENTENCES[4]] * count))
        for name, process_directory in {
            "searched": lambda directory: search.search(
                directory, "a red cup on a table", working_directory / "none.db"
            ),
            "taught": lambda directory: weak_lessons.teach_folder(directory, "zorp", ":memory:"),
        }.items():
            compare_sizes(
                f"images {name}",
                20,
                functools.partial(create_directory_job, process_directory, paths, working_directory),
            )
    clip = min((data_directory / "speech_orders" / "clips").iterdir())
    compare_sizes(
        "seconds of audio",
        CLIP_DURATION_S,
        functools.partial(create_audio_job, Whisper(defaults.DEFAULT_WHISPER_MODEL, "cpu"), clip),
    )


if __name__ == "__main__":
    main()
