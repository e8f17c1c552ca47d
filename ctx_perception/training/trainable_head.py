"""Trainable wrapper of `fewshot.head.FewShotHead`.

The large matrices are fitted in closed form, and only a few weights by gradient descent. With a few dozen base
classes, this prevents the overfitting that the paper's head shows.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.head import ClassPrototypes, FewShotHead, LogitTerms
from ctx_perception.scene import Array
from ctx_perception.training.config import HYPERPARAMETERS
from ctx_perception.training.episode_sampler import Episode, ObjectBatch

VISUAL_PART_DIM, IMAGE_EMBEDDING_DIM, WORD_EMBEDDING_DIM = 384, 768, 384
TRUST_FEATURE_COUNT = 8
BACKGROUND_WORD_COUNT = 650
"""Number of entries in everyday_words.txt."""


class TrainableHead(nn.Module):
    """The live model. Its parameter and buffer names are the keys of the head's safetensors file.

    Args:
        has_vision_language_model: Whether the preset has SigLIP, whose image embedding is the fourth embedding part.
    """

    def __init__(self, has_vision_language_model: bool) -> None:
        super().__init__()
        image_dim, part_count = IMAGE_EMBEDDING_DIM * has_vision_language_model, 3 + has_vision_language_model
        attention_dim, trust_dim = HYPERPARAMETERS.live_attention_dim, HYPERPARAMETERS.trust_hidden_dim
        projection = 2 * torch.randn(WORD_EMBEDDING_DIM, attention_dim) / attention_dim**0.5
        initial_values = {
            "shares": [0.3, 1.0, 0.3, 1.0][:part_count],  # Weight of each part in the embedding
            "looks_scale": 2.0,
            "per_shot": 0.0,  # Offsets the higher cosine similarity of a prototype with more shots
            "name_scale": 0.7,
            "name_lift": 2.0,
            "name_relief": 0.8,  # Reduction of the visual term for a trusted name
            "trust_in": 0.3 * torch.randn(TRUST_FEATURE_COUNT, trust_dim),
            "trust_shift": torch.zeros(trust_dim),
            "trust_out": 0.1 * torch.randn(trust_dim),
            "trust_direct": [1.0, 0.5, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0],
            "keys": projection,  # W_K and W_Q start equal, so that attention starts as word similarity
            "queries": projection,
            "any": torch.zeros(attention_dim),  # Attention query of an uninformative name
            "seen_with": 1.0,  # Weight of the support examples' context
            "goes_with": 2.0,  # Weight of the similarity between the name and the context words
            "gate": [1.0, 1.0],  # Increases the context term for a small box and for an uncertain prediction
            "gate_shift": 0.0,
            "none": [1.0, 1.0],
        }
        part_dims = [image_dim if index == 3 else VISUAL_PART_DIM for index in range(part_count)]
        buffer_shapes = {
            **{f"mean_{index}": (dim,) for index, dim in enumerate(part_dims)},
            **{f"whitening_{index}": (dim, VISUAL_PART_DIM) for index, dim in enumerate(part_dims)},
            "usual_word": (WORD_EMBEDDING_DIM,),
            "usual_meaning": (image_dim,),
            "meaning_centre": (image_dim,),
            # Principal axes of the image embeddings, for the standard deviation of a name's score
            "meaning_axes": (image_dim, HYPERPARAMETERS.image_embedding_axis_count),
            "looks_to_meaning": (2 * VISUAL_PART_DIM, image_dim),
            "everyday": (BACKGROUND_WORD_COUNT, image_dim),  # Text embeddings of the background vocabulary
        }
        for name, initial_value in initial_values.items():
            self.register_parameter(name, nn.Parameter(torch.as_tensor(initial_value).clone()))
        for name, shape in buffer_shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    @property
    def head(self) -> FewShotHead:
        """A differentiable FewShotHead that shares this module's weights."""
        return FewShotHead(self.state_dict(keep_vars=True), torch)

    def fit_closed_form_weights(
        self, objects: ObjectBatch, labels: Array, context_embeddings: Tensor, background_embeddings: Array
    ) -> dict[str, Tensor]:
        """Fit the means, whitening matrices and regression, and return them by state dict key.

        Args:
            labels: Class label of each of `objects`, of shape (N,).
            context_embeddings: Word embeddings of the context words.
            background_embeddings: SigLIP text embeddings of the background vocabulary.
        """
        visual_embeddings, image_embeddings = (inputs.cpu().double().numpy() for inputs in objects[:2])
        weights, whitened_parts = (
            {"usual_word": context_embeddings.mean(0).cpu().numpy(), "everyday": background_embeddings},
            [],
        )
        for index, part in enumerate([*np.split(visual_embeddings, 3, axis=1), image_embeddings][: len(self.shares)]):
            # The principal axes of the background vocabulary's embeddings are those that discriminate classes.
            projection = (
                _compute_principal_axes(background_embeddings, VISUAL_PART_DIM, 0.25)
                if index == 3
                else np.eye(VISUAL_PART_DIM)
            )
            whitening = projection @ _compute_whitening_matrix(
                part @ projection, labels, HYPERPARAMETERS.whitening_regularization[index]
            )
            weights |= {f"mean_{index}": part.mean(0), f"whitening_{index}": whitening / np.abs(whitening).max()}
            whitened = (part - part.mean(0)) @ whitening
            whitened_parts.append(whitened / np.linalg.norm(whitened, axis=1, keepdims=True))
        if image_embeddings.size:
            regressors, mean_embedding = np.hstack(whitened_parts[:2]), image_embeddings.mean(0)
            gram_matrix = regressors.T @ regressors + HYPERPARAMETERS.visual_regression_ridge * np.eye(
                regressors.shape[1]
            )
            weights["looks_to_meaning"] = HYPERPARAMETERS.visual_regression_weight * np.linalg.solve(
                gram_matrix, regressors.T @ (image_embeddings - mean_embedding)
            )
            weights |= {
                "usual_meaning": HYPERPARAMETERS.image_embedding_centering * mean_embedding,
                "meaning_centre": (1 - HYPERPARAMETERS.image_embedding_centering) * mean_embedding,
            }
            weights["meaning_axes"] = _compute_principal_axes(
                image_embeddings, HYPERPARAMETERS.image_embedding_axis_count, 0.5
            )
        return {name: torch.from_numpy(values.copy()) for name, values in weights.items()}

    def score_episode(self, episode: Episode) -> tuple[ClassPrototypes, LogitTerms]:
        """Return the prototypes of the episode's classes and the logit terms of its queries."""
        head = self.head
        support, queries = (head.prepare_features(*objects[:3]) for objects in (episode.support, episode.queries))
        prototypes = head.build_prototypes(
            support,
            episode.membership,
            episode.name_embeddings,
            episode.support.context_mask,
            episode.context_embeddings,
        )
        return prototypes, head.compute_logit_terms(
            queries, prototypes, episode.queries.context_mask, episode.context_embeddings
        )

    def forward(self, episode: Episode) -> Tensor:
        """Return the logits, of shape (queries, classes)."""
        return self.score_episode(episode)[1].logits

    def append_rejection_logit(self, logits: Tensor) -> Tensor:
        """Return `logits`, of shape (queries, classes), with the open-set rejection logit as an extra column."""
        return torch.cat([logits, self.head.compute_rejection_logit(logits.shape[1]).expand(len(logits), 1)], 1)

    def compute_loss(self, episode: Episode) -> Tensor:
        """Return the closed-set cross-entropy (Eq. 1) plus a weighted cross-entropy that includes rejection."""
        logits, targets, cross_entropy = self(episode), episode.targets, nn.functional.cross_entropy
        is_known = targets < logits.shape[1]
        losses = cross_entropy(self.append_rejection_logit(logits), targets, reduction="none")
        known_loss, open_set_loss = losses[is_known].mean(), losses[~is_known].mean()
        open_set_weight = HYPERPARAMETERS.open_set_loss_weight * max(
            FEWSHOT_CONFIG.reference_class_count / logits.shape[1], 1
        )
        return cross_entropy(logits[is_known], targets[is_known]) + (known_loss + open_set_weight * open_set_loss) / (
            1 + open_set_weight
        )


def _compute_principal_axes(vectors: Array, axis_count: int, exponent: float) -> Array:
    """Return the `axis_count` leading principal axes as columns, each scaled by its variance to `exponent`."""
    variances, axes = np.linalg.eigh(np.cov(vectors.T))
    return (axes * variances.clip(0) ** exponent)[:, -axis_count:]


def _compute_whitening_matrix(vectors: Array, labels: Array, regularization: float) -> Array:
    """Return the matrix that whitens the regularized within-class covariance of `vectors`."""
    residuals = vectors.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= vectors[labels == label].mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(residuals.T))
    return axes / np.sqrt(variances + regularization * variances.mean())
