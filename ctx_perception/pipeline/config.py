"""Tuned parameters of the scene pipeline."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class PipelineConfig:
    """Tuned parameters of keyframe selection, search scheduling and template tracks.

    Flow residuals are in intensity levels (0 to 255). Correlations are normalized, from -1 to 1.
    """

    # Keyframe selection
    max_static_keyframe_interval_s: float = 1.0
    """Maximum age of the detections while the view is unchanged."""
    max_moving_keyframe_interval_s: float = 0.15
    """Maximum age of the detections once the view has changed."""
    max_accumulated_flow_residual: float = 40.0
    """Limit on a box's flow residual, summed over the frames since the last keyframe."""
    low_confidence_margin: float = 0.1
    """A detection that exceeds the confidence threshold by less is usually spurious. In a moving view it is reported
    only if two consecutive keyframes contain it."""
    keyframe_match_iou: float = 0.5
    """Minimum IoU of one object's detections in consecutive keyframes."""

    # Search budget, in seconds on all cores
    budget_capacity_s: float = 0.6
    """Also the deficit at which high-priority searches stop."""
    nearly_full_budget_fraction: float = 0.9
    base_refill_rate: float = 0.17
    """Budget added per second of wall time."""
    idle_refill_rate: float = 0.8
    """Budget added per second of idle time between frames."""
    static_refill_rate: float = 0.1
    """Budget added per second of stream time in which the view is static."""
    caller_overhead_s: float = 0.005
    """Part of each idle interval that is attributed to the caller's processing of the previous scene."""
    low_priority_core_fraction: float = 0.5
    """Fraction of the cores that a low-priority search is charged for."""

    # Search execution
    max_time_critical_lead_s: float = 0.15
    """A stream that runs faster than real time blocks on a time-critical search once it leads the clock by this."""
    max_background_lead_s: float = 3.0
    """The same limit for any other search."""
    full_frame_crop_count: int = 48
    truncated_crop_count: int = 6
    roi_crop_count: int = 2
    full_frame_class_count: int = 40
    roi_class_count: int = 8
    track_verification_interval_s: float = 1.0
    """Minimum interval between ROI searches that verify a track whose appearance has changed."""
    truncated_box_margin: float = 0.4
    """Margin, in box sizes, added to a candidate that crossed the ROI's edge before it is searched again."""

    # Search priority map. A cell with a priority of 1 or more is pending.
    baseline_flow_residual: float = 12.0
    """Flow residual per frame that adds no priority."""
    pending_flow_residual: float = 12.0
    """Accumulated flow residual above the baseline that makes a cell pending."""
    max_residual_priority: float = 1.7
    """Highest priority that flow residuals give to an interior cell."""
    max_priority: float = 3.0
    """Priority of content that enters at the image border. A pending cell rises to it by 1 per second."""
    restored_priority: float = 1.1
    """Priority of the cells of an ROI that is made pending again."""
    cell_expiry_s: float = 5.0
    """In a moving view a cell becomes pending again after this time, since slow changes leave no flow residual."""
    min_pending_cell_count: int = 6
    min_roi_core_fraction: float = 0.28
    """Minimum width and height of an ROI without its margin, as a fraction of the image's longer dimension."""
    roi_margin_fraction: float = 0.07
    """Margin of an ROI, as a fraction of the image's longer dimension. Patch embeddings depend on their neighbors."""

    # Template tracks
    association_iou: float = 0.6
    """Minimum IoU for associating a track or a search result with a detector box."""
    confirmation_iou: float = 0.4
    """Minimum IoU at which a search result confirms a track. Detector boxes with less are distractors."""
    local_search_radius: float = 0.5
    """In box sizes."""
    reacquisition_search_radius: float = 2.0
    """In box sizes. Used if the local search fails."""
    max_recent_miss_count: int = 4
    """A track with this many misses or more is searched for on keyframes only."""
    max_miss_count: int = 60
    """A lost track with this many misses or more is dropped by the next search that reevaluates it."""
    # The correlation that a match requires decreases with the other evidence for it.
    min_original_correlation: float = 0.85
    """For a match of the original template that no detector box supports."""
    min_correlation: float = 0.7
    min_steady_correlation: float = 0.55
    """For a track whose flow residual is below `max_steady_flow_residual`."""
    min_detected_correlation: float = 0.45
    """For a visible track whose match coincides with a detector box."""
    max_propagation_flow_residual: float = 8.0
    """Between keyframes, a track with a lower residual is propagated by optical flow without template matching."""
    max_steady_flow_residual: float = 14.0
    """Below this residual the object has not been removed abruptly, although its background may have changed."""
    flow_history_length: int = 75
    """Number of flows retained to propagate a lesson's box from its frame to the latest frame."""

    # Stream continuity
    max_frame_gap_s: float = 2.0
    """A longer gap between frames starts a new stream. Time spent in a synchronous search does not count."""

    # View collection
    min_new_view_similarity: float = 0.6
    """A view that is less similar to the examples may show an occluding hand or another object."""
    max_new_view_similarity: float = 0.92
    """A view that is more similar to the examples adds nothing."""


PIPELINE_CONFIG = PipelineConfig()
