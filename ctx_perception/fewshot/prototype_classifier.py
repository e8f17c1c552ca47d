"""Classifies a box as one of the classes of the support set, or rejects it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.predictions import Prediction, ScoreAttribution
from ctx_perception.common.support_set import Example
from ctx_perception.common.text_normalization import has_possessive_prefix
from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.context_attention import normalize_vectors
from ctx_perception.fewshot.example_table import ExampleTable
from ctx_perception.fewshot.feature_cache import FeatureExtractorProtocol, ImageFeatureCache, strip_possessive
from ctx_perception.fewshot.head import ClassPrototypes, FewShotHead, NameEmbeddings
from ctx_perception.fewshot.head_loader import HeadPair
from ctx_perception.fewshot.patch_localizer import PatchLocalizer
from ctx_perception.scene import Array, Box

EXCLUDED_CLASS_LOGIT = -30.0
"""A finite substitute for negative infinity."""


class ClassScores(NamedTuple):
    """The scores of one box.

    Attributes:
        logits: The log-odds of each class against the rejection class.
        similarity: The cosine similarity to each class.
        rejected_labels: The names that a negative example excludes for this box.
    """

    logits: Array
    similarity: Array
    rejected_labels: frozenset[str] = frozenset()


class _EncodedSupportSet(NamedTuple):
    example_embeddings: Array
    prototypes: ClassPrototypes | None
    """None if all examples are negative."""


class PrototypeClassifier:
    """An open-set classifier over a fixed support set.

    Args:
        examples: At least one example, oldest first. A lesson that a later example contradicts is ignored.
        previous: The classifier that this one replaces. Its per-example results are reused.

    Attributes:
        class_names: The names that have a positive example, in the order of all per-class arrays.
        negative_labels: The names that have a negative example.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        extractor: FeatureExtractorProtocol,
        heads: HeadPair,
        previous: PrototypeClassifier | None = None,
    ) -> None:
        self._extractor, self.heads = extractor, heads
        self._table: ExampleTable = previous._table if previous else ExampleTable()
        self._examples = self._table.remove_contradicted_lessons(examples, heads.visual_only)
        self._positive_indices: dict[str, list[int]] = {}
        self._negative_indices: dict[str, list[int]] = {}
        for index, example in enumerate(self._examples):
            indices_by_name = self._positive_indices if example.positive else self._negative_indices
            indices_by_name.setdefault(example.name, []).append(index)
        self.class_names = list(self._positive_indices)
        self.negative_labels = frozenset(self._negative_indices)
        self._is_possessive = np.array([has_possessive_prefix(name) for name in self.class_names], bool)
        self._encoded_support_sets: dict[FewShotHead, _EncodedSupportSet] = {}
        self._patch_localizers: dict[int, PatchLocalizer] = {}

    @functools.cached_property
    def mean_patch_embeddings(self) -> Array:
        """The (classes, dim) normalized mean patch embeddings, for prefiltering classes and proposals."""
        appearances_by_class = (
            [self._examples[index].appearance for index in indices] for indices in self._positive_indices.values()
        )
        return np.array(
            [
                normalize_vectors(
                    sum(
                        normalize_vectors(appearance.patch_coverage @ appearance.patch_embeddings)
                        for appearance in appearances
                    )
                )
                for appearances in appearances_by_class
            ]
        )

    def compute_class_scores(
        self, feature_cache: ImageFeatureCache, box: Box, context_labels: Sequence[str], head: FewShotHead
    ) -> ClassScores:
        """Return the scores that `head` gives the crop at `box`, adjusted for taught instances and negative examples.

        A class is excluded if the crop is more similar to one of its negative examples than to any positive example.
        """
        features = feature_cache.prepare_box_features([box], head)
        example_embeddings, prototypes = self._get_encoded_support_set(head)
        example_similarities = example_embeddings @ head.embed_boxes(features)[0]
        # Objects of identical appearance are distinguished by the positions at which they were taught.
        normalized_box = np.divide(box, feature_cache.image.shape[1::-1] * 2)
        ious = boxes.compute_iou_matrix(normalized_box, [example.normalized_box for example in self._examples])[0]
        same_view_ious = (example_similarities >= FEWSHOT_CONFIG.same_view_similarity) * ious
        position_bonus = FEWSHOT_CONFIG.same_position_similarity_bonus
        example_similarities += position_bonus * same_view_ious
        negative_similarities = {
            name: example_similarities[indices].max() for name, indices in self._negative_indices.items()
        }
        excluded_names = {
            name
            for name in negative_similarities
            if negative_similarities[name] > example_similarities[self._positive_indices.get(name, [])].max(initial=0)
        }
        rejected_labels = frozenset(
            name for name in excluded_names if negative_similarities[name] >= FEWSHOT_CONFIG.label_rejection_similarity
        )
        if prototypes is None:
            return ClassScores(np.zeros(0), np.zeros(0), rejected_labels)
        terms = head.compute_logit_terms(features, prototypes, *self._encode_contexts([context_labels]))
        logits, similarity = terms.logits[0] - head.compute_rejection_logit(len(self.class_names)), terms.similarity[0]
        logit_scale = FEWSHOT_CONFIG.similarity_logit_scale
        logits += logit_scale * position_bonus * (prototypes.membership * same_view_ious).max(axis=1)
        instance_logits = logit_scale * (similarity - FEWSHOT_CONFIG.same_instance_similarity)
        logits = np.where(instance_logits > 0, np.maximum(logits, instance_logits), logits)
        logits = np.where(self._is_possessive & (instance_logits < 0), np.minimum(logits, instance_logits), logits)
        is_excluded = np.array([name in excluded_names for name in self.class_names])
        return ClassScores(
            np.where(is_excluded, EXCLUDED_CLASS_LOGIT, logits), np.where(is_excluded, -1, similarity), rejected_labels
        )

    def classify_box(self, feature_cache: ImageFeatureCache, box: Box, context_labels: Sequence[str]) -> Prediction:
        """Return the full head's prediction for a box that is known to contain an object.

        Objects in one room are more similar than the head's training data, so the patch localizer's score, which uses
        the backgrounds of the example images, is added to all logits. It affects rejection, but not the class ranking.
        """
        logits, _, rejected_labels = self.compute_class_scores(feature_cache, box, context_labels, self.heads.full)
        prototypes = self._get_encoded_support_set(self.heads.full).prototypes
        if prototypes is not None and logits.max() > FEWSHOT_CONFIG.min_candidate_logit:
            best_index = int(logits.argmax())
            baseline_score = FEWSHOT_CONFIG.baseline_patch_score + prototypes.name_weight[best_index] * (
                FEWSHOT_CONFIG.trusted_name_baseline_patch_score - FEWSHOT_CONFIG.baseline_patch_score
            )
            patch_score = self.get_patch_localizer(best_index).score_box(feature_cache.patch_grid, box)
            logits = logits + FEWSHOT_CONFIG.patch_score_weight * (patch_score - baseline_score)
        return self.build_prediction(logits, rejected_labels)

    def build_prediction(self, logits: Array, rejected_labels: frozenset[str] = frozenset()) -> Prediction:
        """Return the most probable class under Eq. 9, extended with a rejection class whose logit is 0."""
        if not self.class_names:
            return Prediction(rejected_labels=rejected_labels)
        probabilities = np.exp(logits.astype(float) - np.logaddexp.reduce([0.0, *logits]))
        guesses = [
            (self.class_names[index], float(probabilities[index])) for index in np.argsort(-logits, kind="stable")
        ]
        return Prediction(guesses[0][0] if logits.max() > 0 else None, float(logits.max()), guesses, rejected_labels)

    def compute_attribution(
        self, feature_cache: ImageFeatureCache, box: Box, context_labels: Sequence[str], name: str
    ) -> ScoreAttribution:
        """Return the contributions to the full head's logit for `name`, or zeros if `name` is not a class."""
        head = self.heads.full
        features = feature_cache.prepare_box_features([box], head)
        example_embeddings, prototypes = self._get_encoded_support_set(head)
        if prototypes is None or name not in self._positive_indices:
            return ScoreAttribution()
        terms = head.compute_logit_terms(features, prototypes, *self._encode_contexts([context_labels]))
        class_index = self.class_names.index(name)
        similarity = (example_embeddings[self._positive_indices[name]] @ head.embed_boxes(features)[0]).max()
        context_logits = dict(zip(sorted(set(context_labels)), terms.context[0, class_index].tolist(), strict=True))
        return ScoreAttribution(float(similarity), float(terms.name[0, class_index]), context_logits)

    def get_patch_localizer(self, class_index: int) -> PatchLocalizer:
        """Return the patch localizer of a class, which is fitted on first use."""
        if class_index not in self._patch_localizers:
            self._patch_localizers[class_index] = PatchLocalizer(
                [example for example in self._examples if example.name == self.class_names[class_index]]
            )
        return self._patch_localizers[class_index]

    def _get_encoded_support_set(self, head: FewShotHead) -> _EncodedSupportSet:
        if head not in self._encoded_support_sets:
            self._encoded_support_sets[head] = self._encode_support_set(head)
        return self._encoded_support_sets[head]

    def _encode_support_set(self, head: FewShotHead) -> _EncodedSupportSet:
        features = self._table.get_features(self._examples, head)
        if not self.class_names:
            return _EncodedSupportSet(head.embed_boxes(features), None)
        membership = np.zeros((len(self.class_names), len(self._examples)), np.float32)
        for class_index, indices in enumerate(self._positive_indices.values()):
            membership[class_index, indices] = 1
        text_embeddings = np.array(
            [self._examples[indices[-1]].appearance.text_embedding for indices in self._positive_indices.values()]
        )
        word_embeddings = np.array([self._extractor.embed_word(strip_possessive(name)) for name in self.class_names])
        name_embeddings = NameEmbeddings(
            text_embeddings if head.has_vision_language_model else text_embeddings[:, :0], word_embeddings
        )
        contexts = self._encode_contexts([example.context for example in self._examples])
        prototypes = head.build_prototypes(features, membership, name_embeddings, *contexts)
        return _EncodedSupportSet(prototypes.support_embeddings, prototypes)

    def _encode_contexts(self, contexts: Sequence[Sequence[str]]) -> tuple[Array, Array]:
        """Return the context mask and the context embeddings, as context_attention.py defines them."""
        words = sorted({word for context in contexts for word in context})
        context_mask = np.array([[word in context for word in words] for context in contexts], np.float32)
        embedding_dim = len(self.heads.visual_only.weights["usual_word"])
        context_embeddings = np.array([self._extractor.embed_word(word) for word in words], np.float32)
        return context_mask, context_embeddings.reshape(-1, embedding_dim)
