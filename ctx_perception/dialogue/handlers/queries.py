"""Handles the read-only queries about a scene."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ctx_perception.common.lessons import LessonKind
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.dialogue import disambiguation, text_generation
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.dialogue.reference_resolution import (
    UnresolvedError,
    explain_no_match,
    resolve_subjects,
    resolve_unique_match,
)
from ctx_perception.grounding import fields, predicate_classifier
from ctx_perception.grounding.gaussian_concept import MEMBERSHIP_THRESHOLD
from ctx_perception.language import lambda_terms
from ctx_perception.language.lambda_terms import Exists, Lambda, Term
from ctx_perception.language.semantics import Act
from ctx_perception.language.term_analysis import get_head_noun
from ctx_perception.query.evaluator import Match, QueryEvaluator, filter_true_matches
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Array


def build_reply(
    status: Status, text: str, matches: list[Match], evaluator: QueryEvaluator, background_field: Array | None = None
) -> Reply:
    """Return a reply scored by the first match. Its response map, if any, shows `matches` over `background_field`."""
    reply = Reply(
        status,
        text,
        score=matches[0].membership if matches else 0.0,
        matches=[match.scene_object for match in matches],
        landmarks=evaluator.list_used_landmarks(),
    )
    if not evaluator.needs_response_map:
        return reply
    object_field = fields.render_object_field(matches, evaluator.scene_features.grid)
    field = object_field if background_field is None else np.maximum(object_field, background_field)
    return replace(reply, response_map=fields.to_response_map(field, evaluator.scene.size))


def handle_find(evaluator: QueryEvaluator, description: Term) -> Reply:
    """Report the unique match of `description`, with the landmarks that satisfy its relations."""
    match = resolve_unique_match(description, evaluator)
    noun_phrase = text_generation.add_definite_article(match.scene_object.label)
    text = f"I see {noun_phrase} {text_generation.describe_location(match.scene_object, evaluator.scene)}."
    reply = build_reply(Status.FOUND, text, [match], evaluator, compute_search_field(evaluator, description))
    return replace(reply, landmarks=evaluator.find_witnesses(description, match.scene_object)[1:] or reply.landmarks)


def handle_find_all(evaluator: QueryEvaluator, description: Term) -> Reply:
    """Report every match of `description`."""
    ranked_matches, search_field = evaluator.rank_matches(description), compute_search_field(evaluator, description)
    if true_matches := filter_true_matches(ranked_matches):
        text = f"I see {text_generation.format_object_counts(match.scene_object for match in true_matches)}."
        return build_reply(Status.FOUND, text, true_matches, evaluator, search_field)
    text = explain_no_match(description, ranked_matches, evaluator)
    return build_reply(Status.NOT_FOUND, text, ranked_matches, evaluator, search_field)


def handle_show(evaluator: QueryEvaluator, description: Term) -> Reply:
    """Report the field of `description` as a response map, and the location of its strongest region."""
    field = evaluator.compute_field(description)
    if evaluator.find_missing_landmark():
        raise UnresolvedError(Status.NOT_FOUND, explain_no_match(description, [], evaluator))
    region = fields.find_strongest_region(field, evaluator.scene_features.grid, MEMBERSHIP_THRESHOLD)
    return Reply(
        Status.TOLD,
        f"It is strongest {text_generation.describe_location(region, evaluator.scene)}."
        if region
        else "I see little or none of that.",
        score=float(field.max()),
        response_map=fields.to_response_map(field, evaluator.scene.size),
        landmarks=evaluator.list_used_landmarks(),
    )


def handle_count(evaluator: QueryEvaluator, description: Term) -> Reply:
    """Report the number of scene objects that match `description`. Proposals are not counted."""
    true_matches = filter_true_matches(evaluator.rank_matches(description, include_candidates=False))
    text = f"I count {text_generation.format_count(len(true_matches), get_head_noun(description))}."
    return build_reply(Status.TOLD, text, true_matches, evaluator)


def handle_exists(evaluator: QueryEvaluator, *descriptions: Term) -> Reply:
    """Report whether each of `descriptions` has a match."""
    rankings = [evaluator.rank_matches(description) for description in descriptions]
    if failed_rankings := [ranking for ranking in rankings if not filter_true_matches(ranking)]:
        text = "No, I do not see that." if len(descriptions) == 1 else "No, I do not see all of that."
        return build_reply(Status.NO, text, failed_rankings[0], evaluator)
    matches_by_box = {match.scene_object.box: match for ranking in rankings for match in filter_true_matches(ranking)}
    true_matches = list(matches_by_box.values())
    text = f"Yes, I see {text_generation.format_object_counts(match.scene_object for match in true_matches)}."
    reply = build_reply(Status.YES, text, true_matches, evaluator)
    return replace(reply, score=min(ranking[0].membership for ranking in rankings))


def handle_ask(evaluator: QueryEvaluator, subject: Term, claim: Term) -> Reply:
    """Report whether `claim` holds for every object that `subject` denotes."""
    targets = resolve_subjects(subject, evaluator)
    matches = sorted(
        (Match(target, evaluator.compute_membership(claim, target)) for target in targets),
        key=lambda match: match.membership,
    )
    if evaluator.find_missing_landmark():
        text = explain_no_match(claim, [], evaluator)
        raise UnresolvedError(Status.NOT_FOUND, text, [Match(target, 0.0) for target in targets])
    yes_text, no_text = (
        ("Yes, it is.", "No, it is not.") if len(targets) == 1 else ("Yes, they are.", "No, not all of them.")
    )
    status, text = (Status.YES, yes_text) if matches[0].membership >= MEMBERSHIP_THRESHOLD else (Status.NO, no_text)
    return build_reply(status, text, matches, evaluator)


def handle_identify(evaluator: QueryEvaluator, subject: Term) -> Reply:
    """Report the label of `subject`."""
    target = resolve_unique_match(subject, evaluator).scene_object
    text = f"That is {text_generation.add_indefinite_article(target.label)}."
    return build_reply(Status.TOLD, text, [Match(target, target.score if target.label else 0.0)], evaluator)


def handle_name_color(evaluator: QueryEvaluator, subject: Term) -> Reply:
    """Report the color word with the highest membership degree on `subject`."""
    target = resolve_unique_match(subject, evaluator).scene_object
    memberships = {
        word: float(values[0]) for word, values in disambiguation.compute_color_memberships([target], evaluator).items()
    }
    word = max(memberships, key=memberships.__getitem__, default="")
    text = f"It is {word}." if memberships.get(word, 0) >= MEMBERSHIP_THRESHOLD else "I have no word for its colour."
    return build_reply(Status.TOLD, text, [Match(target, memberships.get(word, 0.0))], evaluator)


def handle_relate(evaluator: QueryEvaluator, subject: Term, landmark_description: Term) -> Reply:
    """Report the most probable predicate among the relations that hold between `subject` and the landmark."""
    trajector = resolve_unique_match(subject, evaluator).scene_object
    landmark = resolve_unique_match(landmark_description, evaluator, trajector).scene_object
    vocabulary = evaluator.vocabulary
    words = [word for word in vocabulary.list_known_words(LessonKind.RELATION) if word != "between"]
    concepts = {word: evaluator.get_concept(LessonKind.RELATION, word) for word in words}
    memberships = {
        word: float(evaluator.scene_features.compute_memberships(concept, [trajector], landmark)[0])
        for word, concept in concepts.items()
    }
    true_relations = {
        word: (vocabulary.get_statistics(LessonKind.RELATION, word), concepts[word])
        for word in words
        if memberships[word] >= MEMBERSHIP_THRESHOLD
    }
    if not true_relations:
        return build_reply(Status.TOLD, "I have no word for how they lie.", [Match(trajector, 0.0)], evaluator)
    class_pair = normalize_text(trajector.label or ""), normalize_text(landmark.label or "")
    log_probabilities = predicate_classifier.compute_log_probabilities(
        true_relations, [class_pair], evaluator.scene_features.make_feature_lookup([trajector], landmark)
    )
    word = list(true_relations)[log_probabilities.argmax()]
    text = f"It is {text_generation.format_relation(word)} {text_generation.add_definite_article(landmark.label)}."
    reply = build_reply(Status.TOLD, text, [Match(trajector, memberships[word])], evaluator)
    return replace(reply, landmarks=[landmark])


def handle_describe_scene(evaluator: QueryEvaluator) -> Reply:
    """Report the labeled objects, in descending order of score."""
    labeled_objects = sorted(
        (scene_object for scene_object in evaluator.scene.objects if scene_object.label),
        key=lambda scene_object: -scene_object.score,
    )
    text = f"I see {text_generation.format_object_counts(labeled_objects) or 'nothing that I have a name for'}."
    matches = [Match(scene_object, scene_object.score) for scene_object in labeled_objects]
    return build_reply(Status.TOLD, text, matches, evaluator)


def compute_search_field(evaluator: QueryEvaluator, description: Term) -> Array | None:
    """Return the attenuated field of the relations in `description`, or None if it has none or no map is needed."""
    assert isinstance(description, Lambda)
    relations = tuple(
        conjunct for conjunct in lambda_terms.get_conjuncts(description.body) if isinstance(conjunct, Exists)
    )
    if not relations or not evaluator.needs_response_map:
        return None
    return DIALOGUE_CONFIG.search_field_weight * evaluator.compute_field(
        Lambda(description.variable, lambda_terms.Connective(lambda_terms.AND, relations))
    )


QUERY_HANDLERS: dict[Act, Callable[..., Reply]] = {
    Act.FIND: handle_find,
    Act.FIND_ALL: handle_find_all,
    Act.SHOW: handle_show,
    Act.COUNT: handle_count,
    Act.EXISTS: handle_exists,
    Act.ASK: handle_ask,
    Act.IDENTIFY: handle_identify,
    Act.NAME_COLOR: handle_name_color,
    Act.RELATE: handle_relate,
    Act.DESCRIBE_SCENE: handle_describe_scene,
}
