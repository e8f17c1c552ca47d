"""Evaluates a property λx.φ(x) on a scene: over its objects to get matches, or over its pixels to get a field.

Truth values are membership degrees from 0 to 1. ∧ is the minimum, ∨ and ∃ are the maximum, and ¬ is the complement.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.lessons import LessonKind
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.grounding import fields
from ctx_perception.grounding.features import geometry
from ctx_perception.grounding.gaussian_concept import MEMBERSHIP_THRESHOLD, GaussianConcept
from ctx_perception.grounding.scene_features import SceneFeatures
from ctx_perception.knowledge.vocabulary import Vocabulary
from ctx_perception.language import lambda_terms, semantics
from ctx_perception.language.lambda_terms import Connective, Constant, Exists, Role, Term
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.term_analysis import get_head_constant, get_property_conjuncts, unpack_relation
from ctx_perception.query import ranking
from ctx_perception.query.config import QUERY_CONFIG
from ctx_perception.query.domains import Domain, ObjectDomain, PixelDomain
from ctx_perception.scene import Array, Scene, SceneObject

COMPARATIVE_DOMAINS = ("position", "size", "shape", "depth")
"""Before a noun, a word of these domains ranks the peers: "the left bowl" may be in the right half of the image."""
MISSING_LANDMARK_MEMBERSHIP = np.float32(1e-30)
"""Membership in a relation whose landmark is missing. It is positive so that trajectors are listed as near misses."""


class Match(NamedTuple):
    """An object and its membership degree in a description."""

    scene_object: SceneObject
    membership: float


class Landmark(NamedTuple):
    """A landmark and its membership degree in the landmark's description.

    Attributes:
        members: The objects that it consists of: itself, the two objects of "between", or none for a region.
    """

    scene_object: SceneObject
    membership: float
    members: tuple[SceneObject, ...]


class QueryEvaluator:
    """Evaluates descriptions on one scene, and caches the object memberships and landmarks."""

    def __init__(
        self,
        scene_features: SceneFeatures,
        vocabulary: Vocabulary,
        lexicon: Lexicon,
        referents: Mapping[Constant, SceneObject],
        needs_response_map: bool = True,
    ) -> None:
        """Initialize the evaluator.

        Args:
            referents: The objects that THIS and IT refer to. They need not be among the scene's objects.
            needs_response_map: False if the reply's response map is unused, so that callers can skip computing it.
        """
        self.scene_features, self.scene, self.vocabulary, self.lexicon = (
            scene_features,
            scene_features.scene,
            vocabulary,
            lexicon,
        )
        self._referents, self.needs_response_map = referents, needs_response_map
        extra_referents = [
            referent
            for referent in referents.values()
            if not any(referent is scene_object for scene_object in self.scene.objects)
        ]
        self._visible_objects = [*self.scene.objects, *extra_referents]
        self._objects = [*self._visible_objects, *self.scene.candidates]
        self._landmarks_by_phrase: dict[Exists, list[Landmark]] = {}
        self._membership_cache: dict[tuple[Term, bool], Array] = {}

    def rank_matches(
        self, description: Term, *, is_singular: bool = False, include_candidates: bool = True
    ) -> list[Match]:
        """Return the objects with positive membership in `description`, best first.

        Args:
            is_singular: Whether the phrase refers to one object, so that a word such as "left" ranks the peers.
            include_candidates: If no visible object reaches `MEMBERSHIP_THRESHOLD` and an unlabeled candidate does,
                return only the best such candidate.
        """
        memberships = self._evaluate_on_objects(description, is_singular)
        matches = [Match(*pair) for pair in zip(self._objects, memberships, strict=True)]
        visible_matches, candidate_matches = (
            matches[: len(self._visible_objects)],
            matches[len(self._visible_objects) :],
        )
        if include_candidates and not filter_true_matches(visible_matches) and filter_true_matches(candidate_matches):
            # Most candidates are false positives, so only the most probable one is returned.
            visible_matches = [
                max(
                    filter_true_matches(candidate_matches),
                    key=lambda match: match.membership * match.scene_object.score,
                )
            ]
        sorted_matches = sorted(visible_matches, key=lambda match: (-match.membership, -match.scene_object.score))
        return [Match(scene_object, float(membership)) for scene_object, membership in sorted_matches if membership > 0]

    def compute_membership(self, description: Term, scene_object: SceneObject) -> float:
        """Return the membership degree of `scene_object`, which must be a scene object, candidate or referent."""
        index = next(index for index, other in enumerate(self._objects) if other is scene_object)
        return float(self._evaluate_on_objects(description)[index])

    def find_witnesses(self, description: Term, scene_object: SceneObject) -> list[SceneObject]:
        """Return `scene_object` and, recursively, the landmarks through which it satisfies `description`."""
        witnesses = [scene_object]
        conjuncts = get_property_conjuncts(description)
        ranking_phrases = [
            get_property_conjuncts(lambda_terms.unpack_application(conjunct)[1][1])[0]
            for conjunct in conjuncts
            if get_head_constant(conjunct) == semantics.RANKED
        ]
        for phrase in (conjunct for conjunct in (*conjuncts, *ranking_phrases) if isinstance(conjunct, Exists)):
            if landmarks := self.find_landmarks(phrase):
                best_landmark = landmarks[
                    int(
                        np.argmax(
                            list(
                                self._iter_relation_memberships(
                                    ObjectDomain([scene_object], self.scene_features), phrase
                                )
                            )
                        )
                    )
                ]
                for member in best_landmark.members:
                    witnesses += self.find_witnesses(unpack_relation(phrase)[1], member)
        return witnesses

    def compute_field(self, description: Term) -> Array:
        """Return the membership degree in `description` at each grid pixel (Eq. 9)."""
        return self._evaluate_property(PixelDomain(self._objects, self.scene_features), description)

    def get_concept(self, kind: LessonKind, word: str) -> GaussianConcept:
        """Return the concept of `word`, with depth features only if a visible object has a position."""
        return self.vocabulary.get_concept(
            kind, word, any(scene_object.position for scene_object in self._visible_objects)
        )

    def resolve_modifier(self, word: str) -> tuple[GaussianConcept, SceneObject | None]:
        """Return (attribute, None) if `word` is an attribute, or else (relation, landmark at the image center)."""
        if word in self.lexicon.attributes:
            return self.get_concept(LessonKind.ATTRIBUTE, word), None
        return self.get_concept(LessonKind.RELATION, word), make_center_landmark(self.scene)

    def find_landmarks(self, phrase: Exists) -> list[Landmark]:
        """Return the possible values of the landmark y in ∃y.φ(y) ∧ ∃e.R(e, y) ∧ tr(e, x)."""
        if phrase not in self._landmarks_by_phrase:
            self._landmarks_by_phrase[phrase] = self._resolve_landmarks(unpack_relation(phrase)[1])
        return self._landmarks_by_phrase[phrase]

    def list_used_landmarks(self) -> list[SceneObject]:
        """Return the objects and regions that have been resolved as landmarks so far, without duplicate boxes."""
        used_objects = (
            scene_object
            for landmarks in self._landmarks_by_phrase.values()
            for landmark in landmarks
            for scene_object in landmark.members or [landmark.scene_object]
        )
        return list({scene_object.box: scene_object for scene_object in used_objects}.values())

    def find_missing_landmark(self) -> Term | None:
        """Return the description of the first landmark that had no match, or None."""
        return next(
            (unpack_relation(phrase)[1] for phrase, landmarks in self._landmarks_by_phrase.items() if not landmarks),
            None,
        )

    def _resolve_landmarks(self, description: Term) -> list[Landmark]:
        conjunct_by_head = {get_head_constant(conjunct): conjunct for conjunct in get_property_conjuncts(description)}
        if semantics.REGION in conjunct_by_head:
            region = fields.find_strongest_region(
                self.compute_field(description), self.scene_features.grid, MEMBERSHIP_THRESHOLD
            )
            return [Landmark(region, 1.0, ())] if region else []
        if semantics.PAIR in conjunct_by_head:
            *endpoint_descriptions, _ = lambda_terms.unpack_application(conjunct_by_head[semantics.PAIR])[1]
            pairs = itertools.product(
                *(
                    self._resolve_landmarks(endpoint)[: QUERY_CONFIG.max_between_candidate_count]
                    for endpoint in endpoint_descriptions
                )
            )
            pair_by_boxes = {
                frozenset((first.scene_object.box, second.scene_object.box)): (first, second) for first, second in pairs
            }
            return [
                Landmark(
                    geometry.make_between_landmark(first.scene_object, second.scene_object),
                    min(first.membership, second.membership),
                    first.members + second.members,
                )
                for box_set, (first, second) in pair_by_boxes.items()
                if len(box_set) == 2
            ]
        return [
            Landmark(scene_object, membership, (scene_object,))
            for scene_object, membership in filter_true_matches(self.rank_matches(description, is_singular=True))
        ]

    def _evaluate_on_objects(self, description: Term, is_singular: bool = False) -> Array:
        if (key := (description, is_singular)) not in self._membership_cache:
            self._membership_cache[key] = self._evaluate_property(
                ObjectDomain(self._objects, self.scene_features, is_singular), description
            )
        return self._membership_cache[key]

    def _evaluate_property(self, domain: Domain, description: Term) -> Array:
        return self._evaluate_conjunction(domain, get_property_conjuncts(description)) + domain.broadcast_memberships(
            np.zeros(len(self._objects))
        )

    def _evaluate_formula(self, domain: Domain, formula: Term) -> Array:
        match formula:
            case Connective(lambda_terms.NOT, (negated,)):
                return 1 - self._evaluate_conjunction(domain, lambda_terms.get_conjuncts(negated))
            case Connective(lambda_terms.OR, disjuncts):
                return functools.reduce(
                    np.maximum,
                    (
                        self._evaluate_conjunction(domain, lambda_terms.get_conjuncts(disjunct))
                        for disjunct in disjuncts
                    ),
                )
            case Exists():
                return functools.reduce(
                    np.maximum, self._iter_relation_memberships(domain, formula), np.array(MISSING_LANDMARK_MEMBERSHIP)
                )
        predicate, arguments = lambda_terms.unpack_application(formula)
        assert isinstance(predicate, Constant)
        if predicate == semantics.RANKED:
            return self._evaluate_conjunction(domain, get_property_conjuncts(arguments[1]))
        if predicate.role is Role.ATTRIBUTE:
            return domain.compute_memberships(*self.resolve_modifier(predicate.name))
        if predicate.role is Role.NOUN:
            names = self.lexicon.get_denotation(predicate.name)
            is_match = [
                any(normalize_text(name) in names for name in (scene_object.label, scene_object.base_label) if name)
                for scene_object in self._objects
            ]
        elif predicate in (semantics.THIS, semantics.IT):
            is_match = [scene_object is self._referents.get(predicate) for scene_object in self._objects]
        else:
            return np.ones((), np.float32)
        return domain.broadcast_memberships(np.array(is_match, np.float32))

    def _evaluate_conjunction(self, domain: Domain, conjuncts: tuple[Term, ...]) -> Array:
        if not isinstance(domain, ObjectDomain):
            return functools.reduce(np.minimum, (self._evaluate_formula(domain, conjunct) for conjunct in conjuncts))
        memberships = np.ones(len(self._objects))
        noun_predicates = [conjunct for conjunct in conjuncts if _is_noun_predicate(conjunct)]
        for conjunct in noun_predicates:
            memberships = np.minimum(memberships, self._evaluate_formula(domain, conjunct))
        domain = domain.apply_mask(memberships > 0)
        has_peers = bool(noun_predicates) and not {semantics.THIS, semantics.IT}.intersection(
            map(get_head_constant, noun_predicates)
        )
        comparisons = [conjunct for conjunct in conjuncts if self._is_comparative(conjunct, domain, has_peers)]
        for conjunct in conjuncts:
            if conjunct not in noun_predicates and conjunct not in comparisons:
                memberships = np.minimum(memberships, self._evaluate_formula(domain, conjunct))
        return self._apply_comparisons(memberships, comparisons, domain) if comparisons else memberships

    def _is_comparative(self, formula: Term, domain: ObjectDomain, has_peers: bool) -> bool:
        """Return whether `formula` is evaluated relative to the peers instead of on each object alone."""
        head = get_head_constant(formula)
        if head is None or head.role is not Role.ATTRIBUTE:
            return head in (semantics.RANKED, semantics.AT_LEAST)
        concept, landmark = self.resolve_modifier(head.name)
        if not domain.is_singular:
            return has_peers and concept.domain == "size" and landmark is None
        return has_peers and (landmark is not None or (concept.is_open_ended and concept.domain in COMPARATIVE_DOMAINS))

    def _apply_comparisons(self, memberships: Array, comparisons: list[Term], domain: ObjectDomain) -> Array:
        """Return `memberships` after applying `comparisons` among the peers.

        The peers are the visible objects that satisfy the rest of the phrase, or else those that come closest.
        """
        visible_memberships = memberships[: len(self._visible_objects)]
        peer_indices = np.flatnonzero(
            (visible_memberships >= min(MEMBERSHIP_THRESHOLD, visible_memberships.max(initial=0) / 2))
            & (visible_memberships > 0)
        )
        peers, selection = [self._objects[index] for index in peer_indices], np.ones(len(peer_indices))
        criteria = []
        for comparison in comparisons if peers else ():
            head, arguments = lambda_terms.unpack_application(comparison)
            if head == semantics.AT_LEAST:
                selection = selection * (len(peers) >= _parse_integer(arguments[0]))
            elif head == semantics.RANKED:
                criteria.append(
                    self._make_criterion(get_property_conjuncts(arguments[1])[0], peers, _parse_integer(arguments[0]))
                )
            elif domain.is_singular:
                criteria.append(self._make_criterion(comparison, peers, 0))
            else:
                relative_memberships = ranking.compute_above_mean_memberships(
                    self._make_criterion(comparison, peers, 0).score_function((0.5, 0.5))
                )
                selection = np.minimum(
                    selection,
                    np.maximum(relative_memberships, self._evaluate_formula(domain, comparison)[peer_indices]),
                )
        if criteria:
            peer_boxes = boxes.as_array([peer.box for peer in peers]) / (self.scene.size * 2)
            selection = np.minimum(selection, ranking.compute_selection_memberships(criteria, peer_boxes))
        # Visible objects that are not peers keep a small membership, so that they are listed as near misses.
        result = np.where(np.arange(len(memberships)) < len(visible_memberships), memberships * 1e-3, 0)
        result[peer_indices] = np.where(
            visible_memberships[peer_indices] >= MEMBERSHIP_THRESHOLD,
            np.minimum(visible_memberships[peer_indices], selection),
            visible_memberships[peer_indices] * selection,
        )
        return result

    def _make_criterion(self, formula: Term, peers: list[SceneObject], rank: int) -> ranking.RankingCriterion:
        if isinstance(formula, Exists):
            concept = self.get_concept(LessonKind.RELATION, unpack_relation(formula)[0].name)
            landmarks = self.find_landmarks(formula)
            scores = np.full(len(peers), -np.inf)
            for relation_landmark in landmarks:
                self_penalty = np.where(
                    ObjectDomain(peers, self.scene_features).mask_landmarks(relation_landmark.members), 0, -np.inf
                )
                scores = np.maximum(
                    scores,
                    self.scene_features.compute_ranking_scores(concept, peers, relation_landmark.scene_object)
                    + self_penalty,
                )
            return ranking.RankingCriterion(lambda _: scores, rank, "relation")
        head = get_head_constant(formula)
        assert head
        concept, landmark = self.resolve_modifier(head.name)
        dominant_feature = concept.space.features[concept.weighted_divergences.argmax()]
        size_cue_scores: Array | float = 0.0
        if landmark is not None:
            # The direction from a small landmark saturates, so all peers far to its left would tie.
            landmark = SceneObject(boxes.expand_box((0, 0, *self.scene.size), 1.5))
        elif (depth_concept := self.vocabulary.get_concept(LessonKind.ATTRIBUTE, head.name, True)) is not concept:
            size_cue_scores = self.scene_features.estimate_depth_scores_from_size(depth_concept, peers)

        def compute_scores(group_center: Sequence[float]) -> Array:
            return self.scene_features.compute_ranking_scores(concept, peers, landmark, group_center) + size_cue_scores

        return ranking.RankingCriterion(
            compute_scores, rank, "middle" if dominant_feature.name == "off_centre" else dominant_feature.domain
        )

    def _iter_relation_memberships(self, domain: Domain, phrase: Exists) -> Iterator[Array]:
        """Yield the relation's membership degrees over `domain`, for each landmark in turn."""
        concept = self.get_concept(LessonKind.RELATION, unpack_relation(phrase)[0].name)
        for landmark in self.find_landmarks(phrase):
            yield np.minimum(
                domain.compute_memberships(concept, landmark.scene_object), landmark.membership
            ) * domain.mask_landmarks(landmark.members)


def filter_true_matches(matches: list[Match]) -> list[Match]:
    """Return the matches whose membership is at least `MEMBERSHIP_THRESHOLD`."""
    return [match for match in matches if match.membership >= MEMBERSHIP_THRESHOLD]


def make_center_landmark(scene: Scene) -> SceneObject:
    """Return the default landmark at the image center, for a relation without one, as in "show left"."""
    return SceneObject(boxes.expand_box((0, 0, *scene.size), -0.4))


def _is_noun_predicate(formula: Term) -> bool:
    """Return whether `formula` is a noun, a pronoun, or a disjunction of these."""
    head = get_head_constant(formula)
    if isinstance(formula, Connective):
        return formula.symbol == lambda_terms.OR and all(map(_is_noun_predicate, formula.parts))
    return head in (semantics.ANY_OBJECT, semantics.THIS, semantics.IT) or (head is not None and head.role is Role.NOUN)


def _parse_integer(numeral: Term) -> int:
    assert isinstance(numeral, Constant)
    return int(numeral.name)
