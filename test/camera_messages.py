"""Stand-ins for `sensor_msgs` image messages that need no ROS installation."""

from types import SimpleNamespace

import cv2
import numpy as np
from helpers import COFFEE_IMAGE

BGR_FRAME = cv2.GaussianBlur(COFFEE_IMAGE, (0, 0), 4)
GRAY_FRAME = cv2.cvtColor(BGR_FRAME, cv2.COLOR_BGR2GRAY)
DEPTH_MM = np.random.default_rng(0).integers(300, 4000, (400, 600)).astype(np.uint16) * (GRAY_FRAME > 60)
"""Random depths in millimeters, with 0 (no measurement) at dark pixels."""


def make_header(stamp_s=0.0, frame_id="color"):
    stamp = SimpleNamespace(sec=int(stamp_s), nanosec=round(stamp_s % 1 * 1e9))
    return SimpleNamespace(stamp=stamp, frame_id=frame_id)


def make_raw_message(encoding, pixels, row_padding=0, height=400, frame_id="color"):
    """Return an `Image` with `row_padding` bytes after each row. `height` need not match the row count of `pixels`."""
    rows = [row.tobytes() + b"\xff" * row_padding for row in pixels]
    return SimpleNamespace(
        header=make_header(frame_id=frame_id),
        height=height,
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=pixels.dtype.byteorder == ">",
        step=len(rows[0]),
        data=b"".join(rows),
    )


def make_compressed_message(message_format, pixels, suffix=".png", prefix=b""):
    """Return a `CompressedImage` whose data is `prefix` followed by `pixels` encoded as a `suffix` file."""
    return SimpleNamespace(format=message_format, data=prefix + cv2.imencode(suffix, pixels)[1].tobytes())
