"""The models of Pagé Fortin and Chaib-draa (Eq. 1 to 9), with a variant for each row of their Table 3."""

from __future__ import annotations

from typing import Literal

import torch
from torch import Tensor, nn

from ctx_perception.fewshot.context_attention import compute_attention_weights, compute_uniform_weights
from ctx_perception.training.config import HYPERPARAMETERS
from ctx_perception.training.episode_sampler import Episode

ContextMode = Literal["none", "average", "attention"]
VARIANTS: dict[str, tuple[bool, ContextMode]] = {
    "protonet": (False, "none"),
    "am3": (True, "none"),
    "average": (False, "average"),
    "am3-average": (True, "average"),
    "attention": (False, "attention"),
    "paper": (True, "attention"),
}
"""For each variant, whether it uses the class name's word embedding, and how it weights the support context."""


def build_mlp(input_dim: int, output_dim: int) -> nn.Module:
    """Return a perceptron with one hidden layer, ReLU and dropout."""
    return nn.Sequential(
        nn.Linear(input_dim, HYPERPARAMETERS.reference_hidden_dim),
        nn.ReLU(),
        nn.Dropout(HYPERPARAMETERS.reference_dropout),
        nn.Linear(HYPERPARAMETERS.reference_hidden_dim, output_dim),
    )


class ContextAttention(nn.Module):
    """CCAM (Eq. 5): computes the attention matrix A, of shape (objects, context words), from the class words."""

    def __init__(self, word_embedding_dim: int) -> None:
        super().__init__()
        self.keys, self.queries = (
            nn.Linear(word_embedding_dim, HYPERPARAMETERS.reference_attention_dim, bias=False) for _ in range(2)
        )

    def forward(self, class_embeddings: Tensor, context_mask: Tensor, context_embeddings: Tensor) -> Tensor:
        """Return the attention weights over the words that `context_mask` selects."""
        return compute_attention_weights(
            torch, self.keys(context_embeddings), self.queries(class_embeddings), context_mask
        )


class GatedUnit(nn.Module):
    """GVSU (Eq. 7). Both hidden vectors and the gate have the dimension of the image embedding."""

    def __init__(self, embedding_dim: int) -> None:
        super().__init__()
        self.visual, self.contextual = (
            nn.Linear(embedding_dim, embedding_dim, bias=False),
            nn.Linear(embedding_dim, embedding_dim, bias=False),
        )
        self.gate = nn.Linear(2 * embedding_dim, embedding_dim, bias=False)

    def forward(self, visual_embeddings: Tensor, context: Tensor) -> Tensor:
        """Return the gated combination of two (N, embedding_dim) inputs."""
        gate = self.gate(
            torch.cat([self.visual(visual_embeddings).tanh(), self.contextual(context).tanh()], -1)
        ).sigmoid()
        return gate * visual_embeddings + (1 - gate) * context


class WordMixture(nn.Module):
    """AM3 (Eq. 8): a convex combination of each prototype and its transformed class word embedding."""

    def __init__(self, word_embedding_dim: int, embedding_dim: int) -> None:
        super().__init__()
        self.transform, self.coefficient = (
            build_mlp(word_embedding_dim, embedding_dim),
            build_mlp(word_embedding_dim, 1),
        )

    def forward(self, prototypes: Tensor, class_embeddings: Tensor) -> Tensor:
        """Return the mixed prototypes, of shape (classes, embedding_dim)."""
        visual_weight = self.coefficient(class_embeddings).sigmoid()
        return visual_weight * prototypes + (1 - visual_weight) * self.transform(class_embeddings)


class ReferenceModel(nn.Module):
    """Computes the logits of Eq. 9: the negative squared distances from each query to each prototype."""

    def __init__(self, variant: str, backbone: nn.Module, word_embedding_dim: int) -> None:
        super().__init__()
        uses_class_words, context_mode = VARIANTS[variant]
        self.backbone, self._word_scale = backbone, word_embedding_dim**0.5
        self.mixture = WordMixture(word_embedding_dim, backbone.embedding_dim) if uses_class_words else None
        self.projection = build_mlp(word_embedding_dim, backbone.embedding_dim) if context_mode != "none" else None
        self.unit = GatedUnit(backbone.embedding_dim) if context_mode != "none" else None
        self.attention = ContextAttention(word_embedding_dim) if context_mode == "attention" else None

    def forward(self, episode: Episode) -> Tensor:
        """Return the logits, of shape (queries, classes)."""
        support, queries = self.backbone(episode.support.concatenate_batch(episode.queries)).split(
            [len(episode.support.context_mask), len(episode.queries.context_mask)]
        )
        support = self.fuse_context(support, self.compute_support_context_weights(episode), episode.context_embeddings)
        prototypes = compute_uniform_weights(episode.membership) @ support  # Eq. 2 and 4
        if self.mixture:
            prototypes = self.mixture(prototypes, self._word_scale * episode.name_embeddings.word_embedding)
        queries = self.fuse_context(
            queries, compute_uniform_weights(episode.queries.context_mask), episode.context_embeddings
        )
        return -((queries[:, None] - prototypes) ** 2).sum(-1)

    def compute_loss(self, episode: Episode) -> Tensor:
        """Return the cross-entropy loss of the queries (Eq. 1)."""
        return nn.functional.cross_entropy(self(episode), episode.targets)

    def compute_support_context_weights(self, episode: Episode) -> Tensor:
        """Return the context weights of the support examples, of shape (support examples, context words)."""
        return self.compute_context_weights(
            episode.membership.T @ episode.name_embeddings.word_embedding,
            episode.support.context_mask,
            episode.context_embeddings,
        )

    def compute_context_weights(
        self, class_embeddings: Tensor, context_mask: Tensor, context_embeddings: Tensor
    ) -> Tensor:
        """Return the weight of each context word for objects of known class, of shape (objects, context words).

        Args:
            class_embeddings: Word embedding of each object's class, of shape (objects, D).
            context_mask: 1 where a word is in an object's context, of shape (objects, context words).
            context_embeddings: Word embeddings, of shape (context words, D).
        """
        if self.attention is None:
            return compute_uniform_weights(context_mask)
        return self.attention(self._word_scale * class_embeddings, context_mask, self._word_scale * context_embeddings)

    def fuse_context(self, visual_embeddings: Tensor, context_weights: Tensor, context_embeddings: Tensor) -> Tensor:
        """Return φ(f(x), g(c)). For an empty context, which the paper leaves undefined, return f(x)."""
        if self.unit is None or self.projection is None:
            return visual_embeddings
        fused = self.unit(visual_embeddings, self.projection(self._word_scale * context_weights @ context_embeddings))
        return torch.where(context_weights.sum(-1, keepdim=True) > 0, fused, visual_embeddings)
