"""Crops boxes for the encoders, and computes pooling weights over a crop's patches."""

from __future__ import annotations

import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.inference.config import INFERENCE_CONFIG
from ctx_perception.scene import Array, Box, Image


def crop_and_resize(image: Image, box: Box, output_size_px: int) -> Image:
    """Return a square crop of `box` with a margin.

    The box's shorter dimension is expanded to the geometric mean of its width and height, and resizing removes the
    remaining difference.
    """
    center, box_size = boxes.compute_centers([box])[0], np.subtract(box[2:], box[:2])
    half_size = (0.5 + INFERENCE_CONFIG.crop_margin) * np.sqrt(box_size * box_size.max())
    crop = boxes.crop_image(image, boxes.as_box([*(center - half_size), *(center + half_size)]))
    return images.resize_image(crop, (output_size_px, output_size_px))


def compute_center_weights(grid_size: int, sigma: float) -> Array:
    """Return Gaussian weights that sum to 1 over a square grid of patches, in row-major order.

    Args:
        grid_size: Width and height of the grid, in patches.
        sigma: Standard deviation, as a fraction of `grid_size`.
    """
    profile = np.exp(-0.5 * (((np.arange(grid_size) + 0.5) / grid_size - 0.5) / sigma) ** 2)
    return (np.outer(profile, profile).ravel() / profile.sum() ** 2).astype(np.float32)
