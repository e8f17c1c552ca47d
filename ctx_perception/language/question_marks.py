"""Prevents a sentence that has a question mark from modifying memory."""

from __future__ import annotations

import re
import unicodedata

from ctx_perception.common import text_normalization
from ctx_perception.language import term_analysis
from ctx_perception.language.lambda_terms import Term
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.language.semantics import Act

_QUESTION_MARK_NAME = re.compile("QUESTION (?:EXCLAMATION )?MARK|INTERROBANG")
_QUESTION_TAG = re.compile(r"(?:right|correct|yes|no|ok|okay|(?:is|are) (?:not )?(?:it|that|they)(?: not)?)")
_POLITE_REQUEST = re.compile(r"\b(?:(?:can|could|would|will) you|please)\b")


def has_question_mark(sentence: str) -> bool:
    """Return whether `sentence` contains a question mark of any script, at any position."""
    return any(_QUESTION_MARK_NAME.search(unicodedata.name(character, "")) for character in set(sentence))


def remove_question_tag(sentence: str) -> str:
    """Return `sentence` without a final clause such as ", right?" or ", isn't it?"."""
    statement, _, last_clause = sentence.rpartition(",")
    is_tag = has_question_mark(last_clause) and _QUESTION_TAG.fullmatch(text_normalization.normalize_text(last_clause))
    return statement if statement and is_tag else sentence


def convert_to_question(term: Term, sentence: str) -> Term:
    """Return the meaning of a `sentence` that has a question mark, given the `term` that its words parse to.

    A lesson becomes the yes/no question about the same claim.

    Raises:
        NotUnderstoodError: `term` removes lessons, and `sentence` is not a request such as "can you forget the mug?".
    """
    act, arguments = term_analysis.unpack_act(term)
    if act in term_analysis.LESSON_ACTS:
        return Act.ASK.build_term(*arguments)
    if act in term_analysis.MEMORY_WRITE_ACTS and not _POLITE_REQUEST.search(
        text_normalization.normalize_text(sentence)
    ):
        raise NotUnderstoodError(
            "That sounds like a question, so I changed nothing; say it as an order if you mean it."
        )
    return term
