"""Computes color features that are approximately invariant to illumination."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.scene import Array, Image

DISPLAY_GAMMA = 2.2
_BGR_TO_LMS_AND_LUMINANCE = np.array(
    [[0.0514, 0.5363, 0.4122], [0.1074, 0.6807, 0.2119], [0.6300, 0.2817, 0.0883], [0.0722, 0.7152, 0.2126]], np.float32
)
"""Maps linear BGR to the cone responses L, M and S, and to the luminance."""
_CUBE_ROOTS_TO_OPPONENTS = np.array(
    [[1.9780, -2.4286, 0.4506, 0], [0.0259, 0.7828, -0.8087, 0], [0, 0, 0, 116]], np.float32
)
"""Maps the cube roots of those values to Oklab's a and b (Ottosson, 2020) and CIELAB's L + 16."""
_NORMALIZED_INTENSITIES = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]


def to_cielab(image: Array) -> tuple[Array, ...]:
    """Return the L, a and b planes of a BGR image with values from 0 to 255."""
    return tuple(cv2.split(cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_BGR2Lab)))


def compute_color_planes(image: Image) -> dict[str, Array]:
    """Return CIELAB's lightness and Oklab's a and b with compressed chroma, by feature name.

    CIELAB's own a and b are not used because they give a saturated blue the hue of purple.
    """
    linear = cv2.LUT(
        image,
        np.minimum(_NORMALIZED_INTENSITIES * _estimate_channel_gains(image), 1) ** DISPLAY_GAMMA
        + GROUNDING_CONFIG.flare_level,
    )
    cube_roots = cv2.pow(_BGR_TO_LMS_AND_LUMINANCE @ linear.reshape(-1, 3).T, 1 / 3)
    a, b, lightness = (_CUBE_ROOTS_TO_OPPONENTS @ cube_roots).reshape(3, *image.shape[:2])
    lightness = lightness - 16
    # Dimming scales a and b as it scales L + 16. The larger offset keeps noise in dark pixels from becoming chroma.
    chroma = np.sqrt(a**2 + b**2 + (GROUNDING_CONFIG.chroma_compression_scale * (lightness + 30) / 80) ** 2)
    return {"light": lightness, "redness": a / chroma, "yellowness": b / chroma}


def _estimate_channel_gains(image: Image) -> Array:
    """Return BGR gains that correct a weak color cast fully, and underexposure by half on a logarithmic scale."""
    pixels = image[::4, ::4].reshape(-1, 3)
    min_channel = functools.reduce(np.minimum, pixels.T)
    threshold = np.sort(min_channel, kind="stable")[int(len(pixels) * (1 - GROUNDING_CONFIG.white_reference_fraction))]
    white_reference = (pixels[min_channel >= threshold].mean(axis=0) + 1) / 256
    balance_strength = np.interp(
        white_reference.min() / white_reference.max(), GROUNDING_CONFIG.illuminant_channel_ratio_range, (0, 1)
    )
    brightness_gain = np.clip(
        np.sqrt(GROUNDING_CONFIG.nominal_white_level / white_reference.max()), 1, GROUNDING_CONFIG.max_brightness_gain
    )
    return (brightness_gain * (white_reference.mean() / white_reference) ** balance_strength).astype(np.float32)
