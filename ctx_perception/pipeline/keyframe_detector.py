"""Runs the detector on the keyframes of a stream, and propagates its boxes through the other frames."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.detection.detections import Detections, Detector
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.scene import Image, SceneObject
from ctx_perception.tracking.optical_flow import OpticalFlow
from ctx_perception.tracking.thumbnail import Thumbnail


class _Keyframe(NamedTuple):
    thumbnail: Thumbnail
    stamp: float
    detections: Detections


class KeyframeDetector:
    """Selects keyframes, and runs the INT8 detector on a moving view and the FP32 detector on a static view or image.

    Attributes:
        run_count: Number of frames on which either detector has run.
    """

    def __init__(self, detector: Detector) -> None:
        self.fp32_detector, self.run_count = detector, 0
        self._keyframe: _Keyframe | None = None
        self._latest_detections, self._unconfirmed_objects = Detections([]), list[SceneObject]()
        self._accumulated_residuals, self._is_prefetched = np.zeros(0), False

    @property
    def int8_detector(self) -> Detector:
        """The streaming variant of `fp32_detector`, which uses the FP32 network where no INT8 network exists."""
        return self.fp32_detector.streaming_detector

    def __call__(self, image: Image, thumbnail: Thumbnail, stamp: float | None, flow: OpticalFlow | None) -> Detections:
        """Return the detections in `image`, either computed or propagated from the last keyframe.

        Args:
            flow: Flow from the frame of the previous call to this frame. None forces a keyframe.
        """
        is_prefetched, self._is_prefetched = self._is_prefetched, False
        if flow is None or stamp is None or self._keyframe is None:
            return self._run_detector(image, thumbnail, stamp, is_moving=False)
        if is_moving := not thumbnail.is_similar_to(self._keyframe.thumbnail):
            self._accumulated_residuals += flow.compute_box_residuals(
                [detection.box for detection in self._latest_detections.objects]
            )
            self._latest_detections = self._latest_detections.propagate_boxes(flow.propagate_boxes)
            if self._unconfirmed_objects:
                unconfirmed = Detections(self._unconfirmed_objects)
                self._unconfirmed_objects = unconfirmed.propagate_boxes(flow.propagate_boxes).objects
        else:
            self._latest_detections = self._keyframe.detections
        needs_keyframe = self._needs_keyframe(stamp, is_moving, PIPELINE_CONFIG.max_accumulated_flow_residual)
        if needs_keyframe or (is_moving and flow.abrupt_change_box):
            return self._run_detector(image, thumbnail, stamp, is_moving)
        return replace(self._latest_detections, is_propagated=not is_prefetched)

    def prefetch_detections(self, image: Image, thumbnail: Thumbnail, stamp: float, period_s: float) -> None:
        """Run the detector on the frame of the previous call, if the next frame is predicted to need a keyframe.

        Args:
            period_s: Expected time until the next frame.
        """
        keyframe = self._keyframe
        if keyframe and keyframe.stamp < stamp and period_s < PIPELINE_CONFIG.max_moving_keyframe_interval_s / 2:
            is_moving = not thumbnail.is_similar_to(keyframe.thumbnail)
            age_s, next_age_s = stamp - keyframe.stamp, stamp + period_s - keyframe.stamp
            max_flow_residual = PIPELINE_CONFIG.max_accumulated_flow_residual * age_s / next_age_s
            if self._needs_keyframe(stamp + period_s, is_moving, max_flow_residual):
                self._run_detector(image, thumbnail, stamp, is_moving)
                self._is_prefetched = True

    def clear_keyframe(self) -> None:
        """Discard the last keyframe, so that the next call runs the detector."""
        self._keyframe = None

    def _needs_keyframe(self, stamp: float, is_moving: bool, max_flow_residual: float) -> bool:
        """Return whether the detector must run on the frame at `stamp`.

        Args:
            max_flow_residual: Limit on a box's flow residual, summed since the last keyframe.
        """
        assert self._keyframe
        is_expired = stamp - self._keyframe.stamp > (
            PIPELINE_CONFIG.max_moving_keyframe_interval_s
            if is_moving or self._unconfirmed_objects
            else PIPELINE_CONFIG.max_static_keyframe_interval_s
        )
        return is_expired or (is_moving and float(self._accumulated_residuals.max(initial=0)) > max_flow_residual)

    def _run_detector(self, image: Image, thumbnail: Thumbnail, stamp: float | None, is_moving: bool) -> Detections:
        """Make `image` the keyframe. In a moving view, new low-confidence objects are demoted to candidates."""
        detections = (self.int8_detector if is_moving else self.fp32_detector)(image)
        previous_objects = [*self._latest_detections.objects, *self._unconfirmed_objects]
        self.run_count += 1
        min_confident_score = self.fp32_detector.confidence + PIPELINE_CONFIG.low_confidence_margin
        unconfirmed = self._unconfirmed_objects = [
            detection
            for detection in detections.objects
            if detection.score < min_confident_score and is_moving and not _has_match(detection, previous_objects)
        ]
        if unconfirmed:
            demoted = [SceneObject(detection.box, score=detection.score) for detection in unconfirmed]
            detections = replace(
                detections,
                objects=[detection for detection in detections.objects if detection not in unconfirmed],
                candidates=demoted + detections.candidates,
            )
        self._keyframe = None if stamp is None else _Keyframe(thumbnail, stamp, detections)
        self._latest_detections, self._accumulated_residuals = detections, np.zeros(len(detections.objects))
        return detections


def _has_match(detection: SceneObject, previous_objects: list[SceneObject]) -> bool:
    same_label_boxes = [previous.box for previous in previous_objects if previous.label == detection.label]
    return boxes.find_best_overlap(detection.box, same_label_boxes, PIPELINE_CONFIG.keyframe_match_iou) is not None
