"""Learns attributes from images with image-level labels (Section 4.3 of the grounding paper)."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ctx_perception.common import defaults, images
from ctx_perception.common.lessons import FULL_IMAGE_BOX, Changeset, Lesson, LessonKind, Measurement
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.dialogue import lesson_editing, word_descriptions
from ctx_perception.dialogue.handlers import teaching
from ctx_perception.errors import InputError
from ctx_perception.folders import image_files
from ctx_perception.grounding.grid import WORKING_SIZE_PX
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.language.function_words import SIDE_WORDS
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.scene import Scene
from ctx_perception.storage.lesson_store import LessonStore

DOWNSCALE_FACTORS = {"full": 1, "1/4": 4, "1/16": 16}
STORED_IMAGE_SIZE_PX = 2 * WORKING_SIZE_PX


@dataclass(frozen=True)
class LearningReport:
    """Summary of the images that taught one word.

    Attributes:
        photos: Number of images that were read.
        new: Number of those that were not already lessons of the word.
        about: The word's dominant topics, in descending order of weighted KL divergence.
        shifts: For each scale in DOWNSCALE_FACTORS, the shift of the mean caused by each image after the first, in
            standard deviations of the environment.
    """

    photos: int
    new: int
    about: list[str]
    shifts: dict[str, list[float]]


def teach_folder(
    folder: str | Path,
    word: str | None = None,
    memory: str | Path | None = None,
    starter: bool = True,
    grounding: str = defaults.DEFAULT_GROUNDING,
    excluded_directory: Path | None = None,
) -> dict[str, LearningReport]:
    """Teach attributes from the central region of each image below the directory `folder`.

    No model is loaded. All lessons form one changeset, which a single "undo" reverts. `excluded_directory` is skipped.

    Args:
        word: The attribute to teach. By default, each image's label is the name of its parent directory.

    Returns:
        A report for each taught word.

    Raises:
        InputError: A label is not a valid attribute, or no image is readable.
    """
    directory = Path(folder).expanduser()
    image_paths = image_files.list_image_files(directory, excluded_directory)
    with closing(LessonStore(memory or defaults.get_default_memory_path())) as store:
        knowledge_base = KnowledgeBase(store, grounding, starter)
        parent_directories = dict.fromkeys(path.parent for path in image_paths)
        word_by_directory = {
            parent: _parse_attribute(word or parent.resolve().name, knowledge_base.lexicon)
            for parent in parent_directories
        }
        measurements_by_word: dict[str, list[dict[str, Measurement]]] = defaultdict(list)
        jpeg_by_lesson: dict[Lesson, bytes] = {}
        known_fingerprints = {
            _compute_fingerprint(lesson) for lesson in knowledge_base.vocabulary.lessons if lesson.weak
        }
        for path in tqdm(image_paths, "Learning", unit="image", disable=None):
            if (image := image_files.try_read_image(path)) is None:
                continue
            dimensions_px = {scale: max(max(image.shape) // factor, 1) for scale, factor in DOWNSCALE_FACTORS.items()}
            scenes = {
                scale: Scene(images.downscale_to_fit(image, dimension_px), [])
                for scale, dimension_px in dimensions_px.items()
            }
            measurement_by_scale = {
                scale: knowledge_base.vocabulary.method.scene_features_class(scene).measure_image_center()
                for scale, scene in scenes.items()
            }
            lesson = Lesson(
                LessonKind.ATTRIBUTE,
                word_by_directory[path.parent],
                True,
                FULL_IMAGE_BOX,
                measurement=measurement_by_scale["full"],
                weak=True,
            )
            measurements_by_word[lesson.word].append(measurement_by_scale)
            if _compute_fingerprint(lesson) not in known_fingerprints:
                known_fingerprints.add(_compute_fingerprint(lesson))
                jpeg_by_lesson[lesson] = teaching.encode_lesson_image(image, STORED_IMAGE_SIZE_PX)
        if not measurements_by_word:
            raise InputError(f"none of the images in {directory} could be read")
        if jpeg_by_lesson:
            with knowledge_base.open_transaction():
                store.add_changeset(
                    Changeset(
                        f"learn {', '.join(measurements_by_word)} from a folder",
                        tuple(jpeg_by_lesson),
                        jpeg_by_lesson=jpeg_by_lesson,
                    )
                )
    return {
        taught_word: _build_report(
            taught_word, measurements, sum(lesson.word == taught_word for lesson in jpeg_by_lesson), knowledge_base
        )
        for taught_word, measurements in measurements_by_word.items()
    }


def _parse_attribute(label: str, lexicon: Lexicon) -> str:
    """Return the attribute that "this is <label>" would teach, or raise InputError."""
    phrase = re.sub(r"^(?:this|that|it|these|those|they) (?:is|are) ", "", normalize_text(label))
    if phrase not in SIDE_WORDS and (
        word := lesson_editing.parse_teachable_word(LessonKind.ATTRIBUTE, phrase, Lexicon(lexicon.names))
    ):
        return word
    raise InputError(
        f'the label "{label}" is not a word for how a surface looks, such as "teal"; '
        "an image directory can teach only such attributes"
    )


def _compute_fingerprint(lesson: Lesson) -> tuple[object, ...]:
    assert lesson.measurement
    return lesson.word, *lesson.measurement.point.values()


def _build_report(
    word: str, measurements: Sequence[dict[str, Measurement]], new_lesson_count: int, knowledge_base: KnowledgeBase
) -> LearningReport:
    concept, shifts = knowledge_base.vocabulary.get_concept(LessonKind.ATTRIBUTE, word), {}
    for scale in DOWNSCALE_FACTORS:
        cumulative_moments = list(
            itertools.accumulate(
                concept.space.compute_moments(measurement_by_scale[scale]) for measurement_by_scale in measurements
            )
        )
        normalized_shifts = np.diff([moments.mean for moments in cumulative_moments], axis=0) / np.sqrt(
            concept.environment.variance
        )
        shifts[scale] = np.sqrt((normalized_shifts[:, cumulative_moments[0].weight > 0] ** 2).mean(axis=1)).tolist()
    return LearningReport(len(measurements), new_lesson_count, word_descriptions.list_dominant_topics(concept), shifts)
