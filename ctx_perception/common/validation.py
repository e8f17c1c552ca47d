"""Validates the images, boxes, detections, depth images and stamps that callers supply."""

from __future__ import annotations

import itertools
import math
import reprlib
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.errors import InputError
from ctx_perception.scene import Array, Box, Image, SceneObject

MIN_IMAGE_DIMENSION_PX = 16
MAX_DETECTIONS = 1000


def validate_image_size(width: int, height: int) -> None:
    """Raise InputError if the image size is outside the supported range."""
    if min(width, height) < MIN_IMAGE_DIMENSION_PX:
        raise InputError(f"the image is {width}x{height}; each side must be {MIN_IMAGE_DIMENSION_PX} pixels or more")
    images.check_max_size(width, height, "the image")


def validate_stamp(stamp: float | None) -> None:
    """Raise InputError unless `stamp` is None or a finite number."""
    with suppress(TypeError, OverflowError):
        if stamp is None or math.isfinite(stamp):
            return
    raise InputError(f"the stamp must be a number of seconds, not {reprlib.repr(stamp)}")


def validate_image(image: Image) -> Image:
    """Validate a BGR uint8 image and return a copy, so that the caller may reuse its buffer."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"the image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError(f"the image must be height x width x 3 (BGR) uint8, not {image.shape} {image.dtype}")
    validate_image_size(image.shape[1], image.shape[0])
    return image.copy()


def validate_box(box: Sequence[float], size: tuple[int, int]) -> Box:
    """Return `box` with its corners sorted, clipped to an image of `size` (width, height).

    Raises:
        InputError: `box` is not four finite numbers, or is less than 1 pixel wide or high after clipping.
    """
    corners = _to_float_array(box)
    if corners.size != 4:
        raise InputError(f"a box is four numbers, x1, y1, x2, y2, not {reprlib.repr(box)}")
    clipped_box = boxes.clip_boxes([boxes.sort_corners(corners.ravel())], size)[0]
    if not np.isfinite(corners).all() or (clipped_box[2:] - clipped_box[:2]).min() < 1:
        raise InputError(f"the box {corners.ravel().tolist()} covers no pixel of the {size[0]}x{size[1]} image")
    return boxes.as_box(clipped_box)


def validate_detections(
    detections: Iterable[tuple[str | None, Sequence[float]]], size: tuple[int, int]
) -> list[SceneObject]:
    """Convert (label, box) pairs to scene objects, clipped to an image of `size` (width, height).

    Raises:
        InputError: A pair is malformed, or there are more than MAX_DETECTIONS.
    """
    try:
        pairs = [(label, box) for label, box in itertools.islice(detections, MAX_DETECTIONS + 1)]
    except (TypeError, ValueError):
        raise InputError(f"detections must be (label, box) pairs, not {reprlib.repr(detections)}") from None
    if len(pairs) > MAX_DETECTIONS:
        raise InputError(f"there are too many detections; the limit is {MAX_DETECTIONS} for an image")
    for label, _ in pairs:
        if not isinstance(label, str | None):
            raise InputError(f"a detection's label must be a name or None, not {reprlib.repr(label)}")
    return [SceneObject(validate_box(box, size), label, label) for label, box in pairs]


def validate_depth(depth: Array, intrinsics: Array | None, size: tuple[int, int]) -> tuple[Array, Array]:
    """Return `depth` as float32 meters and `intrinsics` as a (3, 3) camera matrix.

    Raises:
        InputError: `depth` is not a floating-point image of `size` (width, height), or `intrinsics` is invalid.
    """
    depth = np.asarray(depth)
    if depth.shape != size[::-1]:
        raise InputError(f"depth has the shape {depth.shape}, but must be aligned with the {size[0]}x{size[1]} image")
    if depth.dtype.kind != "f":
        raise InputError(f"depth must be floating-point meters, not {depth.dtype}; divide millimeters by 1000")
    camera_matrix = _to_float_array(intrinsics)
    is_matrix = camera_matrix.shape == (3, 3) and np.isfinite(camera_matrix).all()
    if not is_matrix or np.tril(camera_matrix, -1).any() or camera_matrix.diagonal().min() <= 0:
        raise InputError("depth needs intrinsics: [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with positive focal lengths")
    return depth.astype(np.float32), camera_matrix


def _to_float_array(values: object) -> Array:
    """Convert `values` to a float array, which is empty if they are not numeric."""
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        return np.empty(0)
