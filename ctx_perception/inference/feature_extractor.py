"""Runs a preset's encoders: DINOv2 for visual embeddings, MiniLM for words, and SigLIP 2 for image-text matching."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from ctx_perception.common import boxes, defaults, images
from ctx_perception.inference.backend import load_network
from ctx_perception.inference.config import INFERENCE_CONFIG
from ctx_perception.inference.model_cache import (
    HUB_WEIGHTS_FILENAME,
    PREPROCESSOR_CONFIG_FILENAME,
    TOKENIZER_FILENAME,
    resolve_hub_model,
)
from ctx_perception.inference.preprocessing import compute_center_weights, crop_and_resize
from ctx_perception.scene import Array, Box, Image

FEATURE_VERSION = 1
"""Increment this when an embedding changes, so that stored embeddings are recomputed from their images."""
PROMPT_TEMPLATES = ("a photo of a {}.", "{}")
TOKEN_EMBEDDING_KEY = "text_model.embeddings.token_embedding.weight"
TEXT_CACHE_SIZE = 4096
EMPTY_EMBEDDING = np.zeros(0, np.float32)


class PretrainedFeatureExtractor:
    """Implements `fewshot.feature_cache.FeatureExtractorProtocol`.

    Attributes:
        name: The preset and `FEATURE_VERSION`.
        has_vision_language_model: False in the light preset, where `embed_image` and `embed_text` return vectors
            of length 0.
        embed_word: Returns the unit-length MiniLM embedding of a word or phrase. Cached.
        embed_text: Returns the unit-length SigLIP text embedding of a class name. Cached.
    """

    def __init__(self, preset: str, device: str) -> None:
        self.name = f"{preset}-{FEATURE_VERSION}"
        self._visual_network = load_network("encoder", resolve_hub_model(defaults.IMAGE_ENCODER), device)
        self._patch_size_px: int = self._visual_network.metadata["patch"]
        self.has_vision_language_model = defaults.VISION_LANGUAGE_MODEL in defaults.PRESETS[preset]
        self._siglip = _SiglipEncoder(device) if self.has_vision_language_model else None
        model_directory = resolve_hub_model(defaults.WORD_ENCODER, [TOKENIZER_FILENAME])
        self._word_network = load_network("word_encoder", model_directory, device)
        self._tokenizer = Tokenizer.from_file(str(model_directory / TOKENIZER_FILENAME))
        self._tokenizer.no_padding()
        self.embed_word = functools.lru_cache(TEXT_CACHE_SIZE)(self._compute_word_embedding)
        self.embed_text = functools.lru_cache(TEXT_CACHE_SIZE)(self._compute_text_embedding)

    @functools.cached_property
    def background_extractor(self) -> PretrainedFeatureExtractor:
        """A copy whose DINOv2 network is thread-limited, for background work during a stream."""
        extractor = copy.copy(self)
        extractor._visual_network = self._visual_network.create_background_network()
        return extractor

    @property
    def warm_up_tasks(self) -> list[Callable[[], object]]:
        """The initialization that would otherwise delay the first lesson or stream, longest task first."""
        networks = [self._visual_network, self.background_extractor._visual_network, self._word_network]
        return [*(self._siglip.warm_up_tasks if self._siglip else ()), *(network.warm_up for network in networks)]

    def embed_visual(self, image: Image, box: Box) -> Array:
        """Return the concatenated DINOv2 class token, center-weighted patch mean and patch mean of a crop."""
        crop_size_patches = INFERENCE_CONFIG.crop_size_patches
        (tokens,) = self._visual_network(crop_and_resize(image, box, crop_size_patches * self._patch_size_px)[None])
        class_token, patches = tokens[0, 0], tokens[0, 1:]
        center_weights = compute_center_weights(crop_size_patches, INFERENCE_CONFIG.crop_pooling_sigma)
        return np.concatenate([class_token, center_weights @ patches, patches.mean(axis=0)])

    def embed_image(self, image: Image, box: Box) -> Array:
        """Return the unit-length SigLIP embedding of a crop, in the space of `embed_text`."""
        return self._siglip.embed_image(image, box) if self._siglip else EMPTY_EMBEDDING

    def embed_patches(self, image: Image, roi: Box | None = None) -> Array:
        """Return the (rows, columns, dim) DINOv2 patch embeddings of `image`, which are zero outside `roi`."""
        aspect_ratio, patch_size = image.shape[1] / image.shape[0], self._patch_size_px
        column_count, row_count = (
            max(round(math.sqrt(INFERENCE_CONFIG.image_patch_count * ratio)), 2)
            for ratio in (aspect_ratio, 1 / aspect_ratio)
        )
        normalized_roi = np.divide(roi, image.shape[1::-1] * 2) if roi else np.array([0, 0, 1, 1])
        rows, columns = boxes.to_slices(normalized_roi * ((column_count, row_count) * 2), (row_count, column_count))
        resized_image = images.resize_image(image, (column_count * patch_size, row_count * patch_size))
        roi_image = resized_image[
            rows.start * patch_size : rows.stop * patch_size, columns.start * patch_size : columns.stop * patch_size
        ]
        (tokens,) = self._visual_network(np.ascontiguousarray(roi_image)[None])
        embeddings = np.zeros((row_count, column_count, tokens.shape[2]), np.float32)
        embeddings[rows, columns] = tokens[0, 1:].reshape(rows.stop - rows.start, columns.stop - columns.start, -1)
        return embeddings

    def _compute_word_embedding(self, text: str) -> Array:
        return _normalize_vector(self._word_network(np.array([self._tokenizer.encode(text).ids], np.int64))[0][0])

    def _compute_text_embedding(self, name: str) -> Array:
        return self._siglip.embed_text(name) if self._siglip else EMPTY_EMBEDDING


class _SiglipEncoder:
    def __init__(self, device: str) -> None:
        model_directory = resolve_hub_model(
            defaults.VISION_LANGUAGE_MODEL, [PREPROCESSOR_CONFIG_FILENAME, TOKENIZER_FILENAME]
        )
        self._image_network = load_network("picture_reader", model_directory, device)
        self._text_network = load_network("name_reader", model_directory, device)
        self._model_directory = model_directory
        self.warm_up_tasks: list[Callable[[], object]] = [
            self._image_network.warm_up,
            lambda: self._tokenizer,
            self._text_network.warm_up,
        ]

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self._model_directory / TOKENIZER_FILENAME))
        tokenizer.enable_padding(length=self._text_network.metadata["length"])
        tokenizer.enable_truncation(self._text_network.metadata["length"])
        return tokenizer

    def embed_image(self, image: Image, box: Box) -> Array:
        crop = crop_and_resize(image, box, self._image_network.metadata["side"])
        return _normalize_vector(self._image_network(crop[None])[0][0])

    def embed_text(self, name: str) -> Array:
        with safe_open(self._model_directory / HUB_WEIGHTS_FILENAME, "numpy") as weights:
            table = weights.get_slice(TOKEN_EMBEDDING_KEY)
            prompts = [self._tokenizer.encode(template.format(name)).ids for template in PROMPT_TEMPLATES]
            inputs = np.array([[table[token : token + 1][0] for token in prompt] for prompt in prompts], np.float32)
        embeddings = [_normalize_vector(self._text_network(prompt[None])[0][0]) for prompt in inputs]
        return _normalize_vector(np.sum(embeddings, axis=0))


def _normalize_vector(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)
