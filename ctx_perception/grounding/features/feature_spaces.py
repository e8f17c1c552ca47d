"""Defines the attribute and relation feature spaces, and loads their priors from feature_spaces.json.

That file has one row per feature, in vector order, and records the provenance of its values. Feature names are keys in
starter.json and in stored lessons.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctx_perception.common.lessons import Measurement
from ctx_perception.grounding.moments import Moments
from ctx_perception.scene import Array

FEATURE_SPACES_PATH = Path(__file__).with_name("feature_spaces.json")
NEVER_OPEN_ENDED = math.inf
"""The `open_end_threshold` that null stands for in the JSON file."""


class Feature(NamedTuple):
    """One dimension of a feature space, and its priors.

    Attributes:
        topic: The phrase by which replies refer to the feature.
        domain: The group of features that share one attention weight.
        mean: Prior mean of the environment.
        environment_std: Prior standard deviation of the environment.
        concept_std: Prior standard deviation of a word, needed because a single example has zero variance.
        prior_weight: Multiplier on the feature's evidence for its domain.
        open_end_threshold: Offset of a word's mean from the environment's, in environment standard deviations, above
            which the word also applies to more extreme values, as "big" does.
    """

    name: str
    topic: str
    domain: str
    mean: float
    environment_std: float
    concept_std: float
    prior_weight: float = 1.0
    open_end_threshold: float = 0.4


@dataclass(frozen=True)
class FeatureSpace:
    """A list of features, with the parameters of attention and distance over them.

    Attributes:
        default_domains: The domains that get attention when a word has only one example.
        max_feature_evidence: Limit on one feature's KL divergence as evidence for its domain.
        max_texture_evidence: Limit on the texture domain's total evidence. Without it, the uniform texture of a red
            mug would outweigh its color.
        attention_floor_evidence_range: Evidence range over which a default domain's minimum attention rises from 0 to
            1, regardless of the other domains.
        attention_exponents: A domain's attention is (evidence / max evidence) ** exponent. The two values apply with
            few and with many examples.
        robust_loss_scale: Squared standardized deviation above which a feature's loss grows logarithmically.
        half_membership_distance: Loss at which a word with a single feature has membership 0.5.
        boundary_fraction: For a word such as "dark" or "blue", the fraction of the way from its mean to the
            environment's mean by which its membership falls to 0.5. None disables this limit.
    """

    features: tuple[Feature, ...]
    default_domains: tuple[str, ...] = ()
    max_feature_evidence: float = math.inf
    max_texture_evidence: float = math.inf
    attention_floor_evidence_range: tuple[float, float] = (math.inf, math.inf)
    attention_exponents: tuple[float, float] = (1.0, 1.0)
    robust_loss_scale: float = 1.0
    half_membership_distance: float = 1.0
    boundary_fraction: float | None = None

    @cached_property
    def names(self) -> list[str]:
        """The feature names, in vector order."""
        return [feature.name for feature in self.features]

    @cached_property
    def columns(self) -> dict[str, Array]:
        """For each field of `Feature`, an array with one value per feature."""
        return dict(zip(Feature._fields, map(np.array, zip(*self.features, strict=True)), strict=True))

    def to_vector(self, values: Mapping[str, float], fill_value: float = math.nan) -> Array:
        """Return `values` in the order of `names`, with `fill_value` for each missing feature."""
        return np.array([values.get(name, fill_value) for name in self.names])

    def compute_moments(self, measurement: Measurement) -> Moments:
        """Return the moments of the example in `measurement`."""
        return Moments.from_gaussian(
            self.to_vector(measurement.point), self.to_vector(measurement.spread, 0.0), measurement.weight
        )

    def compute_environment_moments(self, measurement: Measurement) -> Moments:
        """Return the moments of the environment in `measurement`."""
        mean, variance = np.array([measurement.environment.get(name, (math.nan, 0.0)) for name in self.names]).T
        return Moments.from_gaussian(mean, variance, measurement.environment_weight)

    def merge_measurements(self, measurements: Iterable[Measurement]) -> Measurement:
        """Return one measurement with the pooled moments of `measurements`, and no environment."""
        merged = sum(map(self.compute_moments, measurements), Moments.make_empty(len(self.names)))
        point, variances = (
            {name: float(values[index]) for index, name in enumerate(self.names) if merged.weight[index]}
            for values in (merged.mean, merged.variance)
        )
        return Measurement(point, {}, variances, float(merged.weight.max()))


def _load_feature_space(space_name: str) -> FeatureSpace:
    content = json.loads(FEATURE_SPACES_PATH.read_text(encoding="utf-8"))
    features = []
    for row in content[space_name]["features"]:
        fields = dict(zip(content["columns"], row, strict=True))
        if fields["open_end_threshold"] is None:
            fields["open_end_threshold"] = NEVER_OPEN_ENDED
        features.append(Feature(**fields))
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in content[space_name]["parameters"].items()
    }
    return FeatureSpace(tuple(features), **parameters)


ATTRIBUTE_SPACE = _load_feature_space("attribute")
RELATION_SPACE = _load_feature_space("relation")
