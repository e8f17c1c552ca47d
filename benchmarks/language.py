"""Evaluates the parser on human-written sentences: python -m benchmarks.language DATA [--tuning]

DATA contains refcoco_spatial, huric and tabletop_instructions. Results are for odd image ids and odd rows.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from ctx_perception.common import defaults, text_normalization
from ctx_perception.common.lessons import LessonKind
from ctx_perception.grounding.starter_vocabulary import load_starter_vocabulary
from ctx_perception.language import lambda_terms, term_analysis
from ctx_perception.language.function_words import FUNCTION_WORDS, PREPOSITIONS
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import parse_sentence
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.language.semantics import Act
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Status

TARGET_ROLES = {"Bringing": ["Theme"], "Taking": ["Theme"], "Locating": ["Sought_entity", "Phenomenon"]}
TIMED_SENTENCES = (
    "find the red cup left of the laptop",
    "is the cup on the table red",
    "could you bring me the second cup",
)


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    """Return the rows of a JSON Lines file."""
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


def evaluate_refcoco(perceiver: Perceiver, sentences: list[dict[str, Any]]) -> dict[str, float]:
    """Return the percentage of `sentences` whose first match is the annotated target, and the unparsed count."""
    correct_count = unparsed_count = 0
    for row in sentences:
        scene = perceiver.observe(np.zeros((row["height"], row["width"], 3), np.uint8), detections=row["objects"])
        reply = perceiver.hear(row["sentence"])
        correct_count += reply.matches[:1] == [scene.objects[row["target"]]]
        unparsed_count += reply.status is Status.NOT_UNDERSTOOD
    return {
        "sentences": len(sentences),
        "first_match": 100 * correct_count / len(sentences),
        "not_understood": unparsed_count,
    }


def try_parse_sentence(sentence: str, lexicon: Lexicon) -> lambda_terms.Term | None:
    """Return the term of `sentence`, or None if it does not parse."""
    try:
        return parse_sentence(sentence, lexicon)
    except NotUnderstoodError:
        return None


def is_target_correct(term: lambda_terms.Term | None, annotated_phrase: str, lexicon: Lexicon) -> bool:
    """Return whether `term` searches for the head noun of `annotated_phrase`."""
    if term is None or term_analysis.unpack_act(term)[0] not in (Act.FIND, Act.FIND_ALL):
        return False
    phrase = text_normalization.normalize_text(annotated_phrase).removeprefix("for ")
    head = re.split(rf" (?:{'|'.join(PREPOSITIONS | {'that', 'which', 'from', 'next', 'close', 'to'})}) ", phrase)[0]
    description = term_analysis.unpack_act(term)[1][0]
    words = [word for word in head.split() if word not in FUNCTION_WORDS]
    if not words or words == ["one"]:
        return term_analysis.get_head_noun(description) == "thing"
    suffixes = (" ".join(words[start:]) for start in range(len(words)))
    target_noun = term_analysis.get_head_noun(description)
    return target_noun.split()[-1] == words[-1] or target_noun in map(lexicon.resolve_noun, suffixes)


def evaluate_huric(perceiver: Perceiver, commands: list[dict[str, Any]], lexicon: Lexicon) -> dict[str, Any]:
    """Return how often a command's target is parsed correctly, and the commands that were executed as lessons."""
    missed_sentences, command_count, taught_sentences = [], 0, []
    for row in commands:
        frames = (frame for frame in row["frames"] if frame["frame"] in TARGET_ROLES)
        objects = [
            element["text"]
            for frame in frames
            for element in frame["elements"]
            if element["role"] in TARGET_ROLES[frame["frame"]]
        ]
        command_count += bool(objects)
        if objects and not is_target_correct(try_parse_sentence(row["sentence"], lexicon), objects[0], lexicon):
            missed_sentences.append(row["sentence"])
        perceiver.observe(np.full((480, 640, 3), 128, np.uint8), detections=[("cup", (270, 190, 370, 290))])
        if perceiver.hear(row["sentence"]).status is Status.LEARNED:
            taught_sentences.append(row["sentence"])
            perceiver.hear("undo")
    return {
        "commands": command_count,
        "target_correct": 100 * (1 - len(missed_sentences) / command_count),
        "missed": missed_sentences,
        "taught": taught_sentences,
    }


def measure_parse_times_ms(lexicon: Lexicon) -> dict[str, float]:
    """Return the median parse time of typical, nested and very long sentences."""

    def measure_median_ms(sentence: str) -> float:
        durations_s = []
        for _ in range(50):
            start_time = time.perf_counter()
            try_parse_sentence(sentence, lexicon)
            durations_s.append(time.perf_counter() - start_time)
        return 1000 * statistics.median(durations_s)

    nested = {f"{depth} relations": "find the cup" + " left of the big cup" * depth for depth in (3, 6, 7)}
    longest = {"40-word question": "is the " + "zorp " * 35 + "cup very wug", "5,000 words": "cup " * 5000}
    return {
        name: measure_median_ms(sentence)
        for name, sentence in (dict(zip(TIMED_SENTENCES, TIMED_SENTENCES, strict=True)) | nested | longest).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the even image ids and rows")
    parser.add_argument("--preset", default=defaults.DEFAULT_PRESET)
    arguments = parser.parse_args()
    parity = int(not arguments.tuning)
    with Perceiver(":memory:", preset=arguments.preset) as perceiver:
        classes = perceiver.observe(np.zeros((64, 64, 3), np.uint8)).classes
        attributes, relations = (
            [word for word_kind, word in load_starter_vocabulary() if word_kind is kind]
            for kind in list(LessonKind)[1:]
        )
        lexicon = Lexicon(classes, attributes, relations)
        pseudowords = [f"zorp{index}" for index in range(2000)]
        large_lexicon = Lexicon(
            [*classes, *pseudowords[:800]], attributes + pseudowords[800:1600], relations + pseudowords[1600:]
        )
        sentences = [
            row
            for row in read_jsonl(arguments.data / "refcoco_spatial/sentences.jsonl")
            if row["image_id"] % 2 == parity
        ]
        instructions = read_jsonl(arguments.data / "tabletop_instructions/instructions.jsonl")[parity::2]
        terms = [try_parse_sentence(row["instruction"], lexicon) for row in instructions]
        results = {
            "refcoco": evaluate_refcoco(perceiver, sentences),
            "huric": evaluate_huric(perceiver, read_jsonl(arguments.data / "huric/commands.jsonl")[parity::2], lexicon),
            "tabletop": {
                "instructions": len(terms),
                "parsed": 100 * sum(term is not None for term in terms) / len(terms),
                "lessons": sum(
                    term_analysis.unpack_act(term)[0] in term_analysis.LESSON_ACTS for term in terms if term
                ),
            },
            "parse_ms": measure_parse_times_ms(lexicon),
            "parse_ms_with_2000_words": measure_parse_times_ms(large_lexicon),
        }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
