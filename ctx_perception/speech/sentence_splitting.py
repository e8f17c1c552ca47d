"""Splits a transcript into sentences, and detects the wake word at the start of each."""

from __future__ import annotations

import re
from typing import NamedTuple

from ctx_perception.common import text_normalization
from ctx_perception.errors import InputError
from ctx_perception.language.function_words import ARTICLES, PREPOSITIONS

_GREETING = r"(?:(?:hey|hi|hello|ok|okay|oh|so|now|and|um|uh)\W+)*"
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.?!])\s+")
_NON_SPEECH_ANNOTATION = re.compile(r"\[.*?\]|\(.*?\)|\*.*?\*|♪")
_CONNECTING_WORDS = PREPOSITIONS | {"of", "and", "or", "to", "next"}
_CONTINUATION = re.compile(rf"(?:{'|'.join(_CONNECTING_WORDS)}|left of|right of)\b")
_NON_FINAL_WORDS = (
    ARTICLES
    | _CONNECTING_WORDS
    | text_normalization.POSSESSIVE_DETERMINERS
    | {"is", "are", "not", "no", "called", "named", "me", "find", "show"}
)


class Sentence(NamedTuple):
    """One sentence of a transcript.

    Attributes:
        text: The sentence without the wake word.
        is_addressed: It started with the wake word.
        start_fraction: Its offset in the transcript, from 0 to 1.
    """

    text: str
    is_addressed: bool
    start_fraction: float


class WakeWord:
    """Matches a wake word at the start of a sentence. An empty wake word never matches.

    Raises:
        InputError: `word` is not blank, but has no letters.
    """

    def __init__(self, word: str) -> None:
        self.raw_word, self.normalized_word = word, text_normalization.normalize_text(word)
        if word.strip() and not self.normalized_word:
            raise InputError(f"the wake word {word!r} has no letters")
        word_pattern = r"\W*".join(map(re.escape, self.normalized_word.split()))
        # "Robots, find the cup" is a recognition error and matches; "robots are creepy" does not match.
        prefix_pattern = (
            rf"{_GREETING}{word_pattern}(?:'?s(?=[,.!?]|$| (?:find|show|bring|where|what|how) ))?(?![\w'-])\W*"
        )
        self._prefix_pattern = re.compile(
            rf"\W*(?:{prefix_pattern})+" if self.normalized_word else "(?!)", re.IGNORECASE
        )

    def split_sentences(self, transcript: str) -> list[Sentence]:
        """Return the sentences of `transcript`, joining those that Whisper split at a pause and dropping repeats."""
        sentences: list[Sentence] = []
        offset = 0
        for part in _SENTENCE_BOUNDARY.split(_NON_SPEECH_ANNOTATION.sub("", transcript).strip()):
            prefix_match = self._prefix_pattern.match(part)
            sentence = Sentence(
                part[prefix_match.end() if prefix_match else 0 :], bool(prefix_match), offset / max(len(transcript), 1)
            )
            offset += len(part) + 1
            normalized = text_normalization.normalize_text(sentence.text)
            if any(text_normalization.normalize_text(earlier.text).startswith(normalized) for earlier in sentences):
                continue
            previous = sentences[-1] if sentences else None
            if previous and (
                not previous.text
                or (not prefix_match and (is_unfinished(previous.text) or _CONTINUATION.match(normalized)))
            ):
                sentences[-1] = previous._replace(text=f"{previous.text.rstrip('.')} {sentence.text}".strip())
            elif normalized or prefix_match:
                sentences.append(sentence)
        return sentences


def is_unfinished(text: str) -> bool:
    """Return whether `text` is empty or ends in a word that cannot end a sentence."""
    words = text_normalization.tokenize_sentence(text)
    return not words or words[-1] in _NON_FINAL_WORDS
