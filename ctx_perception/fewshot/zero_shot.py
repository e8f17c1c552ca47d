"""Matches boxes to a name that has no examples, using only the vision-language model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.feature_cache import FeatureExtractorProtocol, ImageFeatureCache
from ctx_perception.fewshot.head import SIGLIP_LOGIT_SCALE, FewShotHead
from ctx_perception.scene import SceneObject


def match_name(
    feature_cache: ImageFeatureCache,
    objects: Sequence[SceneObject],
    name: str,
    extractor: FeatureExtractorProtocol,
    head: FewShotHead,
) -> list[float]:
    """Return the probability that `name` describes each object, or 0 where its logit is below the threshold.

    Args:
        objects: In descending order of prior probability. Only the first `max_zero_shot_box_count` are scored.
    """
    probabilities = [0.0] * len(objects)
    if (
        not head.has_vision_language_model
        or not objects
        or head.compute_name_score_std(extractor.embed_text(name)) < FEWSHOT_CONFIG.min_name_score_std
    ):
        return probabilities
    text_embedding, candidates = extractor.embed_text(name), objects[: FEWSHOT_CONFIG.max_zero_shot_box_count]
    background_embeddings = head.weights["everyday"]
    competing_embeddings = background_embeddings[
        background_embeddings @ text_embedding < FEWSHOT_CONFIG.synonym_similarity
    ]
    features = feature_cache.prepare_box_features([candidate.box for candidate in candidates], head)
    image_embeddings = SIGLIP_LOGIT_SCALE * features.image_embedding
    logits = image_embeddings @ text_embedding - np.logaddexp.reduce(image_embeddings @ competing_embeddings.T, axis=1)
    min_logit, margin = FEWSHOT_CONFIG.min_zero_shot_logit, FEWSHOT_CONFIG.zero_shot_logit_margin
    for index in np.flatnonzero(logits >= min_logit).tolist():
        if label := candidates[index].base_label:
            label_logit = image_embeddings[index] @ (extractor.embed_text(label) - text_embedding) - margin
            logits[index] = -np.logaddexp(-logits[index], label_logit)
    for index in np.flatnonzero(logits >= max(min_logit, logits.max() - margin)).tolist():
        probabilities[index] = float(1 / (1 + np.exp(-logits[index])))
    return probabilities
