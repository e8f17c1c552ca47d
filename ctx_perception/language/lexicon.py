"""The known open-class words, with their inflected forms and synonyms."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Iterable

import inflection

from ctx_perception.common.text_normalization import POSSESSIVE_DETERMINERS, normalize_text, to_basic_latin
from ctx_perception.language.function_words import ATTRIBUTE_SYNONYMS, FUNCTION_WORDS, NOUN_SYNONYMS, RELATION_SYNONYMS
from ctx_perception.language.lambda_terms import Role

MAX_SUGGESTIONS = 3
MIN_SUGGESTION_SIMILARITY = 0.75
_IRREGULAR_DEGREES = dict.fromkeys(("furthest", "farthest", "further", "farther"), "far")
# Cached because the lexicon is rebuilt after each lesson.
_singularize, _pluralize = map(functools.lru_cache(2**14), (inflection.singularize, inflection.pluralize))


class Lexicon:
    """The known names, attributes and relations. Names are the taught ones and the detector's classes, normalized.

    A name is also matched by its plural, by a synonym and by its last word ("table" for "dining table"), unless that
    form is itself a name or was taught and then forgotten. Attributes and relations have synonyms likewise.
    """

    def __init__(
        self,
        names: Iterable[str] = (),
        attributes: Iterable[str] = (),
        relations: Iterable[str] = (),
        forgotten: Iterable[str] = (),
    ) -> None:
        self.names = frozenset(filter(None, map(normalize_text, names)))
        self.attributes = frozenset(attributes)
        self.relations = frozenset(relations)

        aliases: dict[str, set[str]] = {}
        for name in self.names:
            synonyms = filter(None, NOUN_SYNONYMS.get(name, "").split(", "))
            for alias in {name.rpartition(" ")[2], _singularize(name), *synonyms}:
                aliases.setdefault(alias, set()).add(name)
        self._forgotten = frozenset(forgotten)
        self._denotations = {
            alias: frozenset(denoted_names) for alias, denoted_names in aliases.items() if alias not in self._forgotten
        }
        self._denotations.update({name: frozenset([name]) for name in self.names})
        self.nouns = frozenset(self._denotations)
        sorted_nouns = sorted(self._denotations, key=lambda noun: (noun in self.names, noun))
        self._singulars = {_pluralize(noun): noun for noun in sorted_nouns}
        phrases = (*self._singulars, *self.nouns, *self.attributes, *self.relations)
        self._words = FUNCTION_WORDS.union(" ".join(phrases).split())
        self._spellings = {to_basic_latin(word): word for word in sorted(self._words) if not word.isascii()}

    def normalize_spelling(self, word: str) -> str:
        """Return a normalized `word` in basic Latin letters, unless the lexicon spells it otherwise, as in "brød"."""
        basic_latin = to_basic_latin(word)
        return next(
            (spelling for spelling in (word, basic_latin) if spelling in self._words),
            self._spellings.get(basic_latin, basic_latin),
        )

    def resolve_noun(self, phrase: str) -> str | None:
        """Return the name of the noun constant for `phrase`, or None if it is unknown."""
        noun = phrase if phrase in self._denotations else self._singulars.get(phrase)
        if noun is None:
            return None
        denoted_names = self._denotations[noun]
        return next(iter(denoted_names)) if len(denoted_names) == 1 else noun

    def resolve_attribute(self, phrase: str) -> str | None:
        """Return the known attribute that `phrase` is or is a synonym of, or None."""
        return self._find_first_known(self.attributes, phrase, ATTRIBUTE_SYNONYMS.get(phrase))

    def resolve_relation(self, phrase: str) -> str | None:
        """Return the known relation for `phrase`, or None. Inflections match too: "wearing" and "wears" for "wear"."""
        verb, space, remainder = phrase.partition(" ")
        forms = (stem + space + remainder for stem in _generate_stems(verb, "ing|es|s|ed"))
        return self._find_first_known(self.relations, phrase, *forms, RELATION_SYNONYMS.get(phrase))

    def resolve_modifier(self, phrase: str) -> str | None:
        """Return the known attribute or relation for `phrase`, or None. "The left bowl" has a relation as modifier."""
        return self.resolve_attribute(phrase) or (phrase if phrase in self.relations else None)

    def resolve_degree_stem(self, phrase: str) -> str | None:
        """Return the stem of a form such as "biggest", "darker" or "leftmost"; None if `phrase` is itself known."""
        if self.resolve_modifier(phrase) or self.resolve_noun(phrase):
            return None
        stems = (_IRREGULAR_DEGREES.get(phrase, ""), *_generate_stems(phrase, "most|est|er"))
        return next((stem for stem in stems if self.resolve_modifier(stem)), None)

    def find_close_matches(self, word: str, role: Role | None = None) -> list[str]:
        """Return the known words whose spelling is most similar to `word`, restricted to `role` if that is given."""
        words_by_role = {Role.NOUN: self.names, Role.ATTRIBUTE: self.attributes, Role.RELATION: self.relations}
        known_words = sorted(words_by_role[role] if role else self.names | self.attributes | self.relations)
        matches = difflib.get_close_matches(word, known_words, MAX_SUGGESTIONS, cutoff=MIN_SUGGESTION_SIMILARITY)
        return matches or difflib.get_close_matches(word, known_words, MAX_SUGGESTIONS, cutoff=0)

    def is_plural(self, phrase: str) -> bool:
        """Return whether `phrase` is the plural of a known noun, and not a noun itself."""
        return phrase in self._singulars and phrase not in self._denotations

    def get_denotation(self, noun: str) -> frozenset[str]:
        """Return the names that the constant `noun` denotes."""
        return self._denotations.get(self._singulars[noun] if self.is_plural(noun) else noun, frozenset())

    def resolve_exact_name(self, phrase: str) -> str:
        """Return the name that `phrase` is the plural of, else `phrase`. Teaching and forgetting ignore synonyms."""
        singular = self._singulars.get(phrase)
        return singular if phrase not in self.names and singular in self.names and singular else phrase

    def is_owner_specific(self, phrase: str) -> bool:
        """Return whether a `phrase` such as "my mug" must not match any mug: it was a name, or "your mug" is a name."""
        noun = phrase.partition(" ")[2]
        return phrase in self._forgotten or any(f"{owner} {noun}" in self.names for owner in POSSESSIVE_DETERMINERS)

    def is_forgotten(self, phrase: str) -> bool:
        """Return whether `phrase`, in the singular or the plural, was taught and then forgotten."""
        return bool(self._forgotten.intersection([phrase, _singularize(phrase), _pluralize(phrase)]))

    def copy_with_names(self, names: Iterable[str]) -> Lexicon:
        """Return a copy of this lexicon that also contains `names`."""
        return Lexicon([*self.names, *names], self.attributes, self.relations, self._forgotten)

    def _find_first_known(self, known_words: frozenset[str], phrase: str, *alternatives: str | None) -> str | None:
        return next(
            (
                word
                for word in ([phrase] if phrase in self._forgotten else [phrase, *alternatives])
                if word in known_words
            ),
            None,
        )


@functools.lru_cache(1024)
def _generate_stems(word: str, suffix_pattern: str) -> tuple[str, ...]:
    """Return the candidate stems of `word` if its suffix matches `suffix_pattern`, a regular expression."""
    match = re.fullmatch(f"(.{{2,}}?)(?:{suffix_pattern})", word)
    if not match:
        return ()
    stem = match[1]
    return stem, stem + "e", re.sub(r"(.)\1$", r"\1", stem), re.sub("i$", "y", stem)
