"""Reads videos into frame lists, and simulates real-time playback."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from ctx_perception.scene import Image

FRAME_RATE = 30
NOISE_STANDARD_DEVIATION = 2.0
"""Of the simulated sensor noise, in intensity levels (0 to 255)."""
NOISY_FRAME_COUNT = 4

Result = TypeVar("Result")


def read_frames(video: Path, max_frames: int) -> list[Image]:
    """Return the first `max_frames` BGR frames of `video`. Exit if there are fewer than FRAME_RATE."""
    capture = cv2.VideoCapture(str(video))
    frames = []
    while len(frames) < max_frames and (result := capture.read())[0]:
        frames.append(result[1])
    if len(frames) < FRAME_RATE:
        raise SystemExit(f"{video} has {len(frames)} readable frames; expected at least {FRAME_RATE}")
    return frames


def simulate_static_clip(image: Image, frame_count: int) -> list[Image]:
    """Return `frame_count` frames of `image` with sensor noise, as from a static camera."""
    noise = np.random.default_rng(0).normal(0, NOISE_STANDARD_DEVIATION, (NOISY_FRAME_COUNT, *image.shape))
    noisy_frames = list((image + noise).clip(0, 255).astype(np.uint8))
    return [noisy_frames[index % NOISY_FRAME_COUNT] for index in range(frame_count)]


def iter_realtime_frames(frame_count: int) -> Iterator[tuple[int, float]]:
    """Yield the index and timestamp of the newest frame in real time. A slow consumer skips frames."""
    start_time, index = time.monotonic(), 0
    while index < frame_count:
        time.sleep(max(start_time + index / FRAME_RATE - time.monotonic(), 0))
        yield index, start_time + index / FRAME_RATE
        index = max(index + 1, int((time.monotonic() - start_time) * FRAME_RATE))


def run_in_subprocess(function: Callable[..., Result], *arguments: object) -> Result:
    """Return `function(*arguments)` from a new process, since importing Ultralytics changes the thread settings."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def format_percentiles(durations_s: list[float]) -> str:
    """Return the median and the 95th percentile of `durations_s`, in milliseconds, as text."""
    return "median {:.0f} ms, p95 {:.0f} ms".format(*(1000 * np.percentile(durations_s, [50, 95], method="nearest")))
