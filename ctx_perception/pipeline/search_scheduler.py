"""Schedules when and in which region to search for the classes of the support set."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ctx_perception.common import boxes
from ctx_perception.common.support_set import Example, SupportSet
from ctx_perception.fewshot.detector import SearchResult
from ctx_perception.fewshot.feature_cache import ImageFeatureCache
from ctx_perception.pipeline import template_tracks
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.frame import Frame
from ctx_perception.pipeline.label_propagation import LabelPropagator
from ctx_perception.pipeline.search_executor import SearchExecutor
from ctx_perception.pipeline.search_job import SearchJob, create_search
from ctx_perception.pipeline.search_priority_map import SearchPriorityMap
from ctx_perception.pipeline.support_index import SupportIndex
from ctx_perception.pipeline.template_tracks import TemplateTrack
from ctx_perception.scene import Box
from ctx_perception.tracking.optical_flow import OpticalFlow


class SearchScheduler:
    """Schedules ROI searches of changed regions, and full-frame searches of static views.

    Attributes:
        label_propagator: Holds the results of the searches.
    """

    def __init__(self, support_index: SupportIndex, executor: SearchExecutor) -> None:
        self._recognition, self._executor, self.label_propagator = support_index, executor, LabelPropagator()
        self._searched_frame: Frame | None = None
        self._priority_map: SearchPriorityMap | None = None
        """None until the first search of the view starts."""
        self._last_verification_stamp, self._preemption_lock = 0.0, threading.Lock()

    @contextmanager
    def preempt_background_search(self) -> Iterator[None]:
        """Cancel the background search and start no other inside the block, to free the cores. Thread-safe."""
        with self._preemption_lock:
            self._executor.cancel_job()
            yield

    def set_support_set(self, support_set: SupportSet, frame: Frame | None) -> bool:
        """Replace the support set, and return whether the latest `frame` must be searched immediately.

        Additional views of an existing lesson invalidate no results. On a stream, a newly taught object is tracked
        from its lesson's box.
        """
        previous_lessons = self._recognition.first_example_by_lesson
        previous_names = set(self._recognition.classifier.class_names) if self._recognition.classifier else set()
        self._recognition.set_support_set(support_set)
        lessons, classifier = self._recognition.first_example_by_lesson, self._recognition.classifier
        if lessons.keys() == previous_lessons.keys():
            return False
        added_examples = [example for lesson_id, example in lessons.items() if lesson_id not in previous_lessons]
        is_additive = previous_lessons.keys() < lessons.keys() and all(example.positive for example in added_examples)
        is_stream = frame and frame.stamp is not None and not frame.has_given_detections
        if frame and is_stream and is_additive and classifier and previous_names <= set(classifier.class_names):
            self._reset_search_state()
            if self._try_track_lessons(added_examples, frame):
                return False
        self.reset_state()
        return True

    def reset_state(self) -> None:
        """Discard the active job, the priority map and all tracks."""
        self._reset_search_state()
        self.label_propagator = LabelPropagator()

    def is_search_current(self, frame: Frame) -> bool:
        """Return whether a full-frame search of `frame` would be redundant."""
        return self._recognition.classifier is None or (
            self._searched_frame is not None and frame.has_same_content_as(self._searched_frame)
        )

    def search_synchronously(self, frame: Frame) -> None:
        """Discard the active job, and run a full-frame search of `frame` on the calling thread."""
        self._executor.discard_job()
        if classifier := self._recognition.classifier:
            feature_cache, tracks = self._recognition.get_feature_cache(frame.image), self.label_propagator.tracks
            search = create_search(feature_cache, frame, classifier, tracks, tracks, is_full_frame=True)
            job = SearchJob(frame, search, tracks, None, is_full_frame=True, is_high_priority=True)
            self._priority_map = SearchPriorityMap(frame.thumbnail)
            self._apply_result(job.run_search(), job, frame)

    def process_frame(self, frame: Frame, previous_frame: Frame, flow: OpticalFlow, idle_s: float) -> None:
        """Advance the tracks to the next frame of a stream, poll the background search, and start one if it is due.

        Args:
            flow: Flow from `previous_frame` to `frame`.
            idle_s: Time that the pipeline waited for `frame`.
        """
        if flow.is_scene_cut:
            self.reset_state()
        else:
            self.label_propagator.flows.append(flow)
        if self._recognition.classifier is None:
            return
        is_static, is_current = frame.has_same_content_as(previous_frame), self.is_search_current(frame)
        self._executor.refill_budget(idle_s, frame.period_s * is_static)
        self.label_propagator.advance_tracks(frame, flow, is_current)
        if self._priority_map and not is_current:
            self._priority_map.update_priorities(flow, frame.period_s * (not is_static))
        if job := self._executor.active_job:
            self._poll_job(job, frame, flow)
        if (
            self._executor.active_job is None
            and not self.is_search_current(frame)
            and not self._preemption_lock.locked()
        ):
            self._schedule_job(frame, is_static, flow.abrupt_change_box)

    def _reset_search_state(self) -> None:
        self._executor.discard_job()
        self._searched_frame, self._priority_map = None, None

    def _try_track_lessons(self, added_examples: Sequence[Example], frame: Frame) -> bool:
        """Start a track for each new lesson. Return False if a lesson contradicts the classifier or a track."""
        for example in added_examples:
            classification = self._recognition.classify_last_embedded(example)
            if classification is None:
                continue
            image, detection = classification
            overlapping_tracks = (
                track for track in self.label_propagator.visible_tracks if track.is_same_object_as(detection)
            )
            if detection.prediction.name != example.name or any(
                track.prediction.name != example.name for track in overlapping_tracks
            ):
                return False
            self.label_propagator.add_lesson_track(detection, image, frame)
            if len(added_examples) == 1 and any(
                track.prediction.name == example.name for track in self.label_propagator.visible_tracks
            ):
                # Other instances of the class are left to low-priority searches.
                self._priority_map = SearchPriorityMap(frame.thumbnail)
                self._priority_map.restore_roi((0, 0, *frame.thumbnail.image_size))
        return True

    def _poll_job(self, job: SearchJob, frame: Frame, flow: OpticalFlow) -> None:
        """Truncate or cancel `job` if it is out of date, and merge its partial or final result."""
        assert self._priority_map
        job.flows.append(flow)
        if job.is_full_frame and not frame.has_given_detections and self._priority_map.has_pending_region:
            job.truncate_search()
            if job.roi is None:
                self._executor.cancel_job()
        if (
            flow.abrupt_change_box
            and not job.is_high_priority
            and not frame.has_given_detections
            and self._executor.token_bucket.can_run_high_priority
        ):
            self._executor.cancel_job()
        if result := self._executor.poll_result(frame):
            self._apply_result(result, job, frame)
        elif not job.search.cancel_event.is_set():
            self.label_propagator.merge_early_detections(job, frame)
        elif job.roi:
            self._priority_map.restore_roi(job.roi)

    def _apply_result(self, result: SearchResult, job: SearchJob, frame: Frame) -> None:
        assert self._priority_map
        self.label_propagator.merge_search_result(result, job, frame)
        self._searched_frame = job.frame if job.is_full_frame else None
        if job.search.truncated_box:
            self._priority_map.request_roi(
                boxes.expand_box(job.search.truncated_box, PIPELINE_CONFIG.truncated_box_margin)
            )

    def _schedule_job(self, frame: Frame, is_static: bool, abrupt_change_box: Box | None) -> None:
        """Submit the highest-priority search that the budget allows, if any."""
        token_bucket, tracks = self._executor.token_bucket, self.label_propagator.tracks
        if self._priority_map is None or (frame.has_given_detections and token_bucket.budget_s > 0):
            token_bucket.reset_deficit()
            roi = boxes.as_box((0, 0, *frame.thumbnail.image_size))
            self._submit_job(frame, roi, tracks, is_full_frame=True, is_high_priority=True)
        elif frame.has_given_detections:
            return
        elif abrupt_change_box and token_bucket.can_run_high_priority:
            roi = self._priority_map.pop_roi(abrupt_change_box)
            self._submit_job(frame, roi, [], is_full_frame=False, is_high_priority=True)
        elif self._priority_map.has_pending_region and token_bucket.budget_s > 0:
            track_to_verify, stamp = None, frame.stamp or 0
            if abs(stamp - self._last_verification_stamp) >= PIPELINE_CONFIG.track_verification_interval_s:
                track_to_verify = template_tracks.select_track_to_verify(tracks, frame)
                self._last_verification_stamp = stamp
            roi = self._priority_map.pop_roi(track_to_verify.box if track_to_verify else None)
            reevaluated_tracks = [track for track in tracks if track is track_to_verify or not track.is_visible]
            self._submit_job(frame, roi, reevaluated_tracks, is_full_frame=False, is_high_priority=False)
        elif is_static and token_bucket.is_nearly_full:
            self._submit_job(frame, None, tracks, is_full_frame=True, is_high_priority=False)

    def _submit_job(
        self,
        frame: Frame,
        roi: Box | None,
        reevaluated_tracks: list[TemplateTrack],
        *,
        is_full_frame: bool,
        is_high_priority: bool,
    ) -> None:
        classifier, tracks = self._recognition.classifier, self.label_propagator.tracks
        assert classifier
        extractor = self._recognition.extractor if is_high_priority else self._recognition.background_extractor
        feature_cache = ImageFeatureCache(extractor, frame.image, roi)
        search = create_search(feature_cache, frame, classifier, tracks, reevaluated_tracks, is_full_frame)
        if is_full_frame:
            self._priority_map = SearchPriorityMap(frame.thumbnail)
        job = SearchJob(frame, search, list(reevaluated_tracks), roi, is_full_frame, is_high_priority)
        self._executor.submit_job(job)
