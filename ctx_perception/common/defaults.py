"""Defaults that the Python, command-line and ROS interfaces share."""

from __future__ import annotations

from pathlib import Path

import platformdirs

DEFAULT_DETECTOR = "yolo11n.pt"
PERMISSIVE_LICENSE_DETECTOR = "facebook/detr-resnet-50"
IMAGE_ENCODER = "facebook/dinov2-small"
WORD_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
VISION_LANGUAGE_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_PRESET, LIGHT_PRESET = "default", "light"
PRESETS = {
    DEFAULT_PRESET: (IMAGE_ENCODER, WORD_ENCODER, VISION_LANGUAGE_MODEL),
    LIGHT_PRESET: (IMAGE_ENCODER, WORD_ENCODER),
}
DEFAULT_GROUNDING = "default"
GROUNDING_METHODS = (DEFAULT_GROUNDING, "paper")
DEFAULT_DEVICE = "auto"
DEFAULT_CLICK_LIFETIME_S = 15.0
DEFAULT_WHISPER_MODEL = "openai/whisper-base.en"
DEFAULT_WAKE_WORD = "robot"
DEFAULT_VOICE = "en_US-ljspeech-medium"
MODEL_DIRECTORY_ENV_VAR = "CTX_PERCEPTION_MODELS"


def get_default_memory_path() -> Path:
    """Return the path of the memory file in the user's data directory."""
    return platformdirs.user_data_path("ctx_perception") / "memory.db"


def get_cache_directory() -> Path:
    """Return the package's per-user cache directory, which may not exist yet."""
    return platformdirs.user_cache_path("ctx_perception")
