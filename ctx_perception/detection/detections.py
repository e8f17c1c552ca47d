"""Defines the detector interface and its output: labeled objects, and low-confidence boxes of unlabeled objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.detection.config import DETECTION_CONFIG
from ctx_perception.scene import Array, Box, Image, SceneObject


@dataclass(frozen=True, eq=False)
class Detections:
    """A detector's output for one image.

    Attributes:
        objects: The labeled detections at or above the confidence threshold.
        candidates: The highest-scoring unlabeled boxes that are distinct from `objects`.
        raw_boxes: (n, 4) proposals of any class and confidence, in descending order of `raw_scores`.
        is_propagated: The boxes were detected in an earlier frame.
    """

    objects: list[SceneObject]
    candidates: list[SceneObject] = field(default_factory=list)
    raw_boxes: Array = field(default_factory=lambda: np.empty((0, 4)))
    raw_scores: Array = field(default_factory=lambda: np.empty(0))
    is_propagated: bool = False

    @cached_property
    def all_boxes(self) -> Array:
        """The boxes of `objects`, then those of `candidates`."""
        return boxes.as_array([detection.box for detection in [*self.objects, *self.candidates]])

    def propagate_boxes(self, transform: Callable[[Array], Array]) -> Detections:
        """Return a propagated copy, with `transform` applied to the (n, 4) array of all boxes and proposals."""
        box_count, corners = len(self.all_boxes), transform(np.vstack([self.all_boxes, self.raw_boxes]))
        pairs = zip([*self.objects, *self.candidates], corners[:box_count].tolist(), strict=True)
        moved, object_count = [replace(detection, box=tuple(box)) for detection, box in pairs], len(self.objects)
        return Detections(
            moved[:object_count], moved[object_count:], corners[box_count:], self.raw_scores, is_propagated=True
        )


class Detector(Protocol):
    """A closed-set object detector.

    Attributes:
        classes: The labels that it can output.
        confidence: Minimum score of a labeled object.
    """

    classes: frozenset[str]
    confidence: float

    @property
    def streaming_detector(self) -> Detector:
        """This detector, or a faster variant with nearly the same accuracy."""

    def warm_up(self) -> None:
        """Perform the initialization that the first call would otherwise perform."""

    def __call__(self, image: Image) -> Detections:
        """Return the detections in a BGR image."""


def postprocess_detections(
    corners: Array,
    scores: Array,
    labels: Sequence[str | None],
    class_indices: Array,
    *,
    image_size: tuple[int, int],
    confidence: float,
    compute_mask: Callable[[int, Box], Array] | None = None,
) -> Detections:
    """Return the detections in a network's n output rows, after thresholding, clipping and NMS.

    Args:
        corners: (n, 4) boxes in image pixels.
        labels: The label of each class. A class whose label is None yields only unlabeled boxes.
        class_indices: (n,) indices into `labels`.
        image_size: Width and height in pixels.
        confidence: Minimum score of a labeled object.
        compute_mask: Returns the mask for a row index and its clipped box.
    """
    rows = np.flatnonzero(scores >= DETECTION_CONFIG.min_proposal_score)
    rows = rows[np.argsort(-scores[rows])[: DETECTION_CONFIG.max_proposal_count]]
    proposals = boxes.clip_boxes(corners[rows], image_size)
    is_valid = (proposals[:, 2:] - proposals[:, :2]).min(axis=1) >= DETECTION_CONFIG.min_box_size_px
    rows, proposals = rows[is_valid], proposals[is_valid]

    confident_count = int((scores[rows] >= confidence).sum())
    objects = []
    for index in boxes.apply_nms(proposals[:confident_count], scores[rows[:confident_count]], DETECTION_CONFIG.nms_iou):
        row, box = rows[index], boxes.as_box(proposals[index])
        if label := labels[int(class_indices[row])]:
            mask = compute_mask(row, box) if compute_mask else None
            objects.append(SceneObject(box, label, label, float(scores[row]), mask=mask))
    return Detections(objects, _select_candidates(proposals, scores[rows], objects), proposals, scores[rows])


def _select_candidates(proposals: Array, scores: Array, objects: list[SceneObject]) -> list[SceneObject]:
    indices = np.flatnonzero(scores >= DETECTION_CONFIG.min_candidate_score)
    ious = boxes.compute_iou_matrix(proposals[indices], [detection.box for detection in objects])
    indices = indices[ious.max(axis=1, initial=0) <= DETECTION_CONFIG.max_candidate_object_iou]
    indices = indices[boxes.apply_nms(proposals[indices], scores[indices], DETECTION_CONFIG.candidate_nms_iou)]
    return [
        SceneObject(boxes.as_box(proposals[index]), score=float(scores[index]))
        for index in indices[: DETECTION_CONFIG.max_candidate_count]
    ]
