"""Selects camera topics, matches messages to a color frame by stamp, and validates depth alignment."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ctx_perception.common import validation
from ctx_perception.errors import InputError
from ctx_perception.scene import Array
from ctx_perception.sensors.image_decoding import Message, get_stamp_seconds, to_depth_meters

SYNC_TOLERANCE_S = 0.02
IMAGE_TYPE, COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
TRANSPORT_SUFFIXES = ("/compressed", "/compressedDepth", "/zstd", "/theora", "/ffmpeg", "/foxglove")
"""Topic suffixes of the image_transport plugins, in order of preference. Only the first two can be decoded."""


def split_transport(topic: str) -> tuple[str, str]:
    """Return the base topic and the image_transport suffix, which is empty for a raw topic."""
    suffix = next(filter(topic.endswith, TRANSPORT_SUFFIXES), "")
    return topic.removesuffix(suffix), suffix


def select_preferred_transports(image_topics: Sequence[str]) -> list[str]:
    """Return one topic for each base topic: the raw one, or else that of the preferred transport."""
    base_topics = dict.fromkeys(split_transport(topic)[0] for topic in image_topics)
    return [
        next(base + suffix for suffix in ("", *TRANSPORT_SUFFIXES) if base + suffix in image_topics)
        for base in base_topics
    ]


def select_color_topics(image_topics: Sequence[str]) -> list[str]:
    """Return the preferred topic of each image stream whose name does not indicate depth or infrared."""
    return [
        topic
        for topic in select_preferred_transports(image_topics)
        if not is_depth_topic(topic) and "/infra" not in topic
    ]


def is_depth_topic(topic: str) -> bool:
    """Return whether the name of `topic` indicates a depth image.

    Only its last two components and its transport suffix count, because a camera may be named depth_camera.
    """
    base_topic, suffix = split_transport(topic)
    components = [*base_topic.lower().split("/")[-2:], suffix.lower()]
    return any("depth" in component and not component.endswith(("cam", "camera")) for component in components)


def derive_camera_info_topic(image_topic: str) -> str:
    """Return the camera_info topic in the namespace of `image_topic`, following image_transport's convention."""
    return "".join(split_transport(image_topic)[0].rpartition("/")[:2]) + "camera_info"


def find_synchronized_message(header: Message, candidates: Sequence[Message]) -> Message | None:
    """Return the candidate whose stamp is nearest to that of `header`, or None if none is within SYNC_TOLERANCE_S.

    Ties, as between zero stamps, resolve to the last candidate.
    """

    def compute_offset_s(message: Message) -> float:
        return abs((get_stamp_seconds(message.header) or 0) - (get_stamp_seconds(header) or 0))

    nearest = min(reversed(candidates), key=compute_offset_s, default=None)
    return nearest if nearest is not None and compute_offset_s(nearest) <= SYNC_TOLERANCE_S else None


def decode_aligned_depth(
    size: tuple[int, int], frame_id: str, depth_message: Message | None, camera_info: Message | None
) -> tuple[Array, Array]:
    """Return the depth image in meters and the (3, 3) camera matrix for a color image.

    Args:
        size: The color image's (width, height).
        frame_id: The color image's coordinate frame. Empty disables the frame check.

    Raises:
        InputError: A message is missing or invalid, or its size or frame differs from the color image's.
    """
    if depth_message is None:
        raise InputError(f"no depth image is stamped within {SYNC_TOLERANCE_S} s of the color image")
    if camera_info is None:
        raise InputError("depth needs the camera_info topic, on which no message has arrived")
    for topic, message in (("depth", depth_message), ("camera_info", camera_info)):
        if frame_id and message.header.frame_id not in ("", frame_id):
            raise InputError(
                f"{topic} is in the frame {message.header.frame_id!r}, "
                f"but must be aligned with the image's, {frame_id!r}"
            )
    depth_and_intrinsics = validation.validate_depth(
        to_depth_meters(depth_message), np.reshape(camera_info.k, (3, 3)), size
    )
    if camera_info.width and (camera_info.width, camera_info.height) != size:
        raise InputError(
            f"camera_info is for {camera_info.width}x{camera_info.height}, but the image is {size[0]}x{size[1]}"
        )
    return depth_and_intrinsics
