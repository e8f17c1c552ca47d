"""Adapts Ultralytics YOLO detect and segment checkpoints to the `Detector` protocol."""

from __future__ import annotations

import copy
import functools

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.detection.config import DETECTION_CONFIG
from ctx_perception.detection.detections import Detections, postprocess_detections
from ctx_perception.inference.backend import load_int8_yolo, load_network
from ctx_perception.inference.model_cache import resolve_yolo_checkpoint
from ctx_perception.scene import Array, Box, Image

PADDING_COLOR = (114, 114, 114)


class YoloDetector:
    """Implements `Detector` with a YOLO checkpoint. A `confidence` of None selects the default."""

    def __init__(self, name: str, device: str, confidence: float | None) -> None:
        self._checkpoint_path, self._device = resolve_yolo_checkpoint(name), device
        self._network = load_network("yolo", self._checkpoint_path, device)
        self._labels: list[str] = self._network.metadata["names"]
        self.confidence = confidence or DETECTION_CONFIG.default_yolo_confidence
        self.classes = frozenset(self._labels)

    @functools.cached_property
    def streaming_detector(self) -> YoloDetector:
        """A copy that uses the INT8 network, if the device has one."""
        detector = copy.copy(self)
        detector._network = load_int8_yolo(self._checkpoint_path, self._device) or self._network
        return detector

    def warm_up(self) -> None:
        """Compile the network."""
        self._network.warm_up()

    def __call__(self, image: Image) -> Detections:
        """Return the detections in `image`, which is resized and padded to a multiple of the network's stride."""
        image_size = image.shape[1], image.shape[0]
        width, height = images.compute_scaled_size(image.shape, DETECTION_CONFIG.yolo_input_size_px)
        pad_x, pad_y = (-length % self._network.metadata["stride"] for length in (width, height))
        left, top = pad_x // 2, pad_y // 2
        padded_image = cv2.copyMakeBorder(
            images.resize_image(image, (width, height)),
            *(top, pad_y - top, left, pad_x - left),
            cv2.BORDER_CONSTANT,
            value=PADDING_COLOR,
        )
        corners, scores, class_indices, *segmentation = self._network(padded_image[None])
        scale, offset = np.tile([width / image_size[0], height / image_size[1]], 2), np.tile([left, top], 2)

        def compute_mask(row: int, box: Box) -> Array:
            coefficients, prototypes = segmentation
            mask_scale = prototypes.shape[2] / padded_image.shape[1]
            rows, columns = boxes.to_slices((np.array(box) * scale + offset) * mask_scale, prototypes.shape[1:])
            return np.einsum("k,kij->ij", coefficients[row], prototypes[:, rows, columns]) > 0

        return postprocess_detections(
            (corners - offset) / scale,
            scores,
            self._labels,
            class_indices,
            image_size=image_size,
            confidence=self.confidence,
            compute_mask=compute_mask if segmentation else None,
        )
