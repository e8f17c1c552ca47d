"""Saves and loads models as safetensors files, with the training recipe in the metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from ctx_perception.common import defaults
from ctx_perception.errors import InputError
from ctx_perception.inference.model_cache import write_atomically
from ctx_perception.training.backbones import FrozenBackbone, ResNet12
from ctx_perception.training.config import LIVE_MODEL, RESNET_BACKBONE, TrainingConfig
from ctx_perception.training.reference_models import ReferenceModel
from ctx_perception.training.trainable_head import TrainableHead


class Checkpoint(NamedTuple):
    """The recipe, training metadata and tensors of a model file."""

    config: TrainingConfig
    metadata: dict[str, Any]
    tensors: dict[str, Tensor]

    def restore_model(self, device: str) -> nn.Module:
        """Return the stored model on `device`, in evaluation mode."""
        model = build_model(self.config, self.metadata["word_width"])
        model.load_state_dict(self.tensors)
        return model.to(device).eval()


def build_model(config: TrainingConfig, word_embedding_dim: int) -> nn.Module:
    """Return the untrained model that `config` specifies."""
    if config.model == LIVE_MODEL:
        return TrainableHead(defaults.VISION_LANGUAGE_MODEL in defaults.PRESETS[config.preset])
    return ReferenceModel(
        config.model, ResNet12() if config.backbone == RESNET_BACKBONE else FrozenBackbone(), word_embedding_dim
    )


def save_checkpoint(
    path: Path, config: TrainingConfig, metadata: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> None:
    """Write a checkpoint atomically. `metadata` must be JSON-serializable."""
    header = {"ctx_perception": json.dumps({"recipe": asdict(config), "facts": metadata})}
    with write_atomically(path) as temporary_path:
        save_file(
            {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, temporary_path, header
        )


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint. Raises InputError if `path` is unreadable or was not written by `save_checkpoint`."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["ctx_perception"])
            tensors: dict[str, torch.Tensor] = {name: file.get_tensor(name) for name in file.offset_keys()}
        return Checkpoint(TrainingConfig(**header["recipe"]), header["facts"], tensors)
    except (SafetensorError, KeyError, TypeError, OSError) as error:
        raise InputError(f"{path} is not a model that `ctx-perception train` wrote: {error}") from error
