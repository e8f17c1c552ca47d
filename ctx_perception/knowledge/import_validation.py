"""Validates lessons from another memory file before a merge, so that they cannot corrupt the destination."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np

from ctx_perception.common import images
from ctx_perception.common.lessons import Changeset, Lesson, LessonKind, Measurement
from ctx_perception.common.support_set import Appearance
from ctx_perception.errors import InputError
from ctx_perception.fewshot import patch_grid
from ctx_perception.language.parser import MAX_SENTENCE_CHARACTERS


def validate_imported_change(changeset: Changeset, source: Path) -> None:
    """Raise InputError, naming the memory file `source`, if `changeset` has an invalid image or lesson."""
    for image_jpeg in set(changeset.jpeg_by_lesson.values()):
        images.decode_image(image_jpeg, f"an image in {source}")
    for lesson in changeset.added_lessons:
        with suppress(TypeError, ValueError, AttributeError):
            if _is_valid_lesson(lesson, lesson in changeset.jpeg_by_lesson):
                continue
        raise InputError(f"{source} has a lesson about {lesson.word!r:.60} with invalid fields; nothing was merged")


def _is_valid_lesson(lesson: Lesson, has_image: bool) -> bool:
    texts = [lesson.word, *lesson.context, *(lesson.classes or ())]
    corners = np.reshape([lesson.normalized_box, lesson.landmark or lesson.normalized_box], (2, 2, 2))
    if not all(text.isprintable() and 0 < len(text) <= MAX_SENTENCE_CHARACTERS for text in texts):
        return False
    if not (np.isfinite(corners).all() and (corners[:, 0] <= corners[:, 1]).all()):
        return False
    if lesson.kind is LessonKind.OBJECT:
        return has_image and (lesson.appearance is None or _is_valid_appearance(lesson.appearance))
    return lesson.appearance is None and (
        _is_valid_measurement(lesson.measurement) if lesson.measurement else lesson.withdraws
    )


def _is_valid_appearance(appearance: Appearance) -> bool:
    vectors = (
        appearance.visual_embedding,
        appearance.image_embedding,
        appearance.text_embedding,
        appearance.box_size_px,
        appearance.patch_coverage,
    )
    expected_shape = (len(appearance.patch_coverage), patch_grid.PATCH_EMBEDDING_DIM)
    has_valid_shapes = appearance.patch_embeddings.shape == expected_shape and all(
        vector.ndim == 1 for vector in vectors
    )
    return has_valid_shapes and all(np.isfinite(array).all() for array in (*vectors, appearance.patch_embeddings))


def _is_valid_measurement(measurement: Measurement) -> bool:
    means, variances = np.reshape(list(measurement.environment.values()), (-1, 2)).T
    nonnegative_values = np.array(
        [*variances, *measurement.spread.values(), measurement.weight, measurement.environment_weight], float
    )
    return bool(
        np.isfinite([*measurement.point.values(), *means, *nonnegative_values]).all() and nonnegative_values.min() >= 0
    )
