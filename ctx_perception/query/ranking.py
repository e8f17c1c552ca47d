"""Ranks objects among their peers: "the left bowl", "the biggest cup", "the second book from the top"."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ctx_perception.common import boxes
from ctx_perception.grounding.gaussian_concept import MEMBERSHIP_THRESHOLD
from ctx_perception.query.config import QUERY_CONFIG
from ctx_perception.scene import Array


class RankingCriterion(NamedTuple):
    """One word that orders the peers.

    Attributes:
        score_function: Returns one score per peer, given the group's center (x, y) as fractions of the image size.
        rank: 1 for "leftmost", 2 for "second from the left", and 0 for a plain "left".
        domain: The word's dominant feature domain, or "middle" or "relation".
    """

    score_function: Callable[[Sequence[float]], Array]
    rank: int
    domain: str


def compute_selection_memberships(criteria: list[RankingCriterion], peer_boxes: Array) -> Array:
    """Return the degree, 0 to 1, to which `criteria` select each peer.

    Args:
        peer_boxes: (x1, y1, x2, y2) as fractions of the image size, with shape (peer count, 4).
    """
    group_center = _compute_group_center(peer_boxes)
    criterion_scores = np.array([criterion.score_function(group_center) for criterion in criteria])
    # A relation's score is -inf for the landmark itself, and for every peer if there is no landmark.
    is_rankable = np.isfinite(criterion_scores).all(axis=0)
    memberships = np.zeros(len(peer_boxes))
    if is_rankable.any():
        memberships[is_rankable] = _select_peer(criteria, criterion_scores[:, is_rankable], peer_boxes[is_rankable])
    return memberships


def compute_above_mean_memberships(scores: Array) -> Array:
    """Return the degree to which each score exceeds the peers' mean: "the big cups" are big relative to the cups."""
    return expit(QUERY_CONFIG.membership_slope * (scores - scores.mean() - 3 * QUERY_CONFIG.tie_margin_std))


def _select_peer(criteria: list[RankingCriterion], criterion_scores: Array, peer_boxes: Array) -> Array:
    """Return each peer's membership degree, given finite scores with shape (criterion count, peer count)."""
    log_sizes = np.log(boxes.compute_areas(peer_boxes)) / 2
    ranks, domains = (
        np.array([criterion.rank for criterion in criteria]),
        np.array([criterion.domain for criterion in criteria]),
    )
    rank = max(ranks.max(), 1)
    if len(log_sizes) < max(rank, 2):
        is_opposite = (
            criterion_scores[(domains == "position") & (ranks == 0)] < QUERY_CONFIG.min_sole_peer_score_std
        ).any()
        return np.full(len(log_sizes), MEMBERSHIP_THRESHOLD / 2 if rank > 1 or is_opposite else 1.0)

    # A ranking word implies at least two peers, so the second largest is counted regardless of its size.
    largest_log_size, second_log_size = np.sort(log_sizes)[[-1, -2]]
    use_size_prior = "size" not in domains
    is_counted = (
        log_sizes >= second_log_size + np.log(QUERY_CONFIG.min_ranked_size_ratio)
        if use_size_prior
        else np.ones(len(log_sizes), bool)
    )
    if rank > 1:
        for adjective_scores in criterion_scores[ranks == 0]:
            is_counted &= (adjective_scores > 0) | ((is_counted & (adjective_scores > 0)).sum() < rank)
        return _compute_rank_memberships(rank, criterion_scores[ranks.argmax()], is_counted | (is_counted.sum() < rank))
    scores = np.where(ranks, QUERY_CONFIG.superlative_weight, 1) @ criterion_scores
    if ranks.any():
        return _compute_rank_memberships(1, scores, is_counted)
    if set(domains) == {"middle"}:
        scores += QUERY_CONFIG.second_largest_size_penalty * np.minimum(
            log_sizes - second_log_size + QUERY_CONFIG.log_size_tolerance, 0
        ) - QUERY_CONFIG.imbalance_penalty_std * _compute_imbalance(peer_boxes, log_sizes)
    elif use_size_prior:
        scores += QUERY_CONFIG.second_largest_size_penalty * np.minimum(log_sizes - second_log_size, 0)
        scores += QUERY_CONFIG.largest_size_penalty * np.minimum(
            log_sizes - largest_log_size + QUERY_CONFIG.log_size_tolerance, 0
        )
    if use_size_prior:
        intersection_areas = boxes.compute_intersection_areas(peer_boxes, peer_boxes) * (1 - np.eye(len(log_sizes)))
        scores -= QUERY_CONFIG.containment_penalty_std * (intersection_areas / boxes.compute_areas(peer_boxes))[
            :, is_counted
        ].max(axis=1)
    return _compute_rank_memberships(1, scores, np.ones(len(log_sizes), bool))


def _compute_imbalance(peer_boxes: Array, log_sizes: Array) -> Array:
    """Return each peer's imbalance, 0 to 1, along the image axis on which the large peers are most spread out.

    It is 0 for a peer with equally many large peers in both directions.
    """
    centers, is_similar_size = (
        boxes.compute_centers(peer_boxes),
        log_sizes >= np.sort(log_sizes)[-3:].min() - QUERY_CONFIG.log_size_tolerance,
    )
    coordinates = centers[:, np.ptp(centers[is_similar_size], axis=0).argmax()]
    return np.abs(np.sign(coordinates[:, None] - coordinates[is_similar_size]).mean(axis=1))


def _compute_group_center(peer_boxes: Array) -> Sequence[float]:
    """Return the size-weighted centroid. Two peers have no middle one, so theirs is averaged with the image center."""
    center = np.average(boxes.compute_centers(peer_boxes), axis=0, weights=np.sqrt(boxes.compute_areas(peer_boxes)))
    return (center if len(peer_boxes) > 2 else (center + 0.5) / 2).tolist()


def _compute_rank_memberships(rank: int, scores: Array, is_counted: Array) -> Array:
    """Return the degree to which each peer ties with the counted peer at the 1-based `rank`."""
    score_gaps = np.abs(scores - np.sort(scores[is_counted])[-rank])
    # Memberships stay positive, so that the other peers are still listed in order.
    return np.where(
        is_counted,
        np.maximum(
            expit(QUERY_CONFIG.membership_slope * (2 * QUERY_CONFIG.tie_margin_std - score_gaps)),
            0.01 / (1 + score_gaps),
        ),
        1e-4,
    )
