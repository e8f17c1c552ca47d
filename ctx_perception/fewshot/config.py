"""Tuned parameters of few-shot classification."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class FewShotConfig:
    """Tuned parameters of the head, the prototype classifier, the patch grid and zero-shot matching.

    Similarities are cosines.
    """

    # Context
    max_context_iou: float = 0.5
    """An object with this IoU or more with a box is the focal object, and is excluded from the box's context."""

    # Head. The bundled weights were trained with these values.
    reference_box_size_px: float = 48.0
    """Shorter box dimension at which `BoxFeatures.log_inverse_size` is 0."""
    nearest_example_distance_scale: float = 1.5
    """Multiplies the cosine distance to a class's nearest example before it is compared with that to the centroid."""
    reference_class_count: int = 16
    """Number of classes above which the rejection logit increases."""

    # Prototype classifier
    same_instance_similarity: float = 0.6
    """The head is trained on categories. Above this similarity a box shows the taught instance, regardless of the
    name term. Below it, a possessive name such as "my mug" is rejected as another instance of the category."""
    similarity_logit_scale: float = 15.0
    patch_score_weight: float = 2.0
    """Logit added to a given box per unit of patch score above the baseline."""
    baseline_patch_score: float = 1.6
    """The baseline for a class with a name weight of 0."""
    trusted_name_baseline_patch_score: float = 1.0
    """The baseline for a class with a name weight of 1."""
    min_candidate_logit: float = -3.0
    """A class with a lower logit is not evaluated further."""
    label_rejection_similarity: float = 0.75
    """A box with this similarity to a negative example also loses the detector's label of that name."""
    same_view_similarity: float = 0.9
    """Minimum similarity of two crops that are treated as the same view of an object."""
    same_position_iou: float = 0.5
    """Minimum IoU of two examples' normalized boxes for the later example to override the earlier."""
    same_position_similarity_bonus: float = 0.03
    """Added to the similarity of a same-view example, in proportion to the IoU with its normalized box."""

    # Patch grid
    position_component_count: int = 24
    """Number of principal components that encode a patch's position and are projected out."""
    patch_smoothing_sigma: float = 0.5
    """Standard deviation of the Gaussian filter over the grid, in patches."""
    min_patch_coverage: float = 0.25
    """A patch is inside a box that covers more than this fraction of it."""
    interior_patch_count: int = 48
    """Maximum number of patches that an example stores from inside its box."""
    hard_negative_patch_count: int = 48
    """Maximum number of stored exterior patches that are the most similar to the interior patches."""
    easy_negative_patch_count: int = 32
    """Maximum number of stored patches from the remaining exterior patches."""

    # Zero-shot matching
    max_zero_shot_box_count: int = 16
    min_name_score_std: float = 1.5
    """A name whose score varies less over background boxes has no visual meaning, and matches nothing."""
    synonym_similarity: float = 0.93
    """A background word with this similarity to the name, as "wheel" has to "tyre", does not compete with it."""
    min_zero_shot_logit: float = -1.5
    """Minimum log-odds of the name against the background vocabulary together with the box's detector label."""
    zero_shot_logit_margin: float = 2.0
    """Subtracted from the score of the detector's label. Also the most by which a match may trail the best box."""


FEWSHOT_CONFIG = FewShotConfig()
