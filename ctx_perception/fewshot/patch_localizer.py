"""Where one name's examples recur in a picture, judged from its patches alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.support_set import Example
from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.patch_grid import PatchGrid
from ctx_perception.scene import Array, Box

SHARPNESS = 3.5
RIDGE = 1.0
MAX_EXAMPLES = 12
"""The latest count. The regression's cost grows with the cube of their number."""
MIN_HEAT = 0.15
BLOB_LEVELS = (0.25, 0.35, 0.5, 0.65, 0.8)
"""Shares of a heat map's peak at which its blobs are outlined."""
BLOBS_A_LEVEL = 6
UPSAMPLING = 4
SHORTLIST = 60
RING = 0.25
# What a box's evidence is made of.
CONTRAST_WEIGHT, RECALL_WEIGHT, DETECTOR_WEIGHT, SHAPE_WEIGHT = 10.0, 6.0, 0.5, 1.2
UNSEEN_SCORE = 3e-4
SUPPORT_IOU, VOTING_IOU = 0.7, 0.4
NESTED_OVERLAP_FRACTION = 0.5
UNMOVED = 0.95


class BoxCandidate(NamedTuple):
    box: Box
    evidence: float


class PatchLocalizer:
    """Kernel regression from a patch to whether it is on the object. The rest of each teaching photo is not."""

    def __init__(self, examples: Sequence[Example]) -> None:
        positives = [example for example in examples if example.positive][-MAX_EXAMPLES:]
        used = [*positives, *[example for example in examples if not example.positive][-MAX_EXAMPLES:]]
        kept = [
            (example, example.positive | (example.appearance.patch_coverage > FEWSHOT_CONFIG.min_patch_coverage))
            for example in used
        ]
        self._patches = np.vstack([example.appearance.patch_embeddings[rows] for example, rows in kept]).astype(
            np.float32
        )
        targets = np.concatenate([example.appearance.patch_coverage[rows] * example.positive for example, rows in kept])
        kernel = _compute_kernel(self._patches @ self._patches.T)
        self._weights = np.linalg.solve(kernel + RIDGE * np.eye(len(kernel), dtype=np.float32), targets)
        self._on_object = targets > 0.5
        self._weights /= max((kernel @ self._weights)[self._on_object].mean(), MIN_HEAT)
        self._normalized_boxes = boxes.as_array([example.normalized_box for example in positives])
        self._shapes = np.log(
            [example.appearance.box_size_px[0] / example.appearance.box_size_px[1] for example in positives]
        )
        self._insides = [
            example.appearance.patch_embeddings[example.appearance.patch_coverage > FEWSHOT_CONFIG.min_patch_coverage]
            for example in positives
        ]

    def locate_candidates(self, grid: PatchGrid, outlines: Array, scores: Array, least: float) -> list[BoxCandidate]:
        """Distinct boxes with `least` evidence or more, from the detector's `outlines` and from the heat map's own."""
        likeness = grid.patches @ self._patches.T
        heat = self._compute_heatmap(likeness)
        if heat.max() < MIN_HEAT:
            return []
        taught = self._normalized_boxes * (grid.image_size * 2)
        pool = boxes.clip_boxes(np.vstack([outlines, taught, _propose_blob_boxes(heat, grid, taught)]), grid.image_size)
        pool = pool[boxes.compute_areas(pool) >= 1]
        rough = self._compute_coarse_evidence(heat, grid, pool)
        pool = pool[boxes.apply_nms(pool, rough - rough.min() + 1, 0.8)[:SHORTLIST]]
        support = ((boxes.compute_iou_matrix(pool, outlines) > SUPPORT_IOU) * scores).max(axis=1, initial=0)
        evidence = self._compute_coarse_evidence(heat, grid, pool) + RECALL_WEIGHT * self._compute_recall(
            likeness, grid, pool
        )
        evidence += DETECTOR_WEIGHT * np.log10(support + UNSEEN_SCORE)

        # What has not moved since its lesson keeps the box that a person drew. Other boxes are averaged by evidence.
        now = (grid.patches[grid.sample_interior_indices(boxes.as_box(box))] for box in taught)
        pairs = zip(now, self._insides, strict=True)
        is_unmoved = [new.shape == old.shape and (new * old).sum(axis=1).mean() >= UNMOVED for new, old in pairs]
        unmoved = taught[np.array(is_unmoved, bool)]
        candidates = []
        for row in _select_distinct_indices(pool, evidence, least):
            votes = (boxes.compute_iou_matrix(pool[row], pool)[0] > VOTING_IOU) * np.exp(evidence - evidence.max())
            box = boxes.as_box(votes @ pool / votes.sum())
            home = boxes.find_best_overlap(box, unmoved, VOTING_IOU)
            candidates.append(BoxCandidate(box if home is None else boxes.as_box(unmoved[home]), float(evidence[row])))
        return candidates

    def score_box(self, grid: PatchGrid, box: Box) -> float:
        """How well a box outlines the object. A cushion is as hot as the sofa that it lies on, but no hotter."""
        return float(
            self._compute_coarse_evidence(
                self._compute_heatmap(grid.patches @ self._patches.T), grid, boxes.as_array([box])
            )[0]
        )

    def _compute_heatmap(self, likeness: Array) -> Array:
        """About 1 on the object as it was taught, and 0 on the rest of its teaching photos."""
        return (_compute_kernel(likeness) @ self._weights).clip(0)

    def _compute_coarse_evidence(self, heat: Array, grid: PatchGrid, pool: Array) -> Array:
        """A tight box is hot inside, cold around, and shaped like an example."""
        sides = pool[:, 2:] - pool[:, :2]
        rim = RING * sides + grid.cell_size_px
        (inner, area), (outer, outer_area) = (
            grid.sum_over_boxes(heat, pool),
            grid.sum_over_boxes(heat, pool + np.hstack([-rim, rim])),
        )
        contrast = inner / np.maximum(area, 1) - (outer - inner) / np.maximum(outer_area - area, 1)
        distortion = np.abs(np.log(sides[:, :1] / sides[:, 1:]) - self._shapes).min(axis=1)
        return CONTRAST_WEIGHT * contrast - SHAPE_WEIGHT * distortion

    def _compute_recall(self, likeness: Array, grid: PatchGrid, pool: Array) -> Array:
        """How well the examples' patches are matched inside each box. A part of the object misses some."""
        on_object = likeness[:, self._on_object]
        return np.array(
            [
                on_object[inside].max(axis=0, initial=0).mean()
                for inside in grid.compute_coverage(pool) > FEWSHOT_CONFIG.min_patch_coverage
            ]
        )


def _compute_kernel(cosines: Array) -> Array:
    return np.exp(SHARPNESS * (cosines - 1))


def _propose_blob_boxes(heat: Array, grid: PatchGrid, taught: Array) -> Array:
    """The outlines of the map's blobs, and boxes of the examples' sizes on its peaks."""
    fine = cv2.resize(heat.reshape(grid.shape), None, fx=UPSAMPLING, fy=UPSAMPLING)
    found = []
    for level in BLOB_LEVELS:
        _, labels, shapes, _ = cv2.connectedComponentsWithStats((fine >= level * fine.max()).astype(np.uint8))
        heaviest = shapes[
            1 + np.argsort(-np.bincount(labels.ravel().astype(np.intp), fine.ravel())[1:])[:BLOBS_A_LEVEL]
        ]
        found.append(np.hstack([heaviest[:, :2], heaviest[:, :2] + heaviest[:, 2:4]]) * np.tile(grid.cell_size_px, 2))
    outlines = [blob_boxes / UPSAMPLING for blob_boxes in found]
    peaks = boxes.compute_centers(np.vstack(outlines[-2:]))
    return np.vstack(
        [*outlines, *(np.hstack([peaks - half, peaks + half]) for half in (taught[:, 2:] - taught[:, :2]) / 2)]
    )


def _select_distinct_indices(pool: Array, evidence: Array, least: float) -> list[int]:
    """The best box of each thing. A box inside another is a part of it."""
    areas = boxes.compute_areas(pool)
    is_nested = boxes.compute_intersection_areas(pool, pool) > NESTED_OVERLAP_FRACTION * np.minimum(
        areas, areas[:, None]
    )
    kept: list[int] = []
    for row in np.argsort(-evidence):
        if evidence[row] >= least and not is_nested[row, kept].any():
            kept.append(int(row))
    return kept
