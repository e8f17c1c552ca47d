"""Conversion of VRD relations to lessons."""

import numpy as np
from synthetic_vrd import write_vrd_dataset

from ctx_perception.evaluation.vrd import dataset, protocols, scorers


def test_few_shot_lesson_weights_are_independent_of_predicate_frequency(tmp_path):
    vrd = dataset.load_dataset(write_vrd_dataset(tmp_path))
    row_mask = (vrd.train.predicate_indices == 0) | (vrd.train.image_indices < 9)
    imbalanced_relations = vrd.train.select_rows(np.flatnonzero(row_mask))
    lessons = scorers.build_lessons(vrd, protocols.sample_relations(imbalanced_relations, 8, seed=0))
    assert [lesson.measurement.weight for lesson in lessons] == [8, 8, 8]
