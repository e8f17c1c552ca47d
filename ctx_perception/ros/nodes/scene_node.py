"""scene_node: reads one camera, holds the models, and publishes scenes."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import ctx_perception.msg as msg
from ctx_perception.common.allocator import release_memory
from ctx_perception.common.support_set import SupportSet
from ctx_perception.errors import InputError
from ctx_perception.pipeline.recognition_service import LocalRecognitionService
from ctx_perception.pipeline.scene_pipeline import ScenePipeline
from ctx_perception.ros.adapters.camera_subscriber import CameraSubscriber, ReceivedFrame
from ctx_perception.ros.adapters.recognition_server import RecognitionServer
from ctx_perception.ros.adapters.scene_publisher import ScenePublisher
from ctx_perception.ros.adapters.support_set_transfer import SupportSetSubscriber
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import vision_msgs
from ctx_perception.ros.runtime import parameters
from ctx_perception.ros.runtime.diagnostics import HealthReport, RateMonitor
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import create_steady_clock
from ctx_perception.ros.runtime.task_runner import QueueFullError, TaskRunner
from ctx_perception.sensors import image_decoding

logger = logging.getLogger(__name__)

PROCESS_FRAME_TASK = "process a frame"


class SceneNode:
    """A worker thread processes the newest frame. Requests and new support sets run on other threads.

    The pipeline guards its own state. `_frame_lock` keeps each scene together with its frame's header, and the
    published scenes in order.
    """

    PARAMETERS = parameters.SCENE_NODE

    @staticmethod
    def load_resources(node: ManagedNode, cleanup: ExitStack) -> ScenePipeline:
        """Load and compile the models."""
        is_external = node.get_parameter_value("external_detector")
        if is_external and vision_msgs.import_detection_array_type() is None:
            raise InputError("external_detector needs the vision_msgs package")
        names = "detector", "device", "confidence", "preset", "head"
        detector, device, confidence, preset, head = map(node.get_parameter_value, names)
        pipeline = ScenePipeline.from_pretrained(
            None if is_external else detector, device, confidence or None, preset, head or None
        )
        cleanup.enter_context(closing(pipeline)).warm_up()
        return pipeline

    def __init__(self, node: ManagedNode, pipeline: ScenePipeline) -> None:
        self._node, self._pipeline, self._watchdog = node, pipeline, node.watchdog
        pipeline.disable_scene_history()
        pipeline.set_search_timer(
            lambda: self._watchdog.track_task("search in the background", ROS_CONFIG.background_timeout_multiplier)
        )
        self._frame_lock, self._stop_event = threading.Lock(), threading.Event()
        self._frame_time_s, self._frame_error, self._needs_heap_trim = 0.0, "", False
        self._scene_monitor, self._detector_monitor = RateMonitor(), RateMonitor()
        self._support_set = SupportSet()

        recognizer = LocalRecognitionService(pipeline)
        self._publisher = ScenePublisher(node, recognizer.encoder_name)
        self._server = RecognitionServer(
            node, recognizer, self._publisher.images, self._search_latest_frame, self._pause_frames
        )
        self._support_set_runner = TaskRunner(self._watchdog, "support_set")
        self._support_set_subscriber = SupportSetSubscriber(node, self._on_support_set)
        self._camera = CameraSubscriber(node)
        node.create_timer(ROS_CONFIG.graph_poll_period_s, self._publish_fault, clock=create_steady_clock())
        node.create_timer(ROS_CONFIG.heap_trim_period_s, self._trim_heap, clock=create_steady_clock())

        self.worker_thread = threading.Thread(target=self._run_frame_loop, name="frames", daemon=True)
        self.worker_thread.start()
        logger.info("Reading %s with %s on %s.", self._camera.topic, self._detector_name, pipeline.device)

    def close(self) -> None:
        """Stop the worker threads."""
        self._stop_event.set()
        self.worker_thread.join()
        self._server.close()
        self._support_set_runner.close()

    def get_health(self) -> HealthReport:
        """Return the diagnostics of the camera, the pipeline and the support set."""
        health, has_detections_topic = self._camera.get_health(), self._publisher.has_detections_topic
        health.values |= {
            "scene rate (Hz)": self._scene_monitor.rate_hz,
            "detector rate (Hz)": self._detector_monitor.rate_hz,
            "latency, arrival to scene (ms)": self._scene_monitor.median_duration_ms,
            "device": self._pipeline.device,
            "detector": self._detector_name,
            "detections topic": "published" if has_detections_topic else "missing: vision_msgs is not installed",
        }
        if not self._support_set_subscriber.has_publisher:
            health.warnings.append("no grounding_node gives this camera the taught objects")
        elif missing_ids := self._support_set_subscriber.missing_ids:
            health.warnings.append(f"waiting for {len(missing_ids)} examples from grounding_node")
        return health

    @property
    def _detector_name(self) -> str:
        is_external = self._node.get_parameter_value("external_detector")
        return "an external detector" if is_external else self._node.get_parameter_value("detector")

    def _publish_fault(self) -> None:
        self._publisher.publish_fault(self._watchdog.fatal_error or self._watchdog.stall_error or self._frame_error)

    def _trim_heap(self) -> None:
        if self._needs_heap_trim:
            self._needs_heap_trim = False
            release_memory()

    def _run_frame_loop(self) -> None:
        start_time_s = -math.inf
        while not self._stop_event.is_set():
            max_rate = self._node.get_parameter_value("max_rate")
            if max_rate and (delay_s := start_time_s + 1 / max_rate - time.monotonic()) > 0:
                self._stop_event.wait(min(delay_s, ROS_CONFIG.worker_poll_period_s))
            elif frame := self._take_frame(ROS_CONFIG.worker_poll_period_s):
                start_time_s = time.monotonic()
                try:
                    with self._watchdog.track_task(PROCESS_FRAME_TASK):
                        self._process_frame(frame)
                    self._watchdog.record_success(PROCESS_FRAME_TASK)
                    self._frame_error = ""
                except Exception as error:
                    self._frame_error = self._watchdog.record_failure(PROCESS_FRAME_TASK, error)

    def _take_frame(self, timeout_s: float) -> ReceivedFrame | None:
        with self._watchdog.suppress_read_errors("a frame"):
            return self._camera.take_latest_frame(timeout_s)
        return None

    def _process_frame(self, frame: ReceivedFrame) -> None:
        is_delayed, pipeline = self._frame_lock.locked(), self._pipeline
        with self._frame_lock:
            pipeline.set_support_set(self._support_set)
            frame = (is_delayed and self._take_frame(0)) or frame
            stamp = image_decoding.get_stamp_seconds(frame.header) or frame.arrival_time_s
            previous_detector_runs = pipeline.detector_runs
            scene = pipeline.process_frame(frame.image, stamp, frame.detections, frame.depth, frame.intrinsics)
            self._frame_time_s = time.monotonic()
            self._publisher.publish_new_frame(scene, frame.header)
            self._scene_monitor.record_event(time.monotonic() - frame.arrival_time_s)
            pipeline.prefetch_detections()
        if pipeline.detector_runs > previous_detector_runs:
            self._detector_monitor.record_event()

    def _on_support_set(self, support_set: SupportSet) -> None:
        self._support_set, self._needs_heap_trim = support_set, True
        with suppress(QueueFullError):  # Each queued task applies the latest support set.
            self._support_set_runner.submit_task("apply the support set", self._apply_support_set)

    def _apply_support_set(self) -> None:
        with self._pause_frames() as silence_s:
            self._pipeline.set_support_set(self._support_set)
            if scene := self._pipeline.get_scene():
                self._publisher.publish_scene(scene, silence_s)

    def _search_latest_frame(self) -> msg.Scene:
        with self._pause_frames() as silence_s:
            scene = self._pipeline.search_latest_frame()
            if scene is None:
                raise InputError("the camera has sent no frame")
            return self._publisher.build_message(scene, silence_s)

    @contextmanager
    def _pause_frames(self) -> Iterator[float]:
        """Hold the frame lock, and yield the seconds since the last frame. The pause does not count towards them."""
        with self._frame_lock:
            silence_s = time.monotonic() - self._frame_time_s
            try:
                yield silence_s
            finally:
                self._frame_time_s = time.monotonic() - silence_s
