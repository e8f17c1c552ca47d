"""The acceptance check for a quantized detector."""

import numpy as np

from ctx_perception.inference.quantization import has_detection_agreement


def make_network(score, offset_px=0):
    """Return a stub network that outputs 12 disjoint boxes of class 0 for any input."""
    corners = np.array([[40 * index, 0, 40 * index + 30, 30] for index in range(12)], float)
    return lambda _: (corners + offset_px, np.full(12, score), np.zeros(12))


def test_agreement_fails_on_low_scores_shifted_boxes_or_no_reference_detections():
    assert has_detection_agreement(make_network(0.9), make_network(0.8), [None])
    assert not has_detection_agreement(make_network(0.9), make_network(0.1), [None])
    assert not has_detection_agreement(make_network(0.9), make_network(0.9, offset_px=15), [None])
    assert not has_detection_agreement(make_network(0.01), make_network(0.01), [None])
