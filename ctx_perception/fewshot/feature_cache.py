"""Defines the feature extractor interface of few-shot recognition, and caches the embeddings of one image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from ctx_perception.common.support_set import Appearance
from ctx_perception.common.text_normalization import has_possessive_prefix
from ctx_perception.fewshot.head import BoxFeatures, FewShotHead
from ctx_perception.fewshot.patch_grid import PatchGrid
from ctx_perception.scene import Array, Box, Image


class FeatureExtractorProtocol(Protocol):
    """The encoders that few-shot recognition requires.

    Attributes:
        name: Identifies the preset and feature version. Embeddings are comparable only under the same name.
        has_vision_language_model: If False, `embed_image` and `embed_text` return vectors of length 0.
    """

    name: str
    has_vision_language_model: bool

    @property
    def embed_word(self) -> Callable[[str], Array]:
        """The function from a context word or class name to its word embedding."""

    @property
    def embed_text(self) -> Callable[[str], Array]:
        """The function from a class name to its SigLIP text embedding."""

    @property
    def background_extractor(self) -> FeatureExtractorProtocol:
        """An equivalent extractor that uses fewer threads."""

    def embed_visual(self, image: Image, box: Box) -> Array:
        """Return the DINOv2 embedding of the crop at `box`."""

    def embed_image(self, image: Image, box: Box) -> Array:
        """Return the SigLIP image embedding of the crop at `box`."""

    def embed_patches(self, image: Image, roi: Box | None = None) -> Array:
        """Return the (rows, columns, dim) patch embeddings of `image`, which are zero outside `roi`."""


def strip_possessive(name: str) -> str:
    """Return `name` without a leading possessive, so that only their examples distinguish "my mug" from "your mug"."""
    return name.partition(" ")[2] if has_possessive_prefix(name) else name


class ImageFeatureCache:
    """Computes each embedding of one image at most once. If `roi` is given, only that region has patch embeddings."""

    def __init__(self, extractor: FeatureExtractorProtocol, image: Image, roi: Box | None = None) -> None:
        self.image, self._extractor, self._roi = image, extractor, roi
        self._visual_embeddings: dict[Box, Array] = {}
        self._image_embeddings: dict[Box, Array] = {}

    @cached_property
    def patch_grid(self) -> PatchGrid:
        """The whitened patch embeddings of the image."""
        return PatchGrid(
            self._extractor.embed_patches(self.image, self._roi), (self.image.shape[1], self.image.shape[0])
        )

    def extract_example_features(self, box: Box, name: str) -> Appearance:
        """Return the features to store for `box` as an example of the class `name`."""
        text_embedding, box_size_px = self._extractor.embed_text(strip_possessive(name)), np.subtract(box[2:], box[:2])
        return Appearance(
            self._extractor.name,
            self._get_visual_embedding(box),
            self._get_image_embedding(box),
            text_embedding,
            box_size_px,
            *self.patch_grid.sample_patches(box),
        )

    def prepare_box_features(self, query_boxes: Sequence[Box], head: FewShotHead) -> BoxFeatures:
        """Return the features of `query_boxes` for `head`. The slow SigLIP encoder runs only if `head` uses it."""
        image_embeddings = [
            self._get_image_embedding(box) if head.has_vision_language_model else np.zeros(0) for box in query_boxes
        ]
        min_dimensions_px = [min(box[2] - box[0], box[3] - box[1]) for box in query_boxes]
        inputs = list(map(self._get_visual_embedding, query_boxes)), image_embeddings, min_dimensions_px
        return head.prepare_features(*(np.array(values, np.float32) for values in inputs))

    def _get_visual_embedding(self, box: Box) -> Array:
        if box not in self._visual_embeddings:
            self._visual_embeddings[box] = self._extractor.embed_visual(self.image, box)
        return self._visual_embeddings[box]

    def _get_image_embedding(self, box: Box) -> Array:
        if box not in self._image_embeddings:
            self._image_embeddings[box] = self._extractor.embed_image(self.image, box)
        return self._image_embeddings[box]
