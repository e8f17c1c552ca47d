"""Converts samples to model inputs: image crops, or frozen-encoder embeddings that are cached on disk."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

import numpy as np
from tqdm import tqdm

from ctx_perception.common import boxes, images
from ctx_perception.common.defaults import get_cache_directory
from ctx_perception.inference.feature_extractor import FEATURE_VERSION, PretrainedFeatureExtractor
from ctx_perception.scene import Array, Box, Image
from ctx_perception.training.splits import Sample

OCCLUSION_INTENSITY = 128


def load_crops(samples: Sequence[Sample], size_px: int) -> Array:
    """Return the boxes resized to squares, as in the paper: uint8 of shape (N, size_px, size_px, 3)."""
    crops = np.empty((len(samples), size_px, size_px, 3), np.uint8)
    for index, sample in enumerate(tqdm(samples, "Cropping", leave=False, disable=None)):
        crops[index] = images.resize_image(
            boxes.crop_image(load_image_with_occlusion(sample), sample.box), (size_px, size_px)
        )
    return crops


def compute_visual_embeddings(samples: Sequence[Sample], feature_extractor: PretrainedFeatureExtractor) -> Array:
    """Return the DINOv2 embeddings of the boxes, of shape (N, D)."""
    return _embed_samples("look", samples, feature_extractor.embed_visual)


def compute_image_embeddings(samples: Sequence[Sample], feature_extractor: PretrainedFeatureExtractor) -> Array:
    """Return the SigLIP image embeddings of the boxes, of shape (N, D). D is 0 if the preset lacks SigLIP."""
    return (
        _embed_samples("meaning", samples, feature_extractor.embed_image)
        if feature_extractor.has_vision_language_model
        else np.zeros((len(samples), 0), "f")
    )


def compute_text_embeddings(names: Sequence[str], feature_extractor: PretrainedFeatureExtractor) -> Array:
    """Return the SigLIP text embeddings of `names`, of shape (N, D). D is 0 if the preset lacks SigLIP."""
    if not feature_extractor.has_vision_language_model:
        return np.zeros((len(names), 0), np.float32)
    return _load_or_compute_vectors("reading", [(name, partial(feature_extractor.embed_text, name)) for name in names])


def load_image_with_occlusion(sample: Sample) -> Image:
    """Read the sample's image and, if `sample.is_occluded`, fill one half of its box with gray."""
    image = images.read_image(sample.annotated_image.path)
    if sample.is_occluded:
        x1, y1, x2, y2 = sample.box
        center_x, center_y = (x1 + x2) / 2, (y1 + y2) / 2
        halves = [(x1, y1, center_x, y2), (center_x, y1, x2, y2), (x1, y1, x2, center_y), (x1, center_y, x2, y2)]
        boxes.crop_image(image, halves[round(x1 + y1) % len(halves)])[:] = OCCLUSION_INTENSITY
    return image


def _embed_samples(namespace: str, samples: Sequence[Sample], embed_box: Callable[[Image, Box], Array]) -> Array:
    def build_job(sample: Sample) -> tuple[str, Callable[[], Array]]:
        path = sample.annotated_image.path.resolve()
        key = f"{path} {path.stat().st_mtime_ns} {sample.box} {sample.is_occluded}"
        return key, lambda: embed_box(load_image_with_occlusion(sample), sample.box)

    return _load_or_compute_vectors(namespace, [build_job(sample) for sample in samples])


def _load_or_compute_vectors(namespace: str, jobs: Sequence[tuple[str, Callable[[], Array]]]) -> Array:
    """Return the vector of each (key, compute function) job, computing it only on a cache miss.

    `namespace` is part of the cache key, so changing its value invalidates the stored vectors.
    """
    get_cache_directory().mkdir(parents=True, exist_ok=True)
    vectors = []
    with closing(sqlite3.connect(get_cache_directory() / "features.db", isolation_level=None, timeout=60)) as cache:
        cache.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, vector BLOB)")
        for job_key, compute_vector in tqdm(jobs, f"Encoding ({namespace})", leave=False, disable=None):
            cache_key = hashlib.sha256(f"{namespace} {FEATURE_VERSION} {job_key}".encode()).digest()
            (vector_bytes,) = cache.execute("SELECT vector FROM features WHERE key = ?", (cache_key,)).fetchone() or (
                None,
            )
            if vector_bytes is None:
                vector_bytes = compute_vector().astype(np.float32).tobytes()
                cache.execute("INSERT OR REPLACE INTO features VALUES (?, ?)", (cache_key, vector_bytes))
            vectors.append(np.frombuffer(vector_bytes, np.float32))
    return np.array(vectors, np.float32)
