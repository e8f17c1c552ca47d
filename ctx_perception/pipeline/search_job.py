"""Defines one search of one frame for the classes of the support set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctx_perception.common import thread_limits
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.fewshot.detector import FewShotDetector, SearchResult
from ctx_perception.fewshot.feature_cache import ImageFeatureCache
from ctx_perception.fewshot.prototype_classifier import PrototypeClassifier
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.frame import Frame
from ctx_perception.pipeline.template_tracks import TemplateTrack
from ctx_perception.scene import Box
from ctx_perception.tracking.optical_flow import OpticalFlow


@dataclass(eq=False)
class SearchJob:
    """A search of a region of interest (ROI) around changed content, or of the full frame.

    Attributes:
        reevaluated_tracks: The tracks that the search classifies again, in their state at `frame`.
        roi: The pending region assigned to this job. None if it only verifies a view that has no pending region.
        is_high_priority: An object has just appeared, so the search uses all cores. Otherwise it uses the processor
            time that frame processing leaves.
        flows: The flows from `frame` to the latest frame.
        consumed_detection_count: Number of the search's partial detections that have been merged into the tracks.
        clock_offset_s: Stream time minus monotonic time. It is measured on the frame after `frame`, because `frame`
            itself may have arrived late.
    """

    frame: Frame
    search: FewShotDetector
    reevaluated_tracks: list[TemplateTrack]
    roi: Box | None
    is_full_frame: bool
    is_high_priority: bool
    flows: list[OpticalFlow] = field(default_factory=list)
    consumed_detection_count: int = 0
    clock_offset_s: float | None = None

    def __post_init__(self) -> None:
        objects, negative_labels = self.frame.detections.objects, self.search.classifier.negative_labels
        self._required_boxes = [
            detection.box
            for detection in objects
            if self.is_full_frame or normalize_text(detection.label or "") in negative_labels
        ]

    @property
    def core_fraction(self) -> float:
        """The fraction of the cores that the job is charged for while it runs."""
        return 1.0 if self.is_high_priority else PIPELINE_CONFIG.low_priority_core_fraction

    def truncate_search(self) -> None:
        """Lower the crop limit of a full-frame search whose frame is out of date."""
        self.is_full_frame, self.search.max_crop_count = False, PIPELINE_CONFIG.truncated_crop_count

    def run_search(self) -> SearchResult:
        """Run the search on the calling thread. If the caller supplied the detections, only those are classified."""
        detections = self.frame.detections
        with thread_limits.limit_blas_threads:
            if self.frame.has_given_detections:
                return self.search.classify_given_objects()
            return self.search.detect_objects(detections.raw_boxes, detections.raw_scores, self._required_boxes)


def create_search(
    feature_cache: ImageFeatureCache,
    frame: Frame,
    classifier: PrototypeClassifier,
    tracks: Sequence[TemplateTrack],
    reevaluated_tracks: Sequence[TemplateTrack],
    is_full_frame: bool,
) -> FewShotDetector:
    """Return a few-shot detector for one search of `frame`.

    Args:
        tracks: All current tracks. The search skips the visible ones that are not in `reevaluated_tracks`.
        reevaluated_tracks: The tracks to classify again. Each retains its name at a lower similarity threshold,
            unless it was reacquired, in which case it must qualify as a new detection does.
    """
    objects = frame.detections.objects
    object_boxes = {detection.box for detection in objects}
    name_by_tracked_box: dict[Box, str | None] = {
        track.box: None if track.was_reacquired else track.prediction.name
        for track in reevaluated_tracks
        if track.is_visible and (not frame.has_given_detections or track.box in object_boxes)
    }
    known_detections = [
        track.labeled_detection for track in tracks if track.is_visible and track not in reevaluated_tracks
    ]
    max_crop_count, max_class_count = (
        (PIPELINE_CONFIG.full_frame_crop_count, PIPELINE_CONFIG.full_frame_class_count)
        if is_full_frame
        else (PIPELINE_CONFIG.roi_crop_count, PIPELINE_CONFIG.roi_class_count)
    )
    return FewShotDetector(
        feature_cache, classifier, objects, name_by_tracked_box, known_detections, max_crop_count, max_class_count
    )
