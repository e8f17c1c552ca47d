"""Generates color and motion examples from synthetic patches.

The colors are the named colors of the xkcd color survey (Munroe; CC0).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from matplotlib.colors import XKCD_COLORS, to_rgb

from ctx_perception.common import boxes
from ctx_perception.common.lessons import Measurement
from ctx_perception.common.scene_buffer import PreviousFrame
from ctx_perception.grounding.features.color import to_cielab
from ctx_perception.grounding.scene_features import SceneFeatures
from ctx_perception.scene import Array, Scene, SceneObject
from tools.starter import select_domains

FULL_LIGHTNESS_RANGE = (0, 100)
HUE_LIGHTNESS_RANGES = {
    "red": (15, 60),
    "orange": (58, 80),
    "yellow": (78, 100),
    "green": FULL_LIGHTNESS_RANGE,
    "blue": FULL_LIGHTNESS_RANGE,
    "purple": (10, 70),
    "pink": (58, 92),
    "brown": (15, 47),
}
"""CIELAB lightness of the unambiguous colors of each hue. "Burnt orange", for example, is equally brown."""
MAX_WHITE_FRACTIONS = {"pink": 0.7, "blue": 0.25, "green": 0.3, "purple": 0.3}
"""Largest fraction of white that can be mixed into a hue without changing its name."""
GRAY_INTENSITY_RANGES = {"black": (0, 45), "grey": (95, 175), "white": (215, 255)}
SHADE_LIGHTNESS_RANGES = {"dark": (0, 30), "light": (82, 100)}
EXAMPLES_PER_WORD = 200
BASE_COLOR_FRACTION = 0.15
"""Fraction of a hue's examples that use the survey color with the unmodified name."""
CHANNEL_GAIN_STD = 0.07
"""Standard deviation of the per-channel gain, which models the differences between cameras."""
IMAGE_SHAPE, PATCH_BOX = (120, 160), (60, 40, 100, 80)


def generate_color_examples(rng: np.random.Generator) -> Iterator[tuple[str, Measurement]]:
    """Yield `EXAMPLES_PER_WORD` examples of each hue, gray and shade word."""
    color_by_name = {
        name.removeprefix("xkcd:"): np.array(to_rgb(hex_code))[::-1] * 255 for name, hex_code in XKCD_COLORS.items()
    }
    color_words = {*HUE_LIGHTNESS_RANGES, *GRAY_INTENSITY_RANGES}

    def filter_by_lightness(lightness_range: tuple[int, int], candidates: Iterable[Array]) -> list[Array]:
        return [
            color
            for color in candidates
            if lightness_range[0] <= to_cielab(color[None, None])[0].item() <= lightness_range[1]
        ]

    def list_hue_colors(hue: str) -> list[Array]:
        """Return the colors whose name ends in `hue`, except mixtures such as "orange red" and "greenish blue"."""
        split_names = ((*name.rpartition(" ")[::2], color) for name, color in color_by_name.items())
        return [
            color
            for modifier, head, color in split_names
            if head == hue and not any(word[:4] in modifier for word in color_words)
        ]

    for hue, lightness_range in HUE_LIGHTNESS_RANGES.items():
        hue_colors = filter_by_lightness(lightness_range, list_hue_colors(hue))
        for _ in range(EXAMPLES_PER_WORD):
            color = color_by_name[hue] if rng.random() < BASE_COLOR_FRACTION else rng.choice(hue_colors)
            color = color + (255 - color) * MAX_WHITE_FRACTIONS.get(hue, 0) * rng.random() ** 2
            yield hue, _measure_color_patch(color * rng.normal(1, CHANNEL_GAIN_STD, 3), rng)
    for gray_word, intensity_range in GRAY_INTENSITY_RANGES.items():
        for _ in range(EXAMPLES_PER_WORD):
            yield gray_word, _measure_color_patch(rng.uniform(*intensity_range) * rng.normal(1, 0.02, 3), rng)
    for shade_word, lightness_range in SHADE_LIGHTNESS_RANGES.items():
        for _ in range(EXAMPLES_PER_WORD):
            lab = np.float32([[[rng.uniform(*lightness_range), *rng.normal(3, 30, 2)]]])
            yield shade_word, _measure_color_patch(cv2.cvtColor(lab, cv2.COLOR_Lab2BGR)[0, 0] * 255, rng)


def generate_motion_examples(rng: np.random.Generator) -> Iterator[tuple[str, Measurement]]:
    """Yield `EXAMPLES_PER_WORD` examples each of "moving" and "still", about half of them with camera motion."""
    interval_s = 0.13
    for word in ("moving", "still") * EXAMPLES_PER_WORD:
        distance_px = IMAGE_SHAPE[1] * interval_s * np.exp(rng.uniform(np.log(0.06), np.log(0.4))) * (word == "moving")
        angle, camera_shift = rng.uniform(0, 2 * np.pi), rng.normal(0, 0.5, 2) * (rng.random() < 0.5)
        background, foreground, mask = (
            _sample_texture(rng),
            _sample_texture(rng),
            np.zeros((*IMAGE_SHAPE, 3), np.float32),
        )
        mask[boxes.to_slices(PATCH_BOX, IMAGE_SHAPE)] = 1
        object_shift = camera_shift + distance_px * np.array([np.cos(angle), np.sin(angle)])
        previous_image = _translate_image(background, camera_shift) * (
            1 - _translate_image(mask, object_shift)
        ) + _translate_image(foreground * mask, object_shift)
        current_image, previous_image = (
            _add_noise(image, rng) for image in (background * (1 - mask) + foreground * mask, previous_image)
        )
        scene_features = SceneFeatures(
            Scene(current_image, []), lambda previous_image=previous_image: PreviousFrame(previous_image, interval_s)
        )
        yield word, select_domains(scene_features.measure_object(SceneObject(PATCH_BOX)), "motion")


def _measure_color_patch(color: Array, rng: np.random.Generator) -> Measurement:
    """Measure a patch of the BGR `color`, darkened and desaturated as a real surface is relative to a display."""
    image = _sample_texture(rng) * 0.3 + rng.uniform(90, 190)
    desaturation = rng.uniform(0, 0.2)
    image[boxes.to_slices(PATCH_BOX, IMAGE_SHAPE)] = (
        (1 - desaturation) * color + desaturation * color.mean()
    ) * rng.uniform(0.82, 1)
    return select_domains(
        SceneFeatures(Scene(_add_noise(image, rng), [])).measure_object(SceneObject(PATCH_BOX)), "colour"
    )


def _sample_texture(rng: np.random.Generator) -> Array:
    return cv2.resize(rng.uniform(40, 215, (20, 27, 3)).astype(np.float32), IMAGE_SHAPE[::-1])


def _translate_image(image: Array, offset: Array) -> Array:
    return cv2.warpAffine(image, np.c_[np.eye(2), offset], IMAGE_SHAPE[::-1], borderMode=cv2.BORDER_REFLECT)


def _add_noise(image: Array, rng: np.random.Generator) -> Array:
    return (image + rng.normal(0, 1.5, image.shape)).clip(0, 255).astype(np.uint8)
