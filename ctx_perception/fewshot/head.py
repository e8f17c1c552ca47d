"""Implements the live few-shot head, on torch tensors for training and on NumPy arrays for inference without torch.

A box's logit for a class is the sum of three terms: visual (Eq. 2 and 3), name (Eq. 8), and context (Eq. 4 to 7).
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.context_attention import (
    EPSILON,
    ArrayOrTensor,
    compute_attention_weights,
    compute_uniform_weights,
    normalize_vectors,
)

SIGLIP_LOGIT_SCALE = 100.0
"""Approximately the logit scale that SigLIP was trained with."""


class BoxFeatures(NamedTuple):
    """The features of n boxes after the head's closed-form transforms.

    Attributes:
        whitened_components: (n, components, dim), each whitened and of unit length.
        image_embedding: (n, dim): the SigLIP image embedding, with most of its mean subtracted.
        background_logsumexp: (n,): the log-sum-exp of the background vocabulary's scores, which a name must exceed.
        log_inverse_size: (n,): the logarithm of the reference box size divided by the box's shorter dimension.
    """

    whitened_components: ArrayOrTensor
    image_embedding: ArrayOrTensor
    background_logsumexp: ArrayOrTensor
    log_inverse_size: ArrayOrTensor


class NameEmbeddings(NamedTuple):
    """A SigLIP text embedding and a word embedding for each of k class names."""

    text_embedding: ArrayOrTensor
    word_embedding: ArrayOrTensor


class ClassPrototypes(NamedTuple):
    """The prototypes of k classes, built from n examples.

    Attributes:
        support_embeddings: (n, dim): f(x) of each example.
        membership: (k, n), with 1 where an example belongs to a class.
        centroids: (k, dim): the normalized mean of each class's support embeddings.
        text_embedding: (k, dim): the SigLIP text embedding of each class name.
        name_weight: (k,): how well each name describes its examples, from 0 to 1.
        context: (k, dim): each class's context prototype, in the space of the word embeddings.
    """

    support_embeddings: ArrayOrTensor
    membership: ArrayOrTensor
    centroids: ArrayOrTensor
    text_embedding: ArrayOrTensor
    name_weight: ArrayOrTensor
    context: ArrayOrTensor


class LogitTerms(NamedTuple):
    """The additive terms of the logits, and the cosine `similarity` from which `visual` is scaled.

    `context` has shape (boxes, classes, words), and the other fields have shape (boxes, classes).
    """

    similarity: ArrayOrTensor
    visual: ArrayOrTensor
    name: ArrayOrTensor
    context: ArrayOrTensor

    @property
    def logits(self) -> ArrayOrTensor:
        """The (boxes, classes) sum of the terms."""
        return self.visual + self.name + self.context.sum(-1)


class FewShotHead:
    """Scores boxes against class prototypes.

    context_attention.py describes the `context_mask` and `context_embeddings` parameters of the methods.

    Args:
        weights: The arrays by their stored keys, which training/trainable_head.py describes.
        xp: `numpy` or `torch`, according to the type of `weights`.
    """

    def __init__(self, weights: Mapping[str, ArrayOrTensor], xp: Any) -> None:
        self.weights, self._xp = weights, xp
        self.has_vision_language_model = bool(len(weights["usual_meaning"]))

    def prepare_features(
        self, visual_embeddings: ArrayOrTensor, image_embeddings: ArrayOrTensor, min_dimensions_px: ArrayOrTensor
    ) -> BoxFeatures:
        """Apply the closed-form transforms to the encoder outputs of n boxes.

        Args:
            visual_embeddings: (n, 3 * dim): three concatenated DINOv2 components.
            image_embeddings: (n, dim) from SigLIP, or (n, 0) for a DINOv2-only head.
            min_dimensions_px: (n,): the smaller of each box's width and height.
        """
        weights, xp = self.weights, self._xp
        visual_components = xp.moveaxis(visual_embeddings.reshape(len(visual_embeddings), 3, -1), 1, 0)
        components = [*visual_components, image_embeddings][: len(weights["shares"])]
        whitened = [
            normalize_vectors((component - weights[f"mean_{index}"]) @ weights[f"whitening_{index}"])
            for index, component in enumerate(components)
        ]
        # A linear regression from the visual components gives a second estimate of the image embedding.
        image_embeddings = (
            image_embeddings - weights["usual_meaning"] + xp.concatenate(whitened[:2], -1) @ weights["looks_to_meaning"]
        )
        background_logsumexp = xp.log(xp.exp(SIGLIP_LOGIT_SCALE * image_embeddings @ weights["everyday"].T).sum(-1))
        log_inverse_size = xp.log(FEWSHOT_CONFIG.reference_box_size_px / min_dimensions_px.clip(8, 200))
        return BoxFeatures(xp.stack(whitened, 1), image_embeddings, background_logsumexp, log_inverse_size)

    def embed_boxes(self, features: BoxFeatures) -> ArrayOrTensor:
        """Return f(x): a unit vector for each box, whose dot products are the boxes' similarities."""
        components = features.whitened_components
        return normalize_vectors((components * self.weights["shares"][:, None]).reshape(len(components), -1))

    def compute_name_logits(self, features: BoxFeatures, text_embeddings: ArrayOrTensor) -> ArrayOrTensor:
        """Return the (boxes, classes) log-odds of each name against the background vocabulary."""
        scores = SIGLIP_LOGIT_SCALE * features.image_embedding @ text_embeddings.T
        return scores - features.background_logsumexp[:, None]

    def compute_name_score_std(self, text_embeddings: ArrayOrTensor) -> ArrayOrTensor:
        """Return the standard deviation of each name's score over background boxes. It is low for a nonsense word."""
        return SIGLIP_LOGIT_SCALE * (((text_embeddings @ self.weights["meaning_axes"]) ** 2).sum(-1)) ** 0.5

    def build_prototypes(
        self,
        support_features: BoxFeatures,
        membership: ArrayOrTensor,
        name_embeddings: NameEmbeddings,
        context_mask: ArrayOrTensor,
        context_embeddings: ArrayOrTensor,
    ) -> ClassPrototypes:
        """Return the prototypes of k classes from n examples.

        Args:
            membership: (k, n), with 1 where an example belongs to a class.
        """
        weights, support_embeddings = self.weights, self.embed_boxes(support_features)
        example_weights = compute_uniform_weights(membership)
        name_weight = self._compute_name_weight(support_features, example_weights, name_embeddings.text_embedding)
        name_vectors = (
            name_weight[:, None] * self.subtract_word_mean(name_embeddings.word_embedding)
            if self.has_vision_language_model
            else self.subtract_word_mean(name_embeddings.word_embedding)
        )
        attention = example_weights @ self.compute_context_attention(
            membership.T @ name_vectors, context_mask, context_embeddings
        )
        context = (
            weights["seen_with"] * normalize_vectors(attention @ self.subtract_word_mean(context_embeddings))
            + weights["goes_with"] * name_vectors
        )
        centroids = normalize_vectors(example_weights @ support_embeddings)
        return ClassPrototypes(
            support_embeddings, membership, centroids, name_embeddings.text_embedding, name_weight, context
        )

    def compute_context_attention(
        self, name_vectors: ArrayOrTensor, context_mask: ArrayOrTensor, context_embeddings: ArrayOrTensor
    ) -> ArrayOrTensor:
        """Return the attention weights of Eq. 5, given the centered word embedding of each object's name."""
        queries = name_vectors @ self.weights["queries"] + self.weights["any"]
        return compute_attention_weights(
            self._xp, self.subtract_word_mean(context_embeddings) @ self.weights["keys"], queries, context_mask
        )

    def compute_logit_terms(
        self,
        features: BoxFeatures,
        prototypes: ClassPrototypes,
        context_mask: ArrayOrTensor,
        context_embeddings: ArrayOrTensor,
    ) -> LogitTerms:
        """Return the visual, name and context terms of each query box for each class."""
        weights, xp, embeddings = self.weights, self._xp, self.embed_boxes(features)
        # The centroid reduces variance in a class of many examples; the nearest example covers an atypical view.
        nearest_similarity = xp.amax(
            (embeddings @ prototypes.support_embeddings.T)[:, None] + 4 * (prototypes.membership - 1), -1
        )
        similarity = xp.maximum(
            embeddings @ prototypes.centroids.T,
            1 - FEWSHOT_CONFIG.nearest_example_distance_scale * (1 - nearest_similarity),
        )
        visual_term = 10 * weights["looks_scale"] * similarity + weights["per_shot"] * xp.log(
            prototypes.membership.sum(-1)
        )
        name_score = (
            weights["name_scale"] * self.compute_name_logits(features, prototypes.text_embedding) + weights["name_lift"]
        )
        name_term = prototypes.name_weight * (name_score - 10 * weights["name_relief"] * similarity)
        max_probability = 1 / xp.exp(visual_term + name_term - xp.amax(visual_term + name_term, -1)[:, None]).sum(-1)
        gate_inputs = xp.stack([features.log_inverse_size, 1 - 2 * max_probability], -1)
        gate = self._compute_sigmoid(gate_inputs @ weights["gate"] + weights["gate_shift"])
        word_weights = compute_uniform_weights(context_mask)
        context_norm = (((word_weights @ self.subtract_word_mean(context_embeddings)) ** 2).sum(-1) + EPSILON) ** 0.5
        context_term = ((gate / context_norm)[:, None] * word_weights)[:, None] * (
            prototypes.context @ self.subtract_word_mean(context_embeddings).T
        )
        return LogitTerms(similarity, visual_term, name_term, context_term)

    def compute_rejection_logit(self, class_count: int) -> ArrayOrTensor:
        """Return the logit of the rejection class. It increases with `class_count`, as false matches do."""
        class_count_ratio = max(class_count / FEWSHOT_CONFIG.reference_class_count, 1)
        return 5 * self.weights["none"][0] + self.weights["none"][1] * math.log(class_count_ratio)

    def _compute_name_weight(
        self, support_features: BoxFeatures, example_weights: ArrayOrTensor, text_embeddings: ArrayOrTensor
    ) -> ArrayOrTensor:
        """Return 1 - λ of Eq. 8 for each class.

        The paper computes it from the word. Here it is computed from the examples, so that an arbitrary name such as
        "Rex" has no weight.
        """
        weights, xp = self.weights, self._xp
        if not self.has_vision_language_model:
            return 0 * example_weights.sum(-1)
        score_std = self.compute_name_score_std(text_embeddings)
        centered_scores = text_embeddings @ (support_features.image_embedding - weights["meaning_centre"]).T
        z_scores = (example_weights * centered_scores).sum(-1) * SIGLIP_LOGIT_SCALE / score_std
        mean_logits = (example_weights * self.compute_name_logits(support_features, text_embeddings).T).sum(-1)
        inputs = xp.stack(
            [z_scores - 2, mean_logits / 3 + 1, score_std - 1.5, example_weights @ support_features.log_inverse_size],
            -1,
        )
        # The mean over classes is an input too: if the other names are descriptive, this name probably is.
        inputs = xp.concatenate([inputs, 0 * inputs + inputs.sum(0) / (len(inputs) + 2)], -1)
        hidden = xp.tanh(inputs @ weights["trust_in"] + weights["trust_shift"])
        return self._compute_sigmoid(hidden @ weights["trust_out"] + inputs @ weights["trust_direct"])

    def subtract_word_mean(self, word_embeddings: ArrayOrTensor) -> ArrayOrTensor:
        """Return `word_embeddings` centered on the mean word embedding of the training set."""
        return word_embeddings - self.weights["usual_word"]

    def _compute_sigmoid(self, values: ArrayOrTensor) -> ArrayOrTensor:
        return (1 + self._xp.tanh(values / 2)) / 2
