"""Propagates few-shot search results to the latest frame, and applies them to its detections."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from ctx_perception.common import boxes
from ctx_perception.common.predictions import LabeledDetection, Prediction
from ctx_perception.fewshot.detector import SearchResult
from ctx_perception.pipeline import template_tracks
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.frame import Frame
from ctx_perception.pipeline.search_job import SearchJob
from ctx_perception.pipeline.template_tracks import TemplateTrack
from ctx_perception.scene import Image, SceneObject
from ctx_perception.tracking.optical_flow import OpticalFlow
from ctx_perception.tracking.thumbnail import Thumbnail


class LabelPropagator:
    """Holds the accumulated search results, in the coordinates of the latest frame.

    Attributes:
        tracks: One for each box to which a search assigned a name or a rejected label. Of the other classified
            boxes, only the guesses are retained.
        flows: The most recent flows, oldest first. The caller appends to it.
    """

    def __init__(self) -> None:
        self.tracks: list[TemplateTrack] = []
        self._unlabeled_boxes, self._unlabeled_predictions = boxes.as_array([]), list[Prediction]()
        self.flows: deque[OpticalFlow] = deque(maxlen=PIPELINE_CONFIG.flow_history_length)

    @property
    def visible_tracks(self) -> list[TemplateTrack]:
        """The tracks that were matched in the latest frame."""
        return [track for track in self.tracks if track.is_visible]

    def advance_tracks(self, frame: Frame, flow: OpticalFlow, is_search_current: bool) -> None:
        """Move the tracks and the unlabeled boxes to `frame`.

        Args:
            is_search_current: `frame` has the content of the last fully searched frame, so tracks are updated
                only if any is lost.
        """
        if not is_search_current or not all(track.is_visible for track in self.tracks):
            self.tracks = template_tracks.advance_tracks(self.tracks, frame, flow)
        if not is_search_current:
            self._unlabeled_boxes = flow.propagate_boxes(self._unlabeled_boxes)

    def merge_search_result(self, result: SearchResult, job: SearchJob, frame: Frame) -> None:
        """Merge the final `result` of `job` into the tracks of `frame`, which may be later than the job's frame."""
        self._merge_unlabeled_detections(result, job)
        labeled_boxes = [detection.box for detection in result.labeled_detections]
        rejections = [
            detection
            for detection in result.unlabeled_detections
            if detection.prediction.rejected_labels
            and boxes.find_best_overlap(detection.box, labeled_boxes, PIPELINE_CONFIG.association_iou) is None
        ]
        new_tracks = [
            TemplateTrack.from_detection(detection, job.frame)
            for detection in [*result.labeled_detections, *rejections]
        ]
        self.tracks = (
            new_tracks
            if frame is job.frame
            else template_tracks.merge_search_tracks(new_tracks, self.tracks, job.reevaluated_tracks, frame, job.flows)
        )

    def merge_early_detections(self, job: SearchJob, frame: Frame) -> None:
        """Start tracks for the partial detections that the running `job` has produced since the previous call."""
        if new_tracks := [
            TemplateTrack.from_detection(detection, job.frame)
            for detection in job.search.partial_detections[job.consumed_detection_count :]
        ]:
            job.consumed_detection_count += len(new_tracks)
            job.reevaluated_tracks += new_tracks
            self.tracks = template_tracks.add_tracks(new_tracks, self.tracks, frame, job.flows)

    def add_lesson_track(self, detection: LabeledDetection, image: Image, frame: Frame) -> None:
        """Start a track in `frame` for a lesson's `detection`, whose box refers to `image`."""
        if image.shape == frame.image.shape:
            thumbnail = Thumbnail(image)
            start_index = max(
                (index for index, flow in enumerate(self.flows) if flow.has_source_thumbnail(thumbnail)), default=None
            )
            flows = (
                []
                if start_index is None or thumbnail.is_similar_to(frame.thumbnail)
                else list(self.flows)[start_index:]
            )
            self.tracks = template_tracks.add_tracks(
                [TemplateTrack.from_detection(detection, frame, image)], self.tracks, frame, flows
            )

    def apply_labels(self, frame: Frame) -> list[SceneObject]:
        """Return the frame's detections with their taught names, followed by the taught objects that match none."""
        objects, min_iou = list(frame.detections.objects), PIPELINE_CONFIG.association_iou
        object_boxes = [detection.box for detection in objects]
        for index, unlabeled_index in enumerate(boxes.find_best_overlaps(object_boxes, self._unlabeled_boxes, min_iou)):
            if unlabeled_index is not None:
                objects[index] = self._unlabeled_predictions[unlabeled_index].apply_to_object(objects[index])
        visible_tracks = self.visible_tracks
        object_indices = boxes.find_best_overlaps([track.box for track in visible_tracks], object_boxes, min_iou)
        for track, object_index in zip(visible_tracks, object_indices, strict=True):
            if object_index is not None and not objects[object_index].taught:
                objects[object_index] = track.prediction.apply_to_object(objects[object_index])
            elif object_index is None and track.prediction.name and not frame.has_given_detections:
                objects.append(track.prediction.apply_to_object(SceneObject(track.box)))
        return objects

    def _merge_unlabeled_detections(self, result: SearchResult, job: SearchJob) -> None:
        """Replace the unlabeled boxes. After an ROI search, previous boxes that match no new box are retained."""
        new_boxes = template_tracks.propagate_boxes([box for box, _ in result.unlabeled_detections], job.flows)
        predictions = [
            replace(prediction, rejected_labels=frozenset()) for _, prediction in result.unlabeled_detections
        ]
        if not job.is_full_frame:
            matches = boxes.find_best_overlaps(self._unlabeled_boxes, new_boxes, PIPELINE_CONFIG.association_iou)
            unmatched_indices = [index for index, match in enumerate(matches) if match is None]
            retained_indices = unmatched_indices[: len(job.frame.detections.objects)]
            new_boxes = boxes.as_array([*new_boxes, *self._unlabeled_boxes[retained_indices]])
            predictions += [self._unlabeled_predictions[index] for index in retained_indices]
        self._unlabeled_boxes, self._unlabeled_predictions = new_boxes, predictions
