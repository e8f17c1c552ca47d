"""Represents an image as a grid of whitened patch embeddings, whose dot products are cosine similarities.

Raw patch embeddings have a large common mean, encode their position, and have a few high-variance directions that
discriminate poorly. The statistics in background.npz remove all three. tools/fit_background.py generates that file.
"""

from __future__ import annotations

import functools
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from ctx_perception.common import boxes
from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.context_attention import normalize_vectors
from ctx_perception.scene import Array, Box

BACKGROUND_STATISTICS_PATH = Path(__file__).with_name("background.npz")
PATCH_EMBEDDING_DIM = 256
"""Length of a whitened patch embedding, as stored in examples."""


def fit_background_statistics(background_patches: Array, noise_patches: Array) -> dict[str, Array]:
    """Return the arrays of background.npz.

    Args:
        background_patches: (n, dim) raw patch embeddings of natural images.
        noise_patches: (m, dim) raw patch embeddings of a noise image, which differ only by their position.
    """
    noise_axes = np.linalg.svd(noise_patches - noise_patches.mean(axis=0), full_matrices=False)[2]
    position_axes = noise_axes[: FEWSHOT_CONFIG.position_component_count]
    projection = np.eye(noise_patches.shape[1]) - position_axes.T @ position_axes
    variances, axes = np.linalg.eigh(np.cov((background_patches @ projection).T))
    whitening = projection @ (axes / np.sqrt(variances + variances.mean()))[:, -PATCH_EMBEDDING_DIM:]
    return {"mean": background_patches.mean(axis=0), "whitening": whitening}


class PatchGrid:
    """The whitened, smoothed and normalized patch embeddings of one image.

    Args:
        raw_embeddings: (rows, columns, dim). It may be zero outside an ROI; those patches have a similarity of 0
            to every patch.
        image_size: Width and height in pixels.

    Attributes:
        patches: (rows * columns, `PATCH_EMBEDDING_DIM`), in row-major order.
    """

    def __init__(self, raw_embeddings: Array, image_size: tuple[int, int]) -> None:
        mean, whitening = _load_background_statistics()
        self.image_size, self.shape = image_size, raw_embeddings.shape[:2]
        self.cell_size_px = np.divide(image_size, self.shape[::-1])
        left, top, width, height = cv2.boundingRect(np.array(raw_embeddings.any(axis=2), np.uint8))
        roi, sigma = np.s_[top : top + height, left : left + width], FEWSHOT_CONFIG.patch_smoothing_sigma
        patches = np.zeros((*self.shape, whitening.shape[1]), np.float32)
        patches[roi] = normalize_vectors(gaussian_filter((raw_embeddings[roi] - mean) @ whitening, (sigma, sigma, 0)))
        self.patches = patches.reshape(-1, whitening.shape[1])
        edges = np.array([left, top, left + width, top + height])
        is_inner = edges != (0, 0, *self.shape[::-1])
        self._bounds = np.where(is_inner, edges + np.array([1, 1, -1, -1]) / 2, np.array([-1, -1, 1, 1]) * np.inf)

    def contains_box(self, box: Box | Array) -> bool:
        """Return whether `box` is half a patch inside the ROI's inner edges, so that its object is not truncated."""
        cell_box = np.divide(box, np.tile(self.cell_size_px, 2))
        return bool((cell_box[:2] >= self._bounds[:2]).all() and (cell_box[2:] <= self._bounds[2:]).all())

    def compute_coverage(self, query_boxes: boxes.Boxes) -> Array:
        """Return the (boxes, patches) fraction of each patch that each box covers, divided by the box's maximum."""
        x_overlaps, y_overlaps = self._compute_axis_overlaps(query_boxes)
        fractions = (y_overlaps[:, :, None] * x_overlaps[:, None]).reshape(len(x_overlaps), len(self.patches))
        return fractions / np.maximum(fractions.max(axis=1, keepdims=True), 1e-9)

    def sum_over_boxes(self, patch_values: Array, query_boxes: boxes.Boxes) -> tuple[Array, Array]:
        """Return the area-weighted sum of `patch_values` over each box, and each box's area in patches."""
        x_overlaps, y_overlaps = self._compute_axis_overlaps(query_boxes)
        sums = (y_overlaps @ patch_values.reshape(self.shape) * x_overlaps).sum(axis=1)
        return sums, x_overlaps.sum(axis=1) * y_overlaps.sum(axis=1)

    def sample_interior_indices(self, box: Box) -> Array:
        """Return the indices of an evenly spaced sample of the patches inside `box`."""
        indices = np.flatnonzero(self.compute_coverage([box])[0] > FEWSHOT_CONFIG.min_patch_coverage)
        return _sample_evenly(indices, FEWSHOT_CONFIG.interior_patch_count)

    def sample_patches(self, box: Box) -> tuple[Array, Array]:
        """Return the float16 embeddings and the coverage of the patches to store for an example at `box`.

        They are a sample of the interior patches, the exterior patches most similar to those, and a sample of the rest.
        """
        (coverage,) = self.compute_coverage([box])
        interior = self.sample_interior_indices(box)
        exterior = np.flatnonzero(coverage <= FEWSHOT_CONFIG.min_patch_coverage)
        exterior = exterior[np.argsort(-(self.patches[exterior] @ self.patches[interior].T).max(axis=1))]
        hard_count, easy_count = FEWSHOT_CONFIG.hard_negative_patch_count, FEWSHOT_CONFIG.easy_negative_patch_count
        indices = np.concatenate([interior, exterior[:hard_count], _sample_evenly(exterior[hard_count:], easy_count)])
        return self.patches[indices].astype(np.float16), coverage[indices]

    def _compute_axis_overlaps(self, query_boxes: boxes.Boxes) -> list[Array]:
        """Return the fraction of each grid column, and of each grid row, that each box spans."""
        corners = (boxes.as_array(query_boxes) / np.tile(self.cell_size_px, 2)).astype(np.float32)
        return [
            (np.minimum(corners[:, axis + 2, None], edges + 1) - np.maximum(corners[:, axis, None], edges)).clip(0)
            for axis, edges in enumerate(np.arange(length, dtype=np.float32) for length in self.shape[::-1])
        ]


def _sample_evenly(indices: Array, max_count: int) -> Array:
    return indices[np.linspace(0, len(indices) - 1, min(max_count, len(indices))).astype(int)]


@functools.cache
def _load_background_statistics() -> tuple[Array, Array]:
    with np.load(BACKGROUND_STATISTICS_PATH) as archive:
        return archive["mean"].astype(np.float32), archive["whitening"].astype(np.float32)
