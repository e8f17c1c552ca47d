"""Running moments and KL divergence, compared with batch and numerical calculations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, stats

from ctx_perception.grounding.features.feature_spaces import RELATION_SPACE
from ctx_perception.grounding.moments import Moments, compute_kl_divergence

sample_matrices = arrays(
    float, st.tuples(st.integers(2, 8), st.just(len(RELATION_SPACE.names))), elements=st.floats(-3, 3)
)


def accumulate_moments(samples):
    return sum(map(Moments.from_gaussian, samples), Moments.make_empty(samples.shape[1]))


@given(sample_matrices, st.data())
def test_merged_moments_equal_batch_mean_and_variance(samples, data):
    split_index = data.draw(st.integers(1, len(samples) - 1))
    moments = accumulate_moments(samples[:split_index]) + accumulate_moments(samples[split_index:])
    np.testing.assert_allclose(moments.mean, samples.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(moments.variance, samples.var(axis=0), atol=1e-9)


def test_nan_feature_has_zero_weight():
    moments = accumulate_moments(np.array([[1, np.nan], [3, 5], [8, 7]]))
    np.testing.assert_allclose([moments.weight, moments.mean, moments.variance], [[3, 2], [4, 6], [26 / 3, 1]])


@given(st.floats(-2, 2), st.floats(0.3, 2), st.floats(-2, 2), st.floats(0.3, 2))
def test_kl_divergence_equals_numerical_integral(p_mean, p_std, q_mean, q_std):
    p, q = stats.norm(p_mean, p_std), stats.norm(q_mean, q_std)
    x = np.linspace(-25, 25, 5001)
    expected = integrate.trapezoid(p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), x)
    actual = compute_kl_divergence(Moments(1, p_mean, p_std**2), Moments(1, q_mean, q_std**2))
    assert actual == pytest.approx(expected, abs=1e-6)
