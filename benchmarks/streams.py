"""Measures how soon a taught object is labeled on a live 30 Hz stream, how stable the label is, and how soon it clears.

    python -m benchmarks.streams DATA

Six objects cropped from COCO are taught. Each is then pasted, slightly smaller, onto another view: it appears at once
or slides in, drifts for two seconds, and disappears. A trial counts only if the object is labeled in a still image of
that view. Finally, real objects in real clips are taught, with the baseline's tracks as ground truth.
"""

from __future__ import annotations

import argparse
import random
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import baselines
from benchmarks.frame_rate import MATCH_IOU, OBJECT_NAMES
from benchmarks.video_playback import (
    FRAME_RATE,
    format_percentiles,
    iter_realtime_frames,
    read_frames,
    run_in_subprocess,
    simulate_static_clip,
)
from ctx_perception.common import boxes, defaults, images
from ctx_perception.inference.model_cache import resolve_yolo_checkpoint
from ctx_perception.perceiver import Perceiver
from ctx_perception.scene import Box, Image, Scene
from ctx_perception.training import datasets

LEAD_IN_FRAMES = 45
SLIDE_FRAMES = 12
VISIBLE_FRAMES = 60
LEAD_OUT_FRAMES = 15
PASTE_SCALE = 0.9
BOX_SIZE_RANGE_PX = (70, 200)
LABEL_TIMEOUT_S = VISIBLE_FRAMES / FRAME_RATE


class PastedObject(NamedTuple):
    """A taught name, and the image crop that is pasted for it."""

    name: str
    crop: Image


class TrialResult(NamedTuple):
    """The result of one appearance of an object.

    Attributes:
        label_latency_s: Time from its appearance to its first label; LABEL_TIMEOUT_S if it was never labeled.
        is_labeled_by_frame: One entry for each processed frame from its first label until it disappears.
        removal_latency_s: Time for which the label persisted after its last visible frame.
    """

    label_latency_s: float
    is_labeled_by_frame: list[bool]
    removal_latency_s: float


def teach_objects(
    perceiver: Perceiver, annotated_images: list[datasets.AnnotatedImage], background: Image, rng: random.Random
) -> list[PastedObject]:
    """Teach one random object for each of OBJECT_NAMES, pasted onto `background`, and return the scaled crops."""
    examples_by_class = {
        class_name: (annotated_image, box)
        for annotated_image in rng.sample(annotated_images, len(annotated_images))
        for class_name, box in annotated_image.objects
        if class_name != "person"
        and all(BOX_SIZE_RANGE_PX[0] <= length <= BOX_SIZE_RANGE_PX[1] for length in np.subtract(box[2:], box[:2]))
    }
    targets = []
    for name, (annotated_image, box) in zip(
        OBJECT_NAMES, rng.sample(list(examples_by_class.values()), len(OBJECT_NAMES)), strict=True
    ):
        crop = boxes.crop_image(images.read_image(annotated_image.path), box)
        lesson_image, pasted_box = draw_object(background, PastedObject(name, crop), 200, 150)
        perceiver.observe(lesson_image)
        perceiver.hear(f"this is a {name}", pasted_box)
        targets.append(
            PastedObject(
                name, images.resize_image(crop, (int(PASTE_SCALE * crop.shape[1]), int(PASTE_SCALE * crop.shape[0])))
            )
        )
    return targets


def draw_object(view: Image, target: PastedObject, left: int, top: int) -> tuple[Image, Box]:
    """Return a copy of `view` with `target` pasted at (`left`, `top`), and its box. `left` may be negative."""
    frame, (height, width) = view.copy(), target.crop.shape[:2]
    frame[top : top + height, max(left, 0) : max(left + width, 0)] = target.crop[:, max(-left, 0) :]
    return frame, (left, top, left + width, top + height)


def is_labeled(scene: Scene, name: str, box: Box) -> bool:
    """Return whether `scene` has an object with the label `name` that overlaps `box` by MATCH_IOU."""
    labeled_boxes = [scene_object.box for scene_object in scene.objects if scene_object.label == name]
    return boxes.find_best_overlap(box, labeled_boxes, MATCH_IOU) is not None


def run_trial(
    perceiver: Perceiver, views: list[Image], target: PastedObject, slides_in: bool, rng: random.Random
) -> TrialResult | None:
    """Stream `views` with `target` pasted in. Return None if it is not labeled even in a still image."""
    height, width = target.crop.shape[:2]
    left = 0 if slides_in else rng.randrange(views[0].shape[1] - width - VISIBLE_FRAMES)
    top = rng.randrange(views[0].shape[0] - height)
    frames, boxes_by_frame = list(views), {}
    for step in range(-SLIDE_FRAMES * slides_in, VISIBLE_FRAMES):
        frames[LEAD_IN_FRAMES + step], boxes_by_frame[LEAD_IN_FRAMES + step] = draw_object(
            views[LEAD_IN_FRAMES + step], target, left + (step if step >= 0 else step * width // SLIDE_FRAMES), top
        )
    if not is_labeled(perceiver.observe(frames[LEAD_IN_FRAMES]), target.name, boxes_by_frame[LEAD_IN_FRAMES]):
        return None
    perceiver.observe(frames[0], time.monotonic())
    label_latency_s, is_labeled_by_frame, removal_latency_s = LABEL_TIMEOUT_S, [], 0.0
    for index, stamp in iter_realtime_frames(len(frames)):
        scene = perceiver.observe(frames[index], stamp)
        elapsed_s = time.monotonic() - stamp + (index - LEAD_IN_FRAMES) / FRAME_RATE
        perceiver.answer()
        if LEAD_IN_FRAMES <= index < LEAD_IN_FRAMES + VISIBLE_FRAMES and (
            is_labeled(scene, target.name, boxes_by_frame[index]) or is_labeled_by_frame
        ):
            label_latency_s = min(label_latency_s, elapsed_s)
            is_labeled_by_frame.append(is_labeled(scene, target.name, boxes_by_frame[index]))
        elif index >= LEAD_IN_FRAMES + VISIBLE_FRAMES and is_labeled(
            scene, target.name, boxes_by_frame[LEAD_IN_FRAMES + VISIBLE_FRAMES - 1]
        ):
            removal_latency_s = elapsed_s - (VISIBLE_FRAMES - 1) / FRAME_RATE
    return TrialResult(label_latency_s, is_labeled_by_frame, removal_latency_s)


def evaluate_real_objects(video: Path, weights: str, track_count: int) -> None:
    """Print how often real objects are labeled: the longest non-person tracks that cover under a fifth of the image."""
    frames = read_frames(video, 300)
    detections_by_frame = run_in_subprocess(baselines.benchmark_tracker, video, 300, weights, "cpu").detections
    max_area = frames[0].size / 3 / 5
    confident_detections = (
        detection
        for detections in detections_by_frame
        for detection in detections
        if detection.track_id and detection.score >= 0.5 and detection.label != "person"
    )
    hits_by_track = []
    track_lengths = Counter(
        detection.track_id for detection in confident_detections if boxes.compute_areas([detection.box])[0] < max_area
    )
    for track_id, _ in track_lengths.most_common(track_count):
        boxes_by_frame = {
            index: detection.box
            for index, detections in enumerate(detections_by_frame)
            for detection in detections
            if detection.track_id == track_id
        }
        first_index = sorted(boxes_by_frame)[5]
        with Perceiver(":memory:") as perceiver:
            perceiver.observe(frames[first_index], time.monotonic())
            perceiver.hear("this is a dax", boxes_by_frame[first_index])
            perceiver.observe(frames[first_index], time.monotonic())
            scenes = (
                (first_index + step, perceiver.observe(frames[first_index + step], stamp))
                for step, stamp in iter_realtime_frames(max(boxes_by_frame) - first_index)
            )
            hits_by_track.append(
                [is_labeled(scene, "dax", boxes_by_frame[index]) for index, scene in scenes if index in boxes_by_frame]
            )
    track_percentages = ", ".join(f"{100 * np.mean(track_hits):.0f}" for track_hits in hits_by_track)
    print(
        f"{video.name}: labeled in {100 * np.concatenate(hits_by_track).mean():.1f}% of frames ({track_percentages})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use other objects, positions and parts of the clips")
    parser.add_argument("--only", choices=["pasted", "real"])
    arguments = parser.parse_args()
    coco_images, home_images = (
        sorted(datasets.read_dataset(arguments.data / name).images, key=lambda annotated_image: annotated_image.path)[
            not arguments.tuning :: 2
        ]
        for name in ("coco_scenes", "home_robot")
    )
    video_directory = arguments.data / "videos"
    rng, frame_count = random.Random(arguments.tuning), LEAD_IN_FRAMES + VISIBLE_FRAMES + LEAD_OUT_FRAMES
    clips = {"busy": "cups.mp4", "handheld": "kitchen_handheld.mp4"}
    views = {"still": simulate_static_clip(images.read_image(rng.choice(home_images).path), frame_count)}
    views |= {
        name: read_frames(video_directory / clip, 300)[150 * arguments.tuning :][:frame_count]
        for name, clip in clips.items()
    }
    with Perceiver(":memory:") as perceiver:
        targets = teach_objects(perceiver, coco_images, images.read_image(rng.choice(home_images).path), rng)
        perceiver.hear(f"find the {OBJECT_NAMES[0]}")
        for name, frames in views.items() if arguments.only != "real" else ():
            for slides_in in (False, True):
                trials = list(
                    filter(None, (run_trial(perceiver, frames, target, slides_in, rng) for target in targets))
                )
                latencies_s = [result.label_latency_s for result in trials]
                retention = np.mean([is_retained for result in trials for is_retained in result.is_labeled_by_frame])
                print(
                    f"{name} view, {'slides in' if slides_in else 'appears'}: labeled within 0.5 s in "
                    f"{sum(latency_s <= 0.5 for latency_s in latencies_s)} of {len(trials)}, "
                    f"never in {latencies_s.count(LABEL_TIMEOUT_S)}, "
                    f"{format_percentiles(latencies_s)}; retained in {100 * retention:.1f}% of frames; "
                    f"removed within {1000 * max(result.removal_latency_s for result in trials):.0f} ms",
                    flush=True,
                )
    for clip in ("bottles.mp4", *clips.values()) if arguments.only != "pasted" else ():
        evaluate_real_objects(video_directory / clip, str(resolve_yolo_checkpoint(defaults.DEFAULT_DETECTOR)), 3)


if __name__ == "__main__":
    main()
