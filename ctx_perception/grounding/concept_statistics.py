"""Accumulates the sufficient statistics of a word's lessons. Their size does not grow with the lesson count."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable

import numpy as np

from ctx_perception.common.lessons import Lesson
from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.grounding.features.feature_spaces import FeatureSpace
from ctx_perception.grounding.moments import Moments
from ctx_perception.scene import Array


class ConceptStatistics:
    """Sufficient statistics of one word.

    Lessons are added oldest first. Except for corrections, their order does not affect `moments`.

    Attributes:
        moments: Moments of the positive examples.
        moments_by_class_pair: The moments for each (trajector class, landmark class).
        recent_examples: (lesson number, feature vector) of the latest positive examples that are not weak.
        outliers: Likewise for the positive examples that were excluded from `moments`.
        negative_examples: Likewise for the negative examples.
    """

    def __init__(
        self,
        space: FeatureSpace,
        initial_moments: Moments | None = None,
        is_inlier: Callable[[Array], bool] | None = None,
    ) -> None:
        """Initialize the statistics.

        Args:
            initial_moments: Moments before any lesson, such as those of a starter word.
            is_inlier: Returns False for a feature vector that is far from the starter word. Such an example is stored
                as an outlier, because merging it would blur both meanings.
        """
        self.space, self._is_inlier = space, is_inlier
        self.moments = initial_moments or Moments.make_empty(len(space.names))
        self.moments_by_class_pair: dict[tuple[str, str], Moments] = {}
        self.recent_examples: deque[tuple[int, Array]] = deque(maxlen=GROUNDING_CONFIG.max_recent_example_count)
        self.outliers: deque[tuple[int, Array]] = deque(maxlen=GROUNDING_CONFIG.max_exception_count)
        self.negative_examples: deque[tuple[int, Array]] = deque(maxlen=GROUNDING_CONFIG.max_exception_count)
        self._lesson_count = 0

    def copy(self) -> ConceptStatistics:
        """Return a copy to which lessons can be added without changing this instance."""
        duplicate = copy.copy(self)
        for name in ("moments_by_class_pair", "recent_examples", "outliers", "negative_examples"):
            setattr(duplicate, name, getattr(self, name).copy())
        return duplicate

    def add_lesson(self, lesson: Lesson) -> None:
        """Update the statistics with `lesson`, which must have a measurement."""
        assert lesson.measurement
        self._lesson_count += 1
        point, moments = self.space.to_vector(lesson.measurement.point), self.space.compute_moments(lesson.measurement)
        if not lesson.positive:
            self.negative_examples.append((self._lesson_count, point))
            return
        if self._is_inlier and not (
            lesson.weak or (lesson.corrects and self.negative_examples) or self._is_inlier(point)
        ):
            self.outliers.append((self._lesson_count, point))
            return
        if lesson.corrects:
            self._apply_correction(moments)
        else:
            self.moments += moments
        if not lesson.weak:
            self.recent_examples.append((self._lesson_count, point))
        if pair := lesson.classes:
            self.moments_by_class_pair[pair] = (
                self.moments_by_class_pair[pair] + moments if pair in self.moments_by_class_pair else moments
            )

    def _apply_correction(self, example: Moments) -> None:
        """Merge `example` with a weight above that of all earlier lessons together."""
        previous = self.moments
        total_weight = np.minimum(self.moments.weight + example.weight, GROUNDING_CONFIG.max_weight_after_correction)
        max_offset = GROUNDING_CONFIG.max_correction_distance_std * np.sqrt(
            previous.variance + self.space.columns["concept_std"] ** 2
        )
        fraction = np.where(previous.weight > 0, GROUNDING_CONFIG.correction_weight_fraction, 1) * (example.weight > 0)
        shifted_mean = np.where(
            fraction > 0, np.clip(previous.mean, example.mean - max_offset, example.mean + max_offset), previous.mean
        )
        self.moments = Moments((1 - fraction) * total_weight, shifted_mean, previous.variance) + Moments(
            fraction * total_weight, example.mean, example.variance
        )
        self._is_inlier = None
        self.recent_examples.clear()
        self.outliers.clear()
