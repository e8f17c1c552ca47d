"""Finds taught objects in a picture: its patches sift many boxes, then a few get a crop of their own."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.common.predictions import LabeledDetection, Prediction
from ctx_perception.fewshot.config import FEWSHOT_CONFIG
from ctx_perception.fewshot.context_attention import normalize_vectors
from ctx_perception.fewshot.context_labels import collect_context_labels
from ctx_perception.fewshot.feature_cache import ImageFeatureCache
from ctx_perception.fewshot.patch_localizer import NESTED_OVERLAP_FRACTION, BoxCandidate
from ctx_perception.fewshot.prototype_classifier import ClassScores, PrototypeClassifier
from ctx_perception.scene import Array, Box, SceneObject

MIN_EVIDENCE, WORTH_WIDENING = 3.0, 4.5
# A place's log-odds weigh its patches' evidence, how far that trails the name's best place, the odds that its crop
# gives the name, and how far another name leads those.
EVIDENCE_WEIGHT, TRAILING_WEIGHT, CROP_WEIGHT, RIVAL_WEIGHT, PRIOR = 0.55, 0.3, 0.3, 0.6, -3.1
MIN_CROP_ONLY_SIMILARITY = 0.68
"""Patches miss a thing far nearer or further than it was taught. A crop this similar needs no other evidence."""
KEEP = 0.4
"""A thing that has been followed since it was named keeps the name down to this, through blur and a covering hand."""
CONTESTED = 2.0
"""The careful head is asked when two names' log-odds are this close."""
SAME_CROP_IOU, PROPOSAL_MATCH_IOU = 0.75, 0.6
EXTRA_CROP_COUNT, MIN_RESEMBLANCE, PROPOSALS = 4, 0.4, 100
LOOK_ALIKE_GAP = 0.2
"""Beside a far more similar match of the same name, a crop alone is taken for a look-alike."""
UNNAMED = -0.01


@dataclass(frozen=True)
class SearchResult:
    """`labeled_detections` are the taught objects. `unlabeled_detections` are the input objects, without names."""

    labeled_detections: list[LabeledDetection]
    unlabeled_detections: list[LabeledDetection]


class FewShotDetector:
    """One search of one picture.

    Another thread may read `partial_detections`, lower `max_crop_count`, and set `cancel_event`.

    Attributes:
        held: Boxes that are being followed and are to be judged again, with the names that they have so far.
        known: Things that are being followed and need no look.
        max_crop_count: How many boxes may get a crop of their own, besides those that must.
        max_class_count: How many names may be sought among the patches.
        partial_detections: What has been named until now. The findings may drop some.
        truncated_box: The likeliest place that runs out of the picture's window, and so could not be judged.
    """

    def __init__(
        self,
        feature_cache: ImageFeatureCache,
        classifier: PrototypeClassifier,
        objects: Sequence[SceneObject],
        held: Mapping[Box, str | None],
        known: Sequence[LabeledDetection],
        crops: int,
        names: int,
    ) -> None:
        self._feature_cache, self.classifier, self._objects, self._held, self._known = (
            feature_cache,
            classifier,
            objects,
            held,
            known,
        )
        self.max_crop_count, self.max_class_count, self.cancel_event = crops, names, threading.Event()
        self.partial_detections: list[LabeledDetection] = []
        self.truncated_box: Box | None = None
        self._class_scores: dict[Box, ClassScores] = {}
        self._required: list[Box] = []

    def classify_given_objects(self) -> SearchResult:
        """Name the objects and nothing else. A labelled one gets a careful look only if a quick one is promising."""
        predictions = {}
        for found in self._objects:
            if self.cancel_event.is_set():
                break
            quick = self._score_crop(found.box)
            prediction = self.classifier.build_prediction(quick.logits, quick.rejected_labels)
            if found.label is None or prediction.logit > FEWSHOT_CONFIG.min_candidate_logit:
                prediction = self.classifier.classify_box(
                    self._feature_cache, found.box, collect_context_labels(found.box, self._objects)
                )
            predictions[found.box] = (
                prediction if prediction.name else self._confirm_tracked_name(found.box, quick) or prediction
            )
        detections = [LabeledDetection(box, prediction) for box, prediction in predictions.items()]
        others = [LabeledDetection(box, replace(prediction, name=None)) for box, prediction in detections]
        return SearchResult(
            _remove_duplicates([detection for detection in detections if detection.prediction.name]), others
        )

    def detect_objects(self, outlines: Array, scores: Array, required: Sequence[Box]) -> SearchResult:
        """The likeliest places first, then the held and the `required` boxes. `outlines` are the detector's."""
        self._required = [*self._held, *(box for box in required if not self._is_known(box))]
        is_seeking = bool(self.classifier.class_names) and not self.cancel_event.is_set()
        for index, candidate, trailing in self._locate_candidates(outlines, scores) if is_seeking else ():
            if detection := self._score_candidate(index, candidate, trailing):
                self.partial_detections.append(detection)
        for box in self._required:
            if not self.cancel_event.is_set():
                self._score_crop(box)
        for box in self._select_proposals(outlines, scores) if is_seeking else ():
            if self._can_crop():
                self._score_crop(box)
        if self.cancel_event.is_set():
            return SearchResult([], [])
        named = [*self.partial_detections, *self._detect_by_crop_similarity()] if is_seeking else []
        named += [
            LabeledDetection(box, kept)
            for box in self._class_scores
            if (kept := self._confirm_tracked_name(box, self._class_scores[box]))
        ]
        judged = [
            detection.box
            for detection in self._objects
            if detection.box in self._class_scores
            or (is_seeking and self._feature_cache.patch_grid.contains_box(detection.box))
        ]
        return SearchResult(
            _remove_duplicates(named), [LabeledDetection(box, self._predict_unlabeled(box)) for box in judged]
        )

    def _can_crop(self) -> bool:
        return not self.cancel_event.is_set() and len(self._class_scores.keys() - self._required) < self.max_crop_count

    def _is_known(self, box: Box) -> bool:
        return (
            boxes.find_best_overlap(box, [detection.box for detection in self._known], PROPOSAL_MATCH_IOU) is not None
        )

    def _locate_candidates(self, outlines: Array, scores: Array) -> list[tuple[int, BoxCandidate, float]]:
        """Each name's places, with how far they trail its best. The strongest come first."""
        grid, candidates = self._feature_cache.patch_grid, []
        peaks = (grid.patches @ self.classifier.mean_patch_embeddings.T).max(axis=0)
        for index in np.argsort(-peaks)[: self.max_class_count].tolist():
            if self.cancel_event.is_set():
                break
            found = self.classifier.get_patch_localizer(index).locate_candidates(grid, outlines, scores, MIN_EVIDENCE)
            candidates += [(index, candidate, found[0].evidence - candidate.evidence) for candidate in found]
        return sorted(candidates, key=lambda entry: entry[2] - entry[1].evidence)

    def _score_candidate(self, index: int, candidate: BoxCandidate, trailing: float) -> LabeledDetection | None:
        # A taught name refines the detector's object, and does not stand beside it.
        same = boxes.find_best_overlap(candidate.box, [found.box for found in self._objects], PROPOSAL_MATCH_IOU)
        box, seen = candidate.box if same is None else self._objects[same].box, [*self._required, *self._class_scores]
        crop = box if (row := boxes.find_best_overlap(box, seen, SAME_CROP_IOU)) is None else seen[row]
        is_known = compute_duplicate_matrix(
            [LabeledDetection(box, Prediction(self.classifier.class_names[index]))], self._known
        ).any()
        if not is_known and not self._feature_cache.patch_grid.contains_box(candidate.box):
            self.truncated_box = self.truncated_box or (candidate.box if candidate.evidence >= WORTH_WIDENING else None)
            return None
        if is_known or self.cancel_event.is_set() or (row is None and not self._can_crop()):
            return None
        class_scores = self._score_crop(crop)
        logit = (
            PRIOR
            + EVIDENCE_WEIGHT * candidate.evidence
            - TRAILING_WEIGHT * trailing
            + CROP_WEIGHT * class_scores.logits[index]
        )
        if logit > 0 and (np.abs(class_scores.logits - class_scores.logits[index]) < CONTESTED).sum() > 1:
            around, full_head = collect_context_labels(crop, self._objects), self.classifier.heads.full
            class_scores = self.classifier.compute_class_scores(self._feature_cache, crop, around, full_head)
        logit -= RIVAL_WEIGHT * (class_scores.logits.max() - class_scores.logits[index])
        return LabeledDetection(box, self._build_prediction(class_scores, index, logit)) if logit > 0 else None

    def _select_proposals(self, outlines: Array, scores: Array) -> list[Box]:
        """The detector's boxes that most resemble a name, and that have had no look."""
        pool = outlines[boxes.apply_nms(outlines, scores, PROPOSAL_MATCH_IOU)[:PROPOSALS]]
        seen = [*self._class_scores, *(detection.box for detection in self._known)]
        pool = pool[boxes.compute_iou_matrix(pool, seen).max(axis=1, initial=0) < PROPOSAL_MATCH_IOU]
        resemblance = self._compute_patch_similarity(pool).max(axis=1)
        return [
            boxes.as_box(pool[row])
            for row in np.argsort(-resemblance)[:EXTRA_CROP_COUNT]
            if resemblance[row] >= MIN_RESEMBLANCE and self._feature_cache.patch_grid.contains_box(pool[row])
        ]

    def _detect_by_crop_similarity(self) -> list[LabeledDetection]:
        best = np.max([class_scores.similarity for class_scores in self._class_scores.values()], axis=0, initial=-1)
        detections = []
        for box, class_scores in self._class_scores.items():
            index = int(class_scores.logits.argmax())
            least = max(MIN_CROP_ONLY_SIMILARITY, best[index] - LOOK_ALIKE_GAP)
            if class_scores.similarity[index] > least:
                # Tempered, so that where patches have found the same thing, their tighter box wins.
                logit = CROP_WEIGHT * FEWSHOT_CONFIG.similarity_logit_scale * (class_scores.similarity[index] - least)
                detections.append(LabeledDetection(box, self._build_prediction(class_scores, index, logit)))
        return detections

    def _confirm_tracked_name(self, box: Box, class_scores: ClassScores) -> Prediction | None:
        """The verdict for a followed thing that still looks more like its name than like another."""
        index = int(class_scores.logits.argmax()) if class_scores.logits.size else None
        if (
            index is None
            or self.classifier.class_names[index] != self._held.get(box)
            or class_scores.similarity[index] < KEEP
        ):
            return None
        return self._build_prediction(class_scores, index, max(CROP_WEIGHT * class_scores.logits[index], -UNNAMED))

    def _predict_unlabeled(self, box: Box) -> Prediction:
        """Guesses for a box that gets no name. One that had no crop is ranked by its patches."""
        if not self.classifier.class_names:
            return (
                Prediction(rejected_labels=self._class_scores[box].rejected_labels)
                if box in self._class_scores
                else Prediction()
            )
        if box in self._class_scores:
            logits, similarity, denied = self._class_scores[box]
        else:
            similarity, denied = self._compute_patch_similarity([box])[0], frozenset()
            logits = FEWSHOT_CONFIG.similarity_logit_scale * similarity
        best = min(FEWSHOT_CONFIG.similarity_logit_scale * (similarity.max() - MIN_CROP_ONLY_SIMILARITY), UNNAMED)
        return self.classifier.build_prediction(logits - logits.max() + best, denied)

    def _build_prediction(self, class_scores: ClassScores, index: int, logit: float) -> Prediction:
        """One name gets these odds, and the others follow it as the crop ranks them."""
        behind = np.minimum(class_scores.logits - class_scores.logits[index], UNNAMED)
        behind[index] = 0
        return self.classifier.build_prediction(logit + behind, class_scores.rejected_labels)

    def _compute_patch_similarity(self, query_boxes: boxes.Boxes) -> Array:
        grid = self._feature_cache.patch_grid
        return (
            normalize_vectors(grid.compute_coverage(query_boxes) @ grid.patches)
            @ self.classifier.mean_patch_embeddings.T
        )

    def _score_crop(self, box: Box) -> ClassScores:
        if box not in self._class_scores:
            around = collect_context_labels(box, self._objects)
            self._class_scores[box] = self.classifier.compute_class_scores(
                self._feature_cache, box, around, self.classifier.heads.visual_only
            )
        return self._class_scores[box]


def _remove_duplicates(detections: list[LabeledDetection]) -> list[LabeledDetection]:
    """The best box of each thing."""
    kept: list[LabeledDetection] = []
    for detection in sorted(detections, key=lambda detection: -detection.prediction.logit):
        if not compute_duplicate_matrix([detection], kept).any():
            kept.append(detection)
    return kept


def compute_duplicate_matrix(first: Sequence[LabeledDetection], second: Sequence[LabeledDetection]) -> Array:
    """Which of `first` (rows) are which of `second` (columns).

    Under one name, a box inside another is a part of it. Under two, it is a second thing, as a lid on a jar is.
    """
    rows, columns = (boxes.as_array([detection.box for detection in group]) for group in (first, second))
    shared, own, other = (
        boxes.compute_intersection_areas(rows, columns),
        boxes.compute_areas(rows)[:, None],
        boxes.compute_areas(columns),
    )
    has_same_name = np.array([[a.prediction.name == b.prediction.name for b in second] for a in first], bool).reshape(
        shared.shape
    )
    return shared > NESTED_OVERLAP_FRACTION * np.where(has_same_name, np.minimum(own, other), own + other - shared)
