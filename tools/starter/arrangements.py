"""Generates relation examples by rejection sampling of box pairs with depths."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.lessons import Measurement
from ctx_perception.grounding.features import geometry
from ctx_perception.grounding.scene_features import SceneFeatures
from ctx_perception.scene import Array, Scene, SceneObject
from tools.starter import IMAGE_HEIGHT, IMAGE_SIZE, IMAGE_WIDTH

CANDIDATE_COUNT, EXAMPLES_PER_WORD = 200_000, 400
FOCAL_LENGTH_PX, LANDMARK_DEPTH_M = 525.0, 1.5


def generate_relation_examples(rng: np.random.Generator) -> Iterator[tuple[str, Measurement]]:
    """Yield at most `EXAMPLES_PER_WORD` unambiguous examples of each relation word."""
    scene_features = SceneFeatures(
        Scene(
            np.zeros((IMAGE_HEIGHT, IMAGE_WIDTH, 3), np.uint8),
            [],
            intrinsics=np.diag([FOCAL_LENGTH_PX, FOCAL_LENGTH_PX, 1]),
        )
    )
    trajectors, landmarks, second_landmarks = (_sample_boxes(rng) for _ in range(3))
    depths = LANDMARK_DEPTH_M * np.exp(rng.normal(0, 0.25, CANDIDATE_COUNT))
    for word, is_example in _apply_relation_rules(trajectors, landmarks, depths).items():
        for index in np.flatnonzero(is_example)[:EXAMPLES_PER_WORD]:
            yield (
                word,
                scene_features.measure_object(
                    _make_object(trajectors[index], depths[index]), _make_object(landmarks[index], LANDMARK_DEPTH_M)
                ),
            )

    (start, end), trajector_sizes = (
        (boxes.compute_centers(box_array) for box_array in (landmarks, second_landmarks)),
        trajectors[:, 2:] - trajectors[:, :2],
    )
    landmark_distance = np.linalg.norm(end - start, axis=1, keepdims=True)
    centers = (
        start
        + rng.uniform(0.25, 0.75, (CANDIDATE_COUNT, 1)) * (end - start)
        + rng.normal(0, 0.06, (CANDIDATE_COUNT, 2)) * landmark_distance
    )
    for index in np.flatnonzero(
        landmark_distance[:, 0]
        > np.sum([boxes.compute_areas(box_array) ** 0.5 for box_array in (trajectors, landmarks, second_landmarks)], 0)
        * 0.6
    )[:EXAMPLES_PER_WORD]:
        between_landmark = geometry.make_between_landmark(
            *(SceneObject(boxes.as_box(box_array[index])) for box_array in (landmarks, second_landmarks))
        )
        trajector_box = boxes.as_box(
            [*(centers[index] - trajector_sizes[index] / 2), *(centers[index] + trajector_sizes[index] / 2)]
        )
        yield "between", scene_features.measure_object(SceneObject(trajector_box), between_landmark)


def _apply_relation_rules(trajectors: Array, landmarks: Array, depths: Array) -> dict[str, Array]:
    """Return, for each word, a mask of the box pairs that are unambiguous examples of it.

    Args:
        depths: The trajectors' depths in meters. Every landmark is at `LANDMARK_DEPTH_M`.
    """
    dx, dy = (boxes.compute_centers(trajectors) - boxes.compute_centers(landmarks)).T
    (landmark_width, landmark_height), (trajector_width, trajector_height) = (
        (box_array[:, 2:] - box_array[:, :2]).T for box_array in (landmarks, trajectors)
    )
    overlap = np.minimum(trajectors[:, 2:], landmarks[:, 2:]) - np.maximum(trajectors[:, :2], landmarks[:, :2])
    landmark_area, trajector_area = boxes.compute_areas(landmarks), boxes.compute_areas(trajectors)
    mean_size, inside_fraction = (
        (np.sqrt(landmark_area) + np.sqrt(trajector_area)) / 2,
        overlap.clip(0).prod(axis=1) / trajector_area,
    )
    gap = np.linalg.norm(overlap.clip(None, 0), axis=1) / mean_size
    depth_offset = (depths - LANDMARK_DEPTH_M) / (mean_size * LANDMARK_DEPTH_M / FOCAL_LENGTH_PX)
    is_same_depth, is_aligned = (
        np.abs(depth_offset) < 1,
        overlap[:, 0] > 0.7 * np.minimum(landmark_width, trajector_width),
    )
    bottom_position = (trajectors[:, 3] - landmarks[:, 1]) / landmark_height
    bottom_offset = 2 * (trajectors[:, 3] - landmarks[:, 3]) / (landmark_height + trajector_height)
    is_on_surface = (inside_fraction > 0.95) & (trajector_area < landmark_area / 8) & (bottom_position < 0.85)
    return {
        "left": (-dx > np.abs(dy))
        & (trajectors[:, 2] < landmarks[:, 0] + 0.3 * np.minimum(landmark_width, trajector_width)),
        "right": (dx > np.abs(dy))
        & (trajectors[:, 0] > landmarks[:, 2] - 0.3 * np.minimum(landmark_width, trajector_width)),
        "above": (-dy > np.abs(dx)) & (bottom_position < 0.2),
        "below": (dy > np.abs(dx)) & (trajectors[:, 1] > landmarks[:, 3] - 0.2 * landmark_height),
        "on": is_same_depth
        & is_aligned
        & (trajector_area < landmark_area)
        & (bottom_position > -0.05)
        & (((bottom_position < 0.75) & (dy < 0)) | is_on_surface),
        "in": is_same_depth & (inside_fraction > 0.85) & (trajector_area > landmark_area / 15),
        "under": is_aligned
        & (dy > 0.3 * landmark_height)
        & (gap < 0.7)
        & (trajectors[:, 1] > landmarks[:, 1])
        & (np.abs(depth_offset) < 2),
        "near": is_same_depth & (gap < 0.8),
        "beside": is_same_depth & (gap < 1.0) & (np.abs(dx) > 2 * np.abs(dy)) & (overlap[:, 0] < 0.2 * mean_size),
        "far from": (gap > 2) & (np.hypot(dx, dy) > IMAGE_WIDTH / 3),
        "in front": (depth_offset < -0.4) & (bottom_offset > 0.15) & (np.abs(dx) < 1.5 * mean_size),
        "behind": (depth_offset > 0.4) & (bottom_offset < -0.15) & (np.abs(dx) < 1.5 * mean_size),
        "middle": (inside_fraction > 0.95) & (np.hypot(dx / landmark_width, dy / landmark_height) < 0.15),
        "with": is_same_depth & (gap < 0.05),
        "bigger than": trajector_area > 1.5 * landmark_area,
        "smaller than": 1.5 * trajector_area < landmark_area,
    }


def _sample_boxes(rng: np.random.Generator) -> Array:
    sizes = np.exp(rng.uniform(np.log(30), np.log(300), (CANDIDATE_COUNT, 1)))
    half_sizes = sizes * np.exp(rng.normal(0, 0.25, (CANDIDATE_COUNT, 1)) * [1, -1]) / 2
    centers = rng.uniform(0.08, 0.92, (CANDIDATE_COUNT, 2)) * IMAGE_SIZE
    return boxes.clip_boxes(np.hstack([centers - half_sizes, centers + half_sizes]), IMAGE_SIZE)


def _make_object(box: Array, depth_m: float) -> SceneObject:
    return SceneObject(boxes.as_box(box), position=(0.0, 0.0, depth_m))
