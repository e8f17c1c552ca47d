"""Assigns persistent track ids to objects with Norfair's Kalman tracker."""

from __future__ import annotations

from dataclasses import replace

import norfair
import numpy as np

from ctx_perception.common import boxes
from ctx_perception.scene import SceneObject
from ctx_perception.tracking.config import TRACKING_CONFIG


class MultiObjectTracker:
    """Assigns ids only. Boxes are not smoothed, and a track without a detection in a frame is not reported."""

    def __init__(self) -> None:
        self._tracker = norfair.Tracker(
            "iou",
            1 - TRACKING_CONFIG.min_association_iou,
            hit_counter_max=TRACKING_CONFIG.max_missed_frame_count,
            initialization_delay=0,
            past_detections_length=0,
        )
        self._last_objects: list[SceneObject] = []
        """The objects of the last frame on which the Kalman filters ran."""

    def update_tracks(self, objects: list[SceneObject], is_propagated: bool = False) -> list[SceneObject]:
        """Return `objects`, in order, with their track ids.

        Args:
            is_propagated: The boxes were propagated from an earlier frame, so the filter update may be skipped.
        """
        if is_propagated and len(objects) == len(self._last_objects):
            ious = boxes.compute_iou_matrix(
                *([scene_object.box for scene_object in group] for group in (objects, self._last_objects))
            ).diagonal()
            if (ious >= TRACKING_CONFIG.min_static_iou).all():
                return [
                    replace(scene_object, track_id=previous.track_id)
                    for scene_object, previous in zip(objects, self._last_objects, strict=True)
                ]
        self._tracker.tracked_objects = [track for track in self._tracker.tracked_objects if not _is_degenerate(track)]
        frame_token = object()
        detections = [
            norfair.Detection(np.reshape(scene_object.box, (2, 2)), data=(frame_token, index))
            for index, scene_object in enumerate(objects)
        ]
        track_ids = {track.last_detection.data: track.id for track in self._tracker.update(detections)}
        self._last_objects = [
            replace(scene_object, track_id=track_ids[frame_token, index]) for index, scene_object in enumerate(objects)
        ]
        return list(self._last_objects)

    def reset_tracks(self) -> None:
        """Delete all tracks. Their ids are not reused."""
        self._tracker.tracked_objects.clear()
        self._last_objects = []


def _is_degenerate(track: norfair.TrackedObject) -> bool:
    """Return whether the track's next predicted box has no area.

    An unmatched track keeps shrinking, and Norfair logs a warning on every frame once its box is inverted.
    """
    top_left, bottom_right = track.estimate + track.estimate_velocity
    return bool((bottom_right <= top_left).any())
