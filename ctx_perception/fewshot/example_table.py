"""Per-example results that are kept from one revision of the support set to the next."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.support_set import Example
from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.head import BoxFeatures, FewShotHead


class ExampleTable:
    """Caches results by example id, so that a lesson costs the work of its own examples only."""

    def __init__(self) -> None:
        self._features_by_head: dict[FewShotHead, tuple[dict[int, int], BoxFeatures]] = {}
        self._compared_ids: set[int] = set()
        self._contradictions: set[tuple[int, int]] = set()

    def get_features(self, examples: Sequence[Example], head: FewShotHead) -> BoxFeatures:
        """Return the head's features of at least one example, a row each. Thread-safe."""
        row_by_id, features = self._features_by_head.get(head) or ({}, None)
        if new_examples := [example for example in examples if example.id not in row_by_id]:
            added = _prepare_example_features(new_examples, head)
            features = BoxFeatures(*map(np.concatenate, zip(features, added, strict=True))) if features else added
            row_by_id = row_by_id | {example.id: row for row, example in enumerate(new_examples, len(row_by_id))}
            self._features_by_head[head] = row_by_id, features
        assert features
        return _select_rows(features, [row_by_id[example.id] for example in examples])

    def remove_contradicted_lessons(self, examples: Sequence[Example], head: FewShotHead) -> list[Example]:
        """Return `examples`, which are oldest first, without the lessons that a later example contradicts.

        Call once for each revision. Cached results of other examples are evicted.
        """
        example_ids = {example.id for example in examples}
        self._evict_features(example_ids)
        contradictions = {pair for pair in self._contradictions if example_ids.issuperset(pair)}
        if new_indices := [index for index, example in enumerate(examples) if example.id not in self._compared_ids]:
            embeddings = head.embed_boxes(self.get_features(examples, head))
            is_same_view = embeddings[new_indices] @ embeddings.T >= FEWSHOT_CONFIG.same_view_similarity
            for row, index in np.argwhere(is_same_view).tolist():
                earlier, later = (examples[position] for position in sorted((new_indices[row], index)))
                if _is_contradiction(later, earlier):
                    contradictions.add((earlier.id, later.id))
        self._compared_ids, self._contradictions = example_ids, contradictions
        contradicted_ids = {earlier_id for earlier_id, _ in contradictions}
        contradicted_lessons = {example.lesson_id for example in examples if example.id in contradicted_ids}
        return [example for example in examples if example.lesson_id not in contradicted_lessons]

    def _evict_features(self, kept_ids: set[int]) -> None:
        for head, (row_by_id, features) in list(self._features_by_head.items()):
            cached_ids = [example_id for example_id in row_by_id if example_id in kept_ids]
            self._features_by_head[head] = (
                {example_id: row for row, example_id in enumerate(cached_ids)},
                _select_rows(features, [row_by_id[example_id] for example_id in cached_ids]),
            )


def _select_rows(features: BoxFeatures, rows: list[int]) -> BoxFeatures:
    is_identity = rows == list(range(len(features[0])))
    return features if is_identity else BoxFeatures(*(values[rows] for values in features))


def _prepare_example_features(examples: Sequence[Example], head: FewShotHead) -> BoxFeatures:
    appearances = [example.appearance for example in examples]
    inputs = (
        [appearance.visual_embedding for appearance in appearances],
        [appearance.image_embedding if head.has_vision_language_model else np.zeros(0) for appearance in appearances],
        [appearance.box_size_px.min() for appearance in appearances],
    )
    return head.prepare_features(*(np.array(values, np.float32) for values in inputs))


def _is_contradiction(later: Example, earlier: Example) -> bool:
    """Return whether `later`, with the same view and position, renames `earlier` or reverses its polarity."""
    has_same_name = later.name == earlier.name
    has_conflict = later.positive != earlier.positive if has_same_name else later.positive and earlier.positive
    return (
        has_conflict
        and boxes.find_best_overlap(earlier.normalized_box, [later.normalized_box], FEWSHOT_CONFIG.same_position_iou)
        is not None
    )
