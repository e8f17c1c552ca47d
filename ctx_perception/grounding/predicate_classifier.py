"""Predicts which relation word a person would choose for a pair of objects: the paper's predicate detection."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import itemgetter

import numpy as np
from scipy.special import log_softmax

from ctx_perception.grounding.concept_statistics import ConceptStatistics
from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.grounding.gaussian_concept import FeatureLookup, GaussianConcept
from ctx_perception.grounding.moments import Moments
from ctx_perception.scene import Array

ClassPair = tuple[str, str]
"""(trajector class, landmark class)."""


def compute_log_probabilities(
    words: Mapping[str, tuple[ConceptStatistics, GaussianConcept]],
    class_pairs: Sequence[ClassPair],
    get_feature: FeatureLookup,
) -> Array:
    """Return log P(word | boxes, classes), with shape (len(class_pairs), len(words)).

    A word's prior is proportional to its example count. An example of "sit on" also counts for "on".

    Args:
        words: The statistics and concept of each candidate relation word.
        class_pairs: The classes of each pair of objects.
        get_feature: The relation features, with one value per pair of objects.
    """
    unique_pairs = list(dict.fromkeys(class_pairs))
    pair_indices = np.array(list(map({pair: index for index, pair in enumerate(unique_pairs)}.get, class_pairs)))
    space = next(iter(words.values()))[1].space
    values = np.column_stack([np.broadcast_to(get_feature(name), len(class_pairs)) for name in space.names])
    log_ratios = [
        _compute_log_likelihood_ratios(values, concept, _group_moments_by_class(statistics, unique_pairs), pair_indices)
        for statistics, concept in words.values()
    ]
    word_counts = np.array([statistics.moments.weight.max() for statistics, _ in words.values()])
    entailment = np.array([[f" {general_word} " in f" {word} " for word in words] for general_word in words])
    prior = (
        _estimate_word_counts([statistics for statistics, _ in words.values()], word_counts, unique_pairs)
        * (entailment @ word_counts)
        / word_counts
    )
    return log_softmax(
        np.log(prior)[pair_indices] + GROUNDING_CONFIG.log_likelihood_weight * np.column_stack(log_ratios), axis=1
    )


def _estimate_word_counts(
    word_statistics: list[ConceptStatistics], word_counts: Array, query_pairs: list[ClassPair]
) -> Array:
    """Return the smoothed count of each word for each class pair, with shape (len(query_pairs), len(word_counts)).

    A pair's counts are smoothed with those of similar pairs, and these with an estimate that treats the two classes as
    independent. The similarity of two classes is that of their word distributions.
    """
    taught_pairs = (pair for statistics in word_statistics for pair in statistics.moments_by_class_pair)
    row_by_pair = {pair: row for row, pair in enumerate(dict.fromkeys([*query_pairs, *taught_pairs]))}
    counts, word_prior = np.zeros((len(row_by_pair), len(word_statistics))), word_counts / word_counts.sum()
    for column, statistics in enumerate(word_statistics):
        for pair, moments in statistics.moments_by_class_pair.items():
            counts[row_by_pair[pair], column] = moments.weight.max()
    independent_estimate = np.tile(word_prior, (len(query_pairs), 1))
    pair_similarities = 1 - np.eye(len(query_pairs), len(row_by_pair), dtype=np.float32)
    for class_names in zip(*row_by_pair, strict=True):
        class_indices = np.unique(class_names, return_inverse=True)[1]
        class_counts = np.tile(GROUNDING_CONFIG.class_prior_weight * word_prior, (int(class_indices.max()) + 1, 1))
        np.add.at(class_counts, class_indices, counts)
        distributions, query_indices = _normalize_rows(class_counts), class_indices[: len(query_pairs)]
        independent_estimate *= (distributions[query_indices] / word_prior) ** GROUNDING_CONFIG.class_evidence_exponent
        pair_similarities *= (
            (np.sqrt(distributions) @ np.sqrt(distributions).T) ** GROUNDING_CONFIG.class_similarity_exponent
        )[np.ix_(query_indices, class_indices)]
    return counts[: len(query_pairs)] + GROUNDING_CONFIG.pair_prior_weight * _normalize_rows(
        pair_similarities @ counts + GROUNDING_CONFIG.similar_pairs_prior_weight * _normalize_rows(independent_estimate)
    )


def _group_moments_by_class(statistics: ConceptStatistics, query_pairs: list[ClassPair]) -> list[Moments]:
    """Return the moments of the examples that share a pair's trajector class, its landmark class, and both.

    The arrays of each of the three have shape (len(query_pairs), feature count).
    """
    empty, groups = Moments.make_empty(len(statistics.space.names)), []
    for get_key in (itemgetter(0), itemgetter(1), itemgetter(0, 1)):
        moments_by_key: dict[object, Moments] = {}
        for pair, moments in statistics.moments_by_class_pair.items():
            moments_by_key[get_key(pair)] = moments_by_key.get(get_key(pair), empty) + moments
        row_by_key = {key: row for row, key in enumerate(moments_by_key, 1)}
        table = np.array(
            [(merged.weight, merged.mean, merged.variance) for merged in (empty, *moments_by_key.values())]
        )
        groups.append(Moments(*table[[row_by_key.get(get_key(pair), 0) for pair in query_pairs]].transpose(1, 0, 2)))
    return groups


def _compute_log_likelihood_ratios(
    values: Array, concept: GaussianConcept, class_moments: list[Moments], pair_indices: Array
) -> Array:
    """Return the Student's t log-likelihood ratio of word to environment for each row of `values`.

    Args:
        class_moments: The result of `_group_moments_by_class`, toward which the word's Gaussian is shifted.
        pair_indices: For each row of `values`, its row in `class_moments`.
    """
    gaussian, environment = concept.gaussian, concept.environment
    for moments, prior_weight in zip(class_moments, GROUNDING_CONFIG.class_gaussian_prior_weights, strict=True):
        gaussian = Moments.from_gaussian(gaussian.mean, gaussian.variance, prior_weight) + moments
    variance = gaussian.variance[pair_indices] + GROUNDING_CONFIG.variance_floor_fraction * environment.variance
    log_ratios = _compute_log_density(values, gaussian.mean[pair_indices], variance) - _compute_log_density(
        values, environment.mean, environment.variance
    )
    return np.nansum(log_ratios[:, concept.gaussian.weight > 0], axis=1)


def _compute_log_density(values: Array, mean: Array, variance: Array) -> Array:
    """Return the log density of Student's t distribution, up to an additive constant."""
    degrees_of_freedom = GROUNDING_CONFIG.student_t_degrees_of_freedom
    squared_z_scores = (values - mean) ** 2 / variance
    return -(degrees_of_freedom + 1) / 2 * np.log1p(squared_z_scores / degrees_of_freedom) - np.log(variance) / 2


def _normalize_rows(counts: Array) -> Array:
    return counts / counts.sum(axis=1, keepdims=True)
