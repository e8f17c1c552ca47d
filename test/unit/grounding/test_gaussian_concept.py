"""Properties of the Gaussian concepts that lessons define, and of their sufficient statistics."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ctx_perception.common.lessons import FULL_IMAGE_BOX, Lesson, LessonKind, Measurement
from ctx_perception.grounding.concept_statistics import ConceptStatistics
from ctx_perception.grounding.features.feature_spaces import RELATION_SPACE
from ctx_perception.knowledge.vocabulary import Vocabulary

FEATURE_COUNT = len(RELATION_SPACE.names)

sample_matrices = arrays(float, st.tuples(st.integers(2, 8), st.just(FEATURE_COUNT)), elements=st.floats(-3, 3))


def make_lessons(samples, weak=False):
    """Return one positive lesson of the relation "zorp" per row of `samples`."""
    measurements = (
        Measurement(dict(zip(RELATION_SPACE.names, row, strict=True)), {"gap": (row[0], 1.0)}) for row in samples
    )
    return [
        Lesson(LessonKind.RELATION, "zorp", True, FULL_IMAGE_BOX, measurement=measurement, weak=weak)
        for measurement in measurements
    ]


def compute_memberships(vocabulary, queries):
    """Return the membership degree in "zorp" of each row of `queries`."""
    concept = vocabulary.get_concept(LessonKind.RELATION, "zorp", has_depth=True)
    return concept.compute_membership(dict(zip(RELATION_SPACE.names, queries.T, strict=True)).get)


@given(sample_matrices, sample_matrices)
def test_membership_is_in_unit_interval_peaks_at_mean_and_accepts_every_example(samples, queries):
    vocabulary = Vocabulary(make_lessons(samples))
    memberships = compute_memberships(vocabulary, queries)
    assert np.all((memberships >= 0) & (memberships <= 1))
    assert compute_memberships(vocabulary, samples.mean(axis=0)) == pytest.approx(1)
    assert compute_memberships(vocabulary, samples).min() > 0.5


@given(sample_matrices, sample_matrices)
def test_incremental_fit_equals_batch_fit_in_reverse_order(samples, queries):
    lessons, vocabulary = make_lessons(samples, weak=True), None
    for lesson_count in range(1, len(lessons) + 1):
        vocabulary = Vocabulary(lessons[:lesson_count], previous=vocabulary)
        # Evaluate at every step, so that the next vocabulary starts from fitted statistics.
        memberships = compute_memberships(vocabulary, queries)
    np.testing.assert_allclose(compute_memberships(Vocabulary(lessons[::-1]), queries), memberships, atol=1e-5)


def test_statistics_size_is_independent_of_example_count():
    statistics, pickled_sizes = ConceptStatistics(RELATION_SPACE), []
    for lesson_count in (300, 3000):
        for lesson in make_lessons(np.random.default_rng(0).normal(size=(lesson_count, FEATURE_COUNT))):
            statistics.add_lesson(lesson)
        pickled_sizes.append(len(pickle.dumps(statistics)))
    assert pickled_sizes[0] == pickled_sizes[1]
    assert statistics.moments.weight[0] == 3300
