"""Handles find queries with untaught nouns by zero-shot matching of their names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import inflection

from ctx_perception.common import boxes
from ctx_perception.common.ports import RecognitionService
from ctx_perception.dialogue import text_generation
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.dialogue.handlers import queries
from ctx_perception.dialogue.reference_resolution import UnresolvedError
from ctx_perception.language.lambda_terms import Constant, Term
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.query.evaluator import Match, QueryEvaluator, filter_true_matches
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Box, Scene, SceneObject


class ZeroShotMatcher:
    """Zero-shot matcher of one query. Matching takes seconds, so on a stream it runs once and is then tracked."""

    def __init__(self, recognizer: RecognitionService) -> None:
        self._recognizer = recognizer
        self._latest_matches: dict[str, tuple[Scene, list[SceneObject]]] = {}

    def find_objects(self, name: str, scene: Scene) -> list[SceneObject]:
        """Return the objects and proposals of `scene` that may match `name`, each scored by its match probability."""
        previous_scene, matches = self._latest_matches.get(name, (None, []))
        if previous_scene is None or (scene.stamp is None and scene.image is not previous_scene.image):
            matches = self._match_name(name, scene)
            self._latest_matches[name] = scene, matches
            return matches
        tracked_matches = [_track_match(match, scene) for match in matches]
        updated_matches = [current or previous for current, previous in zip(tracked_matches, matches, strict=True)]
        self._latest_matches[name] = scene, updated_matches
        return [match for match in tracked_matches if match]

    def _match_name(self, name: str, scene: Scene) -> list[SceneObject]:
        candidates = [candidate for candidate in [*scene.objects, *scene.candidates] if not candidate.taught]
        scores = self._recognizer.match_name(scene.image, candidates, inflection.singularize(name))
        return [
            replace(candidate, score=score) for candidate, score in zip(candidates, scores, strict=True) if score > 0
        ]


def _track_match(match: SceneObject, scene: Scene) -> SceneObject | None:
    """Return the counterpart of `match` in `scene`, by track ID or else by IoU, with the score of `match`."""
    candidates = [*scene.objects, *scene.candidates]
    track_indices = (
        index
        for index, candidate in enumerate(candidates)
        if match.track_id is not None and candidate.track_id == match.track_id
    )
    overlap_index = boxes.find_best_overlap(
        match.box, [candidate.box for candidate in candidates], DIALOGUE_CONFIG.zero_shot_association_iou
    )
    index = next(track_indices, overlap_index)
    return None if index is None else replace(candidates[index], score=match.score)


def handle_zero_shot_find(
    nouns: list[Constant],
    description: Term,
    *,
    is_singular: bool,
    matcher: ZeroShotMatcher,
    scene: Scene,
    lexicon: Lexicon,
    make_evaluator: Callable[[Scene, Lexicon], QueryEvaluator],
) -> Reply:
    """Evaluate `description` on a copy of `scene` in which the zero-shot matches are labeled with `nouns`.

    The objects in the reply keep their original labels.

    Args:
        nouns: The untaught nouns in `description`.
        make_evaluator: Returns an evaluator for the relabeled scene and the extended lexicon.

    Raises:
        UnresolvedError: A noun has no zero-shot match, or no object satisfies `description`.
    """
    objects_by_box = {scene_object.box: scene_object for scene_object in scene.objects}
    guesses_by_box: dict[Box, SceneObject] = {}
    for noun in nouns:
        guesses = matcher.find_objects(noun.name, scene)
        if not guesses:
            raise UnresolvedError(Status.UNKNOWN_WORD, text_generation.format_teaching_hint(noun, lexicon))
        guesses_by_box |= {guess.box: guess for guess in guesses}
        objects_by_box |= {guess.box: replace(guess, label=noun.name) for guess in guesses}
    extended_lexicon = lexicon.copy_with_names(noun.name for noun in nouns)
    evaluator = make_evaluator(replace(scene, objects=list(objects_by_box.values())), extended_lexicon)
    true_matches = filter_true_matches(evaluator.rank_matches(description, is_singular=is_singular))
    if not true_matches:
        raise UnresolvedError(Status.UNKNOWN_WORD, text_generation.format_teaching_hint(nouns[0], lexicon))
    min_guess_score = min(guess.score for guess in guesses_by_box.values())
    matches = [
        Match(
            guesses_by_box.get(scene_object.box, scene_object),
            membership * (scene_object.score if scene_object.box in guesses_by_box else min_guess_score),
        )
        for scene_object, membership in true_matches
    ]
    location = text_generation.describe_location(matches[0].scene_object, scene)
    text = f'I was never taught "{nouns[0].name}", so this is a guess from the name alone: it may be {location}.'
    return queries.build_reply(Status.GUESSED, text, matches, evaluator)
