"""Compares the full pipeline's frame rate with Ultralytics `track` on all cores, with the same weights and frames.

    python -m benchmarks.frame_rate VIDEO...

The pipeline detects, tracks, searches for six taught objects, and updates the response map of a continuous query with
an attribute and a relation. Frames are supplied as fast as they are consumed, with 30 Hz timestamps.
"""

from __future__ import annotations

import argparse
import functools
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks import baselines
from benchmarks.baselines import WARM_UP_FRAMES, DetectedBox, RunResult
from benchmarks.video_playback import FRAME_RATE, read_frames, run_in_subprocess
from ctx_perception.common import boxes, defaults
from ctx_perception.inference.devices import select_device
from ctx_perception.inference.model_cache import resolve_yolo_checkpoint
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Status
from ctx_perception.scene import Image, SceneObject

OBJECT_NAMES = ["blicket", "dax", "fep", "toma", "wug", "zav"]
QUERY = "find the zorp blicket glorp of the dax"
MIN_CONFIDENT_SCORE = 0.6
MATCH_IOU = 0.5


def teach_six_objects(perceiver: Perceiver, frame: Image) -> None:
    """Teach pseudoword names for the smallest detections in `frame`, and the attribute and relation of QUERY."""
    scene = perceiver.observe(frame)
    objects_by_area = sorted(
        scene.objects,
        key=lambda scene_object: (
            (scene_object.box[2] - scene_object.box[0]) * (scene_object.box[3] - scene_object.box[1])
        ),
    )
    targets = [
        scene_object
        for scene_object in objects_by_area
        if scene_object.box[2] - scene_object.box[0] < frame.shape[1] / 2
    ] + scene.candidates
    lessons = [(f"this is a {name}", target.box) for name, target in zip(OBJECT_NAMES, targets, strict=False)]
    lessons += [("this is zorp", targets[0].box), ("this is glorp of the marker", targets[0].box)]
    perceiver.observe(frame, detections=[("marker", targets[1].box)])
    if len(targets) < len(OBJECT_NAMES):
        raise SystemExit(f"the first frame has {len(targets)} objects to teach; expected at least {len(OBJECT_NAMES)}")
    for sentence, box in lessons:
        if (reply := perceiver.hear(sentence, box)).status is not Status.LEARNED:
            raise SystemExit(f"benchmark setup failed: {sentence!r} returned {reply.text!r}")


def benchmark_pipeline(perceiver: Perceiver, frames: list[Image]) -> RunResult:
    """Time `observe` and `answer` on each frame while QUERY is active."""
    detector_run_counts = []

    def process_frame(index: int, frame: Image) -> list[SceneObject]:
        detector_run_counts.append(perceiver.detector_runs)
        objects = perceiver.observe(frame, index / FRAME_RATE).objects
        perceiver.answer()
        return objects

    perceiver.hear(QUERY)
    run = baselines.measure_run(
        process_frame,
        frames,
        lambda objects: [
            DetectedBox(scene_object.box, scene_object.base_label, scene_object.score)
            for scene_object in objects
            if scene_object.base_label
        ],
    )
    return run._replace(detector_runs=perceiver.detector_runs - detector_run_counts[WARM_UP_FRAMES])


def benchmark_perceiver(video: Path, max_frames: int, weights: str, device: str) -> RunResult:
    """Time this package's pipeline on `video`, after teaching six objects."""
    frames = read_frames(video, max_frames)
    with Perceiver(":memory:", weights, device) as perceiver:
        teach_six_objects(perceiver, frames[0])
        return benchmark_pipeline(perceiver, frames)


def compute_agreement(first: RunResult, second: RunResult, min_score: float) -> float:
    """Return the percentage of `first`'s boxes that `second` matches, in the same frame and with the same label."""
    return 100 * statistics.mean(
        boxes.find_best_overlap(
            detection.box, [other.box for other in second_detections if other.label == detection.label], MATCH_IOU
        )
        is not None
        for first_detections, second_detections in zip(first.detections, second.detections, strict=True)
        for detection in first_detections
        if detection.score >= min_score
    )


def compare_methods(video: Path, max_frames: int, weights: str, device: str, round_count: int) -> None:
    """Print each method's median run on `video`, and the agreement between the detections."""
    with tempfile.TemporaryDirectory() as export_directory:
        methods = {
            "track, PyTorch": (baselines.benchmark_tracker, weights),
            "ctx_perception": (benchmark_perceiver, weights),
        }
        if device == "cpu":
            methods["track, OpenVINO"] = (
                baselines.benchmark_tracker,
                run_in_subprocess(baselines.export_to_openvino, video, weights, Path(export_directory)),
            )
        else:
            methods["track, FP16"] = functools.partial(baselines.benchmark_tracker, precision_bits=16), weights
        runs: dict[str, list[RunResult]] = {name: [] for name in methods}
        for _ in range(round_count):
            for name, (function, model) in methods.items():
                runs[name].append(run_in_subprocess(function, video, max_frames, model, device))
    median_runs = {name: sorted(group, key=lambda run: run.fps)[round_count // 2] for name, group in runs.items()}
    baseline_run, perceiver_run = median_runs["track, PyTorch"], median_runs["ctx_perception"]
    print(video.name)
    for name, run in median_runs.items():
        print(
            f"  {name:<17}{run.fps:6.1f} fps{run.fps / baseline_run.fps:6.2f}x"
            f"{run.detector_runs / sum(run.frame_durations_s):6.1f} detector runs/s"
            f"{1000 * run.cpu_time_s / len(run.frame_durations_s):6.0f} CPU ms/frame"
            f"{1000 * statistics.quantiles(run.frame_durations_s, n=20)[-1]:6.0f} ms p95"
        )
    low_confidence_run = run_in_subprocess(baselines.benchmark_detector, video, max_frames, weights, device)
    print(
        "  recall of the baseline's confident boxes: "
        f"{compute_agreement(baseline_run, perceiver_run, MIN_CONFIDENT_SCORE):.1f}%; "
        f"precision against its detector: {compute_agreement(perceiver_run, low_confidence_run, 0):.1f}%",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--detector", default=defaults.DEFAULT_DETECTOR)
    parser.add_argument("--device", default=defaults.DEFAULT_DEVICE)
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=3, help="interleaved runs of each method; the median is reported")
    arguments = parser.parse_args()
    weights, device = str(resolve_yolo_checkpoint(arguments.detector)), select_device(arguments.device)

    print(f"{Path(weights).name} on {device}, {os.cpu_count()} cores")
    for video in arguments.videos:
        compare_methods(video, arguments.frames, weights, device, arguments.rounds)


if __name__ == "__main__":
    main()
