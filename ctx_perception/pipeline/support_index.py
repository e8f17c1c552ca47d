"""The support set as a classifier, with the image features that the search and the recognition service share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ctx_perception.common.predictions import LabeledDetection
from ctx_perception.common.support_set import Appearance, Example, SupportSet
from ctx_perception.fewshot.feature_cache import FeatureExtractorProtocol, ImageFeatureCache
from ctx_perception.fewshot.head_loader import HeadPair
from ctx_perception.fewshot.prototype_classifier import PrototypeClassifier
from ctx_perception.scene import Array, Box, Image


class _EmbeddedBox(NamedTuple):
    features: ImageFeatureCache
    box: Box
    visual_embedding: Array


class SupportIndex:
    """Holds the encoders and the classifier. Each attribute is replaced whole, so other threads may read them.

    Attributes:
        classifier: None while the support set is empty.
        first_example_by_lesson: The spoken example of each lesson, by lesson id.
    """

    def __init__(self, extractor: FeatureExtractorProtocol, heads: HeadPair) -> None:
        self.extractor, self.background_extractor, self.heads = extractor, extractor.background_extractor, heads
        self.classifier: PrototypeClassifier | None = None
        self.first_example_by_lesson: dict[str, Example] = {}
        self._latest_features: ImageFeatureCache | None = None
        self._last_embedded: _EmbeddedBox | None = None

    def set_support_set(self, support_set: SupportSet) -> None:
        """Rebuild the classifier from the examples that this extractor has embedded."""
        examples = [example for example in support_set.examples if example.appearance.encoder == self.extractor.name]
        self.classifier = (
            PrototypeClassifier(examples, self.extractor, self.heads, self.classifier) if examples else None
        )
        self.first_example_by_lesson = {example.lesson_id: example for example in reversed(examples)}

    def embed_box(self, image: Image, box: Box, name: str) -> Appearance:
        """Return the features of `box` as an example of `name`, and keep the box for `classify_last_embedded`."""
        features = self.get_feature_cache(image)
        appearance = features.extract_example_features(box, name)
        self._last_embedded = _EmbeddedBox(features, box, appearance.visual_embedding)
        return appearance

    def classify_last_embedded(self, example: Example) -> tuple[Image, LabeledDetection] | None:
        """Return the image of `example` and the prediction for its box, if it is the example embedded last."""
        embedded, classifier = self._last_embedded, self.classifier
        if not embedded or not classifier:
            return None
        if not np.array_equal(embedded.visual_embedding, example.appearance.visual_embedding):
            return None
        logits, _, rejected_labels = classifier.compute_class_scores(
            embedded.features, embedded.box, example.context, self.heads.visual_only
        )
        prediction = classifier.build_prediction(logits, rejected_labels)
        return embedded.features.image, LabeledDetection(embedded.box, prediction)

    def get_feature_cache(self, image: Image) -> ImageFeatureCache:
        """Return the feature cache of `image`. Consecutive calls with equal pixels share one."""
        features = self._latest_features
        if features is None or not np.array_equal(features.image, image):
            self._latest_features = features = ImageFeatureCache(self.extractor, image)
        return features
