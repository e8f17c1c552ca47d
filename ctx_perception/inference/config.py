"""Tuned parameters of the encoders, the exported models and quantization."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class InferenceConfig:
    """Tuned parameters of feature extraction, model export and INT8 quantization."""

    # Feature extraction. A change requires incrementing `feature_extractor.FEATURE_VERSION`.
    crop_margin: float = 0.15
    """Context added on each side of a crop, in box sizes."""
    crop_size_patches: int = 12
    """Width and height of a crop for DINOv2."""
    crop_pooling_sigma: float = 0.2
    """Standard deviation of the Gaussian pooling over a crop's DINOv2 patches, as a fraction of the crop size."""
    image_patch_count: int = 768
    """Approximate number of patches in the grid of a full image."""

    # Exported models. A change requires incrementing `backend.EXPORT_FORMAT_VERSION`.
    siglip_crop_size_patches: int = 10
    """SigLIP was trained with 14, which takes twice as long and classifies crops no more accurately."""
    siglip_pooling_sigma: float = 0.25
    """Standard deviation of the Gaussian prior on SigLIP's attention pooling, as a fraction of the crop size."""
    detr_input_shape_px: tuple[int, int] = (480, 640)
    """Height and width for models that accept any size. Their default of 800x1333 is too slow for a stream."""
    detr_softmax_confidence: float = 0.7
    """Default confidence threshold of a model with a softmax output."""
    detr_sigmoid_confidence: float = 0.4
    """Default confidence threshold of a model with sigmoid outputs."""

    # INT8 quantization
    calibration_image_size_px: tuple[int, int] = (640, 480)
    """Width and height."""
    calibration_image_count: int = 36
    validation_image_count: int = 18
    min_reference_score: float = 0.5
    """A detection of either network with this score must be matched by the other network."""
    min_match_score: float = 0.25
    """Minimum score of the matching detection."""
    agreement_iou: float = 0.7
    """Minimum IoU of the matching detection, and the NMS threshold of the reference detections."""
    min_reference_count: int = 10
    """Per network. A model with fewer reference detections cannot be calibrated on the sample images."""
    min_agreement_ratio: float = 0.95
    """Minimum fraction of the reference detections that must be matched."""


INFERENCE_CONFIG = InferenceConfig()
