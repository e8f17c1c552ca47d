"""Decodes sensor_msgs/Image and sensor_msgs/CompressedImage messages to NumPy arrays."""

from __future__ import annotations

import re
import struct
from typing import Any

import cv2
import numpy as np
from rosbags.image.image import ImageError, convert_color, to_cvtype

from ctx_perception.common import images, validation
from ctx_perception.errors import InputError
from ctx_perception.scene import Array, Image

Message = Any
"""A message object from rclpy or rosbags."""

DEPTH_UNITS_PER_METER = {"16UC1": 1000, "mono16": 1000, "32FC1": 1}
"""Depth scale of each encoding (REP 118)."""
_DEFAULT_COLOR_ENCODINGS = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC1": "mono16", "16UC3": "bgr16"}
_PLANAR_ENCODINGS = ("nv12", "nv21")
_COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")
"""Header of a compressedDepth message: the format, then the scale and offset of inverse-depth quantization."""


def get_stamp_seconds(header: Message) -> float | None:
    """Return the stamp of `header` in seconds, or None for the zero stamp that some drivers publish."""
    return header.stamp.sec + header.stamp.nanosec * 1e-9 or None


def to_array(message: Message) -> Array:
    """Return an Image message's pixels in their original encoding, in native byte order and without row padding."""
    try:
        _, _, dtype_name, channel_count = to_cvtype(message.encoding)
    except ImageError:
        raise InputError(f"the image encoding {message.encoding!r} is not supported") from None
    dtype = np.dtype(dtype_name).newbyteorder(">" if message.is_bigendian else "<")
    row_count = message.height * 3 // 2 if message.encoding in _PLANAR_ENCODINGS else message.height
    row_bytes = message.width * channel_count * dtype.itemsize
    step = message.step or row_bytes
    if step < row_bytes or len(message.data) < row_count * step:
        raise InputError(
            f"a {message.width}x{message.height} {message.encoding} image cannot have "
            f"{len(message.data)} bytes in rows of {message.step}"
        )
    strides = step, channel_count * dtype.itemsize, dtype.itemsize
    pixels = np.ndarray((row_count, message.width, channel_count), dtype, message.data, strides=strides)
    return np.ascontiguousarray(pixels[..., 0] if channel_count == 1 else pixels, dtype_name)


def to_bgr(message: Message) -> Image:
    """Decode an Image or CompressedImage message to BGR uint8.

    Raises:
        InputError: The message is malformed, or its encoding or size is unsupported.
    """
    if not hasattr(message, "format"):
        validation.validate_image_size(message.width, message.height)
        return _convert_to_bgr(to_array(message), message.encoding)
    original_encoding, _, compressed_format = message.format.partition(";")
    if original_encoding.startswith("bayer") and "bgr" not in compressed_format:
        return _convert_to_bgr(_decompress_pixels(message, cv2.IMREAD_UNCHANGED), original_encoding)
    image = _decompress_pixels(message, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION)
    return _convert_to_bgr(image, "rgb8" if "compressed rgb" in compressed_format else "bgr8")


def to_depth_meters(message: Message) -> Array:
    """Decode an Image or CompressedImage depth message to meters. Invalid pixels are zero or non-finite.

    Raises:
        InputError: The message is malformed, or its encoding is unsupported.
    """
    if not hasattr(message, "format"):
        return _scale_to_meters(to_array(message), message.encoding)
    if "rvl" in message.format:
        raise InputError("depth that is compressed as RVL is not supported; set the transport's format to png")
    header_size = _COMPRESSED_DEPTH_HEADER.size if "compressedDepth" in message.format else 0
    values = _decompress_pixels(message, cv2.IMREAD_UNCHANGED, header_size)
    if values.dtype != np.uint16:
        raise InputError(f"depth must be a 16-bit PNG, not {message.format!r}")
    if header_size and message.format.startswith("32FC1"):
        _, scale, offset = _COMPRESSED_DEPTH_HEADER.unpack_from(message.data)
        return np.where(values > 0, scale / (values - np.float32(offset)), 0).astype(np.float32)
    return _scale_to_meters(values, "16UC1")


def _decompress_pixels(message: Message, flags: int, header_size: int = 0) -> Array:
    source = f"a message of the format {message.format!r}"
    pixels = images.decode_with_flags(memoryview(message.data)[header_size:].tobytes(), source, flags)
    validation.validate_image_size(pixels.shape[1], pixels.shape[0])
    return pixels


def _convert_to_bgr(pixels: Array, encoding: str) -> Image:
    color_encoding = _DEFAULT_COLOR_ENCODINGS.get(encoding, encoding)
    try:
        return convert_color(images.to_uint8(pixels), re.sub("16$", "8", color_encoding), "bgr8")
    except (ImageError, cv2.error):
        raise InputError(f"a {pixels.shape[1]}x{pixels.shape[0]} {encoding} image cannot be read as color") from None


def _scale_to_meters(values: Array, encoding: str) -> Array:
    if encoding not in DEPTH_UNITS_PER_METER:
        raise InputError(f"depth must be 16UC1 millimeters or 32FC1 meters, not {encoding!r}")
    return values / np.float32(DEPTH_UNITS_PER_METER[encoding])
