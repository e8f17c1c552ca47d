"""Adapts Hugging Face detection models of the DETR family to the `Detector` protocol."""

from __future__ import annotations

import numpy as np

from ctx_perception.common import images
from ctx_perception.detection.detections import Detections, postprocess_detections
from ctx_perception.inference.backend import load_network
from ctx_perception.inference.model_cache import resolve_hub_model
from ctx_perception.scene import Image

UNUSED_LABEL = "N/A"


class DetrDetector:
    """Implements `Detector` with a DETR-family model. A `confidence` of None selects the model's default."""

    def __init__(self, name: str, device: str, confidence: float | None) -> None:
        self._network = load_network("hub_detector", resolve_hub_model(name), device)
        self._labels = [None if label == UNUSED_LABEL else label for label in self._network.metadata["names"]]
        self.confidence = confidence or self._network.metadata["confidence"]
        self.classes = frozenset(label for label in self._labels if label)

    @property
    def streaming_detector(self) -> DetrDetector:
        """This detector, since DETR has no quantized variant."""
        return self

    def warm_up(self) -> None:
        """Compile the network."""
        self._network.warm_up()

    def __call__(self, image: Image) -> Detections:
        """Return the detections in `image`, which is resized to the network's fixed input size."""
        image_size = image.shape[1], image.shape[0]
        width, height = self._network.metadata["size"]
        normalized_boxes, scores, class_indices = self._network(images.resize_image(image, (width, height))[None])
        centers, half_sizes = normalized_boxes[:, :2], normalized_boxes[:, 2:] / 2
        corners = np.hstack([centers - half_sizes, centers + half_sizes]) * (image_size * 2)
        return postprocess_detections(
            corners, scores, self._labels, class_indices, image_size=image_size, confidence=self.confidence
        )
