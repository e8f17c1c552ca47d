"""Learns the starter vocabulary: python -m tools.learn_starter REFCOCO/sentences.jsonl

Each example is measured and merged in the same way as a user's lesson. Only rows with an even image id are used.
"""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from ctx_perception.common.lessons import LessonKind, Measurement
from ctx_perception.grounding import starter_vocabulary
from ctx_perception.grounding.methods import DEFAULT_METHOD
from tools.starter import arrangements, positions, surfaces

DECIMAL_DIGITS = 5


def summarize_examples(
    kind: LessonKind, examples: Iterable[tuple[str, Measurement]]
) -> dict[str, dict[str, dict[str, float]]]:
    """Return the "mean" and "variance" of each feature for each word in the (word, measurement) `examples`."""
    measurements_by_word = defaultdict(list)
    for word, measurement in examples:
        measurements_by_word[word].append(measurement)
    merged_by_word = {
        word: DEFAULT_METHOD.spaces[kind].merge_measurements(measurements)
        for word, measurements in measurements_by_word.items()
    }
    return {
        word: {"mean": _round_values(summary.point), "variance": _round_values(summary.spread)}
        for word, summary in merged_by_word.items()
    }


def learn_starter_vocabulary(sentences_path: Path) -> dict[str, object]:
    """Return the content of starter.json, from generated examples and the RefCOCO rows in `sentences_path`."""
    generators = (
        surfaces.generate_color_examples,
        surfaces.generate_motion_examples,
        positions.generate_box_examples,
        arrangements.generate_relation_examples,
    )
    color_examples, motion_examples, box_examples, relation_examples = (
        generate_examples(np.random.default_rng(0)) for generate_examples in generators
    )
    attribute_examples = chain(
        color_examples, box_examples, positions.load_refcoco_examples(sentences_path), motion_examples
    )
    return {
        "attribute": summarize_examples(LessonKind.ATTRIBUTE, attribute_examples),
        "relation": summarize_examples(LessonKind.RELATION, relation_examples),
    }


def _round_values(values: dict[str, float]) -> dict[str, float]:
    return {name: round(value, DECIMAL_DIGITS) for name, value in values.items()}


def main() -> None:
    """Learn the starter vocabulary and write it as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--out", type=Path, default=starter_vocabulary.STARTER_VOCABULARY_PATH)
    arguments = parser.parse_args()
    arguments.out.write_text(
        json.dumps(learn_starter_vocabulary(arguments.sentences), indent=1) + "\n", encoding="utf-8"
    )


if __name__ == "__main__":
    main()
