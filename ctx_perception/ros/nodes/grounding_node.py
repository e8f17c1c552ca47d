"""grounding_node: the ROS transport of the application. It owns the memory file."""

from __future__ import annotations

import logging
from contextlib import ExitStack, closing

from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import CommandQueue
from ctx_perception.application.config import APPLICATION_CONFIG
from ctx_perception.application.events import ReplyReady, SceneUpdated
from ctx_perception.application.worker import ApplicationWorker
from ctx_perception.common import defaults
from ctx_perception.common.ports import Camera
from ctx_perception.ros.adapters.click_subscriber import ClickSubscriber
from ctx_perception.ros.adapters.command_subscriber import CommandSubscriber
from ctx_perception.ros.adapters.remote_recognition_service import RemoteRecognitionService
from ctx_perception.ros.adapters.remote_scene_source import RemoteSceneSource
from ctx_perception.ros.adapters.result_publisher import ResultPublisher
from ctx_perception.ros.adapters.tf_client import TfClient
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime import environment, parameters
from ctx_perception.ros.runtime.diagnostics import HealthReport, RateMonitor
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import create_steady_clock
from ctx_perception.storage.lesson_store import LessonStore

logger = logging.getLogger(__name__)


class GroundingNode:
    """Connects an `Application` to the topics and services. Only the application's worker thread executes commands."""

    PARAMETERS = parameters.GROUNDING_NODE

    @staticmethod
    def load_resources(node: ManagedNode, cleanup: ExitStack) -> LessonStore:
        """Open the memory file, as its only writer."""
        path = node.get_parameter_value("memory") or defaults.get_default_memory_path()
        store = cleanup.enter_context(closing(LessonStore(path)))
        owner = environment.describe_lock_owner(node.get_fully_qualified_name(), node.resolve_service_name("hear"))
        store.acquire_writer_lock(owner)
        return store

    def __init__(self, node: ManagedNode, store: LessonStore) -> None:
        self._node, self._store = node, store
        commands = CommandQueue(APPLICATION_CONFIG.max_queued_commands)
        self._sources = {
            name: RemoteSceneSource(node, name, commands.wake_event.set) for name in node.get_parameter_value("cameras")
        }
        cameras = {name: Camera(source, RemoteRecognitionService(source)) for name, source in self._sources.items()}
        grounding, starter = map(node.get_parameter_value, ("grounding", "starter"))
        self._application = application = Application(store, cameras, grounding, starter, commands=commands)

        self._sentence_monitor, self._update_monitor = RateMonitor(), RateMonitor()
        application.events.add_handler(ReplyReady, lambda event: self._sentence_monitor.record_event(event.duration_s))
        application.events.add_handler(SceneUpdated, lambda event: self._update_monitor.record_event(event.duration_s))
        self._tf_client = TfClient(node)
        self._results = ResultPublisher(node, application, self._sources, self._tf_client)
        self._sentences = CommandSubscriber(node, application, self._results.get_reply_header)
        self._clicks = ClickSubscriber(node, commands, self._sources, self._tf_client)
        node.create_timer(ROS_CONFIG.graph_poll_period_s, self._start_tf_listener, clock=create_steady_clock())
        node.create_timer(ROS_CONFIG.graph_poll_period_s, self._handle_stalled_worker, clock=create_steady_clock())

        self._worker = ApplicationWorker(
            application, node.watchdog, lambda: self._results.has_view_subscribers, self._results.clear_target
        )
        self.worker_thread = self._worker.thread
        logger.info("Listening, with the lessons in %s.", store.path)

    def close(self) -> None:
        """Stop the worker, reject the queued sentences, and clear the target."""
        for source in self._sources.values():
            source.connection.close()
        self._worker.close()
        self._results.clear_target()

    def get_health(self) -> HealthReport:
        """Return the diagnostics of the dialogue, the cameras and the target."""
        values: dict[str, object] = {
            "sentences": self._sentence_monitor.event_count,
            "latency, sentence to reply (ms)": self._sentence_monitor.median_duration_ms,
            "standing query": self._application.get_query_logic() or "none",
            "refresh rate (Hz)": self._update_monitor.rate_hz,
            "refresh time (ms)": self._update_monitor.median_duration_ms,
            "memory": self._store.path,
        }
        health = HealthReport(values, [], [self._results.target_publisher.error_message])
        has_any_scene = any(source.get_scene() for source in self._sources.values())
        for source in self._sources.values():
            values[f"{source.topic} rate (Hz)"] = source.scene_rate_monitor.rate_hz
            values[f"{source.topic} age (ms)"] = round(1000 * source.lag_s)
            if source.get_scene() is None:
                is_error = source.failure_reason or not has_any_scene
                (health.errors if is_error else health.warnings).append(source.no_scene_reason)
            elif source.encoder_name != self._application.cameras.encoder_name:
                health.errors.append(f"{source.topic} is ignored: its preset differs from the first camera's")
            elif abs(source.lag_s) > ROS_CONFIG.max_scene_lag_s:
                health.warnings.append(f"{source.topic} is stamped {source.lag_s:.1f} s behind this node's clock")
        return health | self._sentences.get_health()

    def _start_tf_listener(self) -> None:
        if self._node.get_parameter_value("target_frame") or self._clicks.has_3d_click_publishers:
            self._tf_client.start_listener()

    def _handle_stalled_worker(self) -> None:
        """While the worker is stalled or dead, clear the target and reject commands, so that no client waits."""
        watchdog = self._node.watchdog
        if error := watchdog.fatal_error or watchdog.stall_error:
            self._results.clear_target()
            if watchdog.fatal_error:
                self._worker.reject_current_command(f"I must restart: {error}.")
            self._application.commands.reject_queued_commands(f"I cannot listen now: {error}.")
