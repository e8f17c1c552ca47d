"""Spatial relations on real RGB-D images."""

import json

import cv2
import numpy as np
from helpers import require_shared_path

LABELS_BY_PREFIX = {"kleenex": "carton", "laugh": "book"}


def test_behind_relation_uses_depth(perceiver):
    """The carton is at the back of the shelf. The image is flipped vertically, so only depth indicates that."""
    directory = require_shared_path("data/apc_shelf_rgbd")
    coco = json.loads((directory / "annotations.json").read_text())
    labels = {category["id"]: LABELS_BY_PREFIX.get(category["name"].split("_")[0]) for category in coco["categories"]}
    view = coco["images"][7]
    image = cv2.imread(str(directory / "images" / view["file_name"]))
    depth_mm = cv2.imread(str(directory / view["depth_file"]), cv2.IMREAD_UNCHANGED)
    flipped_detections = []
    for annotation in coco["annotations"]:
        if annotation["image_id"] == view["id"] and (label := labels[annotation["category_id"]]):
            x, y, width, height = annotation["bbox"]
            flipped_detections.append((label, (x, 480 - y - height, x + width, 480 - y)))

    for depth_m, expected_status in ((depth_mm[::-1] / 1000, "yes"), (None, "no")):
        perceiver.observe(image[::-1], detections=flipped_detections, depth=depth_m, intrinsics=np.array(view["K"]))
        assert perceiver.hear("is the carton behind the book").status == expected_status
