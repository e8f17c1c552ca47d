"""Locates a box in a later frame by normalized cross-correlation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.scene import Array, Box, Image
from ctx_perception.tracking.config import TRACKING_CONFIG


class TemplateMatch(NamedTuple):
    """A matched box and its normalized correlation, from -1 to 1."""

    box: Box
    correlation: float


class Template:
    """A downscaled crop of a box with a margin.

    Correlation is invariant to the mean color, and so matches any similar shape. A match whose center color differs
    from the template's is therefore given a correlation of 0.
    """

    def __init__(self, image: Image, box: Box) -> None:
        image_size = image.shape[1], image.shape[0]
        outer_box = boxes.clip_boxes([boxes.expand_box(box, TRACKING_CONFIG.template_margin)], image_size)[0]
        patch = boxes.crop_image(image, boxes.as_box(outer_box))
        size = images.compute_scaled_size(patch.shape, TRACKING_CONFIG.template_size_px)
        self._pixels = images.resize_image(patch, (max(size[0], 4), max(size[1], 4)))
        self._center_color = _compute_center_color(self._pixels)
        self._box_size_px = np.subtract(box[2:], box[:2])
        # Offsets of the template's edges from the box's edges, in box sizes.
        self._edge_offsets = ((outer_box - box) / np.tile(self._box_size_px, 2)).tolist()

    def match_near_box(self, image: Image, box: Box, search_radius: float) -> TemplateMatch:
        """Return the best match within `search_radius` box sizes of `box`. A marginal match is retried rescaled."""
        match = self._match_at_scale(image, box, search_radius)
        if not TRACKING_CONFIG.min_rescale_correlation < match.correlation < TRACKING_CONFIG.max_rescale_correlation:
            return match
        rescaled_boxes = self._filter_by_size(
            [boxes.expand_box(match.box, (factor - 1) / 2) for factor in TRACKING_CONFIG.rescale_factors]
        )
        rescaled_matches = (
            self._match_at_scale(image, rescaled_box, TRACKING_CONFIG.rescale_search_radius)
            for rescaled_box in rescaled_boxes
        )
        return _select_best_match([match, *rescaled_matches])

    def match_candidate_boxes(self, image: Image, candidate_boxes: Array) -> TemplateMatch | None:
        """Return the best match among `candidate_boxes`, or None if none is of similar size to the template's box."""
        candidates, (height, width) = self._filter_by_size(candidate_boxes), self._pixels.shape[:2]
        patches = (
            images.resize_image(boxes.crop_image(image, self._add_margin(box)), (width, height)) for box in candidates
        )
        matches = [
            TemplateMatch(
                box, float(_normalize_patch(patch) @ self._normalized_pixels) if self._has_same_color(patch) else 0.0
            )
            for box, patch in zip(candidates, patches, strict=True)
        ]
        return _select_best_match(matches) if matches else None

    def _match_at_scale(self, image: Image, box: Box, search_radius: float) -> TemplateMatch:
        """Return the best translation of `box` within `search_radius` box sizes."""
        outer_box = self._add_margin(box)
        rows, columns = boxes.to_slices(boxes.expand_box(outer_box, search_radius), image.shape)
        window, (height, width) = image[rows, columns], self._pixels.shape[:2]
        scaled_width = round(window.shape[1] * width / (outer_box[2] - outer_box[0]))
        scaled_height = round(window.shape[0] * height / (outer_box[3] - outer_box[1]))
        if scaled_width < width or scaled_height < height:
            return TemplateMatch(box, 0.0)
        correlation, top_left = self._find_correlation_peak(images.resize_image(window, (scaled_width, scaled_height)))
        scale = np.array([window.shape[1] / scaled_width, window.shape[0] / scaled_height])
        shift = scale * top_left + (columns.start - outer_box[0], rows.start - outer_box[1])
        dx, dy = (shift * (np.abs(shift) >= TRACKING_CONFIG.min_shift_px * scale)).tolist()
        shifted_box = (
            max(box[0] + dx, 0),
            max(box[1] + dy, 0),
            min(box[2] + dx, image.shape[1]),
            min(box[3] + dy, image.shape[0]),
        )
        return TemplateMatch(boxes.as_box(shifted_box), correlation)

    def _find_correlation_peak(self, window: Image) -> tuple[float, tuple[int, int]]:
        _, correlation, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(window, self._pixels, cv2.TM_CCOEFF_NORMED))
        height, width = self._pixels.shape[:2]
        return (correlation if self._has_same_color(window[y : y + height, x : x + width]) else 0.0), (x, y)

    def _has_same_color(self, patch: Image) -> bool:
        channel_pairs = zip(_compute_center_color(patch), self._center_color, strict=True)
        return max(abs(actual - expected) for actual, expected in channel_pairs) <= TRACKING_CONFIG.max_color_difference

    @cached_property
    def _normalized_pixels(self) -> Array:
        return _normalize_patch(self._pixels)

    def _add_margin(self, box: Box) -> Box:
        lengths = (box[2] - box[0], box[3] - box[1]) * 2
        return boxes.as_box(
            [edge + offset * length for edge, offset, length in zip(box, self._edge_offsets, lengths, strict=True)]
        )

    def _filter_by_size(self, candidate_boxes: boxes.Boxes) -> list[Box]:
        corners, max_ratio = boxes.as_array(candidate_boxes), TRACKING_CONFIG.max_size_ratio
        ratios = (corners[:, 2:] - corners[:, :2]) / self._box_size_px
        has_similar_size = ((ratios < max_ratio) & (ratios > 1 / max_ratio)).all(axis=1)
        return [boxes.as_box(box) for box in corners[has_similar_size]]


def _compute_center_color(patch: Image) -> Sequence[float]:
    height, width = patch.shape[:2]
    return cv2.mean(patch[height // 4 : height - height // 4, width // 4 : width - width // 4])


def _normalize_patch(patch: Image) -> Array:
    """Return `patch` as a zero-mean unit vector.

    The dot product of two such vectors equals matchTemplate's correlation at one position, at a tenth of its cost.
    """
    centered = cv2.subtract(patch.astype(np.float32), np.array(cv2.mean(patch))).ravel()
    return centered / (np.linalg.norm(centered) + 1e-6)


def _select_best_match(matches: list[TemplateMatch]) -> TemplateMatch:
    return max(matches, key=lambda match: match.correlation)
