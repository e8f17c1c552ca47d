"""Defines the two selectable grounding methods: the default and the paper's."""

from __future__ import annotations

from typing import NamedTuple

from ctx_perception.common import defaults
from ctx_perception.common.lessons import Lesson, LessonKind
from ctx_perception.errors import InputError
from ctx_perception.grounding import reference_method
from ctx_perception.grounding.features import feature_spaces
from ctx_perception.grounding.gaussian_concept import GaussianConcept
from ctx_perception.grounding.scene_features import SceneFeatures


class GroundingMethod(NamedTuple):
    """The feature spaces, feature extractor and concept model of one grounding method."""

    spaces: dict[LessonKind, feature_spaces.FeatureSpace]
    scene_features_class: type[SceneFeatures]
    concept_class: type[GaussianConcept]

    def can_use_lesson(self, lesson: Lesson) -> bool:
        """Return False if `lesson` has a feature that this method lacks, as from another method or release."""
        return lesson.measurement is None or lesson.measurement.point.keys() <= set(self.spaces[lesson.kind].names)


DEFAULT_METHOD = GroundingMethod(
    {LessonKind.ATTRIBUTE: feature_spaces.ATTRIBUTE_SPACE, LessonKind.RELATION: feature_spaces.RELATION_SPACE},
    SceneFeatures,
    GaussianConcept,
)
REFERENCE_METHOD = GroundingMethod(
    {LessonKind.ATTRIBUTE: reference_method.ATTRIBUTE_SPACE, LessonKind.RELATION: reference_method.RELATION_SPACE},
    reference_method.ReferenceSceneFeatures,
    reference_method.ReferenceConcept,
)


def get_grounding_method(name: str) -> GroundingMethod:
    """Return the grounding method called `name`.

    Raises:
        InputError: `name` is not in `defaults.GROUNDING_METHODS`.
    """
    if name not in defaults.GROUNDING_METHODS:
        raise InputError(f"unknown grounding {name!r}: expected {' or '.join(defaults.GROUNDING_METHODS)}")
    return DEFAULT_METHOD if name == defaults.DEFAULT_GROUNDING else REFERENCE_METHOD
