"""Computes weights over context words (Eq. 5 and 6), for both NumPy arrays and torch tensors.

A `context_mask` has shape (n, vocabulary), with 1 where a word is in an object's context. The corresponding
`context_embeddings` have shape (vocabulary, dim).
"""

from __future__ import annotations

from typing import Any

ArrayOrTensor = Any
"""A NumPy array or a torch tensor. An `xp` parameter is the corresponding module, `numpy` or `torch`."""
EPSILON = 1e-9


def compute_uniform_weights(mask: ArrayOrTensor) -> ArrayOrTensor:
    """Return `mask` with each row scaled to sum to 1, the weights of Eq. 6. A row of zeros is unchanged."""
    return mask / mask.sum(-1)[..., None].clip(EPSILON)


def compute_attention_weights(
    xp: Any, keys: ArrayOrTensor, queries: ArrayOrTensor, context_mask: ArrayOrTensor
) -> ArrayOrTensor:
    """Return the (n, vocabulary) weights A of Eq. 5, given a key for each word and a query for each object."""
    if not context_mask.shape[-1]:
        return context_mask
    scores = queries @ keys.T / keys.shape[-1] ** 0.5 - 1e4 * (1 - context_mask)
    return compute_uniform_weights(xp.exp(scores - xp.amax(scores, -1)[..., None]) * context_mask)


def normalize_vectors(vectors: ArrayOrTensor) -> ArrayOrTensor:
    """Return `vectors` scaled to unit length along the last axis. A zero vector is unchanged."""
    return vectors / ((vectors**2).sum(-1)[..., None] + EPSILON) ** 0.5
