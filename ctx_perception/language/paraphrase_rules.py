"""Rewrites paraphrases into the canonical forms that the grammar accepts."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ctx_perception.language.function_words import (
    FUNCTION_WORDS,
    HEDGES,
    ORDINALS,
    POSTURE_VERBS,
    PREPOSITIONS,
    SIDE_WORDS,
)


def build_alternation(words: Iterable[str]) -> str:
    """Return a non-capturing regular expression that matches any of `words`."""
    return f"(?:{'|'.join(sorted(words))})"


_SIDE, _FUNCTION_WORD = build_alternation(SIDE_WORDS), build_alternation(FUNCTION_WORDS)
_PHRASE_END = rf"(?=$| {_FUNCTION_WORD}\b)"
_VIEW = r"(?:point of view|perspective|viewpoint|side|view|position)"
_SPEAKERS_VIEW = re.compile(rf"\b(?:as seen )?from (?:my {_VIEW}|where i (?:am|stand|sit))\b")
_SPEAKERS_SIDE = re.compile(rf"\b(?:(?:on|to|at|from|towards?) )my (?:(?:far|very) )?(?:{_SIDE} ?)+")
_OPPOSITE_SIDES = {"left": "right", "right": "left"}
_CAMERA = r"(?:you|us|(?:the )?(?:camera|robot|viewer))"
_NEAREST, _FURTHEST = "(?:closest|nearest|closer|nearer)", "(?:f[au]rthest|f[au]rther)"

_INTENSIFIER = rf"(?:{build_alternation(HEDGES)}|all the way)"
_PREPOSITION_START = rf"{build_alternation(PREPOSITIONS)}|to|next|close|left|right"

_REWRITES = [
    (re.compile(rf"\b(?:{pattern})\b"), replacement)
    for pattern, replacement in [
        (rf"from (?:your|the cameras?) {_VIEW}", ""),
        (r"(is|are) (?:kind|sort) of", r"\1"),
        (rf"{_INTENSIFIER}(?= (?:{_PREPOSITION_START})\b)", ""),
        (r"(?<!the )(?<!on )(?<!far )right(?= (?:next to|behind|beside|above|below|under|between|in front of) )", ""),
        (r"in between", "between"),
        (rf"^((?:find )?the (?!{_FUNCTION_WORD}\b)\w+) the(?= \w+ one$)", r"\1"),
        (r"neither (.+?) nor", r"not \1 and not"),
        (r"^count(?: (?:all )?the)?", "how many"),
        (r"(?:with no|without(?: an?y?)?)(?= \w)", "not with a"),
        (r"not with a (the|my|your)", r"not with \1"),
        (rf"(?<=^these are )(?=(?:{build_alternation(ORDINALS)}|last) (?!from\b)\w)", "called "),
        (r"^never mind$", "cancel"),
        (r"^show (?:me |us )?where (?:the )?(.+) (?:is|are)$", r"show \1"),
        (r"^which (?:one )?is (?:the )?(\w+) (the .+ or the .+)", r"find \2 that is \1"),
        (r"the other(?= \w)", "the"),
        (rf"(?:far|very|extreme)(?= {_SIDE}\b)", ""),
        (rf"{_NEAREST}(?: one)?(?: to)? {_CAMERA}", "frontmost"),
        (rf"{_FURTHEST}(?: one)?(?: away)? from {_CAMERA}", "backmost"),
        # The speaker faces the robot.
        (rf"{_NEAREST}(?: one)?(?: to)? me", "backmost"),
        (rf"{_FURTHEST}(?: one)?(?: away)? from me", "frontmost"),
        (rf"({_FURTHEST}) away", r"\1"),
        (rf"(?:in front of|near|close to|next to) {_CAMERA}{_PHRASE_END}", "in front"),
        (r"(?:in front of|near|close to|next to) me", "in the back"),
        (rf"(?:far )?(?:away )?(?<= )from {_CAMERA}{_PHRASE_END}", "in the back"),
        (rf"(?:{_FURTHEST}|{_NEAREST}|most) (?:(?:to|on|at|in|towards?) )?(?:(?:the|your) )?({_SIDE})", r"\1most"),
        (rf"({_SIDE}) most", r"\1most"),
        (rf"({_SIDE}most) (?:hand )?(?:side|edge)", r"\1"),
        (rf"({_SIDE}most) of(?= the)", r"\1 with"),
        (rf"(find|between|and|of|to) one(?= (?!{_FUNCTION_WORD}\b)\w)", r"\1 a"),
        (r"(?:from )?(left|right|top|bottom) to (?:left|right|top|bottom)", r"from the \1"),
        (rf"({build_alternation(ORDINALS)} (?:\w+ )*?)in from", r"\1from"),
        (r"(?<!is )(?<!not )behind$", "in the back"),
        (r"next to last|second to last", "second last"),
    ]
]
_CONVERSE_RELATIONS = {
    "left": "right of",
    "right": "left of",
    "above": "below",
    "below": "above",
    "under": "above",
    "behind": "in front of",
    "in front of": "behind",
    "next to": "next to",
    "beside": "beside",
    "near": "near",
    **dict.fromkeys(("in", "inside", "on", "on top of"), "with"),
}
_CONVERSE_CLAUSE = re.compile(
    rf"\b(?:(?:that|which) has|(and) has|with) ((?:an?|the|some) (?:\w+ ){{1,4}}?)(?:directly )?"
    rf"(?:(?:to|on) its (left|right)|({build_alternation(_CONVERSE_RELATIONS)}) it)\b"
)
"""Matches a relation that is stated from the landmark to the trajector, as in "the cup with a spoon in it"."""
_RELATIVE_CLAUSE_START = re.compile(r"(?<!and) (?:that|which) (?:is|are)(?= )")
_POSTURE = re.compile(rf"\b{build_alternation(POSTURE_VERBS)} (?=(?:{_PREPOSITION_START}|\w+est|\w+most)\b)")


def convert_to_camera_perspective(text: str) -> str:
    """Swap left and right throughout a sentence that contains "from my point of view". The speaker faces the robot."""
    if not _SPEAKERS_VIEW.search(text):
        return text
    return " ".join(
        _swap_left_and_right(_SPEAKERS_VIEW.sub("", text))
        .replace(" my left", " the left")
        .replace(" my right", " the right")
        .split()
    )


def normalize_phrasing(text: str) -> str:
    """Return normalized `text` with its paraphrases in canonical form. "My left" becomes the camera's right."""
    text = _CONVERSE_CLAUSE.sub(
        lambda match: f"{match[1] or 'that'} is {_CONVERSE_RELATIONS[match[3] or match[4]]} {match[2].strip()}", text
    )
    text = _SPEAKERS_SIDE.sub(lambda match: _convert_speaker_side(match, text), text)
    for pattern, replacement in _REWRITES:
        text, replacement_count = pattern.subn(replacement, text)
        if replacement_count:
            text = " ".join(text.split())
    text = _POSTURE.sub("", text)
    # Each "that is" after the first is removed, so that its clause attaches to the preceding noun.
    first_clause = _RELATIVE_CLAUSE_START.search(text)
    return (
        text[: first_clause.end()] + _RELATIVE_CLAUSE_START.sub("", text[first_clause.end() :])
        if first_clause
        else text
    )


def _convert_speaker_side(match: re.Match[str], text: str) -> str:
    """Convert `match` to the camera's perspective if it is a location: "on my left", but not "on my left shoe"."""
    next_word = next(iter(text[match.end() :].split()), "of")
    is_location = next_word in FUNCTION_WORDS or next_word in ("side", "hand")
    return _swap_left_and_right(match[0]).replace(" my ", " the ") if is_location else match[0]


def _swap_left_and_right(text: str) -> str:
    return re.sub(r"\b(left|right)(?=\b|most)", lambda match: _OPPOSITE_SIDES[match[0]], text)
