"""Collects additional distinct views of an object after it is taught on a video stream."""

from __future__ import annotations

import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from ctx_perception.common import boxes, images, thread_limits
from ctx_perception.common.lessons import Lesson
from ctx_perception.common.ports import Camera
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.dialogue.handlers.teaching import encode_lesson_image
from ctx_perception.fewshot.context_labels import collect_context_labels
from ctx_perception.scene import Box, Image, Scene


class ViewCollector:
    """Samples views of a lesson's tracked object. The encoders run on a background thread and do not block frames.

    Args:
        box: The taught object's box in `scene`, in pixels.
        scene: The scene of the lesson. It must have a timestamp.
    """

    def __init__(self, lesson: Lesson, box: Box, scene: Scene, camera: Camera) -> None:
        assert scene.stamp is not None
        self.lesson, self.camera = lesson, camera
        self._start_stamp = self._last_attempt_stamp = scene.stamp
        self._thumbnails = [_make_thumbnail(scene.image, box)]
        self._view_count = 0
        self._pending_view: Future[tuple[Lesson, bytes] | None] | None = None
        latest_scene = camera.source.get_scene() or scene
        instances = [scene_object for scene_object in latest_scene.objects if scene_object.label == lesson.word]
        index = (
            0
            if len(instances) == 1
            else boxes.find_best_overlap(box, [instance.box for instance in instances], DIALOGUE_CONFIG.view_track_iou)
        )
        self._track_id = None if index is None else instances[index].track_id

    def process_scene(self, scene: Scene) -> tuple[Lesson, bytes] | None:
        """Return a completed view with its JPEG image, or else None. Starts encoding a view from `scene` when due."""
        if self._pending_view and not self._pending_view.done():
            return None
        completed_future, self._pending_view = self._pending_view, None
        if completed_future and (view := completed_future.result()):
            self._view_count += 1
            return view
        is_collecting = (
            self._view_count < DIALOGUE_CONFIG.max_view_count
            and len(self._thumbnails) <= DIALOGUE_CONFIG.max_view_attempts
            and self._track_id is not None
        )
        min_stamp = self._last_attempt_stamp + DIALOGUE_CONFIG.min_view_interval_s
        max_stamp = self._start_stamp + DIALOGUE_CONFIG.view_collection_duration_s
        if not is_collecting or scene.stamp is None or not min_stamp <= scene.stamp <= max_stamp:
            return None
        tracked_objects = (
            scene_object
            for scene_object in scene.objects
            if scene_object.track_id == self._track_id and scene_object.label == self.lesson.word
        )
        if tracked_object := next(tracked_objects, None):
            thumbnail = _make_thumbnail(scene.image, tracked_object.box)
            correlations = (
                cv2.matchTemplate(thumbnail, previous_thumbnail, cv2.TM_CCOEFF_NORMED)
                for previous_thumbnail in self._thumbnails
            )
            if all(correlation < DIALOGUE_CONFIG.duplicate_view_correlation for correlation in correlations):
                self._thumbnails.append(thumbnail)
                self._last_attempt_stamp = scene.stamp
                executor = ThreadPoolExecutor(1, "view_collection", thread_limits.lower_thread_priority)
                self._pending_view = executor.submit(self._encode_view, scene, tracked_object.box)
                executor.shutdown(wait=False)
        return None

    def _encode_view(self, scene: Scene, box: Box) -> tuple[Lesson, bytes] | None:
        label, context = self.lesson.word, collect_context_labels(box, scene.objects)
        appearance = self.camera.recognizer.collect_view(scene.image, box, context, label)
        if appearance is None:
            return None
        view = replace(
            self.lesson,
            id=uuid.uuid4().hex,
            gathered_for=self.lesson.id,
            normalized_box=boxes.as_box(np.divide(box, scene.size * 2)),
            context=context,
            appearance=appearance,
        )
        return view, encode_lesson_image(scene.image)


def _make_thumbnail(image: Image, box: Box) -> Image:
    size_px = DIALOGUE_CONFIG.view_thumbnail_size_px
    return images.resize_image(boxes.crop_image(image, box), (size_px, size_px))
