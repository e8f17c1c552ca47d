"""Box geometry. Box arrays have shape (N, 4), with columns x1, y1, x2, y2."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ctx_perception.scene import Array, Box, Image, SceneObject

Boxes = Sequence[Box] | Array


def as_array(boxes: Boxes) -> Array:
    """Convert `boxes` to a float64 array of shape (N, 4)."""
    return np.asarray(boxes, dtype=np.float64).reshape(-1, 4)


def as_box(values: Sequence[float] | Array) -> Box:
    """Convert four numbers to a tuple of floats."""
    x1, y1, x2, y2 = map(float, values)
    return x1, y1, x2, y2


def sort_corners(values: Sequence[float] | Array) -> Box:
    """Return the box defined by any two opposite corners, with x1 <= x2 and y1 <= y2."""
    x1, y1, x2, y2 = as_box(values)
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def compute_areas(boxes: Boxes) -> Array:
    """Return the box areas, of shape (N,)."""
    corners = as_array(boxes)
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])


def compute_centers(boxes: Boxes) -> Array:
    """Return the (x, y) box centers, of shape (N, 2)."""
    corners = as_array(boxes)
    return (corners[:, :2] + corners[:, 2:]) / 2


def compute_intersection_areas(row_boxes: Boxes, column_boxes: Boxes) -> Array:
    """Return the pairwise intersection areas, of shape (len(row_boxes), len(column_boxes))."""
    rows, columns = as_array(row_boxes)[:, None], as_array(column_boxes)[None]
    intersection_sizes = np.maximum(
        np.minimum(rows[..., 2:], columns[..., 2:]) - np.maximum(rows[..., :2], columns[..., :2]), 0
    )
    return intersection_sizes[..., 0] * intersection_sizes[..., 1]


def compute_iou_matrix(row_boxes: Boxes, column_boxes: Boxes) -> Array:
    """Return the pairwise intersection over union, of shape (len(row_boxes), len(column_boxes))."""
    row_boxes, column_boxes = as_array(row_boxes), as_array(column_boxes)
    intersection_areas = compute_intersection_areas(row_boxes, column_boxes)
    return intersection_areas / np.maximum(
        compute_areas(row_boxes)[:, None] + compute_areas(column_boxes)[None] - intersection_areas, 1e-9
    )


def find_best_overlap(box: Box, candidates: Boxes, min_iou: float) -> int | None:
    """Return the index of the candidate with the highest IoU with `box`, or None if that is below `min_iou`."""
    return find_best_overlaps([box], candidates, min_iou)[0]


def find_best_overlaps(boxes: Boxes, candidates: Boxes, min_iou: float) -> list[int | None]:
    """Return the result of `find_best_overlap` for each of `boxes`."""
    if not len(candidates):
        return [None] * len(boxes)
    iou_matrix = compute_iou_matrix(boxes, candidates)
    return [
        index if max_iou >= min_iou else None
        for index, max_iou in zip(iou_matrix.argmax(1).tolist(), iou_matrix.max(1), strict=True)
    ]


def apply_nms(boxes: Array, scores: Array, max_iou: float) -> Array:
    """Apply non-maximum suppression to boxes with positive scores, and return the kept indices, best first."""
    xywh_boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return np.asarray(cv2.dnn.NMSBoxes(xywh_boxes.tolist(), scores.tolist(), 0.0, max_iou), dtype=int).ravel()


def clip_boxes(boxes: Boxes, size: tuple[int, int]) -> Array:
    """Clip `boxes` to an image of `size` (width, height)."""
    return as_array(boxes).clip(0, size * 2)


def expand_box(box: Box, margin: float) -> Box:
    """Return `box` with each edge moved outward by the fraction `margin` of its width or height."""
    x1, y1, x2, y2 = box
    dx, dy = margin * (x2 - x1), margin * (y2 - y1)
    return x1 - dx, y1 - dy, x2 + dx, y2 + dy


def rescale_object(scene_object: SceneObject, size: tuple[int, int], new_size: tuple[int, int]) -> SceneObject:
    """Return `scene_object` with its box scaled from image `size` to `new_size`, both (width, height)."""
    return replace(scene_object, box=as_box(np.divide(scene_object.box, size * 2) * (new_size * 2)))


def to_slices(box: Sequence[float] | Array, shape: Sequence[int]) -> tuple[slice, slice]:
    """Return the row and column slices of `box` in an array of `shape`, clipped to it and never empty."""

    def to_slice(start: float, stop: float, length: int) -> slice:
        start_index = min(max(round(start), 0), length - 1)
        return slice(start_index, min(max(round(stop), start_index + 1), length))

    return to_slice(box[1], box[3], shape[0]), to_slice(box[0], box[2], shape[1])


def crop_image(image: Image, box: Box) -> Image:
    """Return a view of the pixels in `box`, at least 1x1."""
    return image[to_slices(box, image.shape)]
