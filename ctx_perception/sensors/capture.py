"""Data types for a frame of a recording or webcam, and for the camera topics of a bag."""

from __future__ import annotations

from typing import NamedTuple

from ctx_perception.scene import Array, Image


class CapturedFrame(NamedTuple):
    """A color image and its time since the first frame, with optional depth (meters) and camera matrix."""

    image: Image
    elapsed_s: float
    depth: Array | None = None
    intrinsics: Array | None = None


class CameraTopics(NamedTuple):
    """Names of one camera's topics. None means unspecified or absent."""

    image: str | None = None
    depth: str | None = None
    camera_info: str | None = None
