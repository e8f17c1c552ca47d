"""Ultralytics baselines on a video. Call these functions through `video_playback.run_in_subprocess`."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.video_playback import read_frames
from ctx_perception.scene import Box, Image

WARM_UP_FRAMES = 10


class DetectedBox(NamedTuple):
    """One detection, in a form that is common to the baselines and this package."""

    box: Box
    label: str
    score: float
    track_id: int | None = None


class RunResult(NamedTuple):
    """The measurements of one run. Only `detections` includes the warm-up frames. `cpu_time_s` sums all threads."""

    frame_durations_s: list[float]
    cpu_time_s: float
    detections: list[list[DetectedBox]]
    detector_runs: int

    @property
    def fps(self) -> float:
        return len(self.frame_durations_s) / sum(self.frame_durations_s)


def measure_run(
    process_frame: Callable[[int, Image], Any], frames: list[Image], convert_result: Callable[[Any], list[DetectedBox]]
) -> RunResult:
    """Time `process_frame(index, frame)` on each frame. `convert_result` runs afterwards, and is not timed."""
    durations_s, results, cpu_time_s = [], [], 0.0
    for index, frame in enumerate(frames):
        cpu_time_s = time.process_time() if index == WARM_UP_FRAMES else cpu_time_s
        start_time = time.perf_counter()
        results.append(process_frame(index, frame))
        durations_s.append(time.perf_counter() - start_time)
    cpu_time_s = time.process_time() - cpu_time_s
    return RunResult(
        durations_s[WARM_UP_FRAMES:], cpu_time_s, list(map(convert_result, results)), len(frames) - WARM_UP_FRAMES
    )


def benchmark_tracker(
    video: Path, max_frames: int, weights: str, device: str, precision_bits: int | None = None
) -> RunResult:
    """Time Ultralytics `track`, which yolo_ros runs, on all cores. `precision_bits=16` selects FP16 on a GPU."""
    options = {"persist": True, "verbose": False, "device": device, "quantize": precision_bits}
    return _benchmark_model(video, max_frames, weights, lambda model, frame: model.track(frame, **options))


def benchmark_detector(video: Path, max_frames: int, weights: str, device: str) -> RunResult:
    """Time the Ultralytics detector alone, with a low confidence threshold."""
    return _benchmark_model(
        video, max_frames, weights, lambda model, frame: model(frame, conf=0.1, verbose=False, device=device)
    )


def export_to_openvino(video: Path, weights: str, output_directory: Path) -> str:
    """Export `weights` at the video's padded frame size, which is the fastest for it, and return the export's path."""
    height, width = read_frames(video, 30)[0].shape[:2]
    size = [-(-length * 640 // max(height, width) // 32) * 32 for length in (height, width)]
    return _load_model(shutil.copy(weights, output_directory)).export(format="openvino", imgsz=size)


def _load_model(weights: str) -> Any:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ULTRALYTICS_SAFE_LOAD="true", YOLO_VERBOSE="false")
    sys.modules["openvino_telemetry"] = None
    from ultralytics import YOLO

    return YOLO(weights, task="detect")


def _benchmark_model(video: Path, max_frames: int, weights: str, run_model: Callable[[Any, Image], Any]) -> RunResult:
    frames, model = read_frames(video, max_frames), _load_model(weights)
    import torch

    def convert_result(result: Any) -> list[DetectedBox]:
        rows = result.boxes.data.tolist()
        return [
            DetectedBox(tuple(row[:4]), result.names[int(row[-1])], row[-2], int(row[4]) if len(row) == 7 else None)
            for row in rows
        ]

    run_model(model, frames[0])
    torch.set_num_threads(os.cpu_count() or 1)  # Ultralytics lowers the thread count on its first call.
    return measure_run(lambda _, frame: run_model(model, frame)[0], frames, convert_result)
