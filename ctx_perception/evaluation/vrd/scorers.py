"""Scores predicates for pairs of boxes.

Each scorer learns from `examples` only, and returns scores with shape (pair count, predicate count).
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ctx_perception.common.lessons import FULL_IMAGE_BOX, Lesson, LessonKind, Measurement
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.errors import InputError
from ctx_perception.evaluation.vrd.dataset import RelationTable, VrdDataset
from ctx_perception.grounding import predicate_classifier, reference_method
from ctx_perception.grounding.concept_statistics import ConceptStatistics
from ctx_perception.grounding.features.feature_spaces import RELATION_SPACE
from ctx_perception.grounding.features.geometry import BoxExtents, RelationFeatures
from ctx_perception.grounding.moments import Moments
from ctx_perception.knowledge.vocabulary import Vocabulary
from ctx_perception.language.tagger import normalize_relation
from ctx_perception.scene import Array

BOX_LATTICE_SIZE, IMAGE_LATTICE_SIZE = 5, 12
"""Sample points per axis of a box and of an image. They approximate the pixels of the paper's method."""


def build_lessons(dataset: VrdDataset, examples: RelationTable) -> list[Lesson]:
    """Return one weak lesson for each predicate and class pair, with the merged moments of its examples."""
    get_feature, words, rows_by_triple = (
        _make_relation_features(examples),
        _normalize_predicates(dataset),
        defaultdict(list),
    )
    feature_names = [name for name in RELATION_SPACE.names if not np.isnan(get_feature(name)).all()]
    values = np.column_stack([get_feature(name) for name in feature_names])
    for row, triple in enumerate(examples.triples):
        rows_by_triple[triple].append(row)
    lessons = []
    for (predicate, trajector, landmark), rows in rows_by_triple.items():
        point, variances = (
            dict(zip(feature_names, statistic(values[rows], 0).tolist(), strict=True))
            for statistic in (np.mean, np.var)
        )
        classes = normalize_text(dataset.objects[trajector]), normalize_text(dataset.objects[landmark])
        measurement = Measurement(point, {}, variances, len(rows))
        lessons.append(
            Lesson(
                LessonKind.RELATION,
                words[predicate],
                True,
                FULL_IMAGE_BOX,
                measurement=measurement,
                classes=classes,
                weak=True,
            )
        )
    return lessons


def score_with_model(dataset: VrdDataset, examples: RelationTable, pairs: RelationTable) -> Array:
    """Teach an empty vocabulary, and return the log probabilities used for "where is the cup relative to the bowl"."""
    vocabulary, class_names = Vocabulary(build_lessons(dataset, examples)), list(map(normalize_text, dataset.objects))
    taught_words = {
        word: (vocabulary.get_statistics(LessonKind.RELATION, word), vocabulary.get_concept(LessonKind.RELATION, word))
        for word in vocabulary.list_taught_words(LessonKind.RELATION)
    }
    class_pairs = [(class_names[trajector], class_names[landmark]) for trajector, landmark in pairs.class_indices]
    scores = np.full((len(class_pairs), len(dataset.predicates)), -np.inf)
    scores[:, list(map(_normalize_predicates(dataset).index, taught_words))] = (
        predicate_classifier.compute_log_probabilities(taught_words, class_pairs, _make_relation_features(pairs))
    )
    return scores


def score_with_reference_method(dataset: VrdDataset, examples: RelationTable, pairs: RelationTable) -> Array:
    """Return the mean of Eq. 15 over the trajector. Without the images, only the position features are available."""
    (example_box_features, example_image_features), (pair_box_features, pair_image_features) = (
        _compute_lattice_features(examples),
        _compute_lattice_features(pairs),
    )
    environment, scores = (
        _compute_moments(example_image_features),
        np.zeros((len(pairs.image_indices), len(dataset.predicates))),
    )
    for predicate in np.unique(examples.predicate_indices):
        moments = _compute_moments(
            {name: values[examples.predicate_indices == predicate] for name, values in example_box_features.items()}
        )
        concept = reference_method.ReferenceConcept(
            ConceptStatistics(reference_method.RELATION_SPACE, moments), environment
        )
        box_exponents, image_exponents = (
            concept.compute_ranking_score(features.__getitem__) for features in (pair_box_features, pair_image_features)
        )
        peak = np.maximum(box_exponents.max(axis=1), image_exponents.max(axis=1))
        scores[:, predicate] = np.exp(box_exponents - peak[:, None]).mean(axis=1)
    return scores


def score_by_frequency(dataset: VrdDataset, examples: RelationTable, pairs: RelationTable) -> Array:
    """Return each predicate's count in `examples`, for every pair."""
    return np.tile(
        np.bincount(examples.predicate_indices, minlength=len(dataset.predicates)), (len(pairs.image_indices), 1)
    )


def score_randomly(dataset: VrdDataset, _examples: RelationTable, pairs: RelationTable) -> Array:
    """Return uniform random scores from a fixed seed."""
    return np.random.default_rng(0).random((len(pairs.image_indices), len(dataset.predicates)))


def _normalize_predicates(dataset: VrdDataset) -> list[str]:
    """Return the predicates as relation words, such as "left" for "on the left of"."""
    words = [normalize_relation(normalize_text(predicate)) for predicate in dataset.predicates]
    if duplicates := {word for word in words if words.count(word) > 1}:
        raise InputError(
            f"predicates.json has several predicates that normalize to the same word: {', '.join(sorted(duplicates))}"
        )
    return words


def _make_relation_features(relations: RelationTable) -> RelationFeatures:
    trajectors, landmarks = map(BoxExtents.from_boxes, relations.boxes)
    return RelationFeatures(trajectors, landmarks, np.hypot(*relations.image_sizes.T))


def _compute_lattice_features(relations: RelationTable) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the features of Eq. 11 on a lattice over the trajector, and on a lattice over the whole image."""
    landmark_x, landmark_y = relations.corners[:, 1].reshape(-1, 2, 2).mean(axis=1).T[..., None].astype(np.float32)

    def sample_lattice(corners: Array, lattice_size: int) -> dict[str, Array]:
        fractions = (np.indices((lattice_size, lattice_size)).reshape(2, -1) + 0.5) / lattice_size
        points = (corners[:, :2, None] + fractions * (corners[:, 2:] - corners[:, :2])[..., None]).astype(np.float32)
        return reference_method.compute_relation_planes(
            {"column": points[:, 0], "row": points[:, 1]}, {"column": landmark_x, "row": landmark_y}
        )

    image_boxes = np.hstack([np.zeros_like(relations.image_sizes), relations.image_sizes])
    return sample_lattice(relations.corners[:, 0], BOX_LATTICE_SIZE), sample_lattice(image_boxes, IMAGE_LATTICE_SIZE)


def _compute_moments(features: dict[str, Array]) -> Moments:
    mean, variance = (
        {name: float(statistic(values)) for name, values in features.items()} for statistic in (np.mean, np.var)
    )
    return reference_method.RELATION_SPACE.compute_moments(Measurement(mean, {}, variance))
