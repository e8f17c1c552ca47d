"""Measures the consistency of 3D positions across views, and how often a click selects its object's box.

    python -m benchmarks.space RGBD_FOLDER BOXED_FOLDER

Each directory contains annotations.json (COCO format) and images/. The first one's images also have depth_file, K and
cam_to_world. Clicks are evaluated on the odd images by file name; their parameters were tuned on the even images.
"""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.detection.depth_estimation import estimate_position_and_size
from ctx_perception.perceiver import Perceiver
from ctx_perception.scene import Array, Box, SceneObject

CLICK_STANDARD_DEVIATION = 0.1
"""A click's standard deviation from the box center, as a fraction of the box's width and height."""
MIN_BOX_SIZE_PX = 20


def iter_views(directory: Path) -> Iterator[tuple[dict, list[tuple[dict, Box]]]]:
    """Yield each image's record with its (category, box) pairs, in file name order."""
    dataset = json.loads((directory / "annotations.json").read_text())
    categories = {category["id"]: category for category in dataset["categories"]}
    for view in sorted(dataset["images"], key=lambda image: image["file_name"]):
        annotations_in_view = (
            (categories[annotation["category_id"]], annotation["bbox"])
            for annotation in dataset["annotations"]
            if annotation["image_id"] == view["id"]
        )
        yield (
            view,
            [(category, (x, y, x + width, y + height)) for category, (x, y, width, height) in annotations_in_view],
        )


def measure_position_errors(directory: Path) -> dict[str, Array]:
    """Return, for each object, the distance in meters between each view's position and the median of all views."""
    world_positions = defaultdict(list)
    for view, objects in iter_views(directory):
        depth = cv2.imread(str(directory / view["depth_file"]), cv2.IMREAD_UNCHANGED) / 1000
        for category, box in objects:
            position = estimate_position_and_size(SceneObject(box), depth, np.array(view["K"])).position
            world_positions[category["name"]].append((np.array(view["cam_to_world"]) @ [*position, 1])[:3])
    return {
        name: np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
        for name, positions in world_positions.items()
    }


def evaluate_clicks(directory: Path) -> dict[bool, list[bool]]:
    """Return whether each click's box has IoU >= 0.5 with its object, keyed by whether the detector has the class."""
    hits, rng = defaultdict(list), np.random.default_rng(0)
    with Perceiver(":memory:", preset="light") as perceiver:
        for view, objects in list(iter_views(directory))[1::2]:
            scene = perceiver.observe(images.read_image(directory / "images" / view["file_name"]))
            for category, box in objects:
                if (box_size := np.subtract(box[2:], box[:2])).min() >= MIN_BOX_SIZE_PX:
                    offset = rng.normal(0, CLICK_STANDARD_DEVIATION, 2) * box_size
                    point = (boxes.compute_centers([box])[0] + offset).clip(0, scene.size)
                    hits[category["in_coco80"]].append(
                        boxes.compute_iou_matrix([perceiver.point(*point)], [box])[0, 0] >= 0.5
                    )
    return hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rgbd", type=Path)
    parser.add_argument("boxed", type=Path)
    arguments = parser.parse_args()
    errors = measure_position_errors(arguments.rgbd)
    for name, object_errors in [*errors.items(), ("all", np.concatenate(list(errors.values())))]:
        median, mean, maximum = (100 * statistic(object_errors) for statistic in (np.median, np.mean, np.max))
        print(
            f"{name}: median {median:.1f} cm, mean {mean:.1f}, max {maximum:.1f}; "
            f"{np.sum(object_errors <= 0.03)} of {len(object_errors)} within 3 cm"
        )
    for is_known, hits in evaluate_clicks(arguments.boxed).items():
        print(f"clicks on {'known' if is_known else 'unknown'} classes: {np.mean(hits):.0%} of {len(hits)}")


if __name__ == "__main__":
    main()
