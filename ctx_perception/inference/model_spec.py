"""Defines the description of a model that the wrappers produce and the backends consume."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import torch

NetworkKind = Literal["yolo", "hub_detector", "encoder", "picture_reader", "name_reader", "word_encoder"]
"""Selects a builder in `model_wrappers.SPEC_BUILDERS`, and is the prefix of the exported model's file name."""


@dataclass(frozen=True)
class ModelSpec:
    """A torch module with the information needed to run or export it.

    Attributes:
        example_shape: Shape of the example input for torch.export. A dynamic axis must have a length above 1.
        dynamic_shape: `example_shape` with -1 for each dynamic axis.
        metadata: JSON-serializable values that the caller needs to interpret the outputs. They are cached with the
            export, so that a warm start does not import torch.
        input_dtype: NumPy dtype name of the input.
    """

    module: torch.nn.Module
    example_shape: tuple[int, ...]
    dynamic_shape: tuple[int, ...]
    metadata: dict[str, Any]
    input_dtype: str = "uint8"
