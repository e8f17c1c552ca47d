"""Tuned parameters of query evaluation."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class QueryConfig:
    """Tuned parameters of landmark selection and peer ranking.

    Ranking scores, and the margins and penalties on them, are in standard deviations of the environment. An object's
    log size is half the log of its box's area.
    """

    # Landmarks
    landmark_identity_iou: float = 0.9
    """IoU at or above which an object is the landmark itself, and so cannot be its trajector."""
    max_between_candidate_count: int = 8
    """Limit on the matches that are considered for each of the two landmarks of "between"."""

    # Scores to memberships
    tie_margin_std: float = 0.06
    """Approximate score difference below which two peers tie."""
    membership_slope: float = 25.0
    """Slope of the sigmoid that converts a score difference to a membership degree."""
    superlative_weight: float = 1.5
    """Weight of a superlative's score, relative to that of a plain adjective."""
    min_sole_peer_score_std: float = -0.6
    """Score below which a position word rejects the only peer, such as an object on the right for "left"."""

    # Size priors: "the left cup" seldom means a small cup in the background.
    second_largest_size_penalty: float = 1.0
    """Score penalty per unit of log size below the second-largest peer."""
    largest_size_penalty: float = 1.2
    """Score penalty per unit of log size below the largest peer, beyond `log_size_tolerance`."""
    log_size_tolerance: float = 0.35
    """Difference in log size within which two peers count as similar in size."""
    min_ranked_size_ratio: float = 0.42
    """Size, as a fraction of the second-largest peer's, below which an ordinal or superlative skips a peer."""

    # Layout priors
    imbalance_penalty_std: float = 0.6
    """Score penalty for "middle" on a peer at the end of its row."""
    containment_penalty_std: float = 0.4
    """Score penalty on a box that contains another peer, because it may enclose a whole group."""


QUERY_CONFIG = QueryConfig()
