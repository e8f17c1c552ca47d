"""Subscribes to a camera's topics, and synchronizes the latest color image with its depth and external detections."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import deque
from typing import NamedTuple

from std_msgs.msg import Header

from ctx_perception.common import coco_classes, validation
from ctx_perception.detection.detections import Detections
from ctx_perception.errors import InputError
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import vision_msgs
from ctx_perception.ros.runtime.adaptive_subscription import (
    CAMERA_INFO_SOURCES,
    COLOR_SOURCES,
    DEPTH_SOURCES,
    AdaptiveSubscription,
    TopicSource,
    list_image_topics,
)
from ctx_perception.ros.runtime.diagnostics import HealthReport, RateMonitor
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import create_steady_clock
from ctx_perception.scene import Array, Image
from ctx_perception.sensors import image_decoding, synchronization
from ctx_perception.sensors.image_decoding import Message

logger = logging.getLogger(__name__)


class ReceivedFrame(NamedTuple):
    """A decoded color image with the data that matches its timestamp.

    Attributes:
        arrival_time_s: Arrival time of the image message, on the monotonic clock.
        depth: Aligned depth in meters. None, like `intrinsics`, if there is no usable depth image.
        detections: The external detector's result. None unless the parameter `external_detector` is true.
    """

    header: Header
    arrival_time_s: float
    image: Image
    depth: Array | None
    intrinsics: Array | None
    detections: Detections | None


class CameraSubscriber:
    """Buffers a camera's messages on the executor's thread, for a worker thread to decode."""

    def __init__(self, node: ManagedNode) -> None:
        self._node = node
        self._uses_external_detector = node.get_parameter_value("external_detector")
        self._message_arrived = threading.Condition()
        self._image_buffer: deque[tuple[Message, float]] = deque(
            maxlen=ROS_CONFIG.external_detector_buffer_size if self._uses_external_detector else 1
        )
        self._depth_buffer: deque[Message] = deque(
            maxlen=ROS_CONFIG.sync_buffer_size + ROS_CONFIG.external_detector_buffer_size * self._uses_external_detector
        )
        self._detections_buffer: deque[Message] = deque(maxlen=ROS_CONFIG.sync_buffer_size)
        self._camera_info: Message | None = None
        self._last_depth_time_s = self._last_detections_time_s = -math.inf
        self._last_valid_image_time_s = time.monotonic()
        self._image_rate_monitor = RateMonitor()
        self._consumed_count = self._malformed_count = 0
        self._image_error = self._depth_error = self._image_description = ""

        self._color_subscription = AdaptiveSubscription(
            node, "image", lambda: self._order_sources(COLOR_SOURCES), self._on_image
        )
        self._depth_subscription = AdaptiveSubscription(
            node, "depth", lambda: self._order_sources(DEPTH_SOURCES), self._on_depth
        )
        AdaptiveSubscription(node, "camera_info", lambda: CAMERA_INFO_SOURCES, self._on_camera_info)
        if self._uses_external_detector:
            self._detections_subscription = AdaptiveSubscription(
                node, "external_detections", lambda: [("", vision_msgs.DETECTION_ARRAY_TYPE_NAME)], self._on_detections
            )
        node.create_timer(ROS_CONFIG.log_throttle_period_s, self._log_missing_frames, clock=create_steady_clock())

    @property
    def topic(self) -> str:
        """The resolved name of the color topic, with its transport suffix."""
        return self._color_subscription.topic

    def take_latest_frame(self, timeout_s: float) -> ReceivedFrame | None:
        """Return the latest unconsumed frame and drop older ones. None on timeout, or if the image is malformed."""
        with self._message_arrived:
            ready_frame = self._message_arrived.wait_for(self._find_ready_frame, timeout_s)
            if not ready_frame:
                return None
            index, detections_message = ready_frame
            message, arrival_time_s = self._image_buffer[index]
            for _ in range(index + 1):
                self._image_buffer.popleft()
        self._consumed_count += 1
        try:
            image = validation.validate_image(image_decoding.to_bgr(message))
        except InputError as error:
            self._malformed_count, self._image_error = self._malformed_count + 1, str(error)
            self._node.get_logger().error(
                f"Dropped a frame: {error}", throttle_duration_sec=ROS_CONFIG.log_throttle_period_s
            )
            return None
        image_size = image.shape[1], image.shape[0]
        self._last_valid_image_time_s, self._image_error = time.monotonic(), ""
        encoding = getattr(message, "encoding", "") or message.format
        self._image_description = f"{image_size[0]}x{image_size[1]} {encoding}"
        detections = Detections([]) if self._uses_external_detector else None
        if detections_message:
            class_names = self._node.get_parameter_value("class_names")
            detections = vision_msgs.from_detection_array(
                detections_message,
                class_names if any(class_names) else coco_classes.CLASSES,
                image_size,
                self._node.get_parameter_value("confidence"),
            )
        depth, intrinsics = self._wait_for_depth(message.header, image_size)
        return ReceivedFrame(message.header, arrival_time_s, image, depth, intrinsics, detections)

    def get_health(self) -> HealthReport:
        """Return the state of the color, depth and external detection inputs."""
        subscription = self._depth_subscription
        has_depth = time.monotonic() - self._last_depth_time_s < ROS_CONFIG.no_data_timeout_s
        is_depth_expected = subscription.has_publishers or not subscription.base_topic.endswith("/depth")
        if has_depth:
            depth_error = self._depth_error
        else:
            depth_error = subscription.error_message or f"no messages received on {subscription.topic}"
        skipped_count = self._image_rate_monitor.event_count - self._consumed_count - len(self._image_buffer)
        values: dict[str, object] = {
            "image topic": self.topic,
            "image": self._image_description,
            "image rate (Hz)": self._image_rate_monitor.rate_hz,
            "frames dropped, to keep up": max(skipped_count, 0),
            "frames dropped, malformed": self._malformed_count,
            "depth": f"missing: {depth_error}" if depth_error else subscription.topic,
        }
        health = HealthReport(values, [self._describe_missing_frames()])
        if depth_error and (has_depth or is_depth_expected):
            health.warnings.append(f"no depth: {depth_error}")
        detections_age_s = time.monotonic() - self._last_detections_time_s
        if self._uses_external_detector and detections_age_s > ROS_CONFIG.no_data_timeout_s:
            health.warnings.append(
                f"no message on {self._detections_subscription.topic} matches the timestamp of a recent image"
            )
        return health

    def _order_sources(self, sources: list[TopicSource]) -> list[TopicSource]:
        raw_source, *compressed_sources = sources
        return [*compressed_sources, raw_source] if self._node.get_parameter_value("prefer_compressed") else sources

    def _find_ready_frame(self) -> tuple[int, Message | None] | None:
        """Return the buffer index of the image to process, with its external detections. None to keep waiting."""
        images = self._image_buffer
        for index in reversed(range(len(images))):
            if message := synchronization.find_synchronized_message(images[index][0].header, self._detections_buffer):
                self._last_detections_time_s = time.monotonic()
                return index, message
        if not images or time.monotonic() - self._last_detections_time_s < ROS_CONFIG.stream_timeout_s:
            return None
        if not self._uses_external_detector:
            return 0, None
        # Use the oldest image: the external detector may still deliver results for the newer ones.
        is_overdue = len(images) == images.maxlen or time.monotonic() - images[0][1] > ROS_CONFIG.stream_timeout_s
        return (0, None) if is_overdue else None

    def _wait_for_depth(self, header: Header, image_size: tuple[int, int]) -> tuple[Array, Array] | tuple[None, None]:
        """Return the depth and intrinsics for the color image with `header`."""
        if time.monotonic() - self._last_depth_time_s > ROS_CONFIG.stream_timeout_s:
            return None, None
        with self._message_arrived:
            depth_message = self._message_arrived.wait_for(
                lambda: synchronization.find_synchronized_message(header, self._depth_buffer),
                ROS_CONFIG.depth_timeout_s,
            )
        expected_frame_id = header.frame_id if self._node.get_parameter_value("check_frames") else ""
        try:
            depth_and_intrinsics = synchronization.decode_aligned_depth(
                image_size, expected_frame_id, depth_message, self._camera_info
            )
        except InputError as error:
            self._depth_error = str(error)
            self._node.get_logger().warning(
                f"Continuing without depth: {error}", throttle_duration_sec=ROS_CONFIG.log_throttle_period_s
            )
            return None, None
        self._depth_error = ""
        return depth_and_intrinsics

    def _on_image(self, message: Message) -> None:
        with self._message_arrived:
            self._image_buffer.append((message, time.monotonic()))
            self._image_rate_monitor.record_event()
            self._message_arrived.notify_all()

    def _on_depth(self, message: Message) -> None:
        with self._message_arrived:
            self._depth_buffer.append(message)
            self._last_depth_time_s = time.monotonic()
            self._message_arrived.notify_all()

    def _on_detections(self, message: Message) -> None:
        with self._message_arrived:
            self._detections_buffer.append(message)
            self._message_arrived.notify_all()

    def _on_camera_info(self, message: Message) -> None:
        self._camera_info = message

    def _describe_missing_frames(self) -> str:
        """Return an error message, or "" while valid frames arrive or wait in the buffer."""
        has_recent_frame = time.monotonic() - self._last_valid_image_time_s < ROS_CONFIG.no_data_timeout_s
        if has_recent_frame or (self._image_buffer and not self._image_error):
            return ""
        cause = self._color_subscription.error_message or self._image_error
        topic_list = ", ".join(list_image_topics(self._node)) or "none"
        return f"No usable frames on {self.topic}{f' ({cause})' if cause else ''}. Available image topics: {topic_list}"

    def _log_missing_frames(self) -> None:
        if error_message := self._describe_missing_frames():
            logger.warning("%s", error_message)
