"""Computes predicate recall for given boxes, under each of the protocols that are reported as R@N."""

from __future__ import annotations

import numpy as np

from ctx_perception.common import boxes
from ctx_perception.evaluation.vrd.dataset import RelationTable
from ctx_perception.scene import Array

MATCHING_IOU = 0.5


class RecallEvaluator:
    """Ranks the ground-truth relations under each protocol.

    Each method takes scores with shape (pair count, predicate count), and returns the 0-based rank at which each
    ground-truth relation is recalled, or inf if it never is. R@N is the fraction of ranks below N.

    Attributes:
        pairs: One row for each distinct (image, classes, boxes) in the ground truth.
    """

    def __init__(self, ground_truth: RelationTable) -> None:
        self._ground_truth = ground_truth
        keys = np.column_stack(
            [ground_truth.image_indices, ground_truth.class_indices, ground_truth.corners.reshape(-1, 8)]
        )
        _, first_rows, pair_indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self.pairs, self._pair_indices = ground_truth.select_rows(first_rows), pair_indices.ravel()
        self._image_groups = []
        for rows in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(ground_truth.image_indices)) + 1):
            image_pairs = np.unique(self._pair_indices[rows])
            self._image_groups.append(
                (
                    rows,
                    image_pairs,
                    _compute_pair_overlaps(self.pairs.select_rows(image_pairs), ground_truth.select_rows(rows)),
                )
            )

    def rank_per_pair(self, scores: Array) -> Array:
        """Return each relation's rank among the predicates of its own pair."""
        ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
        return ranks[self._pair_indices, self._ground_truth.predicate_indices]

    def rank_all_predicates(self, scores: Array) -> Array:
        """Return the ranks for k=70: each distinct pair proposes every predicate, ranked within its image."""
        ranks = np.empty(len(self._pair_indices))
        for rows, image_pairs, overlaps in self._image_groups:
            order = np.argsort(-scores[image_pairs], axis=None, kind="stable")
            proposal_pairs, predicates = np.divmod(order, scores.shape[1])
            ranks[rows] = _match_proposals(
                overlaps[proposal_pairs] * (predicates[:, None] == self._ground_truth.predicate_indices[rows])
            )
        return ranks

    def rank_top_predicate(self, scores: Array) -> Array:
        """Return the ranks for k=1: each annotated row proposes its best predicate."""
        ranks = np.empty(len(self._pair_indices))
        for rows, image_pairs, overlaps in self._image_groups:
            row_pairs = self._pair_indices[rows]
            proposal_pairs = row_pairs[np.argsort(-scores[row_pairs].max(axis=1), kind="stable")]
            is_same_predicate = (
                scores[proposal_pairs].argmax(axis=1)[:, None] == self._ground_truth.predicate_indices[rows]
            )
            ranks[rows] = _match_proposals(overlaps[np.searchsorted(image_pairs, proposal_pairs)] * is_same_predicate)
        return ranks


def _compute_pair_overlaps(pairs: RelationTable, ground_truth: RelationTable) -> Array:
    """Return the smaller of the trajector and landmark IoUs, or 0 if it is below `MATCHING_IOU` or a class differs."""
    min_ious = np.minimum(*map(boxes.compute_iou_matrix, pairs.boxes, ground_truth.boxes))
    return (
        min_ious * (min_ious >= MATCHING_IOU) * (pairs.class_indices[:, None] == ground_truth.class_indices).all(axis=2)
    )


def _match_proposals(overlaps: Array) -> Array:
    """Match greedily, and return the rank of the proposal that is matched to each ground-truth relation.

    Args:
        overlaps: Shape (proposal count, relation count), best proposal first. Each proposal is matched to the unmatched
            relation that it overlaps most.
    """
    ranks = np.full(overlaps.shape[1], np.inf)
    for rank in np.flatnonzero(overlaps.any(axis=1)):
        if (unmatched_overlaps := overlaps[rank] * np.isinf(ranks)).any():
            ranks[unmatched_overlaps.argmax()] = rank
    return ranks
