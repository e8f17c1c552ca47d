"""Evaluates predicate detection on VRD: the grounding paper's Table 1 and Figure 5, and the stricter k=70 and k=1."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from ctx_perception.evaluation.vrd import scorers
from ctx_perception.evaluation.vrd.dataset import RelationTable, VrdDataset
from ctx_perception.evaluation.vrd.recall import RecallEvaluator
from ctx_perception.scene import Array

DEFAULT_RECALL_CUTOFF, PAPER_SHOT_COUNT = 50, 8
SHOT_COUNTS = (1, 2, 3, 5, PAPER_SHOT_COUNT, 12, 20)
CURVE_SHOT_COUNTS, RECALL_CUTOFFS = (5, 20), (1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 100)
PROTOCOLS = {
    "per_pair": RecallEvaluator.rank_per_pair,
    "k70": RecallEvaluator.rank_all_predicates,
    "k1": RecallEvaluator.rank_top_predicate,
}

Scorer = Callable[[VrdDataset, RelationTable, RelationTable], Array]
RanksByProtocol = dict[str, Array]
"""For each protocol, the ranks with shape (draw count, ground-truth relation count)."""


def evaluate_predicate_detection(dataset: VrdDataset, draw_count: int) -> dict[str, Any]:
    """Return the JSON-serializable recalls of the model and the baselines, in percent.

    Args:
        draw_count: Number of seeded samples of the training examples over which each few-shot recall is averaged.
    """
    evaluator, training_triples = RecallEvaluator(dataset.test), set(dataset.train.triples)
    is_unseen = np.array([triple not in training_triples for triple in dataset.test.triples])

    def run_scorer(scorer: Scorer, shot_count: int | None) -> RanksByProtocol:
        training_sets = (
            [sample_relations(dataset.train, shot_count, seed) for seed in range(draw_count)]
            if shot_count
            else [dataset.train]
        )
        scores = [scorer(dataset, training_set, evaluator.pairs) for training_set in training_sets]
        return {
            name: np.array([protocol(evaluator, draw_scores) for draw_scores in scores])
            for name, protocol in PROTOCOLS.items()
        }

    def summarize_ranks(ranks_by_protocol: RanksByProtocol, suffix: str = "") -> dict[str, float | None]:
        metrics: dict[str, float | None] = {}
        for name, ranks in ranks_by_protocol.items():
            relation_recalls = (ranks < DEFAULT_RECALL_CUTOFF).mean(axis=0)
            predicate_recalls = [
                relation_recalls[dataset.test.predicate_indices == predicate].mean()
                for predicate in np.unique(dataset.test.predicate_indices)
            ]
            metrics[name + suffix] = _to_percent(relation_recalls.mean())
            metrics[f"{name}{suffix}_zero_shot"] = (
                _to_percent(relation_recalls[is_unseen].mean()) if is_unseen.any() else None
            )
            metrics[f"{name}{suffix}_mean_recall"] = _to_percent(np.mean(predicate_recalls))
        return metrics

    ranks_by_shot_count = {
        shot_count: run_scorer(scorers.score_with_model, shot_count)
        for shot_count in tqdm((*SHOT_COUNTS, None), "Learning", disable=None)
    }
    return {
        **summarize_ranks(ranks_by_shot_count[PAPER_SHOT_COUNT], f"_{PAPER_SHOT_COUNT}_shot"),
        **summarize_ranks(ranks_by_shot_count[None], "_all"),
        "baselines": {
            "chance": summarize_ranks(run_scorer(scorers.score_randomly, None)),
            "frequency": summarize_ranks(run_scorer(scorers.score_by_frequency, None)),
            f"paper_{PAPER_SHOT_COUNT}_shot": summarize_ranks(
                run_scorer(scorers.score_with_reference_method, PAPER_SHOT_COUNT)
            ),
        },
        "by_examples": {
            name: {
                shot_count: _summarize_recall(ranks_by_shot_count[shot_count][name], DEFAULT_RECALL_CUTOFF)
                for shot_count in SHOT_COUNTS
            }
            for name in PROTOCOLS
        },
        "by_n": {
            f"{name}_{shot_count}_shot": {
                cutoff: _summarize_recall(ranks_by_shot_count[shot_count][name], cutoff) for cutoff in RECALL_CUTOFFS
            }
            for name in ("per_pair", "k70")
            for shot_count in CURVE_SHOT_COUNTS
        },
        "draws": draw_count,
        "train_relations": len(dataset.train.image_indices),
        "test_relations": len(dataset.test.image_indices),
        "zero_shot_relations": int(is_unseen.sum()),
    }


def sample_relations(relations: RelationTable, shot_count: int, seed: int) -> RelationTable:
    """Return a random sample of at most `shot_count` examples of each predicate."""
    order = np.random.default_rng(seed).permutation(len(relations.image_indices))
    sampled_rows = (
        order[relations.predicate_indices[order] == predicate][:shot_count]
        for predicate in np.unique(relations.predicate_indices)
    )
    return relations.select_rows(np.concatenate(list(sampled_rows)))


def _summarize_recall(ranks: Array, cutoff: int) -> dict[str, float]:
    recalls = (ranks < cutoff).mean(axis=1)
    return {"mean": _to_percent(recalls.mean()), "deviation": _to_percent(recalls.std())}


def _to_percent(fraction: float) -> float:
    return round(100 * float(fraction), 2)
