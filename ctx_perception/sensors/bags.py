"""Reads synchronized color and depth frames from a ROS 2 bag. Requires the `bags` extra."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.typesys import Stores, get_typestore

from ctx_perception.errors import InputError
from ctx_perception.sensors import image_decoding, synchronization
from ctx_perception.sensors.capture import CameraTopics, CapturedFrame

logger = logging.getLogger(__name__)

DEPTH_LAG_FRAMES = 3
"""Number of frames by which a color frame is delayed, because its depth image may have been recorded later."""


def read_bag(path: Path, requested_topics: CameraTopics) -> Iterator[CapturedFrame]:
    """Yield the color frames of the bag at `path`, with depth where an aligned depth image exists.

    Raises:
        InputError: The bag is unreadable, a requested topic is absent, or the color topic is ambiguous.
    """
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
            topics = _select_topics(
                {connection.topic: connection.msgtype for connection in bag.connections if connection.msgcount},
                requested_topics,
            )
            raw_messages = bag.messages([connection for connection in bag.connections if connection.topic in topics])
            messages = (
                (connection.topic, record_time_ns, bag.deserialize(data, connection.msgtype))
                for connection, record_time_ns, data in raw_messages
            )
            yield from _iter_synchronized_frames(messages, topics)
    except (AnyReaderError, ReaderError, FileNotFoundError) as error:
        raise InputError(f"{path} is not a ROS 2 bag, or is damaged: {error}") from None


def _select_topics(type_by_topic: dict[str, str], requested_topics: CameraTopics) -> CameraTopics:
    """Infer unspecified topics from their names. The user must choose among several color topics."""
    image_topics = sorted(
        topic
        for topic, message_type in type_by_topic.items()
        if message_type in (synchronization.IMAGE_TYPE, synchronization.COMPRESSED_IMAGE_TYPE)
    )
    for topic in filter(None, requested_topics):
        if topic not in type_by_topic:
            available_topics = ", ".join(image_topics) or "none"
            raise InputError(f"the bag has nothing on {topic}; its image topics are {available_topics}")
    depth_topics = list(
        filter(synchronization.is_depth_topic, synchronization.select_preferred_transports(image_topics))
    )
    color_topics = synchronization.select_color_topics(image_topics)
    if not requested_topics.image and len(color_topics) != 1:
        raise InputError(f"choose the color topic with --image; the bag has {', '.join(image_topics) or 'no images'}")
    image_topic = requested_topics.image or color_topics[0]
    info_topic = synchronization.derive_camera_info_topic(image_topic)
    depth_topic = requested_topics.depth or max(
        depth_topics, key=lambda topic: "aligned" in topic or "registered" in topic, default=None
    )
    return CameraTopics(
        image_topic,
        depth_topic,
        requested_topics.camera_info
        or (info_topic if type_by_topic.get(info_topic) == synchronization.CAMERA_INFO_TYPE else None),
    )


def _iter_synchronized_frames(
    messages: Iterator[tuple[str, int, image_decoding.Message]], topics: CameraTopics
) -> Iterator[CapturedFrame]:
    pending_images: deque[tuple[int, image_decoding.Message]] = deque()
    depth_messages: deque[image_decoding.Message] = deque(maxlen=4 * DEPTH_LAG_FRAMES)
    camera_info = start_time_ns = None
    logged_warnings: set[str] = set()

    def warn_once(text: str) -> None:
        if text not in logged_warnings:
            logged_warnings.add(text)
            logger.warning("%s", text)

    def emit_oldest_frame() -> Iterator[CapturedFrame]:
        record_time_ns, message = pending_images.popleft()
        try:
            frame = CapturedFrame(image_decoding.to_bgr(message), (record_time_ns - (start_time_ns or 0)) * 1e-9)
        except InputError as error:
            return warn_once(f"Dropped a frame: {error}")
        if topics.depth:
            size = frame.image.shape[1], frame.image.shape[0]
            depth_message = synchronization.find_synchronized_message(message.header, depth_messages)
            try:
                frame = CapturedFrame(
                    *frame[:2],
                    *synchronization.decode_aligned_depth(size, message.header.frame_id, depth_message, camera_info),
                )
            except InputError as error:
                warn_once(f"Continuing without depth: {error}")
        yield frame

    for topic, record_time_ns, message in messages:
        if topic == topics.camera_info:
            camera_info = message
        elif topic == topics.depth:
            depth_messages.append(message)
        else:
            start_time_ns = record_time_ns if start_time_ns is None else start_time_ns
            pending_images.append((record_time_ns, message))
        if len(pending_images) > DEPTH_LAG_FRAMES:
            yield from emit_oldest_frame()
    while pending_images:
        yield from emit_oldest_frame()
