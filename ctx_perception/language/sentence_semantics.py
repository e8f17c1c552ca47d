"""Builds a sentence's lambda term from its parse tree, with one callback for each grammar rule or alias."""

from __future__ import annotations

from dataclasses import dataclass, replace

from lark import Token, v_args

from ctx_perception.language import lambda_terms, semantics
from ctx_perception.language.function_words import ARTICLES, FUNCTION_WORDS, GENERIC_NOUNS
from ctx_perception.language.lambda_terms import Term
from ctx_perception.language.phrase_semantics import NotUnderstoodError, NounPhrase, PhraseComposer, TokenSequence
from ctx_perception.language.semantics import Act
from ctx_perception.language.tagger import MAX_NAME_WORDS, normalize_relation

COLOR_CLASS_HOMONYMS = {"orange"}
USAGE_HINT = 'I did not understand that; try "this is a whisk", "find the cup" or "what do you see".'


@dataclass(frozen=True)
class Predication:
    """The predicate after "is" or "are".

    Attributes:
        plural_demonstrative_term: Its term after "these are", where an unknown bare word is a name, not an attribute.
    """

    term: Term
    plural_demonstrative_term: Term


@v_args(inline=True)
class Composer(PhraseComposer):
    # Sentences

    """Lark transformer for sentences. Lark calls each public method by its rule or alias name in grammar.lark."""

    def build_find(self, *parts: NounPhrase | Token) -> Term:
        """Return a FIND term, or a FIND_ALL term if there are several targets or the target is plural."""
        first, *others = _filter_noun_phrases(parts)
        if others:
            return Act.FIND_ALL.build_term(semantics.build_disjunction(first.term, *(other.term for other in others)))
        return (Act.FIND_ALL if first.is_plural or first.cardinality else Act.FIND).build_term(first.term)

    def build_find_all(self, target: NounPhrase, *_destination: Token) -> Term:
        """Return the term of "find all the cups"."""
        return Act.FIND_ALL.build_term(target.term)

    def build_find_which(self, target: NounPhrase, claim: Predication) -> Term:
        """Return the term of "which cup is red"."""
        return self.build_find(self.description(target, claim))

    def build_find_at_location(self, location: Term) -> Term:
        """Return the term of "what is on the table"."""
        return Act.FIND_ALL.build_term(
            semantics.build_conjunction(semantics.build_predicate(semantics.ANY_OBJECT), location)
        )

    def fragment(self, *parts: NounPhrase | Token | Term) -> Term:
        """Return the query for a phrase without a verb. It must name a known object, or any utterance would parse."""
        phrases = _filter_noun_phrases(parts)
        if not phrases:
            return self.build_show_location(parts[0])  # type: ignore[arg-type]
        if phrases[0].field_term and phrases[0].has_relation and not phrases[0].has_noun and len(phrases) == 1:
            return self.build_show(phrases[0])
        if not phrases[0].is_standalone_query:
            raise NotUnderstoodError(USAGE_HINT)
        return self.build_exists(*phrases) if len(phrases) > 1 else self.build_find(*phrases)

    def answer(self, *parts: NounPhrase | Token | Term) -> Term:
        """Return the property that an answer to "which one do you mean?" states."""
        last_part = parts[-1]
        term = (
            last_part.term
            if isinstance(last_part, NounPhrase)
            else self.build_side(last_part)
            if isinstance(last_part, Token)
            else last_part
        )
        return semantics.build_negation(term) if len(parts) > 1 else term

    def build_show(self, target: NounPhrase) -> Term:
        """Return a SHOW term if `target` denotes an image region, else a FIND or FIND_ALL term."""
        return Act.SHOW.build_term(target.field_term) if target.field_term else self.build_find(target)

    def build_show_negated(self, _not: Token, target: NounPhrase) -> Term:
        """Return the term of "show not red"."""
        return self.build_show_location(semantics.build_negation(target.field_term or target.term))

    def build_show_location(self, location: Term) -> Term:
        """Return the SHOW term for the image region that satisfies `location`."""
        return Act.SHOW.build_term(semantics.build_conjunction(semantics.build_predicate(semantics.REGION), location))

    def build_ask(self, subject: NounPhrase, _subject_end: Token, claim: Predication) -> Term:
        """Return the term of a yes/no question."""
        if not subject.has_noun:
            raise NotUnderstoodError(USAGE_HINT)
        return Act.ASK.build_term(_build_subject_term(subject), claim.term)

    def build_why(self, subject: NounPhrase, *parts: Token | Predication) -> Term:
        """Return the term of "why is the cup red"."""
        (claim,) = (part for part in parts if isinstance(part, Predication))
        return Act.WHY.build_term(subject.term, claim.term)

    def build_exists(self, *parts: NounPhrase | Token) -> Term:
        """Return the term of "is there a cup"."""
        return Act.EXISTS.build_term(
            *(semantics.require_min_count(phrase.cardinality, phrase.term) for phrase in _filter_noun_phrases(parts))
        )

    def build_count(self, target: NounPhrase, *claims: Predication) -> Term:
        """Return the term of "how many cups are red"."""
        return Act.COUNT.build_term(semantics.build_conjunction(target.term, *(claim.term for claim in claims)))

    def build_identify(self, subject: NounPhrase) -> Term:
        """Return the term of "what is this"."""
        return Act.IDENTIFY.build_term(subject.term)

    def build_name_color(self, subject: NounPhrase) -> Term:
        """Return the term of "what color is the cup"."""
        return Act.NAME_COLOR.build_term(subject.term)

    def build_relate(self, trajector: NounPhrase, landmark: NounPhrase) -> Term:
        """Return the term of "where is the cup relative to the bowl"."""
        return Act.RELATE.build_term(trajector.term, landmark.term)

    def build_describe_scene(self) -> Term:
        """Return the term of "what do you see"."""
        return Act.DESCRIBE_SCENE.build_term()

    def build_explain(self, *words: str) -> Term:
        """Return the term of "what does teal mean"."""
        return Act.EXPLAIN.build_term(self._build_mention(" ".join(words)))

    def build_list_words(self) -> Term:
        """Return the term of "what words do you know"."""
        return Act.LIST_WORDS.build_term()

    def build_teach(self, subject: NounPhrase, claim: Predication) -> Term:
        """Return the term of a lesson.

        Raises:
            NotUnderstoodError: `subject` refers to no particular object, or `claim` has a rank or a disjunction.
        """
        if subject.is_nonreferential or not subject.has_noun:
            raise NotUnderstoodError('I could not tell which thing you mean; start with "this" or "the".')
        claim_term = lambda_terms.reduce_term(claim.term)
        if semantics.RANKED in lambda_terms.iter_constants(claim_term) or lambda_terms.OR in lambda_terms.to_text(
            claim_term
        ):
            raise NotUnderstoodError('I cannot learn from a comparison or an "or"; tell me what one thing is.')
        return Act.TEACH.build_term(_build_subject_term(subject), claim_term)

    def build_teach_plural(self, subject: NounPhrase, claim: Predication) -> Term:
        """Return the term of a lesson whose verb is "are"."""
        return self.build_teach(
            subject, replace(claim, term=claim.plural_demonstrative_term) if subject.is_deictic else claim
        )

    def build_correct(self, lesson: Term) -> Term:
        """Return `lesson` as a correction, as in "no, this is a whisk"."""
        return Act.CORRECT.build_term(*lambda_terms.unpack_application(lesson)[1])

    def build_forget(self, phrase: str) -> Term:
        """Return the term of "forget the whisk"."""
        return Act.FORGET.build_term(self._build_mention(phrase))

    def build_reset(self, phrase: str) -> Term:
        """Return the term of "reset red"."""
        return Act.RESET.build_term(self._build_mention(phrase))

    def build_undo(self) -> Term:
        """Return the term of "undo"."""
        return Act.UNDO.build_term()

    def build_stop(self) -> Term:
        """Return the term of "stop"."""
        return Act.STOP.build_term()

    # Descriptions and predicates

    def description(self, phrase: NounPhrase, *clauses: Token | Term | Predication) -> NounPhrase:
        """Return `phrase` restricted by the `clauses` that follow it."""
        clause_terms = []
        for previous_part, part in zip((None, *clauses), clauses, strict=False):
            if not isinstance(part, Token):
                term = part.term if isinstance(part, Predication) else part
                clause_terms.append(semantics.build_negation(term) if isinstance(previous_part, Token) else term)
        field_term = phrase.field_term and semantics.build_conjunction(phrase.field_term, *clause_terms)
        return replace(phrase, term=semantics.build_conjunction(phrase.term, *clause_terms), field_term=field_term)

    def build_quality_claim(self, claim: Predication) -> Predication:
        """Return `claim` unchanged."""
        return claim

    def build_claim(self, term: Term) -> Predication:
        """Return the predication whose term is `term` after any subject."""
        return Predication(term, term)

    def build_negated_claim(self, _not: Token, term: Term) -> Predication:
        """Return the predication that negates `term`."""
        return self.build_claim(semantics.build_negation(term))

    def build_common_name(self, phrase: str) -> Term:
        """Return the attributes and the name in "a red cup", or the single new name in "an egg box"."""
        words, lexicon = phrase.split(), self._lexicon
        if phrase.endswith(("est", "most")) and lexicon.resolve_degree_stem(phrase):
            return self._build_quality_term(phrase)
        if lexicon.resolve_noun(phrase) is None:
            if ARTICLES & set(words):
                raise NotUnderstoodError('Teach me one thing at a time; for a long name, say "this is called" first.')
            for split_index in range(1, len(words)):
                prefix, name = " ".join(words[:split_index]), " ".join(words[split_index:])
                qualities = [prefix] if lexicon.resolve_modifier(prefix) else words[:split_index]
                if (lexicon.resolve_noun(name) or name in GENERIC_NOUNS) and all(map(self._is_quality, qualities)):
                    noun_terms = [] if name in GENERIC_NOUNS else [self.build_literal_name(name)]
                    return semantics.build_conjunction(*map(self._build_quality_term, qualities), *noun_terms)
        return self.build_literal_name(phrase)

    def build_literal_name(self, *words: str) -> Term:
        """Return the noun predicate whose name is all of `words`, with no attribute split off."""
        return semantics.build_noun(self._lexicon.resolve_exact_name(_validate_name(" ".join(words))))

    def qualities(self, first: Predication, *others: Predication) -> Predication:
        """Return the disjunction of predications that are joined by "or"."""
        return (
            self.build_claim(semantics.build_disjunction(first.term, *(other.term for other in others)))
            if others
            else first
        )

    def conjoined(self, *claims: Predication) -> Predication:
        """Return the conjunction of `claims`."""
        return Predication(
            semantics.build_conjunction(*(claim.term for claim in claims)),
            semantics.build_conjunction(*(claim.plural_demonstrative_term for claim in claims)),
        )

    def quality(self, *parts: Token | TokenSequence | Term) -> Predication:
        """Return the conjunction of `parts`, negated if the first is "not"."""
        is_negated = isinstance(parts[0], Token) and parts[0].type == "NOT"
        claim = self.conjoined(*map(self._build_part_claim, parts[is_negated:]))
        if is_negated:
            return Predication(
                semantics.build_negation(claim.term), semantics.build_negation(claim.plural_demonstrative_term)
            )
        return claim

    def mention(self, *words: Token) -> str:
        """Return `words` joined by spaces."""
        return " ".join(words)

    def _is_quality(self, word: str) -> bool:
        return bool(
            self._lexicon.resolve_modifier(word)
            or (word.endswith(("est", "most")) and self._lexicon.resolve_degree_stem(word))
        )

    def _build_quality_term(self, word: str) -> Term:
        stem = self._lexicon.resolve_degree_stem(word)
        return (
            semantics.build_rank_property(1, semantics.build_attribute(stem))
            if stem
            else semantics.build_attribute(word)
        )

    def _build_part_claim(self, part: Token | TokenSequence | Term) -> Predication:
        if not isinstance(part, list):
            return self.build_claim(self.build_side(part) if isinstance(part, Token) else part)
        words = [word for word in part if word != "one"] if part[0].type == "RANK" else part
        lexicon, phrase = self._lexicon, " ".join(words)
        if all(map(self._is_modifier, words)):
            return self.build_claim(semantics.build_conjunction(*self._build_modifier_terms(words)))
        if any(word.type in ("RANK", "PAIRED") for word in words):
            raise NotUnderstoodError(USAGE_HINT)
        name = self.build_literal_name(phrase)
        if lexicon.resolve_exact_name(phrase) in lexicon.names - COLOR_CLASS_HOMONYMS:
            return self.build_claim(name)
        return Predication(semantics.build_attribute(phrase), name)

    def _build_mention(self, phrase: str) -> Term:
        name = self._lexicon.resolve_exact_name(phrase)
        return semantics.build_mention(name if name in self._lexicon.names else normalize_relation(phrase))


def _filter_noun_phrases(parts: tuple[object, ...]) -> list[NounPhrase]:
    return [part for part in parts if isinstance(part, NounPhrase)]


def _build_subject_term(phrase: NounPhrase) -> Term:
    return (
        semantics.build_conjunction(phrase.term, semantics.build_predicate(semantics.EACH))
        if phrase.is_plural
        else phrase.term
    )


def _validate_name(name: str) -> str:
    words = name.split()
    if len(words) > MAX_NAME_WORDS:
        raise NotUnderstoodError(f"A name can have {MAX_NAME_WORDS} words at most.")
    if all(word in FUNCTION_WORDS or word in GENERIC_NOUNS for word in words):
        raise NotUnderstoodError(f'I need "{name}" for my grammar; please choose another name.')
    return name
