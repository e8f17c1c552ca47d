"""Builds the lambda terms of noun phrases and locative phrases, with one callback for each grammar rule or alias."""

from __future__ import annotations

from dataclasses import dataclass, replace

from lark import Token, Transformer, v_args

from ctx_perception.errors import PerceptionError
from ctx_perception.language import semantics
from ctx_perception.language.function_words import GENERIC_NOUNS, HEDGES, SIDE_NOUNS, SIDE_WORDS
from ctx_perception.language.lambda_terms import Term
from ctx_perception.language.lexicon import Lexicon

TokenSequence = list[Token]
"""Adjacent content words. A known name of several words is a single token."""

DEFAULT_ORDINAL_SIDE, LAST_ORDINAL_SIDE = "left", "right"


class NotUnderstoodError(PerceptionError):
    """The sentence cannot be parsed into a term. The message is suitable as a spoken reply."""


@dataclass(frozen=True)
class NounPhrase:
    """A noun phrase's property and its grammatical features.

    Attributes:
        cardinality: The stated count, as in "two cups"; 0 if there is none.
        is_deictic: It is a demonstrative or a pronoun, such as "this" or "it".
        field_term: The phrase as an image region, if it has only attributes: "red" or "orange", but not "an orange".
        is_standalone_query: It is a query without a verb: it has a known noun, or is like "the red whisk".
        is_nonreferential: It refers to no particular object, so it cannot be the subject of a lesson.
    """

    term: Term
    is_plural: bool = False
    cardinality: int = 0
    is_deictic: bool = False
    field_term: Term | None = None
    is_standalone_query: bool = False
    has_noun: bool = True
    has_relation: bool = False
    is_nonreferential: bool = False


@v_args(inline=True)
class PhraseComposer(Transformer):
    """Lark transformer for phrases. Lark calls each public method by its rule or alias name in grammar.lark.

    Args:
        is_question: The sentence is a yes/no question. The end of its subject is unmarked, so its phrases must be
            complete and in standard word order.
    """

    def __init__(self, lexicon: Lexicon, is_question: bool = False) -> None:
        super().__init__()
        self._lexicon, self._is_question = lexicon, is_question

    def build_related(
        self, word: Token, first: NounPhrase, conjunction: Token | None = None, second: NounPhrase | None = None
    ) -> Term:
        """Return the property of being in the relation `word` to one landmark or two."""
        relation, landmarks = (
            semantics.build_relation(str(word)),
            [_get_landmark_term(phrase) for phrase in (first, second) if phrase],
        )
        if conjunction == "or":
            return semantics.build_relational_property(
                relation, semantics.build_existential_quantifier(semantics.build_disjunction(*landmarks))
            )
        if word == "between" or (word in ("middle", "centre", "center") and (second or first.is_plural)):
            pair = semantics.build_pair(landmarks[0], landmarks[-1])
            return semantics.build_relational_property(
                semantics.build_relation("between"), semantics.build_existential_quantifier(pair)
            )
        return semantics.build_conjunction(
            *(
                semantics.build_relational_property(relation, semantics.build_existential_quantifier(landmark))
                for landmark in landmarks
            )
        )

    def build_nearest(self, ranking: Token, landmark: NounPhrase) -> Term:
        """Return the property of having a rank by distance from `landmark`. `ranking` is, for example, "2 near"."""
        rank, word = ranking.split(" ", 1)
        return semantics.build_rank_property(int(rank), self.build_related(Token("RELATION", word), landmark))

    def build_side(self, words: Token) -> Term:
        """Return the conjunction of the attributes in a SIDE token, such as "top right"."""
        return semantics.build_conjunction(*map(semantics.build_attribute, words.split()))

    def alternatives(self, first: NounPhrase, *others: NounPhrase) -> NounPhrase:
        """Return the disjunction of noun phrases that are joined by "or"."""
        if not others:
            return first
        return NounPhrase(
            semantics.build_disjunction(first.term, *(other.term for other in others)),
            is_standalone_query=first.is_standalone_query,
        )

    def definite(self, *parts: Token | list) -> NounPhrase:
        """Return the noun phrase for "the ..." or for a possessive such as "my ..."."""
        *owner, nominal = parts
        assert isinstance(nominal, list)
        words = next(part for part in nominal if isinstance(part, list))
        possessive_name = " ".join([*map(str, owner), *words])
        if owner and self._lexicon.is_owner_specific(possessive_name):
            nominal = [[Token("OWNED", possessive_name)] if part is words else part for part in nominal]
        phrase = self._build_noun_phrase(nominal)
        has_modifier = phrase.has_noun and any(map(self._is_modifier, words[:-1]))
        return replace(phrase, field_term=None, is_standalone_query=phrase.is_standalone_query or has_modifier)

    def indefinite(self, nominal: list) -> NounPhrase:
        """Return the noun phrase for "a ...", "any ..." or "some ..."."""
        return replace(self._build_noun_phrase(nominal), field_term=None, is_nonreferential=True)

    def bare(self, nominal: list) -> NounPhrase:
        """Return a noun phrase that has no determiner, and so may denote an image region."""
        phrase = self._build_noun_phrase(nominal, allow_field=True)
        return replace(phrase, is_nonreferential=not (phrase.is_standalone_query and phrase.has_noun))

    def nominal(self, *parts: Token | TokenSequence | Term) -> list:
        """Return `parts` as a list, for the enclosing rule to interpret."""
        return list(parts)

    def build_demonstrative(self, words: TokenSequence | None = None) -> NounPhrase:
        """Return the noun phrase for "this", "that", "these" or "those", with optional `words` after it."""
        descriptions = [self._build_noun_phrase([words]).term] if words and words[0] not in GENERIC_NOUNS else []
        return NounPhrase(
            semantics.build_conjunction(semantics.build_predicate(semantics.THIS), *descriptions), is_deictic=True
        )

    def build_pronoun(self) -> NounPhrase:
        """Return the noun phrase for "it", "they" or "them"."""
        return NounPhrase(semantics.build_predicate(semantics.IT), is_deictic=True)

    def run(self, *words: Token) -> TokenSequence:
        """Return `words` without hedges, unless all of them are hedges."""
        return [word for word in words if word not in HEDGES] or list(words)

    def _build_noun_phrase(self, parts: list, allow_field: bool = False) -> NounPhrase:
        """Return the noun phrase for the `parts` of a `nominal`. Locations and ranks may precede or follow the noun."""
        words = next(part for part in parts if isinstance(part, list))
        tokens = [part for part in parts if isinstance(part, Token)]
        relations = [part for part in parts if not isinstance(part, list | Token)]
        if "not" in tokens:
            relations = list(map(semantics.build_negation, relations))
        modifiers, head = self._split_modifiers_and_head(words)
        if not head and self._is_question and not allow_field:
            raise NotUnderstoodError(f'I need a noun there, as in "the {" ".join(words)} thing".')
        modifiers += [token for token in tokens if token.type in ("SIDE", "RANK")]
        qualities = [*self._build_modifier_terms(modifiers), *relations]

        lexicon, name = self._lexicon, " ".join(head)
        known_noun = lexicon.resolve_noun(name)
        is_generic = not head or name in GENERIC_NOUNS
        noun_term = (
            semantics.build_predicate(semantics.ANY_OBJECT) if is_generic else semantics.build_noun(known_noun or name)
        )
        field_term = None
        if not head or (name in lexicon.attributes and not SIDE_WORDS.intersection(" ".join(modifiers).split())):
            field_term = semantics.build_conjunction(
                semantics.build_predicate(semantics.REGION), *qualities, *map(semantics.build_attribute, map(str, head))
            )
        return NounPhrase(
            semantics.build_conjunction(noun_term, *qualities),
            is_plural=lexicon.is_plural(name) or (is_generic and name.endswith("s")),
            cardinality=next((int(token) for token in tokens if token.type == "NUMBER"), 0),
            field_term=field_term,
            is_standalone_query=bool(
                known_noun or (head and is_generic and (relations or any(map(self._is_modifier, modifiers))))
            ),
            has_noun=bool(head),
            has_relation=bool(relations),
        )

    def _split_modifiers_and_head(self, tokens: TokenSequence) -> tuple[TokenSequence, TokenSequence]:
        """Return (modifiers, head). Words before a known noun are modifiers; else unknown words are the head."""
        lexicon = self._lexicon
        words = [word for word in tokens if word.type != "RANK"]
        ranks = [word for word in tokens if word.type == "RANK"]
        noun_index = next(
            (index for index, word in enumerate(words) if lexicon.resolve_noun(word) and not self._is_modifier(word)),
            len(words),
        )
        words[noun_index:] = [word for word in words[noun_index:] if word != "one"]  # "the zebra, front one"
        if any(word not in SIDE_WORDS | SIDE_NOUNS for word in words[-1:]) or len(words) > 2:
            words = [
                word
                for previous_word, word in zip(["", *words], words, strict=False)
                if not _is_filler(previous_word, word)
            ]
        end = len(words)
        while end > 1 and (
            words[end - 1] in SIDE_WORDS or (self._is_postmodifier(words[end - 1]) and self._has_noun(words[: end - 1]))
        ):
            end -= 1
        words, postmodifiers = words[:end], words[end:]
        if words and (
            words[-1] in GENERIC_NOUNS
            or words[-1].type == "OWNED"
            or (lexicon.resolve_noun(words[-1]) and "of" not in words)
        ):
            split_index = len(words) - 1
        else:
            split_index = next((index for index, word in enumerate(words) if not self._is_modifier(word)), len(words))
        return [*words[:split_index], *postmodifiers, *ranks], words[split_index:]

    def _is_postmodifier(self, word: Token) -> bool:
        return not self._is_question and self._is_modifier(word) and not self._lexicon.resolve_noun(word)

    def _has_noun(self, words: TokenSequence) -> bool:
        return any(self._lexicon.resolve_noun(word) or word in GENERIC_NOUNS for word in words)

    def _is_modifier(self, word: Token) -> bool:
        return (
            word.type in ("RANK", "SIDE", "PAIRED") or word in SIDE_WORDS or bool(self._lexicon.resolve_modifier(word))
        )

    def _build_modifier_terms(self, modifiers: TokenSequence) -> list[Term]:
        """Return the terms of `modifiers`. A bare ordinal sorts by the last side named: "third cup on the right"."""
        words = [
            word
            for modifier in modifiers
            if modifier.type not in ("RANK", "PAIRED")
            for word in _split_modifier(modifier)
        ]
        terms = []
        for modifier in modifiers:
            if modifier.type == "PAIRED":
                first, conjunction, second = modifier.split()
                attributes = map(semantics.build_attribute, (first, second))
                terms.append(
                    semantics.build_disjunction(*attributes)
                    if conjunction == "or"
                    else semantics.build_conjunction(*attributes)
                )
            elif modifier.type == "RANK":
                rank, _, sort_word = modifier.partition(" ")
                sides_by_modifier = [
                    [word for word in _split_modifier(other) if word in SIDE_WORDS] for other in modifiers
                ]
                sides = [word for word in next(filter(None, reversed(sides_by_modifier)), []) if word in words]
                if sort_word in ("", "last") and sides:
                    sort_word = next((side for side in sides if side in ("left", "right")), sides[-1])
                    words.remove(sort_word)
                sort_word = {"": DEFAULT_ORDINAL_SIDE, "last": LAST_ORDINAL_SIDE}.get(sort_word, sort_word)
                terms.append(semantics.build_rank_property(int(rank), semantics.build_attribute(sort_word)))
        return [*terms, *map(semantics.build_attribute, words)]


def _split_modifier(modifier: Token) -> list[str]:
    return modifier.split() if modifier.type == "SIDE" else [str(modifier)]


def _is_filler(previous_word: str, word: str) -> bool:
    return word in SIDE_NOUNS and (previous_word in SIDE_WORDS or previous_word == "hand")


def _get_landmark_term(phrase: NounPhrase) -> Term:
    return phrase.field_term or phrase.term
