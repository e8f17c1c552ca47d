"""Tuned parameters of object detection, point prompts and depth measurement."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class DetectionConfig:
    """Tuned parameters of detector postprocessing, point prompts and depth measurement."""

    # Postprocessing
    min_proposal_score: float = 0.001
    max_proposal_count: int = 1000
    min_box_size_px: int = 3
    """Minimum width and height of a proposal after clipping to the image."""
    nms_iou: float = 0.65
    """Threshold of the class-agnostic NMS of labeled objects."""
    min_candidate_score: float = 0.01
    max_candidate_object_iou: float = 0.4
    """A proposal with a higher IoU with a labeled object is not a candidate."""
    candidate_nms_iou: float = 0.3
    max_candidate_count: int = 12

    # YOLO
    yolo_input_size_px: int = 640
    """Longer dimension of the network's input."""
    default_yolo_confidence: float = 0.25

    # Point prompts
    click_offset_scale: float = 0.15
    """Typical offset of a click from the object's center, in box sizes."""
    fallback_box_fraction: float = 0.2
    """Size of the square selected if no proposal contains the point, as a fraction of the shorter image dimension."""

    # Depth
    depth_sample_count: int = 2000
    depth_weight_sigma: float = 0.3
    """Without a mask, samples have Gaussian weights about the box center with this standard deviation, in box sizes."""
    thickness_quantiles: tuple[float, float] = (0.05, 0.95)
    """An object's extent along the optical axis is the difference between these quantiles of its depths."""


DETECTION_CONFIG = DetectionConfig()
