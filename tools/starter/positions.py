"""Provides examples of position, size and shape words, from RefCOCO's sentences (Yu et al.) and generated boxes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.lessons import Measurement
from ctx_perception.grounding.scene_features import SceneFeatures
from ctx_perception.language import term_analysis
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import parse_sentence
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.scene import Scene, SceneObject
from tools.starter import IMAGE_SIZE, select_domains

EXAMPLES_PER_WORD = 120
FULL_POSITION_RANGE, DEFAULT_SIZE_RANGE = (0.1, 0.9), (0.06, 0.35)
# Ranges of x and y as fractions of the image size, and of depth relative to the scene's median. The generated boxes
# are small, as is common in a robot's view, whereas RefCOCO's objects fill much of the image.
POSITION_RANGES = {
    "left": ((0.05, 0.4), FULL_POSITION_RANGE, None),
    "right": ((0.6, 0.95), FULL_POSITION_RANGE, None),
    "top": (FULL_POSITION_RANGE, (0.05, 0.38), None),
    "bottom": (FULL_POSITION_RANGE, (0.62, 0.95), None),
    "middle": ((0.4, 0.6), (0.3, 0.7), None),
    "front": (FULL_POSITION_RANGE, (0.6, 0.9), (0.55, 0.9)),
    "back": (FULL_POSITION_RANGE, (0.1, 0.45), (1.1, 1.8)),
}
# Ranges of the box size as a fraction of the image size, and of height / width.
SIZE_AND_ASPECT_RANGES = {
    "big": ((0.27, 0.7), (0.6, 1.6)),
    "small": ((0.04, 0.16), (0.6, 1.6)),
    "tall": (DEFAULT_SIZE_RANGE, (1.7, 4.0)),
    "wide": (DEFAULT_SIZE_RANGE, (0.25, 0.6)),
}


def generate_box_examples(rng: np.random.Generator) -> Iterator[tuple[str, Measurement]]:
    """Yield `EXAMPLES_PER_WORD` random boxes for each position, size and shape word."""

    def sample_box(
        x_range: tuple[float, ...],
        y_range: tuple[float, ...],
        size_range: tuple[float, ...],
        aspect_range: tuple[float, ...],
    ) -> tuple:
        size, aspect_ratio = (np.exp(rng.uniform(*np.log(limits))) for limits in (size_range, aspect_range))
        center = np.array([rng.uniform(*x_range), rng.uniform(*y_range)]) * IMAGE_SIZE
        half_size = size * np.sqrt(np.prod(IMAGE_SIZE) * np.array([1 / aspect_ratio, aspect_ratio])) / 2
        return boxes.as_box(boxes.clip_boxes([*(center - half_size), *(center + half_size)], IMAGE_SIZE)[0])

    scene_features = _make_blank_scene_features(IMAGE_SIZE, [SceneObject((0, 0, 1, 1), position=(0, 0, 1))])
    for _ in range(EXAMPLES_PER_WORD):
        for word, (x_range, y_range, depth_range) in POSITION_RANGES.items():
            position = depth_range and (0, 0, rng.uniform(*depth_range))
            scene_object = SceneObject(sample_box(x_range, y_range, DEFAULT_SIZE_RANGE, (0.6, 1.6)), position=position)
            yield word, select_domains(scene_features.measure_object(scene_object), "position", "depth")
        for word, size_and_aspect_ranges in SIZE_AND_ASPECT_RANGES.items():
            yield (
                word,
                select_domains(
                    scene_features.measure_object(
                        SceneObject(sample_box(FULL_POSITION_RANGE, FULL_POSITION_RANGE, *size_and_aspect_ranges))
                    ),
                    "size",
                    "shape",
                ),
            )


def load_refcoco_examples(path: Path) -> Iterator[tuple[str, Measurement]]:
    """Yield the position words that modify the target in each parsable row of `path` with an even image id."""
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        if row["image_id"] % 2:
            continue
        try:
            term = parse_sentence(row["sentence"], Lexicon([name for name, _ in row["objects"]], POSITION_RANGES))
        except NotUnderstoodError:
            continue
        heads = map(
            term_analysis.get_head_constant, term_analysis.get_property_conjuncts(term_analysis.unpack_act(term)[1][0])
        )
        target = SceneObject(boxes.as_box(row["objects"][row["target"]][1]))
        for word in (head.name for head in heads if head and head.name in POSITION_RANGES):
            yield (
                word,
                select_domains(
                    _make_blank_scene_features((row["width"], row["height"]), []).measure_object(target), "position"
                ),
            )


def _make_blank_scene_features(size: tuple[int, int], objects: list[SceneObject]) -> SceneFeatures:
    return SceneFeatures(Scene(np.zeros((size[1], size[0], 3), np.uint8), objects))
