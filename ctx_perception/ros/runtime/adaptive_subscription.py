"""A subscription that adapts its transport, message type and reliability to the topic's publishers."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime.qos import create_steady_clock
from ctx_perception.sensors.synchronization import CAMERA_INFO_TYPE, COMPRESSED_IMAGE_TYPE, IMAGE_TYPE

OUTPUT_IMAGE_SUFFIXES = ("/overlay", "/response_map")

TopicSource = tuple[str, str]
"""A topic name suffix and a message type name."""
COLOR_SOURCES = [("", IMAGE_TYPE), ("/compressed", COMPRESSED_IMAGE_TYPE), ("", COMPRESSED_IMAGE_TYPE)]
DEPTH_SOURCES = [("", IMAGE_TYPE), ("/compressedDepth", COMPRESSED_IMAGE_TYPE), *COLOR_SOURCES[1:]]
CAMERA_INFO_SOURCES = [("", CAMERA_INFO_TYPE)]


def list_image_topics(node: Node) -> list[str]:
    """Return the sorted names of the image topics that have a publisher, excluding this package's outputs."""
    topics = (
        name for name, types in node.get_topic_names_and_types() if {IMAGE_TYPE, COMPRESSED_IMAGE_TYPE} & {*types}
    )
    return sorted(name for name in topics if node.count_publishers(name) and not name.endswith(OUTPUT_IMAGE_SUFFIXES))


class AdaptiveSubscription:
    """Subscribes to the first source that has a publisher, and is reliable exactly when all its publishers are.

    A reliable subscription receives nothing from a best-effort publisher, and a best-effort one loses large frames.

    Args:
        get_sources: Returns the acceptable sources in order of preference. It is called on each poll of the graph.

    Attributes:
        base_topic: The topic name after remapping.
        topic: `base_topic` with the suffix of the active source.
        has_publishers: Whether the topic of any source has a publisher, of any message type.
        error_message: Why a published topic cannot be subscribed to. Empty otherwise.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        get_sources: Callable[[], Sequence[TopicSource]],
        callback: Callable[[Any], None],
        queue_depth: int = 1,
    ) -> None:
        self._node, self._get_sources, self._callback, self._queue_depth = node, get_sources, callback, queue_depth
        self.base_topic = self.topic = node.resolve_topic_name(topic)
        self.error_message, self.has_publishers = "", False
        self._subscription: Any = None
        self._active_settings: tuple[TopicSource, ReliabilityPolicy] | None = None
        self._match_publishers()
        node.create_timer(ROS_CONFIG.graph_poll_period_s, self._match_publishers, clock=create_steady_clock())

    def _match_publishers(self) -> None:
        sources = self._get_sources()
        publishers = {
            suffix: self._node.get_publishers_info_by_topic(self.base_topic + suffix) for suffix, _ in sources
        }
        self.has_publishers = any(publishers.values())
        for suffix, type_name in sources:
            if policies := {
                info.qos_profile.reliability for info in publishers[suffix] if info.topic_type == type_name
            }:
                is_best_effort = ReliabilityPolicy.BEST_EFFORT in policies
                reliability = ReliabilityPolicy.BEST_EFFORT if is_best_effort else ReliabilityPolicy.RELIABLE
                self._subscribe_to_source((suffix, type_name), reliability)
                return
        other_type = next((info.topic_type for info in publishers[""]), None)
        self.error_message = f"{self.base_topic} has the unsupported message type {other_type}" if other_type else ""
        if self._active_settings is None:
            self._subscribe_to_source(sources[0], ReliabilityPolicy.RELIABLE)

    def _subscribe_to_source(self, source: TopicSource, reliability: ReliabilityPolicy) -> None:
        if (source, reliability) == self._active_settings:
            return
        suffix, type_name = source
        try:
            message_type = pkgutil.resolve_name(":".join(type_name.replace("/", ".").rsplit(".", 1)))
        except (ImportError, AttributeError):
            self.error_message = f"{self.base_topic} has the message type {type_name}, which is not installed"
            return
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._active_settings, self.topic, self.error_message = (source, reliability), self.base_topic + suffix, ""
        qos_profile = QoSProfile(depth=self._queue_depth, reliability=reliability)
        self._subscription = self._node.create_subscription(message_type, self.topic, self._callback, qos_profile)
