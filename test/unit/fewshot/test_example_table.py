"""Results that are updated from one support set to the next equal those computed from scratch."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctx_perception.common.support_set import Appearance, Example
from ctx_perception.fewshot.example_table import ExampleTable
from ctx_perception.fewshot.head_loader import load_heads

HEAD = load_heads("light").visual_only
VIEWS = np.random.default_rng(0).normal(0, 3, (2, 3 * len(HEAD.weights["mean_0"]))).astype(np.float32)
BOXES = (0.0, 0.0, 0.4, 0.4), (0.5, 0.5, 0.9, 0.9)
EMPTY = np.zeros(0, np.float32)


def make_example(index, name, is_positive, view_index, box):
    appearance = Appearance("light-1", VIEWS[view_index], EMPTY, EMPTY, np.full(2, 20.0 + index), EMPTY, EMPTY)
    return Example(index, name, is_positive, appearance, (), box, f"lesson {index}")


CASES = list(itertools.product(("wug", "dax"), (True, False), (0, 1), BOXES))
EXAMPLES = [make_example(index, *case) for index, case in enumerate(CASES)]


def is_contradicted(index, later_index):
    (name, is_positive, *view), (later_name, is_later_positive, *later_view) = CASES[index], CASES[later_index]
    has_conflict = is_positive != is_later_positive if name == later_name else is_positive and is_later_positive
    return has_conflict and view == later_view


@given(st.lists(st.sets(st.integers(0, len(EXAMPLES) - 1), min_size=1), min_size=1, max_size=6))
def test_any_sequence_of_revisions_gives_the_results_of_a_new_table(revisions):
    table = ExampleTable()
    for indices in map(sorted, revisions):
        kept = table.remove_contradicted_lessons([EXAMPLES[index] for index in indices], HEAD)
        expected_ids = [
            index for index in indices if not any(is_contradicted(index, later) for later in indices if later > index)
        ]
        assert [example.id for example in kept] == expected_ids
        for actual, expected in zip(
            table.get_features(kept, HEAD), ExampleTable().get_features(kept, HEAD), strict=True
        ):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_only_new_examples_pass_through_the_head(monkeypatch):
    table, batch_sizes, prepare_features = ExampleTable(), [], HEAD.prepare_features
    monkeypatch.setattr(
        HEAD, "prepare_features", lambda *inputs: batch_sizes.append(len(inputs[0])) or prepare_features(*inputs)
    )
    for count in (12, 13, 13, 15):
        kept = table.remove_contradicted_lessons(EXAMPLES[:count], HEAD)
        table.get_features(kept, HEAD)
    assert len(kept) < count
    assert batch_sizes == [12, 1, 2]
