"""Quantizes YOLO to INT8 for streams on a CPU. Imported only when no quantized export is cached."""

from __future__ import annotations

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.inference.config import INFERENCE_CONFIG
from ctx_perception.inference.ultralytics_loader import list_sample_image_paths
from ctx_perception.sample_images import load_sample_image
from ctx_perception.scene import Array, Image

logger = logging.getLogger(__name__)

SAMPLE_IMAGE_NAMES = ("astronaut", "coffee", "cat", "rocket", "garage_left", "china", "flower")

InferenceFunction = Callable[[Array], Sequence[Array]]


def quantize_model(model: Any, compile_model: Callable[[Any], InferenceFunction]) -> Any:
    """Return the OpenVINO `model` quantized to INT8, or `model` itself if their detections disagree."""
    calibration_count = INFERENCE_CONFIG.calibration_image_count
    batches = _generate_sample_batches(calibration_count + INFERENCE_CONFIG.validation_image_count)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        import nncf

        # nncf 3.5 deprecates IgnoredScope for Scope. Python 3.10 gets nncf 3.4, which has only the former.
        scope_type = getattr(nncf, "Scope", None) or nncf.IgnoredScope
        int8_model = nncf.quantize(
            model,
            nncf.Dataset(batches[:calibration_count]),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=calibration_count,
            ignored_scope=scope_type(names=find_decoder_operations(model), validate=False),
        )
    if has_detection_agreement(compile_model(model), compile_model(int8_model), batches[calibration_count:]):
        return int8_model
    logger.info("The INT8 model failed validation against the FP32 model, so streams use the FP32 model.")
    return model


def find_decoder_operations(model: Any) -> list[str]:
    """Return the names of the operations that feed no trained convolution, and so only decode boxes and scores.

    They concatenate pixel coordinates with probabilities, whose ranges one 8-bit scale cannot represent.
    """
    operations, trained_names = model.get_ordered_ops(), set[str]()
    for operation in reversed(operations):
        sources = [port.get_node() for port in operation.input_values()]
        # A convolution of a softmax is the expectation over box distances (DFL), and has constant weights.
        is_trained = "Convolution" in operation.get_type_name() and sources[0].get_type_name() != "Softmax"
        if is_trained or operation.get_name() in trained_names:
            trained_names.update(node.get_name() for node in (operation, *sources))
    return [operation.get_friendly_name() for operation in operations if operation.get_name() not in trained_names]


def has_detection_agreement(run_fp32: InferenceFunction, run_int8: InferenceFunction, batches: list[Array]) -> bool:
    """Return whether each network matches the other's confident detections. Too few detections count as failure."""
    match_flags, iou_threshold = [], INFERENCE_CONFIG.agreement_iou
    for batch in batches:
        outputs = [run_network(batch)[:3] for run_network in (run_fp32, run_int8)]
        for (corners, scores, classes), (other_corners, other_scores, other_classes) in (outputs, outputs[::-1]):
            confident = np.flatnonzero(scores >= INFERENCE_CONFIG.min_reference_score)
            for index in confident[boxes.apply_nms(corners[confident], scores[confident], iou_threshold)]:
                candidates = other_corners[
                    (other_scores >= INFERENCE_CONFIG.min_match_score) & (other_classes == classes[index])
                ]
                match_flags.append(boxes.find_best_overlap(corners[index], candidates, iou_threshold) is not None)
    return (
        len(match_flags) >= 2 * INFERENCE_CONFIG.min_reference_count
        and float(np.mean(match_flags)) >= INFERENCE_CONFIG.min_agreement_ratio
    )


def _generate_sample_batches(batch_count: int) -> list[Array]:
    """Return single-image batches of random crops and mosaics of this package's and Ultralytics' sample images."""
    samples = [*map(load_sample_image, SAMPLE_IMAGE_NAMES), *map(images.read_image, list_sample_image_paths())]
    rng, size = np.random.default_rng(0), INFERENCE_CONFIG.calibration_image_size_px

    def sample_crop(image: Image, output_size: tuple[int, int]) -> Image:
        height, width = (np.array(image.shape[:2]) * rng.uniform(0.5, 1)).astype(int)
        top, left = rng.integers(np.subtract(image.shape[:2], (height, width)) + 1)
        return images.resize_image(image[top : top + height, left : left + width], output_size)

    def sample_mosaic() -> Image:
        tiles = [sample_crop(samples[index], (size[0] // 2, size[1] // 2)) for index in rng.choice(len(samples), 4)]
        return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])

    return [
        (sample_mosaic() if index % 4 == 3 else sample_crop(samples[index % len(samples)], size))[None]
        for index in range(batch_count)
    ]
