"""Measures the detection of taught objects in whole images, through Perceiver with default settings.

    python -m benchmarks.taught_objects FOLDER [--elsewhere FOLDER]

FOLDER contains annotations.json (COCO format) and images/. Categories with `in_coco80: false` are taught from the even
images, by file name, and evaluated on the odd images. The search parameters were tuned on the even images alone, which
--tuning evaluates instead. With --shots 0 nothing is taught, and each name is searched zero-shot in each image.
With --held each image is streamed for one second at 30 Hz, and the last scene is scored.
"""

from __future__ import annotations

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from benchmarks.video_playback import FRAME_RATE, iter_realtime_frames, simulate_static_clip
from ctx_perception.common import boxes, defaults, images
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Status
from ctx_perception.scene import Box
from ctx_perception.training import datasets
from ctx_perception.training.datasets import AnnotatedImage

MATCH_IOU = 0.5


def teach_object(
    perceiver: Perceiver, annotated_images: list[AnnotatedImage], name: str, shots: int, rng: random.Random
) -> set[AnnotatedImage]:
    """Teach up to `shots` random examples of `name`, and return the images that they came from."""
    examples = [
        (annotated_image, box)
        for annotated_image in annotated_images
        for label, box in annotated_image.objects
        if label == name
    ]
    support_set = rng.sample(examples, min(shots, len(examples)))
    for annotated_image, box in support_set:
        perceiver.observe(images.read_image(annotated_image.path))
        if (reply := perceiver.hear(f"this is a {name}", box)).status is not Status.LEARNED:
            raise SystemExit(reply.text)
    return {annotated_image for annotated_image, _ in support_set}


def detect_objects(
    perceiver: Perceiver, image_path: Path, zero_shot_names: list[str], is_streamed: bool = False
) -> list[tuple[str | None, Box]]:
    """Return (name, box) for each taught object in the image, and for the guess at each of `zero_shot_names`."""
    if is_streamed:
        frames = simulate_static_clip(images.read_image(image_path), FRAME_RATE)
        *_, scene = (perceiver.observe(frames[index], stamp) for index, stamp in iter_realtime_frames(FRAME_RATE))
    else:
        scene = perceiver.observe(images.read_image(image_path))
    detections = [(scene_object.label, scene_object.box) for scene_object in scene.objects if scene_object.taught]
    replies = {name: perceiver.hear(f"find the {name}") for name in zero_shot_names}
    return detections + [
        (name, reply.matches[0].box) for name, reply in replies.items() if reply.status is Status.GUESSED
    ]


def count_hits(
    perceiver: Perceiver,
    annotated_images: list[AnnotatedImage],
    support_images: dict[str, set[AnnotatedImage]],
    is_streamed: bool,
) -> Counter[str]:
    """Count annotated, predicted and correct boxes. A name is not evaluated on its own `support_images`."""
    counts: Counter[str] = Counter()
    for annotated_image in tqdm(annotated_images, leave=False, disable=None):
        target_names = (name for name, name_support in support_images.items() if annotated_image not in name_support)
        unmatched_boxes = {
            name: [box for label, box in annotated_image.objects if label == name] for name in target_names
        }
        counts["annotated"] += sum(map(len, unmatched_boxes.values()))
        for name, box in detect_objects(
            perceiver,
            annotated_image.path,
            [name for name, name_support in support_images.items() if not name_support],
            is_streamed,
        ):
            if name in unmatched_boxes:
                counts["predicted"] += 1
                if (match := boxes.find_best_overlap(box, unmatched_boxes[name], MATCH_IOU)) is not None:
                    counts["correct"] += 1
                    del unmatched_boxes[name][match]
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--elsewhere", type=Path, help="a directory of .jpg images that contain none of the taught objects"
    )
    parser.add_argument(
        "--elsewhere-photos", type=int, default=60, help="number of those images to use, from the end in name order"
    )
    parser.add_argument("--held", action="store_true")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--preset", default=defaults.DEFAULT_PRESET)
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    annotated_images = sorted(
        datasets.read_dataset(arguments.folder).images, key=lambda annotated_image: annotated_image.path
    )
    categories = json.loads((arguments.folder / "annotations.json").read_text())["categories"]
    names = sorted(normalize_text(category["name"]) for category in categories if not category["in_coco80"])
    unrelated_paths = (
        sorted(arguments.elsewhere.glob("*.jpg"))[-arguments.elsewhere_photos :] if arguments.elsewhere else []
    )
    test_images = annotated_images[not arguments.tuning :: 2]
    for shots in arguments.shots:
        for seed in arguments.seeds:
            with Perceiver(":memory:", preset=arguments.preset) as perceiver:
                rng = random.Random(seed)
                support_images = {
                    name: teach_object(perceiver, annotated_images[::2], name, shots, rng) for name in names
                }
                start_time = time.perf_counter()
                counts = count_hits(perceiver, test_images, support_images, arguments.held)
                correct, predicted, annotated = counts["correct"], counts["predicted"], counts["annotated"]
                print(
                    f"{shots}-shot, seed {seed}: F1 {200 * correct / (predicted + annotated):.1f}; "
                    f"{correct} correct of {predicted} predicted, {annotated} annotated; "
                    f"{(time.perf_counter() - start_time) / len(test_images):.2f} s per image",
                    flush=True,
                )
                if unrelated_paths:
                    false_positives = sum(len(detect_objects(perceiver, path, [])) for path in unrelated_paths)
                    print(
                        f"  false positives per unrelated image: {false_positives / len(unrelated_paths):.2f}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
