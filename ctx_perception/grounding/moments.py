"""Represents Gaussians with diagonal covariance as mergeable sufficient statistics."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctx_perception.scene import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """The weight, mean and variance of a set of points. The sum of two is exactly the moments of their union.

    Each dimension has its own weight, which is 0 if the dimension was not measured, such as depth with an RGB camera.
    """

    weight: Array
    mean: Array
    variance: Array

    @classmethod
    def make_empty(cls, dimension_count: int) -> Moments:
        """Return the moments of the empty set."""
        return cls(*np.zeros((3, dimension_count)))

    @classmethod
    def from_gaussian(cls, mean: Array, variance: Array | float = 0.0, weight: float = 1.0) -> Moments:
        """Return the moments of `weight` points. NaN in `mean` marks a dimension that was not measured."""
        is_measured = ~np.isnan(mean)
        return cls(weight * is_measured, np.where(is_measured, mean, 0), np.where(is_measured, variance, 0))

    def __add__(self, other: Moments) -> Moments:
        weight = self.weight + other.weight
        fraction, mean_difference = other.weight / np.maximum(weight, 1e-300), other.mean - self.mean
        variance = (
            (1 - fraction) * self.variance + fraction * other.variance + fraction * (1 - fraction) * mean_difference**2
        )
        return Moments(weight, self.mean + fraction * mean_difference, variance)

    def clip_weight(self, max_weight: float) -> Moments:
        """Return the same Gaussian with each weight limited to `max_weight` examples."""
        return Moments(np.minimum(self.weight, max_weight), self.mean, self.variance)


def compute_kl_divergence(word: Moments, environment: Moments) -> Array:
    """Return KL(word ‖ environment) for each dimension (Eq. 16)."""
    variance_ratio = word.variance / environment.variance
    return 0.5 * (
        variance_ratio - np.log(variance_ratio) + (word.mean - environment.mean) ** 2 / environment.variance - 1
    )
