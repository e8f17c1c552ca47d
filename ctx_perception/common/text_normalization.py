"""Normalizes and tokenizes typed or transcribed sentences."""

from __future__ import annotations

import functools
import re
import unicodedata

POSSESSIVE_DETERMINERS = frozenset({"my", "your", "our", "his", "her", "their"})

_ACCENTS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f]")
_APOSTROPHES = "\u2018\u2019\u201b\u2032\u02b9\u02bc\ua78c\u00b4\uff40`"
_LETTERLIKE_SYMBOLS = "\u2120\u2122\u2139"
"""Symbols such as the trademark sign, which NFKD would decompose into letters."""
_PUNCTUATION_TABLE = str.maketrans(dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys(_LETTERLIKE_SYMBOLS, " "))
_BASIC_LATIN_TABLE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"})
_CONTRACTIONS = [
    (re.compile(r" (?=(?:'(?:s|re|m|d|ll|t)|n't)(?: |$))"), ""),
    (re.compile(r"\bi'm\b"), "i am"),
    (re.compile(r"\b(i|we)'d\b"), r"\1 would"),
    (re.compile(r"\b(that|it|what|where|there|here|who|this|he|she)'s\b|\b(that|what|where)s\b"), r"\1\2 is"),
    (re.compile(r"\b(they|these|those|what|where)'re\b|\b(they)re\b"), r"\1\2 are"),
    (re.compile(r"\b(is|are)'?n'?t\b"), r"\1 not"),
    (re.compile(r"'"), ""),
]
_LEADING_PHRASES = re.compile(
    r"^(?:(?:hey|hi|hello|ok|okay|alright|oh|yes|yeah|so|well|now|and|then|robot|sorry|excuse me|actually|just|maybe"
    r"|like|(?:can|could|would|will|may) you(?! see)|tell me|do you know(?= where)|i think(?: that(?! is))?) )+"
)
_FILLERS = re.compile(r"\b(?:u+[mh]+|erm?|h+m+|ah|please|kindly|(?<!do )you know)\b")
_TRAILING_PHRASES = re.compile(
    r"(?: (?:thanks|thank you|for me|(?<!the )(?<!my )(?<!your )(?<!on )right now|now|(?:will|would) you))+$"
)


@functools.lru_cache(2**14)
def normalize_text(text: str) -> str:
    """Return `text` case-folded, with contractions expanded, no accents or punctuation, and single spaces.

    Words are stored in this form.
    """
    text = unicodedata.normalize("NFKD", text.translate(_PUNCTUATION_TABLE)).casefold()
    text = unicodedata.normalize("NFC", "".join(map(_normalize_character, _ACCENTS.sub("", text))))
    text = " ".join(text.split())
    for pattern, replacement in _CONTRACTIONS:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def _normalize_character(char: str) -> str:
    """Keep word characters, drop invisible format characters, and map any other character to a space."""
    category = unicodedata.category(char)
    return char if category[0] in "LNM" or char == "'" else "" if category == "Cf" else " "


def to_basic_latin(word: str) -> str:
    """Transliterate the letters of a normalized word that have no Unicode decomposition, such as "ø" and "œ"."""
    return word.translate(_BASIC_LATIN_TABLE)


def replace_surrogates(text: object) -> str:
    """Replace surrogates (non-UTF-8 bytes of a file name or an argument) with "?", because they crash OpenCV."""
    return str(text).encode(errors="replace").decode()


def has_possessive_prefix(name: str) -> bool:
    """Return whether `name` starts with a possessive determiner. "my mug" denotes an instance, not a class."""
    return name.partition(" ")[0] in POSSESSIVE_DETERMINERS


def tokenize_sentence(sentence: str) -> list[str]:
    """Return the normalized words of `sentence`, without fillers and leading or trailing courtesy phrases."""
    text = " ".join(_FILLERS.sub("", normalize_text(sentence)).split())
    return _TRAILING_PHRASES.sub("", _LEADING_PHRASES.sub("", text)).split()
