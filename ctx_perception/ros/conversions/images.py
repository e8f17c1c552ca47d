"""Converts NumPy arrays to sensor_msgs/Image."""

from __future__ import annotations

import array

from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from ctx_perception.scene import Array


def to_image_message(pixels: Array | None, encoding: str, header: Header | None = None) -> ImageMessage:
    """Return `pixels`, which must already have `encoding`, as a message. None gives a 0 x 0 image."""
    message = ImageMessage(header=header or Header(), encoding=encoding)
    if pixels is not None and pixels.size:
        message.height, message.width = pixels.shape[:2]
        message.step = pixels[0].nbytes
        # For any type but array.array, rclpy validates each byte in Python.
        message.data = array.array("B", pixels.tobytes())
    return message
