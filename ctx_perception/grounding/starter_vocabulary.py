"""Loads the starter words from starter.json, which tools/learn_starter.py generates."""

from __future__ import annotations

import functools
import json
from pathlib import Path

from ctx_perception.common.lessons import LessonKind, Measurement
from ctx_perception.grounding.config import GROUNDING_CONFIG

STARTER_VOCABULARY_PATH = Path(__file__).with_name("starter.json")

StarterVocabulary = dict[tuple[LessonKind, str], Measurement]


@functools.cache
def load_starter_vocabulary() -> StarterVocabulary:
    """Return the merged measurement of each starter word, by (kind, word). The result is cached and shared."""
    return {
        (LessonKind(kind), word): Measurement(
            summary["mean"], {}, summary["variance"], GROUNDING_CONFIG.starter_example_weight
        )
        for kind, words in json.loads(STARTER_VOCABULARY_PATH.read_text(encoding="utf-8")).items()
        for word, summary in words.items()
    }
