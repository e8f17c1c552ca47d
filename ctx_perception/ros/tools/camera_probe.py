"""Subscribes briefly to a camera's topics, as scene_node does, and checks the messages."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack

import rclpy
from rclpy.context import Context
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.validate_topic_name import validate_topic_name

from ctx_perception.errors import InputError
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime import environment
from ctx_perception.ros.runtime.adaptive_subscription import (
    CAMERA_INFO_SOURCES,
    COLOR_SOURCES,
    DEPTH_SOURCES,
    AdaptiveSubscription,
    list_image_topics,
)
from ctx_perception.sensors import image_decoding, synchronization


def probe_camera(image_topic: str | None, depth_topic: str | None, info_topic: str | None) -> str:
    """Return a one-line description of the camera's topic, resolution and frame rate.

    Args:
        image_topic: None selects the only published topic that appears to be a color topic.
        depth_topic: None skips the depth check.
        info_topic: None derives the camera_info topic from the image topic.

    Raises:
        InputError: A topic is invalid or ambiguous, or its messages are missing or unusable.
    """
    try:
        for topic in filter(None, (image_topic, depth_topic, info_topic)):
            validate_topic_name(topic)
    except InvalidTopicNameException as error:
        raise InputError(str(error)) from None
    environment.configure_environment()
    with ExitStack() as cleanup:
        rclpy.init(args=[], context=(context := Context()), signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(context.try_shutdown)
        node, executor = rclpy.create_node("ctx_doctor", context=context), SingleThreadedExecutor(context=context)
        cleanup.callback(node.destroy_node)
        cleanup.callback(executor.shutdown)
        executor.add_node(node)

        def spin_for(duration_s: float, is_done: Callable[[], object] = bool) -> None:
            deadline = time.monotonic() + duration_s
            while time.monotonic() < deadline and not is_done():
                executor.spin_once(0.05)

        if not image_topic:
            spin_for(ROS_CONFIG.probe_timeout_s, lambda: synchronization.select_color_topics(list_image_topics(node)))
        spin_for(ROS_CONFIG.probe_discovery_delay_s)
        return _measure_camera(node, spin_for, image_topic or _find_color_topic(node), depth_topic, info_topic)


def _find_color_topic(node: Node) -> str:
    color_topics = synchronization.select_color_topics(list_image_topics(node))
    if not color_topics:
        raise InputError("no color topic is published. Start the camera driver with this shell's ROS_DOMAIN_ID.")
    if len(color_topics) > 1:
        raise InputError(f"several color topics are published; select one with --image: {', '.join(color_topics)}")
    return color_topics[0]


def _measure_camera(
    node: Node, spin_for: Callable[..., None], image_topic: str, depth_topic: str | None, info_topic: str | None
) -> str:
    image_messages, depth_messages, info_messages = (deque[image_decoding.Message](maxlen=8) for _ in range(3))
    arrival_times_s: list[float] = []

    def on_image(message: image_decoding.Message) -> None:
        image_messages.append(message)
        arrival_times_s.append(time.monotonic())

    subscription = AdaptiveSubscription(node, image_topic, lambda: COLOR_SOURCES, on_image)
    if depth_topic:
        AdaptiveSubscription(node, depth_topic, lambda: DEPTH_SOURCES, lambda message: depth_messages.append(message))
        AdaptiveSubscription(
            node,
            info_topic or synchronization.derive_camera_info_topic(image_topic),
            lambda: CAMERA_INFO_SOURCES,
            lambda message: info_messages.append(message),
        )
    spin_for(
        ROS_CONFIG.probe_timeout_s, lambda: image_messages and (not depth_topic or (depth_messages and info_messages))
    )
    spin_for(ROS_CONFIG.probe_measurement_duration_s)
    if not image_messages or (depth_topic and not depth_messages):
        inactive_topic = depth_topic if image_messages else image_topic
        cause = subscription.error_message or f"no messages received on {inactive_topic}"
        raise InputError(f"{cause}. Available image topics: {', '.join(list_image_topics(node)) or 'none'}")
    height, width, _ = image_decoding.to_bgr(image_messages[-1]).shape
    rate_hz = (len(arrival_times_s) - 1) / max(arrival_times_s[-1] - arrival_times_s[0], 1e-3)
    if depth_topic:
        synchronized_headers = (
            message.header
            for message in image_messages
            if synchronization.find_synchronized_message(message.header, depth_messages)
        )
        header = next(synchronized_headers, image_messages[-1].header)
        depth_message = synchronization.find_synchronized_message(header, depth_messages)
        info_message = info_messages[-1] if info_messages else None
        synchronization.decode_aligned_depth((width, height), header.frame_id, depth_message, info_message)
    depth_description = ", with aligned depth" if depth_topic else ""
    return f"{subscription.topic} gives {width}x{height} at {rate_hz:.0f} Hz{depth_description}"
