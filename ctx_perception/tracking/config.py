"""Tuned parameters of change detection and tracking."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackingConfig:
    """Tuned parameters of thumbnails, optical flow, template matching and multi-object tracking.

    Differences and residuals are in intensity levels (0 to 255). A cell is one pixel of a thumbnail.
    """

    # Thumbnails
    thumbnail_size_px: int = 80
    """Longer dimension."""
    max_static_difference: int = 8
    """Limit on each cell's difference between similar thumbnails. A cell averages enough pixels to suppress noise."""

    # Optical flow
    box_core_fraction: float = 0.7
    """A box moves by the mean flow of this central fraction of its width and height."""
    min_motion_improvement: float = 0.3
    """A box moves only if its flow residual is lower than its plain frame difference by more than this."""
    border_tolerance_cells: float = 0.25
    """A box edge closer than this to the image border is treated as truncated, and does not move."""
    scene_cut_residual: int = 20
    """A frame whose mean flow residual exceeds this is a scene cut."""
    abrupt_change_residual: int = 25
    """A cell changes abruptly if both its flow residual and its frame difference exceed this."""
    min_abrupt_change_cell_count: int = 14
    recent_change_frame_count: int = 4
    """Number of frames for which an abrupt change suppresses further reports in its neighborhood."""

    # Template matching
    template_size_px: int = 28
    """Longer dimension."""
    template_margin: float = 0.1
    """Context included on each side, in box sizes, so that the template of a uniformly colored object has edges."""
    max_color_difference: int = 45
    """Limit on each channel's difference between the mean center colors of a template and its match."""
    max_size_ratio: float = 1.35
    """Limit on the factor by which a match's width or height differs from that of the template's box."""
    min_rescale_correlation: float = 0.5
    max_rescale_correlation: float = 0.8
    """Other scales are tried only for a correlation between `min_rescale_correlation` and this."""
    rescale_factors: tuple[float, ...] = (0.9, 1.11)
    rescale_search_radius: float = 0.1
    """In box sizes."""
    min_shift_px: float = 0.75
    """In template pixels. A smaller shift is ignored, so that the box of a static object does not change."""

    # Multi-object tracking
    min_association_iou: float = 0.2
    max_missed_frame_count: int = 15
    min_static_iou: float = 0.75
    """The Kalman filters are skipped while every propagated box has this IoU with its last filtered box. They cost
    more than all other processing of such a frame."""


TRACKING_CONFIG = TrackingConfig()
