"""Rewrites an imperative as a find command: "go to the hall and bring the cup to me" becomes "find the cup ..."."""

from __future__ import annotations

import re

import inflection

from ctx_perception.language.function_words import (
    CARDINALS,
    FUNCTION_WORDS,
    NOUN_PHRASE_START_WORDS,
    PREPOSITIONS,
    ROOM_NOUNS,
)
from ctx_perception.language.paraphrase_rules import build_alternation

_SEARCH_VERB = (
    r"(?:(?:find|bring|fetch|get|give|hand|pass|take|grab)(?: (?:me|us))?(?: back| over)?|pick ?up|pick out|pick|locate"
    r"|grasp|catch|carry|lift(?: up)?|collect|retrieve|select|choose|(?:look|search) for|look at|point (?:at|to|out))"
)
_INDIRECT_REQUEST = (
    r"(?:i|we)(?: really| just)? (?:need|want|would like|am looking for|are looking for|(?:cannot|cant) find)"
    r"|have you seen|where did i (?:put|leave)"
)
_OTHER_VERB = (
    "(?:put|place|set|leave|drop|move|go|come|throw|open|close|clean|wash|turn|switch|inspect|check|follow|look|tell"
    "|let|hold|keep|empty|fill|show|remove|deliver|return|wipe|push|pull|use)"
)
_OBJECT_START = build_alternation(
    NOUN_PHRASE_START_WORDS | CARDINALS.keys() | {"one", "all", "every", "both", "me", "us"}
)
_SEARCH_COMMAND = re.compile(
    r"(?<!dont )(?<!not )(?<!never )"
    rf"(?:^|(?<=\band )|(?<=\bthen )|(?<=\byou )|(?<=\bgo )|\b(?={_SEARCH_VERB} {_OBJECT_START}\b)){_SEARCH_VERB} "
)
_INDIRECT_COMMAND = re.compile(rf"^(?:{_INDIRECT_REQUEST}) (?={_OBJECT_START} )")
_IMPERATIVE = re.compile(rf"\b(?:{_SEARCH_VERB}|{_OTHER_VERB}) (?:it|them|me|us|the|this|that|these|those|my|your)\b")
_NEXT_CLAUSE = re.compile(
    rf" (?:(?:and|then|but|so) )+(?:{_SEARCH_VERB}|{_OTHER_VERB})\b| (?:{_SEARCH_VERB}|{_OTHER_VERB}) (?:it|them|the)\b"
    r"| (?:then|because|if|when|maybe|i|so that)\b| (?:it|they|you) (?:is|are|should|can|will|must|might)\b"
)
_ROOM = build_alternation(ROOM_NOUNS)
_ROOM_PHRASE = re.compile(
    rf" (?:(?:that|which) (?:is|are) )?(?:in|inside|from|of) (?:the|my|your|our) (?:\w+ )?{_ROOM}"
    rf"(?=$| {build_alternation(FUNCTION_WORDS)}\b)"
)
_TRAILING_ADVERBS = re.compile(
    r"(?: (?:up|away|back|over|out|here|there|outside|inside|upstairs|downstairs|quickly|slowly))+$"
)
_BACK_AS_LOCATION = re.compile(r"\b(?:the|in|at|on|far) back$")
_PRONOUN = re.compile("it|them|one|some")
_CONTENT_WORD = rf"(?!{build_alternation(FUNCTION_WORDS | {'can', 'could', 'would'})}\b)\w+"
_MENTION = re.compile(rf"(\w+) (?:the|an?|some|my|{build_alternation(CARDINALS)})((?: {_CONTENT_WORD})+)")


def rewrite_as_find_command(text: str) -> str | None:
    """Return a command to find, take or bring an object as "find ...", or None if `text` is no such command."""
    command = _SEARCH_COMMAND.search(text) or _INDIRECT_COMMAND.search(text)
    if command is None:
        return None
    target = _NEXT_CLAUSE.split(text[command.end() :], maxsplit=1)[0]
    # A later command about the same object takes priority: "Look for the green cups. Take the cup on the left."
    later_command = rewrite_as_find_command(text[command.end() + len(target) :].strip())
    if later_command and _extract_content_words(later_command) & _extract_content_words(target):
        return later_command
    target = _ROOM_PHRASE.sub("", target)
    if not _BACK_AS_LOCATION.search(target):
        target = _TRAILING_ADVERBS.sub("", target)
    # "I lost my ring, can you look for it". A destination is never the antecedent of "it".
    earlier_mentions = _MENTION.findall(text[: command.start()])
    if antecedents := [
        noun_phrase
        for preceding_word, noun_phrase in earlier_mentions
        if preceding_word not in PREPOSITIONS | {"to", "into", "from", "of"}
    ]:
        if _PRONOUN.fullmatch(re.split(r" (?:to|into|from|in) ", target)[0]):
            target = f"the{antecedents[-1]}"
        elif target.startswith("the one "):
            target = target.replace(" one", inflection.singularize(antecedents[-1]), 1)
    return f"find {target}"


def contains_imperative(text: str) -> bool:
    """Return whether `text` contains an imperative verb with an object.

    Such a sentence never teaches, although "this is a mess clean it up" could be parsed as a long name.
    """
    return bool(_IMPERATIVE.search(text))


def _extract_content_words(text: str) -> set[str]:
    return set(map(inflection.singularize, set(text.split()) - FUNCTION_WORDS - {"find"}))
