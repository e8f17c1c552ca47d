"""Reads frames from a webcam, a video file or a ROS 2 bag."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path

import cv2

from ctx_perception.common import text_normalization
from ctx_perception.common.extras import require_extra
from ctx_perception.errors import InputError
from ctx_perception.sensors.capture import CameraTopics, CapturedFrame

BAG_SUFFIXES = (".mcap", ".db3")
DEFAULT_FRAME_RATE_HZ = 30.0


def is_webcam(source: str) -> bool:
    """Return whether `source` is a camera index or a Video4Linux device path."""
    return bool(re.fullmatch(r"\d+|/dev/(video\d+|v4l/.+)", source))


def read_frames(source: str, topics: CameraTopics) -> Iterator[CapturedFrame]:
    """Return an iterator over the frames of `source`.

    Args:
        source: A webcam index or device path, a video file, or a bag's directory, data file or metadata.yaml.
        topics: The topics to read from a bag. Unspecified topics are inferred.
    """
    path = Path(source).expanduser()
    if not is_webcam(source) and not path.exists():
        raise InputError(f"there is no file at {source}; specify a video, a bag, or a webcam index such as 0")
    if path.name == "metadata.yaml":
        path = path.parent
    if not is_webcam(source) and (path.is_dir() or path.suffix.lower() in BAG_SUFFIXES):
        require_extra("bags")
        from ctx_perception.sensors.bags import read_bag

        return read_bag(path, topics)
    return _read_video_frames(source if is_webcam(source) else to_opencv_path(path))


def to_opencv_path(path: Path) -> str:
    """Return `path` as an absolute path string. Raises InputError if it is not UTF-8, which OpenCV requires."""
    if (path_text := str(path.absolute())) != text_normalization.replace_surrogates(path_text):
        raise InputError(f"the video path {text_normalization.replace_surrogates(path_text)} is not UTF-8; rename it")
    return path_text


def _read_video_frames(source: str) -> Iterator[CapturedFrame]:
    video_capture = cv2.VideoCapture(int(source)) if source.isdigit() else cv2.VideoCapture(source)
    video_capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
    frame_rate_hz, start_time = video_capture.get(cv2.CAP_PROP_FPS), None
    try:
        for frame_index in itertools.count():
            has_frame, image = video_capture.read()
            if not has_frame and (frame_index == 0 or is_webcam(source)):
                expected_source = (
                    "a webcam that is connected and available" if is_webcam(source) else "a video, or is damaged"
                )
                raise InputError(f"cannot read a frame from {source}: it is not {expected_source}")
            if not has_frame:
                return
            start_time = start_time or time.monotonic()
            yield CapturedFrame(
                image,
                time.monotonic() - start_time
                if is_webcam(source)
                else frame_index / (frame_rate_hz if frame_rate_hz > 0 else DEFAULT_FRAME_RATE_HZ),
            )
    finally:
        video_capture.release()
