"""A scene_node as a scene source."""

from __future__ import annotations

import math
import threading
import time
import weakref
from collections.abc import Callable
from typing import NamedTuple

from std_msgs.msg import Header

import ctx_perception.msg as msg
from ctx_perception.common.config import COMMON_CONFIG
from ctx_perception.common.scene_buffer import SceneBuffer
from ctx_perception.common.support_set import SupportSet
from ctx_perception.errors import PerceptionError
from ctx_perception.ros.adapters.scene_node_connection import SceneNodeConnection
from ctx_perception.ros.adapters.support_set_transfer import SupportSetPublisher
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import interfaces
from ctx_perception.ros.runtime.diagnostics import RateMonitor
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import QOS_LATEST, join_namespace
from ctx_perception.scene import Image, Scene
from ctx_perception.sensors import image_decoding
from ctx_perception.srv import Recognize


class _SceneOrigin(NamedTuple):
    header: Header
    image_id: int


class RemoteSceneSource:
    """Implements `common.ports.SceneSource`. Its two blocking methods must not run on the executor's thread.

    Args:
        on_scene: Called after each new scene, and when scene_node's fault changes.

    Attributes:
        lag_s: How far the latest scene's stamp was behind this node's clock.
        encoder_name: The encoder that the latest scene reported.
    """

    def __init__(self, node: ManagedNode, camera_name: str, on_scene: Callable[[], None]) -> None:
        self.connection = SceneNodeConnection(node, camera_name, on_scene, self._extend_expiry)
        self.classes: frozenset[str] = frozenset()
        self.scene_rate_monitor, self.lag_s, self.encoder_name = RateMonitor(), 0.0, ""
        self._node, self._on_scene = node, on_scene
        self._lock, self._scenes = threading.Lock(), SceneBuffer()
        self._origins: weakref.WeakKeyDictionary[Scene, _SceneOrigin] = weakref.WeakKeyDictionary()
        self._revision: str | None = None
        self._expiry_time_s = -math.inf
        self._support_set_publisher = SupportSetPublisher(node, camera_name)
        topic = join_namespace(camera_name, "scene")
        self.topic = node.create_subscription(msg.Scene, topic, self._on_scene_message, QOS_LATEST).topic_name

    @property
    def failure_reason(self) -> str:
        return f"scene_node has failed: {self.connection.fault}" if self.connection.fault else ""

    @property
    def no_scene_reason(self) -> str:
        """The diagnostics message for when `get_scene` returns None."""
        is_running = self._node.count_publishers(self.topic)
        cause = "scene_node has no frames, or is busy" if is_running else "scene_node is not running"
        return f"no scenes on {self.topic}: {self.connection.fault or cause}"

    def get_scene_header(self, scene: Scene | None) -> Header:
        """Return the header that `scene` arrived with. For None, return one with the current time."""
        with self._lock:
            return self._origins[scene].header if scene else Header(stamp=self._node.get_clock().now().to_msg())

    def find_image_id(self, image: Image) -> int:
        """Return scene_node's id of the array `image`, or 0 if that array is not a received scene's."""
        with self._lock:
            return next((origin.image_id for scene, origin in self._origins.items() if scene.image is image), 0)

    def get_scene(self, stamp: float | None = None) -> Scene | None:
        """Return a scene unless it is stale. A `stamp` far from the camera's clock is taken to be on this node's."""
        if self.connection.fault or time.monotonic() >= self._expiry_time_s:
            return None
        scene = self._scenes.find_scene_at(stamp)
        if scene is None and stamp is not None and abs(self.lag_s) > COMMON_CONFIG.max_stamp_difference_s:
            return self._scenes.find_scene_at(stamp - self.lag_s)
        return scene

    def search_latest_frame(self) -> Scene | None:
        response = self.connection.call_service(Recognize.Request(operation=Recognize.Request.SEARCH))
        return self._add_scene(response.scene)

    def set_support_set(self, support_set: SupportSet) -> None:
        if support_set.revision == self._revision:
            return
        had_scene, self._revision = self.get_scene() is not None, support_set.revision
        self._support_set_publisher.publish_support_set(support_set)
        deadline_s = time.monotonic() + ROS_CONFIG.response_timeout_s
        try:
            if had_scene and not self.connection.wait_until(self._has_current_revision, deadline_s):
                raise PerceptionError("scene_node does not answer")
        finally:
            with self._lock:
                if not self._has_current_revision():
                    self._expiry_time_s = -math.inf  # The buffered scenes' labels may contradict the lessons.

    def _extend_expiry(self, call_duration_s: float) -> None:
        """scene_node may process no frames during a call, so that time does not make the latest scene stale."""
        with self._lock:
            latest_expiry_time_s = time.monotonic() + ROS_CONFIG.max_scene_age_s
            self._expiry_time_s = min(self._expiry_time_s + call_duration_s, latest_expiry_time_s)

    def _has_current_revision(self) -> bool:
        return (scene := self._scenes.find_scene_at(None)) is not None and scene.revision == self._revision

    def _on_scene_message(self, message: msg.Scene) -> None:
        with self._node.watchdog.suppress_read_errors("a scene"):
            if self._add_scene(message):
                self.scene_rate_monitor.record_event()
                self._on_scene()

    def _add_scene(self, message: msg.Scene) -> Scene | None:
        """Buffer and return the scene. Return None if it was processed with another revision of the support set."""
        now_s = self._node.get_clock().now().nanoseconds * 1e-9
        stamp = image_decoding.get_stamp_seconds(message.header) or now_s
        scene = interfaces.from_scene_message(message, stamp)
        with self._lock:
            self.encoder_name = message.encoder
            if scene.classes != self.classes:
                self.classes = scene.classes
            if scene.revision != self._revision:
                return None
            self._origins[scene] = _SceneOrigin(message.header, message.image_id)
            self._scenes.add_scene(scene)
            self.lag_s = now_s - message.camera_silence - stamp
            self._expiry_time_s = time.monotonic() + ROS_CONFIG.max_scene_age_s - message.camera_silence
        self.connection.notify_waiters()
        return scene
