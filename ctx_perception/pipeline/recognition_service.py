"""Inference on the boxes of one image, with a pipeline's models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.predictions import Prediction, ScoreAttribution
from ctx_perception.common.support_set import Appearance
from ctx_perception.detection import point_prompt
from ctx_perception.fewshot import zero_shot
from ctx_perception.fewshot.feature_cache import ImageFeatureCache
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.scene_pipeline import ScenePipeline
from ctx_perception.scene import Box, Image, Point, SceneObject


class LocalRecognitionService:
    """Implements `common.ports.RecognitionService`, which documents the methods."""

    def __init__(self, pipeline: ScenePipeline) -> None:
        self._pipeline, self._index = pipeline, pipeline.support_index
        self.encoder_name = self._index.extractor.name

    def embed_box(self, image: Image, box: Box, name: str) -> Appearance:
        with self._pipeline.preempt_background_search():
            return self._index.embed_box(image, box, name)

    def classify_box(
        self, image: Image, box: Box, context: Sequence[str], name: str
    ) -> tuple[Prediction, ScoreAttribution]:
        classifier, features = self._index.classifier, self._index.get_feature_cache(image)
        if classifier is None:
            return Prediction(), ScoreAttribution()
        prediction = classifier.classify_box(features, box, context)
        return prediction, classifier.compute_attribution(features, box, context, name)

    def collect_view(self, image: Image, box: Box, context: Sequence[str], name: str) -> Appearance | None:
        classifier, features = self._index.classifier, ImageFeatureCache(self._index.background_extractor, image)
        if classifier is None:
            return None
        similarity = classifier.compute_attribution(features, box, context, name).similarity
        is_new_view = PIPELINE_CONFIG.min_new_view_similarity <= similarity <= PIPELINE_CONFIG.max_new_view_similarity
        if is_new_view and classifier.classify_box(features, box, context).name == name:
            return features.extract_example_features(box, name)
        return None

    def match_name(self, image: Image, objects: Sequence[SceneObject], name: str) -> list[float]:
        with self._pipeline.preempt_background_search():
            features = self._index.get_feature_cache(image)
            return zero_shot.match_name(features, objects, name, self._index.extractor, self._index.heads.full)

    def select_box(self, image: Image, objects: Sequence[SceneObject], point: Point) -> Box:
        detections = self._pipeline.detect_objects(image)
        proposals = np.vstack([boxes.as_array([scene_object.box for scene_object in objects]), detections.raw_boxes])
        scores = np.concatenate([[scene_object.score for scene_object in objects], detections.raw_scores])
        return point_prompt.select_box_at_point(point, proposals, scores, (image.shape[1], image.shape[0]))
