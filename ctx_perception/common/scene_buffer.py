"""Buffers recent scenes, so that a sentence is evaluated on the scene at the time when it was spoken."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ctx_perception.common.config import COMMON_CONFIG
from ctx_perception.common.ports import SceneSource
from ctx_perception.scene import Image, Scene


class PreviousFrame(NamedTuple):
    """An image captured `interval_s` seconds before the current frame."""

    image: Image
    interval_s: float


class SceneBuffer:
    """Scenes of the last `duration_s` seconds. Thread-safe for one writer and any number of readers."""

    def __init__(self, duration_s: float = COMMON_CONFIG.buffer_duration_s) -> None:
        self._duration_s = duration_s
        self._scenes: list[Scene] = []

    def add_scene(self, scene: Scene) -> None:
        """Append `scene` and evict old scenes. A missing or decreasing stamp resets the buffer."""
        latest_scene = self.find_scene_at(None)
        if (
            scene.stamp is None
            or latest_scene is None
            or latest_scene.stamp is None
            or scene.stamp < latest_scene.stamp
        ):
            self._scenes = [scene]
            return
        scenes = [
            buffered
            for buffered in self._scenes
            if buffered.stamp is not None and 0 < scene.stamp - buffered.stamp <= self._duration_s
        ]
        scenes.append(scene)
        scene_bytes = scene.image.nbytes + (0 if scene.depth is None else scene.depth.nbytes)
        while len(scenes) > max(COMMON_CONFIG.max_buffer_bytes // scene_bytes, COMMON_CONFIG.min_buffered_scene_count):
            # Evict where the stamps are densest, so that large frames still cover the whole duration.
            stamps = np.array([buffered.stamp for buffered in scenes])
            del scenes[1 + int((stamps[2:] - stamps[:-2]).argmin())]
        self._scenes = scenes

    def find_scene_at(self, stamp: float | None) -> Scene | None:
        """Return the scene nearest to `stamp`, or the latest scene if `stamp` or that scene's stamp is None.

        Returns None if the buffer is empty or no scene is within `max_stamp_difference_s` of `stamp`.
        """
        scenes = self._scenes
        if not scenes or stamp is None or scenes[-1].stamp is None:
            return scenes[-1] if scenes else None
        offsets_s = np.abs(np.array([scene.stamp for scene in scenes]) - stamp)
        return scenes[int(offsets_s.argmin())] if offsets_s.min() <= COMMON_CONFIG.max_stamp_difference_s else None


def find_flow_reference_frame(source: SceneSource, scene: Scene) -> PreviousFrame | None:
    """Return an earlier frame of the stream of `scene` to measure motion against, or None if there is none."""
    if scene.stamp is None:
        return None
    for offset_s in COMMON_CONFIG.flow_lookback_offsets_s:
        earlier = source.get_scene(scene.stamp - offset_s)
        age_s = scene.stamp - earlier.stamp if earlier and earlier.stamp is not None else 0
        is_usable_age = 0 < age_s <= COMMON_CONFIG.flow_lookback_offsets_s[-1]
        if earlier and is_usable_age and earlier.image.shape == scene.image.shape:
            return PreviousFrame(earlier.image, age_s)
    return None
