"""Tags spans of words with the grammar's terminals, according to what the parser accepts at each position."""

from __future__ import annotations

import itertools
import re
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from ctx_perception.common.text_normalization import POSSESSIVE_DETERMINERS
from ctx_perception.language.function_words import (
    ARTICLES,
    CARDINALS,
    FUNCTION_WORDS,
    GENERIC_NOUNS,
    HEDGES,
    NOUN_PHRASE_START_WORDS,
    ORDINALS,
    PREPOSITIONS,
    RELATION_SYNONYMS,
    SIDE_NOUNS,
    SIDE_WORDS,
)
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.paraphrase_rules import build_alternation

SUBJECT_BOUNDARY = "|"
MAX_NAME_WORDS, MAX_RELATION_WORDS = 6, 3

_COPULAS = {"is", "are", "not", SUBJECT_BOUNDARY}
_PARTICLES = {"to", "from", "on", "in", "at", "against", "than"}
_SIDE, _SIDE_NOUN = build_alternation(SIDE_WORDS), build_alternation(SIDE_NOUNS)
_IMAGE_SUFFIX = "(?: (?:of|in) (?:the )?(?:picture|image|photo|frame|screen|scene|view|group|you|us))?"
_SIDES = rf"(?:the |your )?({_SIDE}(?: {_SIDE})*)(?: {_SIDE_NOUN})*{_IMAGE_SUFFIX}(?= |$)"
_LOCATION = re.compile(rf"(?:on|to|at|in|towards?|near|from|of|by) {_SIDES}")
_LOCATION_IN_IMAGE = re.compile(rf"{_SIDES}(?<=picture)|{_SIDES}(?<=image)|{_SIDES}(?<=photo)|{_SIDES}(?<=screen)")
_ORDINAL_ORIGIN = re.compile(rf"(?:one )?(?:from|to|on|at) {_SIDES}(?: one(?= |$))?")
_PREPOSITIONAL_RELATION = re.compile(
    rf"(?:(?:on|at|in|to) (?:the )?({_SIDE})|to the (\S+))(?: hand)?(?: side)? of(?= |$)"
)
_SIDE_RELATION = re.compile(r"(left|right)(?: hand)?(?: side)? (?:of|to|from)(?= |$)")
_COMPOUND_RELATION = re.compile(r"(in front|on top|far away from|next to|close to)(?: of)?(?= |$)")
_DISTANCE_RANKING = re.compile(
    r"(?:(closest|nearest|closer|nearer)(?: one)?(?: to)?|f[au]rthe(?:st|r)(?: one)? from)(?= \w)"
)
_RELATION_ALIASES = {"near to": "near", "far away from": "far from"}


class TaggedSpan(NamedTuple):
    """A terminal of the grammar, its token's value, and the number of words that it covers."""

    terminal: str
    value: str
    word_count: int


def normalize_relation(phrase: str) -> str:
    """Return the key under which a relation is stored: "left" for both "left of" and "to the left of"."""
    if phrase in ("in front of", "on top of"):
        return phrase.removesuffix(" of")
    if prepositional_match := _PREPOSITIONAL_RELATION.fullmatch(phrase):
        return prepositional_match[1] or prepositional_match[2]
    if side_match := _SIDE_RELATION.fullmatch(phrase):
        return side_match[1]
    return _RELATION_ALIASES.get(phrase, phrase).removesuffix(" of")


class Tagger:
    """Tags one sentence from left to right. grammar.lark lists the terminals.

    Args:
        keywords: Map from each of the grammar's keywords to its terminal's name.
    """

    def __init__(self, words: list[str], keywords: Mapping[str, str], lexicon: Lexicon) -> None:
        self._words, self._keywords, self._lexicon = words, keywords, lexicon
        self._open_relation: str | None = None
        self._first_noun = ""

    def consume_span(self, start: int, expected_terminals: Container[str]) -> TaggedSpan:
        """Return the longest span at word index `start` whose terminal is in `expected_terminals`.

        If there is none, return the last candidate, which the parser then rejects.
        """
        candidates = self._list_candidates(start)
        span = next((candidate for candidate in candidates if candidate.terminal in expected_terminals), candidates[-1])
        if span.terminal in ("RELATION", "NEAREST", "JOIN", "ALSO", "SUBJECT_END") or span.value in (
            "is",
            "are",
            "and",
        ):
            self._open_relation = span.value if span.terminal == "RELATION" else None
        if span.terminal == "NAME" and self._lexicon.resolve_noun(span.value):
            # A noun that is also a modifier, such as "orange", is replaced by the next noun.
            is_replaceable = not self._first_noun or (
                self._lexicon.resolve_modifier(self._first_noun) and not self._open_relation
            )
            self._first_noun = span.value if is_replaceable else self._first_noun
        return span

    def _list_candidates(self, start: int) -> list[TaggedSpan]:
        word, lexicon = self._words[start], self._lexicon
        if word == SUBJECT_BOUNDARY:
            return [TaggedSpan("SUBJECT_END", SUBJECT_BOUNDARY, 1)]
        remaining_text = " ".join(self._words[start:])
        spans = self._list_spans(start, MAX_NAME_WORDS)
        candidates = [*self._tag_conjunctions(start), *self._tag_part_relations(start)]
        if word in ("one", "ones") and self._open_relation and self._first_noun:
            candidates.append(TaggedSpan("NAME", self._first_noun, 1))  # "the cup left of the big one"
        candidates += [
            TaggedSpan(self._keywords[span], span, length) for length, span in spans if span in self._keywords
        ]
        candidates += self._tag_locations(start, remaining_text)
        relations = (*self._tag_distance_rankings(start, remaining_text), *self._tag_relations(start, remaining_text))
        candidates += [
            relation
            for relation in relations
            if self._get_word(start + relation.word_count) not in ("", SUBJECT_BOUNDARY)
        ]
        candidates += [
            TaggedSpan("NAME", span, length)
            for length, span in spans
            if span not in FUNCTION_WORDS and (lexicon.resolve_noun(span) or span in lexicon.attributes)
        ]
        candidates += self._tag_ranks(start)
        if word in POSSESSIVE_DETERMINERS:
            candidates.append(TaggedSpan("OWNER", word, 1))
        if word in CARDINALS:
            candidates.append(TaggedSpan("NUMBER", str(CARDINALS[word]), 1))
        if (
            self._get_word(start + 1) in ("or", "and")
            and lexicon.resolve_modifier(word)
            and lexicon.resolve_modifier(self._get_word(start + 2))
        ):
            candidates.append(TaggedSpan("PAIRED", " ".join(self._words[start : start + 3]), 3))
        candidates.append(TaggedSpan("FUNCTION_WORD" if word in FUNCTION_WORDS else "WORD", word, 1))
        candidates.sort(key=lambda candidate: -candidate.word_count)
        is_destination = word in ("to", "into", "onto", "for", "from", "off") or remaining_text.startswith(
            ("back to ", "over to ")
        )
        if is_destination:
            candidates.insert(
                0 if word in ("back", "over") else len(candidates),
                TaggedSpan("DESTINATION", remaining_text, len(remaining_text.split())),
            )
        return candidates

    def _get_word(self, position: int) -> str:
        return self._words[position] if 0 <= position < len(self._words) else ""

    def _list_spans(self, start: int, max_word_count: int) -> list[tuple[int, str]]:
        lengths = range(1, min(max_word_count, len(self._words) - start) + 1)
        return [(length, " ".join(self._words[start : start + length])) for length in lengths]

    def _tag_conjunctions(self, start: int) -> Iterator[TaggedSpan]:
        """Tag "and" and "or". After a landmark, "and the cat" is a second landmark, "and a cat" a second target."""
        word, next_word = self._words[start], self._get_word(start + 1)
        if word not in ("and", "or"):
            return
        is_definite = next_word in POSSESSIVE_DETERMINERS | {"the", "this", "that"} and self._get_word(
            start + 2
        ) not in (
            "is",
            "are",
        )
        if self._open_relation == "between" or (self._open_relation and is_definite):
            yield TaggedSpan("JOIN", word, 1)
        is_noun = self._lexicon.resolve_noun(next_word) and not self._lexicon.resolve_modifier(next_word)
        if word == "and" and (
            next_word in ARTICLES or next_word in POSSESSIVE_DETERMINERS or next_word in CARDINALS or is_noun
        ):
            yield TaggedSpan("ALSO", word, 1)

    def _tag_locations(self, start: int, remaining_text: str) -> Iterator[TaggedSpan]:
        if match := _LOCATION_IN_IMAGE.match(remaining_text) or _LOCATION.match(remaining_text):
            length = len(match[0].split())
            next_word = self._get_word(start + length)
            # "on the top shelf" and "on the left of the cup" have a landmark, so they are not SIDE spans.
            starts_modifier = (
                next_word in ORDINALS
                or next_word in ("next", "close", "left", "right")
                or self._lexicon.resolve_degree_stem(next_word)
            )
            if next_word != "of" and (
                next_word in ("", SUBJECT_BOUNDARY) or next_word in FUNCTION_WORDS or starts_modifier or not start
            ):
                yield TaggedSpan("SIDE", next(filter(None, match.groups())), length)

    def _tag_ranks(self, start: int) -> Iterator[TaggedSpan]:
        """Yield RANK spans. Each value is a rank and the word to sort by, which a bare "second" omits."""
        word, next_word = self._words[start], self._get_word(start + 1)
        if word == "last":
            yield TaggedSpan("RANK", "1 last", 1)
        elif word == "most" and self._lexicon.resolve_modifier(next_word):
            yield TaggedSpan("RANK", f"1 {next_word}", 2)
        elif stem := self._resolve_degree_stem(word):
            yield TaggedSpan("RANK", f"1 {stem}", 1)
        elif rank := ORDINALS.get(word):
            origin_match = _ORDINAL_ORIGIN.match(" ".join(self._words[start + 1 :]))
            if origin_match and self._get_word(start + 1 + len(origin_match[0].split())) != "of":
                yield TaggedSpan("RANK", f"{rank} {origin_match[1].split()[0]}", 1 + len(origin_match[0].split()))
            if sort_word := "last" if next_word == "last" else self._resolve_degree_stem(next_word):
                yield TaggedSpan("RANK", f"{rank} {sort_word}", 2)
            yield TaggedSpan("RANK", str(rank), 1)

    def _resolve_degree_stem(self, word: str) -> str | None:
        return (
            word.removesuffix("most")
            if word.removesuffix("most") in SIDE_WORDS - {word}
            else self._lexicon.resolve_degree_stem(word)
        )

    def _tag_distance_rankings(self, start: int, remaining_text: str) -> Iterator[TaggedSpan]:
        rank = ORDINALS.get(self._words[start])
        if not start or self._get_word(start - 1) in NOUN_PHRASE_START_WORDS | {"find"}:
            return
        if match := _DISTANCE_RANKING.match(remaining_text.partition(" ")[2] if rank else remaining_text):
            length = bool(rank) + len(match[0].split())
            if self._get_word(start + length) not in FUNCTION_WORDS - NOUN_PHRASE_START_WORDS:
                yield TaggedSpan("NEAREST", f"{rank or 1} {'near' if match[1] else 'far from'}", length)

    def _tag_part_relations(self, start: int) -> Iterator[TaggedSpan]:
        """Tag "of", "from" and "off" as "with", as in "the keyboard of the laptop" and "the cup from the table"."""
        previous_word, word, second, third = (self._get_word(start + offset) for offset in (-1, 0, 1, 2))
        if word in ("of", "from", "off") and self._lexicon.resolve_relation("with"):
            content_words = itertools.takewhile(
                lambda later_word: later_word not in FUNCTION_WORDS, self._words[start + 2 :]
            )
            is_bare = (
                self._lexicon.resolve_noun(previous_word)
                and self._lexicon.resolve_noun(second)
                and third in FUNCTION_WORDS | {""}
            )
            if is_bare or (second in ARTICLES and any(map(self._lexicon.resolve_noun, content_words))):
                yield TaggedSpan("RELATION", "with", 1)

    def _tag_relations(self, start: int, remaining_text: str) -> Iterator[TaggedSpan]:
        def tag_relation(phrase: str) -> TaggedSpan:
            return TaggedSpan("RELATION", normalize_relation(phrase), len(phrase.split()))

        lexicon = self._lexicon
        for pattern in (_PREPOSITIONAL_RELATION, _COMPOUND_RELATION, _SIDE_RELATION):
            if (match := pattern.match(remaining_text)) and (" of" in match[0] or "front" not in match[0]):
                yield tag_relation(match[0])
        previous_word, word, second, third = (self._get_word(start + offset) for offset in (-1, 0, 1, 2))
        for _, span in self._list_spans(start, MAX_RELATION_WORDS)[1:]:
            if lexicon.resolve_relation(span) or span in RELATION_SYNONYMS or span in _RELATION_ALIASES:
                yield tag_relation(span)
        is_known = word in PREPOSITIONS or lexicon.resolve_relation(word)
        if not is_known and (
            word in FUNCTION_WORDS or word in GENERIC_NOUNS or word in HEDGES or lexicon.resolve_noun(word)
        ):
            return
        # "the cup is stuck to the wall" introduces a relation; "bring the laptop charger to the desk" does not.
        is_verbal = previous_word in _COPULAS or (
            lexicon.resolve_noun(previous_word) and word.endswith(("ed", "ing", "er")) and second != "to"
        )
        if second == "of" or (second in _PARTICLES and third in NOUN_PHRASE_START_WORDS and is_verbal):
            yield tag_relation(f"{word} {second}")
        follows_noun = (
            previous_word in _COPULAS or previous_word in GENERIC_NOUNS or lexicon.resolve_noun(previous_word)
        )
        opens_phrase = second in NOUN_PHRASE_START_WORDS and not (second == "that" and third in ("is", "are"))
        if word in PREPOSITIONS or opens_phrase or (is_known and follows_noun and word not in SIDE_WORDS):
            yield tag_relation(word)
