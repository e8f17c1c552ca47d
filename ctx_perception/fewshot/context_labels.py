"""Derives the context of a box: the detector's labels for the other objects in the image."""

from __future__ import annotations

from collections.abc import Sequence

from ctx_perception.common import boxes
from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.scene import Box, SceneObject


def collect_context_labels(box: Box, objects: Sequence[SceneObject]) -> tuple[str, ...]:
    """Return the sorted, distinct detector labels of `objects`, excluding the object in `box`."""
    ious = boxes.compute_iou_matrix([box], [scene_object.box for scene_object in objects])[0]
    labels = (
        scene_object.base_label
        for scene_object, iou in zip(objects, ious, strict=True)
        if iou < FEWSHOT_CONFIG.max_context_iou
    )
    return tuple(sorted({label for label in labels if label}))
