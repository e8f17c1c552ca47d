"""Generates a COCO-format data set of shelf images, each with a new arrangement of 15 out of 30 small objects.

    python -m tools.generate_shelves COCO OUT

The objects are segmented from those images in the COCO-format directory that contain no novel class.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.detection.factory import load_detector
from ctx_perception.scene import Array, Box, Image
from ctx_perception.training import datasets

IMAGE_SIZE = (640, 480)
ITEM_CLASSES = ("apple", "orange", "sandwich", "cake", "bottle", "cup", "bowl", "hot dog", "pizza", "vase", "carrot")
ITEM_COUNT, SHELF_IMAGE_COUNT = 30, 32

LabeledImage = tuple[Image, list[tuple[str, Box]]]
rng = np.random.default_rng(0)


def sample_homography(size: Array, scale: float, rotation_std_deg: float, corner_std: float, center: Array) -> Array:
    """Return a random homography that maps the center of an image to approximately `center`.

    Args:
        size: The image's (width, height) in pixels.
        corner_std: Standard deviation of each corner's displacement, as a fraction of `size`.
    """
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    rotation = cv2.getRotationMatrix2D((0, 0), rng.normal(0, rotation_std_deg), scale)[:, :2]
    warped_corners = (corners - size / 2 + rng.normal(0, corner_std, (4, 2)) * size) @ rotation.T + center
    return cv2.getPerspectiveTransform(corners.astype(np.float32), warped_corners.astype(np.float32))


def perturb_image(image: Image) -> Image:
    """Return `image` with random gamma, channel gains and blur."""
    relit_image = 255 * (image / 255) ** np.exp(rng.normal(0, 0.35)) * rng.normal(1, 0.06, 3)
    return cv2.GaussianBlur(relit_image, (0, 0), rng.uniform(0.3, 2)).clip(0, 255).astype(np.uint8)


def extract_object_crops(annotated_images: list[datasets.AnnotatedImage]) -> Iterator[Array]:
    """Yield a BGRA crop of at most one large object of `ITEM_CLASSES` per image, with its mask as the alpha channel."""
    segmenter = load_detector("yolo11n-seg.pt", "cpu", 0.5)
    for annotated_image in annotated_images:
        if any(name in ITEM_CLASSES and boxes.compute_areas([box])[0] > 5000 for name, box in annotated_image.objects):
            image = images.read_image(annotated_image.path)
            for detection in segmenter(image).objects:
                if (
                    detection.label in ITEM_CLASSES
                    and detection.mask is not None
                    and boxes.compute_areas([detection.box])[0] > 4000
                ):
                    crop = boxes.crop_image(image, detection.box)
                    yield np.dstack([crop, cv2.resize(detection.mask * np.uint8(255), crop.shape[1::-1])])
                    break


def generate_shelf_images(crops: list[Array]) -> Iterator[LabeledImage]:
    """Yield `SHELF_IMAGE_COUNT` images, each with 15 of the BGRA `crops` warped onto three shelves."""
    item_sizes_px = rng.uniform(60, 150, len(crops))
    for _ in range(SHELF_IMAGE_COUNT):
        image = np.full((*IMAGE_SIZE[::-1], 3), np.linspace(170, 230, IMAGE_SIZE[0])[:, None])
        image[150::160] = image[153::160] = 90
        objects = []
        for slot, crop_index in enumerate(rng.choice(len(crops), 15, replace=False)):
            crop_size = np.array(crops[crop_index].shape[1::-1])
            center = np.array([80 + 120 * (slot % 5), 85 + 155 * (slot // 5)]) + rng.normal(0, 12, 2)
            homography = sample_homography(
                crop_size, item_sizes_px[crop_index] * rng.uniform(0.75, 1.25) / crop_size.max(), 20, 0.09, center
            )
            layer = cv2.warpPerspective(crops[crop_index][:, :: rng.choice([1, -1])], homography, IMAGE_SIZE)
            image += layer[..., 3:] / 255 * (layer[..., :3] * rng.uniform(0.7, 1.1) - image)
            x, y, width, height = cv2.boundingRect((layer[..., 3] > 127).astype(np.uint8))
            objects.append((f"item {crop_index}", (x, y, x + width, y + height)))
        yield perturb_image(image), objects


def write_coco_dataset(output_directory: Path, labeled_images: list[LabeledImage]) -> None:
    """Write images/ and annotations.json in `output_directory`."""
    class_names = sorted({name for _, objects in labeled_images for name, _ in objects})
    annotations = []
    for index, (image, objects) in enumerate(labeled_images):
        images.write_image(output_directory / "images" / f"{index:03}.jpg", image)
        for name, (x1, y1, x2, y2) in objects:
            annotations.append(
                {"image_id": index, "category_id": class_names.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1]}
            )
    content = {
        "images": [{"id": index, "file_name": f"{index:03}.jpg"} for index in range(len(labeled_images))],
        "categories": [{"id": index, "name": name, "in_coco80": False} for index, name in enumerate(class_names)],
        "annotations": annotations,
    }
    (output_directory / "annotations.json").write_text(json.dumps(content))


def main() -> None:
    """Generate the data set."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("coco", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    annotated_images = datasets.read_dataset(arguments.coco).select_images_without_novel_classes()
    crops = [crop for _, crop in zip(range(ITEM_COUNT), extract_object_crops(annotated_images), strict=False)]
    write_coco_dataset(arguments.out, list(generate_shelf_images(crops)))


if __name__ == "__main__":
    main()
