"""Tracks the objects that a search labeled through subsequent frames, by optical flow and template matching."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ctx_perception.common import boxes
from ctx_perception.common.predictions import LabeledDetection, Prediction
from ctx_perception.fewshot.detector import compute_duplicate_matrix
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.frame import Frame
from ctx_perception.scene import Array, Box, Image
from ctx_perception.tracking.optical_flow import OpticalFlow
from ctx_perception.tracking.template_matching import Template, TemplateMatch


@dataclass(frozen=True, eq=False)
class TemplateTrack:
    """One object that a search labeled. A lost track is still searched for, but is not reported.

    Attributes:
        template: Updated as the object's appearance changes, so it can include an occluder such as a hand.
        original_template: From the image in which the object was labeled. Used to reacquire a lost track.
        distractor_boxes: The other objects in the searched frame. The track is never reacquired at one of these
            boxes, however high the correlation.
        miss_count: Number of consecutive frames without a match.
        was_reacquired: The track was matched outside its local search radius, and no search has confirmed it since.
    """

    box: Box
    prediction: Prediction
    template: Template
    original_template: Template
    distractor_boxes: list[Box]
    miss_count: int = 0
    was_reacquired: bool = False

    @classmethod
    def from_detection(cls, detection: LabeledDetection, frame: Frame, image: Image | None = None) -> TemplateTrack:
        """Return a new track for `detection`, whose box refers to `image` (by default, the image of `frame`)."""
        template = Template(frame.image if image is None else image, detection.box)
        detector_boxes = frame.detections.all_boxes
        ious = boxes.compute_iou_matrix(detector_boxes, [detection.box])[:, 0]
        distractor_boxes = list(map(boxes.as_box, detector_boxes[ious < PIPELINE_CONFIG.confirmation_iou]))
        return cls(detection.box, detection.prediction, template, template, distractor_boxes)

    @property
    def is_visible(self) -> bool:
        """Whether the track was matched in the latest frame."""
        return not self.miss_count

    @property
    def labeled_detection(self) -> LabeledDetection:
        """The current box with the track's prediction."""
        return LabeledDetection(self.box, self.prediction)

    def is_same_object_as(self, detection: LabeledDetection) -> bool:
        """Return whether `detection` duplicates this track."""
        return bool(compute_duplicate_matrix([self.labeled_detection], [detection]).any())

    def has_appearance_changed(self, frame: Frame) -> bool:
        """Return whether the track's box in `frame` no longer matches the original template."""
        match = self.original_template.match_candidate_boxes(frame.image, boxes.as_array([self.box]))
        return match is None or match.correlation < PIPELINE_CONFIG.min_correlation

    def increment_miss_count(self) -> TemplateTrack:
        """Return a copy with one more miss."""
        return replace(self, miss_count=self.miss_count + 1)

    def track_locally(self, frame: Frame, is_steady: bool = False) -> TemplateTrack | None:
        """Return the track moved to its best match near its box in `frame`, or None if the correlation is too low.

        Args:
            is_steady: The box's flow residual is low, so a lower correlation suffices.
        """
        radius = PIPELINE_CONFIG.local_search_radius
        box, correlation = self.template.match_near_box(frame.image, self.box, radius)
        if not frame.has_given_detections and (
            self.template is self.original_template or not frame.detections.is_propagated
        ):
            # A repeatedly updated template can drift onto the background, so the original template has precedence.
            original_match = (
                self.original_template.match_near_box(frame.image, self.box, radius)
                if self.template is not self.original_template
                else TemplateMatch(box, correlation)
            )
            if original_match.correlation >= PIPELINE_CONFIG.min_original_correlation:
                return replace(self, box=original_match.box, template=self.original_template, miss_count=0)
        detector_boxes = frame.detections.all_boxes
        box_index = boxes.find_best_overlap(box, detector_boxes, PIPELINE_CONFIG.association_iou)
        if box_index is not None and correlation >= (
            PIPELINE_CONFIG.min_detected_correlation if self.is_visible else PIPELINE_CONFIG.min_correlation
        ):
            return self._move_to_detector_box(boxes.as_box(detector_boxes[box_index]), frame)
        min_correlation = PIPELINE_CONFIG.min_steady_correlation if is_steady else PIPELINE_CONFIG.min_correlation
        return replace(self, box=box, miss_count=0) if correlation >= min_correlation else None

    def try_reacquire(self, frame: Frame, occupied_boxes: list[Box]) -> TemplateTrack | None:
        """Return the track moved to a match of its original template, or None if there is no match.

        The detector's boxes are tried first, then a wide search around the track's box.

        Args:
            occupied_boxes: Boxes of other tracks, which are excluded as the distractor boxes are.
        """
        detector_boxes, excluded_boxes = frame.detections.all_boxes, [*occupied_boxes, *self.distractor_boxes]
        max_ious = boxes.compute_iou_matrix(detector_boxes, excluded_boxes).max(axis=1, initial=0)
        available_boxes = detector_boxes[max_ious < PIPELINE_CONFIG.association_iou]
        match = self.original_template.match_candidate_boxes(frame.image, available_boxes)
        if match and match.correlation >= PIPELINE_CONFIG.min_correlation:
            return replace(self._move_to_detector_box(match.box, frame), was_reacquired=True)
        box, correlation = self.original_template.match_near_box(
            frame.image, self.box, PIPELINE_CONFIG.reacquisition_search_radius
        )
        if (
            correlation >= PIPELINE_CONFIG.min_original_correlation
            and boxes.find_best_overlap(box, excluded_boxes, PIPELINE_CONFIG.association_iou) is None
        ):
            return replace(self, box=box, template=self.original_template, miss_count=0, was_reacquired=True)
        return None

    def _move_to_detector_box(self, box: Box, frame: Frame) -> TemplateTrack:
        """Return the track at `box` with a new template. A detector box is reliable under rotation and scaling."""
        return replace(self, box=box, template=Template(frame.image, box), miss_count=0)


def advance_tracks(tracks: list[TemplateTrack], frame: Frame, flow: OpticalFlow) -> list[TemplateTrack]:
    """Return `tracks` moved to `frame`, where `flow` ends."""
    track_boxes = [track.box for track in tracks]
    updates = {}
    for track, box, residual in zip(
        tracks, flow.propagate_boxes(track_boxes).tolist(), flow.compute_box_residuals(track_boxes), strict=True
    ):
        if track.is_visible:
            propagated_track = replace(track, box=tuple(box))
            updates[track] = (
                propagated_track
                if frame.detections.is_propagated and residual < PIPELINE_CONFIG.max_propagation_flow_residual
                else propagated_track.track_locally(frame, residual < PIPELINE_CONFIG.max_steady_flow_residual)
            )
        elif track.miss_count < PIPELINE_CONFIG.max_recent_miss_count or not frame.detections.is_propagated:
            updates[track] = track.track_locally(frame)
    return _apply_updates(tracks, updates, frame)


def select_track_to_verify(tracks: list[TemplateTrack], frame: Frame) -> TemplateTrack | None:
    """Return a visible track that was reacquired, or else the least recently classified whose appearance changed."""
    visible_tracks = sorted((track for track in tracks if track.is_visible), key=lambda track: not track.was_reacquired)
    return next(
        (track for track in visible_tracks if track.was_reacquired or track.has_appearance_changed(frame)), None
    )


def propagate_boxes(source_boxes: boxes.Boxes, flows: Sequence[OpticalFlow]) -> Array:
    """Return `source_boxes` propagated through consecutive `flows`, with shape (n, 4)."""
    return functools.reduce(lambda corners, flow: flow.propagate_boxes(corners), flows, boxes.as_array(source_boxes))


def add_tracks(
    new_tracks: list[TemplateTrack], current_tracks: list[TemplateTrack], frame: Frame, flows: Sequence[OpticalFlow]
) -> list[TemplateTrack]:
    """Return `current_tracks` and those of `new_tracks` that duplicate no visible track, located in `frame`.

    Args:
        flows: The flows from the frame of `new_tracks` to `frame`.
    """
    updates: dict[TemplateTrack, TemplateTrack | None] = {track: track for track in current_tracks if track.is_visible}
    tracked_detections, added_tracks = [track.labeled_detection for track in updates], []
    propagated_boxes = propagate_boxes([track.box for track in new_tracks], flows).tolist()
    for track, box in zip(new_tracks, propagated_boxes, strict=True):
        update = replace(track, box=tuple(box)).track_locally(frame) or track.track_locally(frame)
        if not update or not compute_duplicate_matrix([update.labeled_detection], tracked_detections).any():
            updates[track] = update
            added_tracks.append(track)
    return _apply_updates([*current_tracks, *added_tracks], updates, frame)


def merge_search_tracks(
    search_tracks: list[TemplateTrack],
    current_tracks: list[TemplateTrack],
    reevaluated_tracks: list[TemplateTrack],
    frame: Frame,
    flows: Sequence[OpticalFlow],
) -> list[TemplateTrack]:
    """Return the tracks of `frame` after merging the result of a search of an earlier frame.

    A reevaluated track that the search did not confirm is dropped, unless it had been lost only briefly. A confirmed
    track continues from its current position.

    Args:
        search_tracks: A track for each detection of the search, in the searched frame.
        reevaluated_tracks: The tracks that the search classified again, in their state at the searched frame.
        flows: The flows from the searched frame to `frame`.
    """
    current_by_template = {track.original_template: track for track in current_tracks}
    reevaluated_templates = {track.original_template for track in reevaluated_tracks}
    confirmed_tracks, new_tracks, min_iou = [], [], PIPELINE_CONFIG.confirmation_iou
    for search_track in search_tracks:
        same_name_tracks = [
            track
            for track in reevaluated_tracks
            if track.is_visible and track.prediction.name == search_track.prediction.name
        ]
        index = boxes.find_best_overlap(search_track.box, [track.box for track in same_name_tracks], min_iou)
        current_track = None if index is None else current_by_template.get(same_name_tracks[index].original_template)
        # The search's box is the more accurate one, unless the object has moved away from it since.
        if (
            current_track
            and current_track.is_visible
            and boxes.find_best_overlap(search_track.box, [current_track.box], min_iou) is None
        ):
            confirmed_tracks.append(
                replace(
                    current_track,
                    prediction=search_track.prediction,
                    original_template=search_track.original_template,
                    was_reacquired=False,
                )
            )
        else:
            new_tracks.append(search_track)
    detected_names = {track.prediction.name for track in search_tracks}
    occluded_tracks = [
        current_by_template[track.original_template]
        for track in reevaluated_tracks
        if 0 < track.miss_count < PIPELINE_CONFIG.max_miss_count and track.prediction.name not in detected_names
    ]
    unaffected_tracks = [track for track in current_tracks if track.original_template not in reevaluated_templates]
    return add_tracks(new_tracks, [*unaffected_tracks, *confirmed_tracks, *occluded_tracks], frame, flows)


def _apply_updates(
    tracks: list[TemplateTrack], updates: dict[TemplateTrack, TemplateTrack | None], frame: Frame
) -> list[TemplateTrack]:
    """Return `tracks` with `updates` applied, so that each object has at most one visible track.

    Of duplicate updates, that of the track with the fewest misses is accepted, then that with the least displacement.
    On a keyframe, reacquisition is tried for the other keys of `updates`. Every remaining track counts a miss.
    """
    pairs = [(track, update) for track, update in updates.items() if update]
    ious = boxes.compute_iou_matrix([track.box for track, _ in pairs], [update.box for _, update in pairs]).diagonal()
    is_duplicate = compute_duplicate_matrix(*[[update.labeled_detection for _, update in pairs]] * 2)
    accepted_indices: list[int] = []
    for index in sorted(range(len(pairs)), key=lambda index: (pairs[index][0].miss_count, -ious[index])):
        if not is_duplicate[index, accepted_indices].any():
            accepted_indices.append(index)
    accepted = dict(pairs[index] for index in accepted_indices)
    for track in () if frame.detections.is_propagated else updates:
        update = None if track in accepted else track.try_reacquire(frame, [other.box for other in accepted.values()])
        if (
            update
            and not compute_duplicate_matrix(
                [update.labeled_detection], [other.labeled_detection for other in accepted.values()]
            ).any()
        ):
            accepted[track] = update
    return [accepted.get(track) or track.increment_miss_count() for track in tracks]
