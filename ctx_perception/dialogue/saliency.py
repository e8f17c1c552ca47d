"""Ranks the referents of "this" when there is no box or click. Held, new and central objects rank highest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.scene import Array, Box, Image, Scene, SceneObject

BACKGROUND_CLASSES = ("person", "dining table")
"""Classes that hold or support the object being shown."""
NON_HANDHELD_CLASSES = ("tie", "chair", "couch", "bench", "bed", "bicycle", "motorcycle", "horse")

ChangeMasks = list[tuple[Scene, Array]]
"""Previous scenes, each with the downscaled binary mask of the pixels that have changed since."""


class SalientObject(NamedTuple):
    """A salient object, and the cue that made it so, as a phrase that follows "the object" in a reply."""

    scene_object: SceneObject
    cue: str = ""


def find_most_salient(
    scene: Scene, candidates: list[SceneObject], previous_scenes: Sequence[Scene]
) -> list[SalientObject]:
    """Return the most salient object and those nearly tied with it, in descending order of saliency.

    Args:
        candidates: The objects to rank. If empty, they are collected from the scene, which may yield none.
        previous_scenes: Earlier scenes of the same stream, for the detection of new objects.
    """
    change_masks = [
        (previous_scene, mask)
        for previous_scene in previous_scenes
        if (mask := _compute_change_mask(previous_scene.image, scene.image)) is not None
    ]
    candidates = candidates or _collect_candidates(scene, change_masks)
    if not candidates:
        return []
    candidate_boxes = [candidate.box for candidate in candidates]
    center_offsets = boxes.compute_centers(candidate_boxes) / scene.size - 0.5
    area_ratios = boxes.compute_areas(candidate_boxes) / np.prod(scene.size)
    offset_penalties = 1 + (center_offsets**2).sum(axis=1) / DIALOGUE_CONFIG.center_bias_width**2
    saliencies = (area_ratios * [candidate.score for candidate in candidates]) ** 0.25 / offset_penalties
    is_distinct = np.array([not _is_part_of_person(candidate, scene) for candidate in candidates])
    is_held = is_distinct & [_is_held(candidate, scene) for candidate in candidates]
    is_new = is_distinct & [_is_new(candidate, scene, change_masks) for candidate in candidates]
    held_gains = np.where(is_held, DIALOGUE_CONFIG.held_object_gain, 1)
    saliencies *= held_gains * np.where(is_new, DIALOGUE_CONFIG.new_object_gain, 1)
    cues = np.where(is_held, "held up", np.where(is_new, "that just appeared", ""))
    return [
        SalientObject(candidates[index], str(cues[index]))
        for index in np.argsort(-saliencies)
        if saliencies[index] * DIALOGUE_CONFIG.saliency_ambiguity_ratio >= saliencies.max()
    ]


def _collect_candidates(scene: Scene, change_masks: ChangeMasks) -> list[SceneObject]:
    """Return the foreground detections, plus the proposals and changed regions that are separate objects.

    The object being taught often has no label, or even no detection. A proposal that is nested with an accepted
    candidate is treated as a part of the same object, unless only the proposal is new.
    """
    candidates = [scene_object for scene_object in scene.objects if not _is_background(scene_object, scene)]
    person_boxes = _list_person_boxes(scene)
    new_regions = (
        region for previous_scene, mask in change_masks for region in _find_new_regions(previous_scene, scene, mask)
    )
    for proposal in [*scene.candidates, *new_regions]:
        candidate_boxes = [candidate.box for candidate in candidates]
        intersection_areas = boxes.compute_intersection_areas([proposal.box], candidate_boxes)
        smaller_areas = np.minimum(boxes.compute_areas([proposal.box]), boxes.compute_areas(candidate_boxes))
        is_nested = intersection_areas > DIALOGUE_CONFIG.nested_area_ratio * smaller_areas
        is_exclusively_new = _is_new(proposal, scene, change_masks) and not any(
            _is_new(candidates[index], scene, change_masks) for index in np.flatnonzero(is_nested)
        )
        is_person = (
            boxes.find_best_overlap(proposal.box, person_boxes, DIALOGUE_CONFIG.person_duplicate_iou) is not None
        )
        if (is_exclusively_new or not is_nested.any()) and not is_person and not _is_background(proposal, scene):
            candidates.append(proposal)
    return candidates or scene.objects


def _list_person_boxes(scene: Scene) -> list[Box]:
    return [scene_object.box for scene_object in scene.objects if scene_object.base_label == "person"]


def _is_background(scene_object: SceneObject, scene: Scene) -> bool:
    uncovered_width = scene_object.box[0] + scene.size[0] - scene_object.box[2]
    spans_image = uncovered_width < DIALOGUE_CONFIG.background_margin_ratio * scene.size[0]
    return spans_image or scene_object.base_label in BACKGROUND_CLASSES


def _is_part_of_person(scene_object: SceneObject, scene: Scene) -> bool:
    """Return whether the object is a low-confidence box on a person. Most of those are a face, a hand or clothing."""
    intersection_areas = boxes.compute_intersection_areas([scene_object.box], _list_person_boxes(scene))
    return scene_object.score <= DIALOGUE_CONFIG.low_confidence_score and bool(
        (intersection_areas > DIALOGUE_CONFIG.nested_area_ratio * boxes.compute_areas([scene_object.box])).any()
    )


def _is_held(scene_object: SceneObject, scene: Scene) -> bool:
    """Return whether the object is held up.

    With depth, it must be much nearer than its neighborhood. Without, it must be small and over a person's upper body.
    """
    if scene_object.base_label in (*NON_HANDHELD_CLASSES, *BACKGROUND_CLASSES):
        return False
    if scene_object.position and scene.depth is not None:
        neighborhood = boxes.expand_box(scene_object.box, DIALOGUE_CONFIG.depth_neighborhood_margin_ratio)
        depths = scene.depth[boxes.to_slices(neighborhood, scene.depth.shape)]
        depths = depths[np.isfinite(depths) & (depths > 0)]
        return bool(depths.size and scene_object.position[2] < DIALOGUE_CONFIG.max_held_depth_ratio * np.median(depths))
    (x, y), area = boxes.compute_centers([scene_object.box])[0], boxes.compute_areas([scene_object.box])[0]
    holder_boxes = (boxes.expand_box(box, DIALOGUE_CONFIG.holder_margin_ratio) for box in _list_person_boxes(scene))
    return any(
        x1 < x < x2 and y1 < y < (y2 if y2 >= scene.size[1] else (y1 + 2 * y2) / 3) and 3 * area < (x2 - x1) * (y2 - y1)
        for x1, y1, x2, y2 in holder_boxes
    )


def _resize_to_mask(image: Image) -> Image:
    return images.resize_image(image, images.compute_scaled_size(image.shape, DIALOGUE_CONFIG.change_mask_size_px))


def _compute_change_mask(previous_image: Image, image: Image) -> Array | None:
    """Return a downscaled binary mask of the changed pixels, or None if the sizes differ or the camera has moved."""
    if previous_image.shape != image.shape:
        return None
    difference = cv2.absdiff(_resize_to_mask(previous_image), _resize_to_mask(image)).max(axis=2)
    is_changed = difference > DIALOGUE_CONFIG.change_intensity_threshold
    return (
        cv2.morphologyEx(is_changed.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2)))
        if is_changed.mean() < DIALOGUE_CONFIG.camera_motion_change_ratio
        else None
    )


def _is_new(scene_object: SceneObject, scene: Scene, change_masks: ChangeMasks) -> bool:
    return any(
        mask[boxes.to_slices(np.multiply(scene_object.box, mask.shape[1] / scene.size[0]), mask.shape)].mean()
        >= DIALOGUE_CONFIG.min_new_object_change_ratio
        for _, mask in change_masks
    )


def _find_new_regions(previous_scene: Scene, scene: Scene, change_mask: Array) -> list[SceneObject]:
    """Return the changed regions whose contrast with their border has increased. An object has left the others."""
    closed_mask = cv2.morphologyEx(change_mask, cv2.MORPH_CLOSE, np.ones((3, 3)))
    _, component_labels, component_stats, _ = cv2.connectedComponentsWithStats(closed_mask)
    regions = []
    for label, (x, y, width, height, area) in enumerate(component_stats[1:], 1):
        if area >= DIALOGUE_CONFIG.min_changed_region_area_ratio * change_mask.size:
            region_mask = component_labels == label
            border_mask = cv2.dilate(region_mask.astype(np.uint8), np.ones((5, 5))).astype(bool) & ~region_mask
            previous_contrast, contrast = (
                np.abs(image[region_mask] - image[border_mask].mean(axis=0)).mean()
                for image in map(_resize_to_mask, (previous_scene.image, scene.image))
            )
            if contrast > previous_contrast:
                corners = np.multiply([x, y, x + width, y + height], scene.size[0] / change_mask.shape[1])
                box = boxes.as_box(boxes.clip_boxes([corners], scene.size)[0])
                regions.append(SceneObject(box, score=DIALOGUE_CONFIG.low_confidence_score))
    return regions
