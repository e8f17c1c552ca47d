"""Ranking of ground-truth relations under each recall protocol."""

import numpy as np
from synthetic_vrd import make_relation, write_annotations

from ctx_perception.evaluation.vrd import dataset
from ctx_perception.evaluation.vrd.recall import RecallEvaluator


def test_protocol_ranks_match_worked_example(tmp_path):
    relations = [make_relation(0, 100, 100), make_relation(1, 100, 100), make_relation(2, 500, 100)]
    evaluator = RecallEvaluator(dataset.load_dataset(write_annotations(tmp_path, [relations], [relations])).test)
    scores = np.array([[0.5, 0.3, 0.1, 0.1], [0.6, 0.0, 0.4, 0.0]])
    assert evaluator.rank_per_pair(scores).tolist() == [0, 1, 1]
    assert evaluator.rank_all_predicates(scores).tolist() == [1, 3, 2]
    assert evaluator.rank_top_predicate(scores).tolist() == [1, np.inf, np.inf]
