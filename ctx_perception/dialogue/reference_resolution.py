"""Resolves referring expressions such as "this", "it" and "the cup" to scene objects."""

from __future__ import annotations

from dataclasses import dataclass

from ctx_perception.common import boxes
from ctx_perception.common.ports import SceneSource
from ctx_perception.dialogue import disambiguation, saliency, text_generation
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.language import semantics
from ctx_perception.language.lambda_terms import Exists, Term
from ctx_perception.language.term_analysis import (
    get_head_constant,
    get_head_noun,
    get_property_conjuncts,
    unpack_relation,
)
from ctx_perception.query.evaluator import Match, QueryEvaluator, filter_true_matches
from ctx_perception.reply import Status
from ctx_perception.scene import Box, Scene, SceneObject


class UnresolvedError(Exception):
    """A sentence cannot be executed. The error is converted to a reply with its `status`, `text` and `matches`.

    Attributes:
        ambiguous_description: The description that matches several objects, which the next sentence may refine.
    """

    def __init__(
        self, status: Status, text: str, matches: list[Match] | None = None, ambiguous_description: Term | None = None
    ) -> None:
        super().__init__(text)
        self.status, self.text, self.matches = status, text, matches or []
        self.ambiguous_description = ambiguous_description


@dataclass(frozen=True)
class Focus:
    """A previously referenced object, and the scene in which it was referenced."""

    scene_object: SceneObject
    scene: Scene

    def find_in_scene(self, scene: Scene) -> SceneObject | None:
        """Return the same object in `scene`, by track ID or else by box. None if it has no counterpart there."""
        if scene.image is self.scene.image:
            return resolve_box(self.scene_object.box, scene)
        if scene.stamp is None or self.scene.stamp is None:
            return None
        if self.scene_object.track_id is None:
            return resolve_box(self.scene_object.box, scene)
        return next(
            (candidate for candidate in scene.objects if candidate.track_id == self.scene_object.track_id), None
        )


def resolve_box(box: Box, scene: Scene) -> SceneObject:
    """Return the scene object that best overlaps `box`, or else an unlabeled object with that box."""
    object_boxes = [scene_object.box for scene_object in scene.objects]
    index = boxes.find_best_overlap(box, object_boxes, DIALOGUE_CONFIG.referent_iou)
    return SceneObject(box) if index is None else scene.objects[index]


def resolve_salient_referent(
    scene: Scene, candidates: list[SceneObject], source: SceneSource
) -> saliency.SalientObject:
    """Return the referent of "this" when there is no box or click.

    Args:
        candidates: The objects to choose from. If empty, the whole scene is considered.

    Raises:
        UnresolvedError: There is no candidate, or several are about equally salient.
    """
    stamp, offsets_s = scene.stamp, DIALOGUE_CONFIG.saliency_lookback_offsets_s
    buffered_scenes = [] if stamp is None else [source.get_scene(stamp - offset_s) for offset_s in offsets_s]
    previous_scenes = [
        buffered_scene
        for buffered_scene in dict.fromkeys(buffered_scenes)
        if buffered_scene and (buffered_scene.stamp or 0) < (stamp or 0)
    ]
    most_salient = saliency.find_most_salient(scene, candidates, previous_scenes)
    if not most_salient:
        raise UnresolvedError(Status.NOT_FOUND, "I see nothing that could be it; hold it up or point at it.")
    if len(most_salient) > 1:
        text = "I cannot tell which thing you mean; point at it or hold it in the middle of the picture."
        raise UnresolvedError(
            Status.AMBIGUOUS, text, [Match(candidate.scene_object, 1.0) for candidate in most_salient]
        )
    return most_salient[0]


def resolve_unique_match(
    description: Term, evaluator: QueryEvaluator, excluded_object: SceneObject | None = None
) -> Match:
    """Return the unique best match of `description`.

    Raises:
        UnresolvedError: No object matches, or several match about equally well.
    """
    ranked_matches = [
        match
        for match in evaluator.rank_matches(description, is_singular=True)
        if match.scene_object is not excluded_object
    ]
    true_matches = filter_true_matches(ranked_matches)
    if not true_matches:
        text = explain_no_match(description, ranked_matches, evaluator)
        raise UnresolvedError(Status.NOT_FOUND, text, ranked_matches)
    tie_threshold = true_matches[0].membership - DIALOGUE_CONFIG.ambiguity_margin
    tied_objects = [match.scene_object for match in true_matches if match.membership > tie_threshold]
    if len(tied_objects) > 1:
        text = disambiguation.build_clarification_question(get_head_noun(description), tied_objects, evaluator)
        raise UnresolvedError(Status.AMBIGUOUS, text, true_matches, description)
    return true_matches[0]


def resolve_subjects(description: Term, evaluator: QueryEvaluator) -> list[SceneObject]:
    """Return every match of a plural description, or else the unique match."""
    is_plural = semantics.EACH in map(get_head_constant, get_property_conjuncts(description))
    matches = filter_true_matches(evaluator.rank_matches(description, include_candidates=False)) if is_plural else []
    return [match.scene_object for match in matches or [resolve_unique_match(description, evaluator)]]


def resolve_landmark(relation_formula: Exists, evaluator: QueryEvaluator, trajector: SceneObject) -> SceneObject:
    """Return the unique landmark of a relation, excluding `trajector`.

    Raises:
        UnresolvedError: No landmark matches, or several do.
    """
    description = unpack_relation(relation_formula)[1]
    if not {semantics.PAIR, semantics.REGION}.intersection(map(get_head_constant, get_property_conjuncts(description))):
        return resolve_unique_match(description, evaluator, trajector).scene_object
    landmarks = [
        landmark.scene_object
        for landmark in evaluator.find_landmarks(relation_formula)
        if trajector not in landmark.members
    ]
    if not landmarks:
        raise UnresolvedError(Status.NOT_FOUND, explain_no_match(description, [], evaluator))
    if len(landmarks) > 1:
        raise UnresolvedError(Status.AMBIGUOUS, "Several pairs fit; name each of the two by its colour or its place.")
    return landmarks[0]


def explain_no_match(description: Term, near_misses: list[Match], evaluator: QueryEvaluator) -> str:
    """Return reply text that says why no object matches `description`, and suggests a remedy."""
    missing_landmark = evaluator.find_missing_landmark()
    noun = get_head_noun(missing_landmark or description)
    if missing_landmark and semantics.PAIR in map(get_head_constant, get_property_conjuncts(missing_landmark)):
        return "I do not see both of the things that it should be between; bring them into view."
    if noun == "thing" or (near_misses and not missing_landmark):
        return f"I see no {noun} that fits; describe it another way, or teach me with this one as an example."
    noun_phrase = text_generation.add_definite_article(noun)
    return f"I do not see {noun_phrase}; bring it into view, or point at it and tell me its name."
