"""Generates examples of the starter words as (word, measurement) pairs."""

from __future__ import annotations

from dataclasses import replace

from ctx_perception.common.lessons import Measurement
from ctx_perception.grounding.features.feature_spaces import ATTRIBUTE_SPACE

IMAGE_SIZE = IMAGE_WIDTH, IMAGE_HEIGHT = 640, 480


def select_domains(measurement: Measurement, *domains: str) -> Measurement:
    """Return `measurement` with only the features of `domains`. A box without pixels has no color, for example."""
    names = {feature.name for feature in ATTRIBUTE_SPACE.features if feature.domain in domains}
    return replace(measurement, point={name: value for name, value in measurement.point.items() if name in names})
