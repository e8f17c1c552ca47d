"""Backbones that compute the image embedding f(x) of the paper's models."""

from __future__ import annotations

import itertools

import torch
from torch import Tensor, nn

from ctx_perception.fewshot.context_attention import normalize_vectors
from ctx_perception.training.config import HYPERPARAMETERS
from ctx_perception.training.episode_sampler import ObjectBatch

RESNET_CHANNEL_COUNTS = (64, 128, 256, 512)


class ResidualBlock(nn.Module):
    """Three 3x3 convolutions with a 1x1 shortcut, followed by 2x2 max pooling."""

    def __init__(self, input_channels: int, output_channels: int) -> None:
        super().__init__()

        def build_convolution(channel_count: int, kernel_size: int) -> list[nn.Module]:
            return [
                nn.Conv2d(channel_count, output_channels, kernel_size, padding="same", bias=False),
                nn.BatchNorm2d(output_channels),
            ]

        self.body = nn.Sequential(
            *build_convolution(input_channels, 3),
            nn.SiLU(),
            *build_convolution(output_channels, 3),
            nn.SiLU(),
            *build_convolution(output_channels, 3),
        )
        self.shortcut = nn.Sequential(*build_convolution(input_channels, 1))

    def forward(self, feature_maps: Tensor) -> Tensor:
        """Map (N, input_channels, H, W) to (N, output_channels, H // 2, W // 2)."""
        return nn.functional.max_pool2d(nn.functional.silu(self.body(feature_maps) + self.shortcut(feature_maps)), 2)


class ResNet12(nn.Module):
    """Four residual blocks and global average pooling, trained from scratch (Section 4.2)."""

    embedding_dim = RESNET_CHANNEL_COUNTS[-1]

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*itertools.starmap(ResidualBlock, itertools.pairwise((3, *RESNET_CHANNEL_COUNTS))))

    def forward(self, objects: ObjectBatch) -> Tensor:
        """Embed the uint8 crops of `objects` as (N, embedding_dim)."""
        return self.blocks(objects.visual_input.permute(0, 3, 1, 2) / 127.5 - 1).mean((2, 3))


class FrozenBackbone(nn.Module):
    """The live pipeline's center-pooled DINOv2 patch embedding, mean-subtracted and scaled to a learned norm."""

    embedding_dim = 384
    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(self.embedding_dim))
        self.length = nn.Parameter(torch.tensor(HYPERPARAMETERS.initial_frozen_embedding_norm))

    def fit_mean(self, objects: ObjectBatch) -> None:
        """Set the subtracted mean to the mean embedding of `objects`."""
        self.mean.copy_(self._get_pooled_embedding(objects).mean(0))

    def forward(self, objects: ObjectBatch) -> Tensor:
        """Return the embeddings of `objects`, of shape (N, embedding_dim)."""
        return self.length * normalize_vectors(self._get_pooled_embedding(objects) - self.mean)

    def _get_pooled_embedding(self, objects: ObjectBatch) -> Tensor:
        return objects.visual_input[:, self.embedding_dim : 2 * self.embedding_dim]
