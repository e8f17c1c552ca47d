"""The INT8 detector that streams use, compared with the FP32 detector."""

import platform
from collections import Counter

import numpy as np
import pytest
from helpers import compute_iou, require_shared_path

from ctx_perception.common import images
from ctx_perception.inference import quantization
from ctx_perception.pipeline import scene_pipeline


def load_cached_detector(filename):
    return scene_pipeline.load_detector(str(require_shared_path(f"models/{filename}")), "cpu", None)


def has_match(expected, detections):
    return any(actual.label == expected.label and compute_iou(actual.box, expected.box) > 0.7 for actual in detections)


def test_int8_detector_recalls_fp32_detections_on_real_images():
    fp32_detector = load_cached_detector("yolo11n.pt")
    match_flags = []
    for image in map(images.read_image, sorted(require_shared_path("data/home_robot/images").iterdir())[:20]):
        int8_detections = fp32_detector.streaming_detector(image).objects
        fp32_detections = fp32_detector(image).objects
        match_flags += [has_match(expected, int8_detections) for expected in fp32_detections if expected.score >= 0.5]
    assert len(match_flags) >= 20
    assert np.mean(match_flags) >= 0.95


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the INT8 model is built only for x86 CPUs")
@pytest.mark.parametrize("filename", ["yolo11n.pt", "yolo11n-seg.pt"])
def test_streaming_detector_is_quantized_except_for_decoder(filename):
    detector = load_cached_detector(filename)
    operations = detector.streaming_detector._network._model.get_ordered_ops()
    type_counts = Counter(operation.get_type_name() for operation in operations)
    assert type_counts["FakeQuantize"] >= type_counts["Convolution"] > 50
    decoder_names = set(quantization.find_decoder_operations(detector._network._model))
    decoder = [operation for operation in operations if operation.get_friendly_name() in decoder_names]
    assert {"Softmax", "Sigmoid", "Concat"} <= {operation.get_type_name() for operation in decoder}
    assert "FakeQuantize" not in {port.get_node().get_type_name() for node in decoder for port in node.input_values()}
