"""Defines the outputs of the few-shot classifier for one box."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.scene import Box, SceneObject


@dataclass(frozen=True)
class Prediction:
    """The classification of one box.

    Attributes:
        name: The predicted class, or None if the rejection class is the most probable.
        logit: The log-odds of the first guess against the rejection class.
        guesses: Each class name with its probability, in descending order.
        rejected_labels: The names that a negative example excludes for this box.
    """

    name: str | None = None
    logit: float = 0.0
    guesses: list[tuple[str, float]] = field(default_factory=list)
    rejected_labels: frozenset[str] = frozenset()

    def apply_to_object(self, scene_object: SceneObject) -> SceneObject:
        """Return `scene_object` with this prediction's name and guesses, and without a rejected detector label."""
        base_label = scene_object.base_label
        if base_label and self.rejected_labels and normalize_text(base_label) in self.rejected_labels:
            scene_object = replace(scene_object, label=None, base_label=None)
        if self.name:
            scene_object = replace(scene_object, label=self.name, taught=True, score=self.guesses[0][1])
        return replace(scene_object, guesses=self.guesses)


@dataclass(frozen=True)
class ScoreAttribution:
    """The contributions to a box's logit for one class.

    Attributes:
        similarity: The cosine similarity to the nearest example of the class.
        name_logit: The contribution of the name term.
        context_logits: The contribution of each of the box's context labels.
    """

    similarity: float = 0.0
    name_logit: float = 0.0
    context_logits: dict[str, float] = field(default_factory=dict)


class LabeledDetection(NamedTuple):
    """A box with its prediction."""

    box: Box
    prediction: Prediction
