"""Downscales frames for change detection and optical flow."""

from __future__ import annotations

import cv2

from ctx_perception.common import images
from ctx_perception.scene import Image
from ctx_perception.tracking.config import TRACKING_CONFIG


class Thumbnail:
    """Downscaled copies of an image.

    Attributes:
        image_size: Width and height of the original image, in pixels.
        pixels: The BGR thumbnail.
        grayscale: A grayscale copy with twice the width and height of `pixels`.
    """

    def __init__(self, image: Image) -> None:
        self.image_size = image.shape[1], image.shape[0]
        width, height = images.compute_scaled_size(image.shape, TRACKING_CONFIG.thumbnail_size_px)
        double_size_image = images.resize_image(image, (2 * width, 2 * height))
        self.pixels = images.resize_image(double_size_image, (width, height))
        self.grayscale = cv2.cvtColor(double_size_image, cv2.COLOR_BGR2GRAY)

    def is_similar_to(self, other: Thumbnail) -> bool:
        """Return whether the image sizes are equal and no thumbnail pixel differs by more than the static limit."""
        return (
            self.image_size == other.image_size
            and cv2.norm(self.pixels, other.pixels, cv2.NORM_INF) <= TRACKING_CONFIG.max_static_difference
        )
