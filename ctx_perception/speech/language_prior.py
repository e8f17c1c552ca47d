"""A language prior for speech recognition that favors grammatical sentences of known words."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import jellyfish

from ctx_perception.common import coco_classes, text_normalization
from ctx_perception.common.lessons import LessonKind
from ctx_perception.grounding.starter_vocabulary import load_starter_vocabulary
from ctx_perception.language import lambda_terms, term_analysis
from ctx_perception.language.lambda_terms import Role, Term
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import find_unknown_words, parse_answer, parse_sentence
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.language.semantics import Act
from ctx_perception.speech.config import SPEECH_CONFIG

MENTION_ACTS = (Act.FORGET, Act.RESET, Act.EXPLAIN)
DISTRACTOR_NAME = "Robert"
GRAMMAR_WORDS = (
    *("no", "this", "is this", "the", "thing", "find", "show", "show me", "bring me", "stop", "undo", "forget"),
    *("what", "what is", "what words", "what colour", "where is", "how many"),
)
RELATION_PHRASES = ("left of", "right of", "in front of", "next to")
_COMMAND_START = re.compile(
    r"(?:find|show|bring|get|give|take|pick|where|what|which|how|is|are|do|can|forget|undo|stop)\b"
)
_CONSONANT_CLASSES = str.maketrans("BFTM0XJ", "PPTNTSS")


class Respelling(NamedTuple):
    """A sentence, `text`, that has `replacement` instead of `original`. `phonetic_similarity` is from 0 to 1."""

    text: str
    original: str
    replacement: str
    phonetic_similarity: float

    @property
    def has_same_syllable_count(self) -> bool:
        """Whether `original` and `replacement` have equally many vowel groups, not counting a silent final "e"."""
        original_count, replacement_count = (
            len(re.findall("[aeiouy]+", re.sub(r"(?<!l)e\b", "", phrase)))
            for phrase in (self.original, self.replacement)
        )
        return original_count == replacement_count


@dataclass(frozen=True)
class LanguagePrior:
    """Scores transcripts and proposes respellings from the grammar and a lexicon.

    Attributes:
        taught_words: The words that a user has taught, oldest first.
    """

    lexicon: Lexicon
    taught_words: tuple[str, ...] = ()

    @classmethod
    def from_starter_vocabulary(cls) -> LanguagePrior:
        """Return the prior for an empty memory: COCO's classes, and the starter attributes and relations."""
        words_by_kind = (
            [word for word_kind, word in load_starter_vocabulary() if word_kind is kind]
            for kind in (LessonKind.ATTRIBUTE, LessonKind.RELATION)
        )
        return cls(Lexicon(coco_classes.CLASSES, *words_by_kind))

    def build_prompt(self, wake_word: str) -> str:
        """Return the decoder prompt, whose style and spellings Whisper continues.

        It contains DISTRACTOR_NAME, since "Robert, ..." would otherwise be transcribed as "Robot, ...".
        """
        words, wake_word_prefix = (
            ", ".join(self.taught_words[-SPEECH_CONFIG.max_prompt_words :]),
            f"{wake_word.capitalize()}, " if wake_word else "",
        )
        return (
            f"{wake_word_prefix}find the red cup left of the bowl. Show me blue. Is the book beside the chair? "
            f"What words do you know? {DISTRACTOR_NAME}, this is a bottle. No, that's a spoon."
        ) + (f" Forget {words}." if words else "")

    def compute_penalty(self, sentence: str) -> float:
        """Return the penalty of `sentence` in nats: 0 for a complete command in known words."""
        term, normalized = self.try_parse(sentence), " ".join(text_normalization.tokenize_sentence(sentence))
        if term is None:
            return SPEECH_CONFIG.unparsed_penalty_nats if normalized else 0.0
        act, arguments = term_analysis.unpack_act(term)
        unknown_count = len(find_unknown_words(term_analysis.extract_prerequisite_term(term), self.lexicon))
        if act in MENTION_ACTS:
            unknown_count += not self._is_known(next(lambda_terms.iter_constants(arguments[0])).name)
        new_word_count = sum(len(constant.name.split()) for constant in self._find_new_words(term))
        is_fragment = act not in term_analysis.LESSON_ACTS and not _COMMAND_START.match(normalized)
        return min(
            SPEECH_CONFIG.unknown_word_penalty_nats * unknown_count
            + SPEECH_CONFIG.new_word_penalty_nats * new_word_count
            + SPEECH_CONFIG.fragment_penalty_nats * is_fragment,
            SPEECH_CONFIG.unparsed_penalty_nats,
        )

    def is_read_only(self, sentence: str) -> bool:
        """Return whether `sentence` parses and would not modify memory."""
        return self.try_parse(sentence) is not None and not self.is_memory_write(sentence)

    def is_memory_write(self, sentence: str) -> bool:
        """Return whether `sentence` parses and would modify memory."""
        term = self.try_parse(sentence)
        return term is not None and term_analysis.unpack_act(term)[0] in term_analysis.MEMORY_WRITE_ACTS

    @cached_property
    def try_parse(self) -> Callable[[str], Term | None]:
        """A function from a sentence to its term or None. It is cached, since scoring parses a sentence repeatedly."""
        return functools.lru_cache(256)(functools.partial(_try_parse_sentence, self.lexicon))

    def is_answer(self, sentence: str) -> bool:
        """Return whether `sentence` could answer "which one?" in known words, and would not modify memory."""
        answer = parse_answer(sentence, self.lexicon)
        return (
            answer is not None and not find_unknown_words(answer, self.lexicon) and not self.is_memory_write(sentence)
        )

    def extend_with_lesson(self, sentence: str) -> LanguagePrior:
        """Return a prior that includes the words that `sentence` teaches, so that later sentences keep the spelling."""
        term = self.try_parse(sentence)
        new_words = self._find_new_words(term) if term else []
        if not new_words:
            return self
        words_by_role = {
            Role.NOUN: self.lexicon.names,
            Role.ATTRIBUTE: self.lexicon.attributes,
            Role.RELATION: self.lexicon.relations,
        }
        extended = (
            [*words, *(constant.name for constant in new_words if constant.role is role)]
            for role, words in words_by_role.items()
        )
        return replace(
            self,
            lexicon=Lexicon(*extended),
            taught_words=(*self.taught_words, *(constant.name for constant in new_words)),
        )

    def generate_respellings(self, sentence: str, wake_word: str) -> Iterator[Respelling]:
        """Yield variants of `sentence` in which one to three adjacent words are replaced by a similar known phrase.

        A word that is being taught is replaced only by a taught word, so that a new "cap" does not become "cup".
        """
        term = self.try_parse(sentence)
        new_words = {
            word for constant in (self._find_new_words(term) if term else []) for word in constant.name.split()
        }
        words = list(re.finditer(r"[\w']+", sentence))
        for first_index in range(len(words)):
            for last_word in words[first_index : first_index + 3]:
                prefix, suffix = sentence[: words[first_index].start()], sentence[last_word.end() :]
                original = text_normalization.normalize_text(sentence[len(prefix) : last_word.end()])
                candidates = self.taught_words if new_words.intersection(original.split()) else self._known_phrases
                wake_word_matches = [] if prefix or not wake_word else _find_phonetic_matches(original, (wake_word,))
                for similarity, word in [*_find_phonetic_matches(original, candidates), *wake_word_matches]:
                    yield Respelling(
                        prefix + (word if prefix else word.capitalize()) + suffix, original, word, similarity
                    )

    @cached_property
    def _known_phrases(self) -> tuple[str, ...]:
        lexicon = self.lexicon
        return tuple(
            sorted({*lexicon.nouns, *lexicon.attributes, *lexicon.relations, *RELATION_PHRASES, *GRAMMAR_WORDS})
        )

    def _is_known(self, word: str) -> bool:
        return bool(
            self.lexicon.resolve_noun(word)
            or self.lexicon.resolve_modifier(word)
            or self.lexicon.resolve_relation(word)
        )

    def _find_new_words(self, term: Term) -> list[lambda_terms.Constant]:
        prerequisites = find_unknown_words(term_analysis.extract_prerequisite_term(term), self.lexicon)
        return [word for word in find_unknown_words(term, self.lexicon) if word not in prerequisites]


def _try_parse_sentence(lexicon: Lexicon, sentence: str) -> Term | None:
    try:
        return parse_sentence(sentence, lexicon)
    except NotUnderstoodError:
        return None


@functools.lru_cache(256)
def _find_phonetic_matches(phrase: str, candidates: tuple[str, ...]) -> list[tuple[float, str]]:
    """Return (similarity, word) for the `candidates` that are phonetically closest to `phrase`, best first."""
    letters, consonants = _compute_phonetic_keys(phrase)
    matches = []
    for word in candidates:
        word_letters, word_consonants = _compute_phonetic_keys(word)
        if (consonant_similarity := _compute_edit_similarity(consonants, word_consonants)) >= 0.5 and word != phrase:
            matches.append(((consonant_similarity + jellyfish.jaro_similarity(letters, word_letters)) / 2, word))
    return sorted((match for match in matches if match[0] >= SPEECH_CONFIG.min_phonetic_similarity), reverse=True)[
        : SPEECH_CONFIG.max_replacements_per_phrase
    ]


@functools.lru_cache(2**14)
def _compute_phonetic_keys(text: str) -> tuple[str, str]:
    """Return the letters and the consonant classes of `text`. An R after a vowel is dropped: many accents omit it."""
    letters = text.replace(" ", "")
    return letters, jellyfish.metaphone(re.sub("(?<=[aeiou])r(?![aeiouy])", "", letters)).translate(_CONSONANT_CLASSES)


def _compute_edit_similarity(first: str, second: str) -> float:
    return 1 - jellyfish.levenshtein_distance(first, second) / max(len(first), len(second), 1)
