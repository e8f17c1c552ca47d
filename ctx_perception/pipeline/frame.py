"""Defines the per-frame input of the search and tracking stages."""

from __future__ import annotations

from dataclasses import dataclass

from ctx_perception.detection.detections import Detections
from ctx_perception.scene import Array, Image
from ctx_perception.tracking.thumbnail import Thumbnail


@dataclass(frozen=True, eq=False)
class Frame:
    """An image with its detections, timing and depth data.

    Attributes:
        has_given_detections: The caller supplied the detections, so the scene contains only those boxes.
        stamp: Stream time in seconds, or None for a still image.
        period_s: Stream time since the previous frame. Infinite if no state carries over from that frame.
    """

    image: Image
    thumbnail: Thumbnail
    detections: Detections
    has_given_detections: bool
    stamp: float | None
    period_s: float
    depth: Array | None
    intrinsics: Array | None

    def has_same_content_as(self, other: Frame) -> bool:
        """Return whether the thumbnails are similar and any caller-supplied detections are equal."""
        has_given_detections = self.has_given_detections or other.has_given_detections
        if has_given_detections and self.detections.objects != other.detections.objects:
            return False
        return self.thumbnail.is_similar_to(other.thumbnail)
