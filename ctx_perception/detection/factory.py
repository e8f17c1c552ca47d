"""Selects and loads the detector implementation for a model name."""

from __future__ import annotations

from pathlib import Path

from ctx_perception.detection.detections import Detector
from ctx_perception.detection.detr import DetrDetector
from ctx_perception.detection.yolo import YoloDetector
from ctx_perception.errors import InputError
from ctx_perception.inference.model_cache import compute_weights_fingerprint, resolve_hub_model, resolve_yolo_checkpoint


def load_detector(name: str, device: str, confidence: float | None = None) -> Detector:
    """Load the detector `name` on `device`.

    Args:
        name: A .pt file or a bare name such as yolo11s for YOLO; owner/model or a directory for a Hugging Face model.
        confidence: Minimum score at which a box receives the detector's label. None selects the model's default.

    Raises:
        InputError: `confidence` is not strictly between 0 and 1.
        ModelUnavailableError: The model could not be found or loaded.
    """
    if confidence is not None and not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence}")
    checkpoint = _get_yolo_checkpoint_name(name)
    return YoloDetector(checkpoint, device, confidence) if checkpoint else DetrDetector(name, device, confidence)


def get_detector_version(name: str) -> str:
    """Return a fingerprint that changes with the detector's weights. The model is resolved, but not loaded."""
    return compute_weights_fingerprint(resolve_detector_path(name))


def resolve_detector_path(name: str, download: bool = True) -> Path:
    """Return the checkpoint file or model directory of the detector `name`."""
    checkpoint = _get_yolo_checkpoint_name(name)
    return resolve_yolo_checkpoint(checkpoint, download) if checkpoint else resolve_hub_model(name, download=download)


def _get_yolo_checkpoint_name(name: str) -> str | None:
    """Return `name` with a .pt suffix, or None if it denotes a Hugging Face model."""
    if name.endswith(".pt"):
        return name
    return None if "/" in name or Path(name).is_dir() else f"{name}.pt"
