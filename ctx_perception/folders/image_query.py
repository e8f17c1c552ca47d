"""Parses a search query and evaluates it on the scene of one image."""

from __future__ import annotations

import re
import statistics
from contextlib import suppress
from typing import NamedTuple

from ctx_perception.common import text_normalization
from ctx_perception.dialogue import text_generation
from ctx_perception.errors import InputError
from ctx_perception.grounding import fields
from ctx_perception.grounding.gaussian_concept import MEMBERSHIP_THRESHOLD
from ctx_perception.knowledge.vocabulary import Vocabulary
from ctx_perception.language import lambda_terms, semantics, term_analysis
from ctx_perception.language.lambda_terms import Role, Term
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import MAX_RELATIONS, find_unknown_words, parse_sentence, tokenize_sentence
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.language.semantics import Act
from ctx_perception.query.evaluator import QueryEvaluator, filter_true_matches
from ctx_perception.scene import Scene, SceneObject

_QUERY_PREFIX_PATTERN = re.compile(
    r"(?:(?:find|show|search for|look for)(?: me)? )?"
    r"(?:(?:a |an |the |all )?(?:photo|picture|image)s? (?:of|with|where|showing) )?"
)
HALF_SCORE_AREA_FRACTION = 0.02
"""Fraction of the image area at which a matching region scores 0.5."""
USAGE_HINT = 'describe what an image should show, as in "a dog left of a cat and a person on a bench"'


class QueryResult(NamedTuple):
    """The result of a query on one image.

    Attributes:
        score: Membership degree times the geometric mean of the detection confidences of the witness objects.
        objects: The witness objects, or the matching region of a field.
    """

    is_satisfied: bool
    score: float
    objects: list[SceneObject]


class ImageQuery:
    """A parsed search query.

    Raises:
        InputError: `sentence` does not describe an image, or contains an unknown word.
    """

    def __init__(self, sentence: str, vocabulary: Vocabulary, lexicon: Lexicon) -> None:
        self._vocabulary, self._lexicon = vocabulary, lexicon
        self.term = _parse_query(sentence, lexicon)
        self._act, self._descriptions = term_analysis.unpack_act(self.term)
        if unknown_words := find_unknown_words(self.term, lexicon):
            raise InputError(text_generation.format_teaching_hint(unknown_words[0], lexicon))
        nouns = (constant for constant in lambda_terms.iter_constants(self.term) if constant.role is Role.NOUN)
        self.class_names = {name for noun in nouns for name in lexicon.get_denotation(noun.name)}
        head_constants = (
            map(term_analysis.get_head_constant, term_analysis.get_property_conjuncts(description))
            for description in self._descriptions
        )
        # For each description, the set of class names that each of its nouns denotes.
        self._required_denotations = [
            [lexicon.get_denotation(head.name) for head in heads if head and head.role is Role.NOUN]
            for heads in head_constants
        ]

    def can_match(self, objects: list[SceneObject]) -> bool:
        """Return False if the labels of `objects` alone rule out every description of the query."""
        labels = set(
            map(
                text_normalization.normalize_text,
                {label for scene_object in objects for label in (scene_object.label, scene_object.base_label) if label},
            )
        )
        return any(all(denotation & labels for denotation in denotations) for denotations in self._required_denotations)

    def evaluate_scene(self, scene: Scene) -> QueryResult:
        """Evaluate the query on `scene`. All descriptions joined by "and" must be satisfied; scores are averaged."""
        evaluator = QueryEvaluator(
            self._vocabulary.method.scene_features_class(scene), self._vocabulary, self._lexicon, {}
        )
        results = [
            (_evaluate_field if self._act is Act.SHOW else _evaluate_existence)(description, evaluator)
            for description in self._descriptions
        ]
        objects_by_box = {scene_object.box: scene_object for result in results for scene_object in result.objects}
        score = sum(result.score for result in results) / len(results)
        return QueryResult(all(result.is_satisfied for result in results), score, list(objects_by_box.values()))


def _evaluate_existence(description: Term, evaluator: QueryEvaluator) -> QueryResult:
    ranked_matches = evaluator.rank_matches(description)
    solutions = [
        (membership, evaluator.find_witnesses(description, scene_object))
        for scene_object, membership in filter_true_matches(ranked_matches) or ranked_matches[:1]
    ]
    scores = (
        membership * statistics.geometric_mean(witness.score for witness in witnesses)
        for membership, witnesses in solutions
    )
    return QueryResult(
        bool(filter_true_matches(ranked_matches)),
        max(scores, default=0.0),
        [witness for _, witnesses in solutions for witness in witnesses],
    )


def _evaluate_field(description: Term, evaluator: QueryEvaluator) -> QueryResult:
    """A field is satisfied if a region reaches MEMBERSHIP_THRESHOLD. The score increases with its weighted area."""
    field, grid = evaluator.compute_field(description), evaluator.scene_features.grid
    if region := fields.find_strongest_region(field, grid, MEMBERSHIP_THRESHOLD):
        area_fraction = float(field[grid.get_window(region.box)].sum()) / field.size
        return QueryResult(True, area_fraction / (area_fraction + HALF_SCORE_AREA_FRACTION), [region])
    return QueryResult(False, 0.0, [])


def _parse_query(sentence: str, lexicon: Lexicon) -> Term:
    """Return exists(...) with one or more descriptions, or show(...)."""
    try:
        text, term_by_act = _QUERY_PREFIX_PATTERN.sub("", " ".join(tokenize_sentence(sentence)), count=1), {}
    except NotUnderstoodError as error:
        raise InputError(str(error)) from None
    for candidate_sentence in (f"is there {text}", text):
        with suppress(NotUnderstoodError):
            term = parse_sentence(candidate_sentence, lexicon)
            if not {semantics.THIS, semantics.IT}.intersection(lambda_terms.iter_constants(term)):
                term_by_act[term_analysis.unpack_act(term)[0]] = term
    for act in (Act.TEACH, Act.SHOW, Act.EXISTS, Act.FIND, Act.FIND_ALL):
        if act in term_by_act:
            if act in (Act.SHOW, Act.EXISTS):
                return term_by_act[act]
            return lambda_terms.reduce_term(
                Act.EXISTS.build_term(semantics.build_conjunction(*term_analysis.unpack_act(term_by_act[act])[1]))
            )
    raise InputError(f"the sentence is not a valid search query; {USAGE_HINT}, with {MAX_RELATIONS} relations at most")
