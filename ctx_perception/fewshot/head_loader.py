"""Loads trained heads. One is bundled for each preset, and docs/training.md has the commands that train them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ctx_perception.common import defaults
from ctx_perception.errors import InputError
from ctx_perception.fewshot.head import FewShotHead


class HeadPair(NamedTuple):
    """The head that needs only DINOv2, and the head that needs all of a preset's encoders.

    In the light preset they are the same object.
    """

    visual_only: FewShotHead
    full: FewShotHead


def get_bundled_head_path(preset: str) -> Path:
    """Return the path of the weights that the package includes for `preset`."""
    return Path(__file__).with_name(f"live-{preset}.safetensors")


def load_heads(preset: str, custom_head_path: str | Path | None = None) -> HeadPair:
    """Return the heads of `preset`, with `custom_head_path` replacing its bundled full head.

    Raises:
        InputError: The custom head is unreadable, or its weight shapes differ from those of the bundled head.
    """
    full_head = _load_head(get_bundled_head_path(preset))
    if custom_head_path:
        expected_shapes = {key: values.shape for key, values in full_head.weights.items()}
        full_head = _load_head(Path(custom_head_path).expanduser())
        if {key: values.shape for key, values in full_head.weights.items()} != expected_shapes:
            raise InputError(f"{custom_head_path} is not a live model for the {preset} preset: weight shapes differ")
    visual_only_head = (
        _load_head(get_bundled_head_path(defaults.LIGHT_PRESET)) if full_head.has_vision_language_model else full_head
    )
    return HeadPair(visual_only_head, full_head)


def _load_head(path: Path) -> FewShotHead:
    try:
        return FewShotHead({key: values.astype(np.float32) for key, values in load_file(path).items()}, np)
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(f"{path} is not a live model that `ctx-perception train` wrote: {error}") from error
