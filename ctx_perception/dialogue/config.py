"""Tuned parameters of the dialogue package."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class DialogueConfig:
    """Tuned parameters of reference resolution, saliency, view collection and reply generation."""

    # Reference resolution
    referent_iou: float = 0.5
    """Minimum IoU at which a drawn or previously referenced box denotes a scene object."""
    ambiguity_margin: float = 0.2
    """The best match is unique if its membership degree exceeds the next one's by at least this margin."""

    # Click selection
    click_search_radius_ratio: float = 1.0
    """Radius of the template search around a clicked box, in box sizes."""
    click_min_correlation: float = 0.6
    """Minimum template correlation at which a clicked object counts as located."""

    # Disambiguation
    clarification_timeout_s: float = 60.0
    """Time during which a sentence may answer a clarification question."""
    max_clarification_options: int = 3
    """Maximum number of matches that a clarification question names individually."""
    max_color_candidate_words: int = 40
    """Maximum number of known attributes that are tested for being color words."""
    min_distinguishing_membership: float = 0.7
    """A color word distinguishes an object only if its membership degree on that object reaches this value."""
    max_distractor_membership: float = 0.3
    """A color word distinguishes an object only if its membership degree on all other matches is below this value."""

    # Saliency
    saliency_ambiguity_ratio: float = 1.15
    """The most salient object is unique if its saliency exceeds the next one's by more than this factor."""
    center_bias_width: float = 0.2
    """Offset from the image center at which saliency is halved, as a fraction of the image size."""
    held_object_gain: float = 4.0
    new_object_gain: float = 16.0
    background_margin_ratio: float = 0.1
    """A box is background if the fraction of the image width that it leaves uncovered is below this value."""
    nested_area_ratio: float = 0.7
    """A box is nested in another if more than this fraction of its area lies inside it."""
    person_duplicate_iou: float = 0.3
    """Minimum IoU at which a proposal duplicates a detected person."""
    holder_margin_ratio: float = 0.1
    """A held object's center lies in a person's box, expanded by this fraction."""
    depth_neighborhood_margin_ratio: float = 0.5
    """Expansion of a box that gives the neighborhood whose median depth is compared with the object's."""
    max_held_depth_ratio: float = 0.7
    """With depth, an object is held if its depth is below this fraction of its neighborhood's median depth."""
    low_confidence_score: float = 0.05
    """Score of a changed region, and the highest score at which a box on a person is treated as a part of them."""

    # Change detection for saliency
    saliency_lookback_offsets_s: tuple[float, ...] = (1.5, 4.0, 8.0)
    """Ages of the frames that the current frame is compared with."""
    change_mask_size_px: int = 96
    """Longer dimension of the downscaled frames that are compared."""
    change_intensity_threshold: int = 25
    """Intensity difference (0 to 255) above which a pixel has changed."""
    camera_motion_change_ratio: float = 0.4
    """If at least this fraction of the pixels has changed, the camera has moved and no object counts as new."""
    min_new_object_change_ratio: float = 0.4
    """An object is new if at least this fraction of its box has changed."""
    min_changed_region_area_ratio: float = 0.003
    """Minimum area of a changed region that becomes a proposal, as a fraction of the image area."""

    # View collection
    view_collection_duration_s: float = 10.0
    """Time after a lesson during which additional views are collected."""
    min_view_interval_s: float = 0.7
    max_view_count: int = 3
    max_view_attempts: int = 6
    view_track_iou: float = 0.5
    """Minimum IoU with the lesson's box that selects the track to sample, if several have the lesson's label."""
    view_thumbnail_size_px: int = 24
    duplicate_view_correlation: float = 0.8
    """A crop is not encoded if its correlation with an earlier crop reaches this value."""

    # Zero-shot matching
    zero_shot_association_iou: float = 0.5
    """Minimum IoU that associates a zero-shot match with an object of the next scene, if no track ID does."""

    # Reply generation
    max_listed_items: int = 12
    """A longer list is truncated in a reply."""
    search_field_weight: float = 0.25
    """Weight of the relations' field, which a find query's response map shows behind the matches."""
    dominant_topic_ratio: float = 0.5
    """A topic is dominant if its divergence is at least this fraction of the largest topic's."""
    min_reported_name_logit: float = 0.5
    """An explanation mentions the name's contribution if it exceeds this logit."""
    max_reported_context_labels: int = 2
    context_highlight_weight: float = 0.6
    """Response map value of the context object that contributes most to an explained prediction."""


DIALOGUE_CONFIG = DialogueConfig()
