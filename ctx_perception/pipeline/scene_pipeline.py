"""One camera's pipeline, from frames to scenes."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from ctx_perception.common import defaults, thread_limits
from ctx_perception.common.allocator import release_memory
from ctx_perception.common.scene_buffer import SceneBuffer
from ctx_perception.common.support_set import SupportSet
from ctx_perception.detection.depth_estimation import estimate_position_and_size
from ctx_perception.detection.detections import Detections, Detector
from ctx_perception.detection.factory import load_detector
from ctx_perception.errors import InputError
from ctx_perception.fewshot.head_loader import HeadPair, load_heads
from ctx_perception.inference.devices import select_device
from ctx_perception.inference.feature_extractor import PretrainedFeatureExtractor
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.frame import Frame
from ctx_perception.pipeline.keyframe_detector import KeyframeDetector
from ctx_perception.pipeline.search_executor import SearchExecutor
from ctx_perception.pipeline.search_scheduler import SearchScheduler
from ctx_perception.pipeline.support_index import SupportIndex
from ctx_perception.scene import Array, Image, Scene
from ctx_perception.tracking.multi_object_tracker import MultiObjectTracker
from ctx_perception.tracking.optical_flow import OpticalFlow
from ctx_perception.tracking.thumbnail import Thumbnail


class ScenePipeline:
    """Detects, tracks and searches for taught objects. Implements `common.ports.SceneSource`.

    The detector, the tracker and the search state are private, and every method that uses them holds one lock.
    `get_scene` and `preempt_background_search` never wait for that lock.

    Args:
        detector: None if `process_frame` is given an external detector's output with each frame.
    """

    failure_reason = ""
    """Always empty: in this process, a failure raises in the caller."""

    def __init__(
        self, detector: Detector | None, extractor: PretrainedFeatureExtractor, heads: HeadPair, device: str
    ) -> None:
        self.device, self.classes = device, detector.classes if detector else frozenset[str]()
        self.support_index = SupportIndex(extractor, heads)
        self._lock, self._warm_up_tasks = threading.Lock(), extractor.warm_up_tasks
        self._detector = KeyframeDetector(detector) if detector else None
        self._search_executor, self._tracker, self._scenes = SearchExecutor(), MultiObjectTracker(), SceneBuffer()
        self._scheduler = SearchScheduler(self.support_index, self._search_executor)
        self._support_set = SupportSet()
        self._applied_support_set: SupportSet | None = self._support_set
        self._frame: Frame | None = None
        self._flow: OpticalFlow | None = None
        self._has_failed = False
        self._idle_since_s = self._search_duration_s = 0.0

    @classmethod
    def from_pretrained(
        cls, detector: str | None, device: str, confidence: float | None, preset: str, head: str | Path | None
    ) -> ScenePipeline:
        """Load the models by name or path. `Perceiver` documents the arguments."""
        if preset not in defaults.PRESETS:
            raise InputError(f"unknown preset {preset!r}: use {' or '.join(defaults.PRESETS)}")
        device, heads = select_device(device), load_heads(preset, head)
        loaded_detector = load_detector(detector, device, confidence) if detector else None
        return cls(loaded_detector, PretrainedFeatureExtractor(preset, device), heads, device)

    @property
    def detector_runs(self) -> int:
        return self._detector.run_count if self._detector else 0

    def warm_up(self) -> None:
        """Compile the models concurrently. Otherwise each is compiled on its first call."""
        with self._lock, ThreadPoolExecutor(thread_limits.count_available_cores()) as pool:
            tasks = list(self._warm_up_tasks)
            if self._detector:
                tasks += [self._detector.int8_detector.warm_up, self._detector.fp32_detector.warm_up]
            list(pool.map(lambda task: task(), tasks))
        release_memory()

    def close(self) -> None:
        """Cancel the background search, and wait for it."""
        self._search_executor.close()

    def disable_scene_history(self) -> None:
        """Discard the buffered scenes, and keep only the latest from now on."""
        with self._lock:
            self._scenes, self._frame = SceneBuffer(duration_s=0), None

    def set_search_timer(self, create_timer: Callable[[], AbstractContextManager[object]]) -> None:
        """Run each background search inside `create_timer()`, so that a watchdog can detect one that hangs."""
        self._search_executor.search_context_factory = create_timer

    def preempt_background_search(self) -> AbstractContextManager[None]:
        """Cancel the background search, and start none while the block runs."""
        return self._scheduler.preempt_background_search()

    def get_scene(self, stamp: float | None = None) -> Scene | None:
        return self._scenes.find_scene_at(stamp)

    def process_frame(
        self,
        image: Image,
        stamp: float | None,
        detections: Detections | None = None,
        depth: Array | None = None,
        intrinsics: Array | None = None,
        is_given: bool = False,
    ) -> Scene:
        """Return the scene of a frame. The arrays must be validated, and must not change afterwards.

        Args:
            stamp: Seconds, for a frame of a stream. None for a still image, which is searched synchronously.
            detections: Replaces the detector's output for this frame.
            is_given: Whether the scene must hold exactly `detections`, with no box added by the search.
        """
        with self._lock, self._record_failure():
            self._apply_support_set()  # Retries, if `set_support_set` failed.
            idle_s, period_s = time.monotonic() - self._idle_since_s, self._compute_period(image, stamp)
            self._search_duration_s, self._has_failed = max(self._search_duration_s - period_s, 0.0), False
            thumbnail, previous = Thumbnail(image), self._frame if math.isfinite(period_s) else None
            flow = self._flow = OpticalFlow(previous.thumbnail, thumbnail, self._flow) if previous else None
            continuous_flow = None if flow is None or flow.is_scene_cut else flow
            detections = self._resolve_detections(image, thumbnail, stamp, continuous_flow, detections)
            frame = Frame(image, thumbnail, detections, is_given, stamp, period_s, depth, intrinsics)
            if continuous_flow is None:
                self._tracker.reset_tracks()
            if previous and flow:
                self._scheduler.process_frame(frame, previous, flow, idle_s)
            else:
                self._scheduler.reset_state()
                self._search_frame(frame)
            self._frame = frame
            scene = self._build_scene(frame)
            self._idle_since_s = time.monotonic()
            return scene

    def prefetch_detections(self) -> None:
        """Run the detector now if the next frame would need it. Call between two frames of a live stream."""
        with self._lock:
            frame = self._frame
            if self._detector and frame and frame.stamp is not None and self._flow:
                self._detector.prefetch_detections(frame.image, frame.thumbnail, frame.stamp, frame.period_s)
                self._idle_since_s = time.monotonic()

    def detect_objects(self, image: Image) -> Detections:
        """Run the FP32 detector on any image, with no effect on the stream. Empty with an external detector."""
        with self._lock:
            return self._detector.fp32_detector(image) if self._detector else Detections([])

    def set_support_set(self, support_set: SupportSet) -> None:
        with self._lock, self._record_failure():
            self._support_set = support_set
            self._apply_support_set()

    def search_latest_frame(self) -> Scene | None:
        with self._lock, self._record_failure():
            self._apply_support_set()
            if self._frame is None:
                return None
            self._search_frame(self._frame)
            return self._build_scene(self._frame)

    @contextmanager
    def _record_failure(self) -> Iterator[None]:
        """Make the next frame start a new stream if the block raises, since the state may be inconsistent."""
        try:
            yield
        except Exception:
            self._has_failed = True
            raise

    def _apply_support_set(self) -> None:
        previous, support_set, frame = self._applied_support_set, self._support_set, self._frame
        if previous and previous.revision == support_set.revision:
            return
        self._applied_support_set = None
        needs_search = self._scheduler.set_support_set(support_set, frame)
        if self._has_failed:
            self._scheduler.reset_state()
        scene = self.get_scene()
        if scene and scene.stamp is None and previous and support_set.is_extension_of(previous):
            # The search's cost grows with the vocabulary, and another image usually follows a lesson.
            self._scenes.add_scene(replace(scene, revision=support_set.revision, complete=False))
        elif frame:
            if needs_search or self._has_failed:
                self._search_frame(frame)
            self._build_scene(frame)
        self._applied_support_set = support_set

    def _compute_period(self, image: Image, stamp: float | None) -> float:
        """Return the seconds since the previous frame, or infinity if this frame does not continue its stream."""
        previous = None if self._has_failed else self._frame
        if previous is None or previous.stamp is None or stamp is None or previous.image.shape != image.shape:
            return math.inf
        period_s = stamp - previous.stamp
        return period_s if 0 <= period_s <= PIPELINE_CONFIG.max_frame_gap_s + self._search_duration_s else math.inf

    def _search_frame(self, frame: Frame) -> None:
        start_time_s = time.monotonic()
        self._scheduler.search_synchronously(frame)
        self._search_duration_s += time.monotonic() - start_time_s

    def _resolve_detections(
        self,
        image: Image,
        thumbnail: Thumbnail,
        stamp: float | None,
        flow: OpticalFlow | None,
        given: Detections | None,
    ) -> Detections:
        if self._detector and given is None:
            return self._detector(image, thumbnail, stamp, flow)
        if self._detector:
            self._detector.clear_keyframe()
        detections = given or Detections([])
        if new_classes := {detection.label for detection in detections.objects if detection.label} - self.classes:
            self.classes |= new_classes
        return detections

    def _build_scene(self, frame: Frame) -> Scene:
        """Build the scene of `frame` with the current labels, and make it the latest."""
        objects, candidates = self._scheduler.label_propagator.apply_labels(frame), frame.detections.candidates
        if frame.stamp is not None:
            objects = self._tracker.update_tracks(objects, frame.detections.is_propagated)
        if frame.depth is not None and frame.intrinsics is not None:
            objects, candidates = (
                [estimate_position_and_size(scene_object, frame.depth, frame.intrinsics) for scene_object in group]
                for group in (objects, candidates)
            )
        scene = Scene(
            frame.image,
            objects,
            candidates,
            frame.stamp,
            self._support_set.revision,
            self._scheduler.is_search_current(frame),
            self.classes,
            frame.depth,
            frame.intrinsics,
        )
        self._scenes.add_scene(scene)
        return scene
