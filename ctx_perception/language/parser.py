"""Parses a sentence into a beta-reduced lambda term."""

from __future__ import annotations

import functools
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lark import Lark, Token, UnexpectedInput
from lark.exceptions import VisitError

from ctx_perception.common import text_normalization
from ctx_perception.language import command_rewriting, lambda_terms, paraphrase_rules, question_marks, term_analysis
from ctx_perception.language.function_words import FUNCTION_WORDS, SIDE_NOUNS, SIDE_WORDS
from ctx_perception.language.lambda_terms import Constant, Role, Term
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.language.semantics import Act
from ctx_perception.language.sentence_semantics import USAGE_HINT, Composer
from ctx_perception.language.tagger import SUBJECT_BOUNDARY, Tagger

MAX_SENTENCE_CHARACTERS = 400
MAX_SENTENCE_WORDS = 40
MAX_RELATIONS = 6

_YES_NO_QUESTION = re.compile(r"(?:why )?(?:is|are) (?!there\b)")
_EXISTENCE_QUESTION = re.compile(r"^(is|are) (?=(?:any|some)(?:thing|one|body)?\b)")
_NAMING_SENTENCE = re.compile(
    r"(?:no )?(?:this|that|it|these|those|they) (?:is|are) (?:not )?(?:called|named|an?|my|your) "
)
_COMMAND = re.compile(r"(?:show|forget|reset|undo|stop|cancel|can|what|which|where)\b")
_DEICTIC_WORDS = frozenset({"this", "that", "these", "those", "it", "they"})
_MENTION_COMMAND = re.compile(r"(?:forget|reset|what does) ")
_SIDE, _SIDE_NOUN = paraphrase_rules.build_alternation(SIDE_WORDS), paraphrase_rules.build_alternation(SIDE_NOUNS)
_PART_OF = re.compile(
    rf"^(find )?(?:the )?(?!(?:left|right) of )(?=(?:{_SIDE} )*?(left |right )|)"
    rf"(?:{_SIDE} )+(?:{_SIDE_NOUN} )*of (the )?"
)
"""Drops a part: "the back of the car" becomes "the car", and "the left side of the pizza" "the left pizza"."""


def parse_sentence(sentence: str, lexicon: Lexicon) -> Term:
    """Return the term of `sentence`. It may contain words that `lexicon` lacks: see `find_unknown_words`.

    Raises:
        NotUnderstoodError: `sentence` is outside the grammar, too long or too deeply nested.
    """
    tokenize_sentence(sentence)  # Validates the type and length before anything scans the text.
    term = _parse_sentence(question_marks.remove_question_tag(sentence), lexicon)
    return question_marks.convert_to_question(term, sentence) if question_marks.has_question_mark(sentence) else term


def _parse_sentence(sentence: str, lexicon: Lexicon) -> Term:
    text = _EXISTENCE_QUESTION.sub(r"\1 there ", _normalize_sentence(sentence, lexicon))
    if _YES_NO_QUESTION.match(text):
        return _parse_question(_rewrite_paraphrases(text, lexicon), lexicon)
    if _MENTION_COMMAND.match(text):
        return _parse_words(text.split(), lexicon)
    if find_command := command_rewriting.rewrite_as_find_command(text):
        return _parse_words(_rewrite_paraphrases(find_command, lexicon), lexicon)
    term = _parse_words(text.split() if _NAMING_SENTENCE.match(text) else _rewrite_paraphrases(text, lexicon), lexicon)
    if (
        term_analysis.unpack_act(term)[0] in term_analysis.LESSON_ACTS
        and command_rewriting.contains_imperative(text)
        and " called " not in text
    ):
        raise NotUnderstoodError("That sounds like an order, so I learned nothing from it; I can only look for things.")
    return term


def parse_answer(sentence: str, lexicon: Lexicon) -> Term | None:
    """Return the property that answers "which one do you mean?", or None if `sentence` is no such answer."""
    with suppress(NotUnderstoodError):
        text = re.sub(r"^(?:no )?(?:i mean|i meant) ", "", _normalize_sentence(sentence, lexicon))
        if (find_command := command_rewriting.rewrite_as_find_command(text)) and "one" in find_command.split():
            text = find_command.removeprefix("find ")
        elif find_command or _COMMAND.match(text):
            return None
        return _parse_words(_rewrite_paraphrases(text, lexicon), lexicon, "answer")
    return None


def tokenize_sentence(sentence: str) -> list[str]:
    """Return the normalized words of `sentence`, in a time that is bounded whatever its length.

    Raises:
        NotUnderstoodError: `sentence` is not a string, or exceeds MAX_SENTENCE_CHARACTERS or MAX_SENTENCE_WORDS.
    """
    if not isinstance(sentence, str):
        raise NotUnderstoodError(f"A sentence must be text, not {type(sentence).__name__}.")
    words = text_normalization.tokenize_sentence(sentence[: MAX_SENTENCE_CHARACTERS + 1])
    if len(sentence) > MAX_SENTENCE_CHARACTERS or len(words) > MAX_SENTENCE_WORDS:
        raise NotUnderstoodError(
            f"That is too long for me; keep to {MAX_SENTENCE_WORDS} words and {MAX_SENTENCE_CHARACTERS} characters."
        )
    return words


def find_unknown_words(term: Term, lexicon: Lexicon) -> list[Constant]:
    """Return the distinct noun, attribute and relation constants of `term` that `lexicon` does not resolve."""
    return [
        constant
        for constant in dict.fromkeys(lambda_terms.iter_constants(term))
        if not _resolve_constant(constant, lexicon)
    ]


def _resolve_constant(constant: Constant, lexicon: Lexicon) -> str | None:
    resolvers = {
        Role.NOUN: lexicon.resolve_noun,
        Role.ATTRIBUTE: lexicon.resolve_modifier,
        Role.RELATION: lexicon.resolve_relation,
    }
    return resolvers.get(constant.role, str)(constant.name)


def _normalize_sentence(sentence: str, lexicon: Lexicon) -> str:
    return paraphrase_rules.convert_to_camera_perspective(
        " ".join(map(lexicon.normalize_spelling, tokenize_sentence(sentence)))
    )


def _rewrite_paraphrases(text: str, lexicon: Lexicon) -> list[str]:
    """Return the words of `text` in canonical phrasing. Known names and relations such as "sitting on" are kept."""
    words, protected_spans = text.split(), {}
    for start in range(len(words)):
        for end in range(min(start + 6, len(words)), start + 1, -1):
            span = " ".join(words[start:end])
            is_posture = end == start + 2 and words[start].endswith("ing") and lexicon.resolve_relation(span)
            if span in lexicon.names or span in lexicon.attributes or is_posture:
                protected_spans[span] = span.replace(" ", "_")
    for span, placeholder in protected_spans.items():
        text = re.sub(rf"\b{span}\b", placeholder, text)
    return _PART_OF.sub(r"\1\3\2", paraphrase_rules.normalize_phrasing(text)).replace("_", " ").split()


def _parse_question(words: list[str], lexicon: Lexicon) -> Term:
    """Parse a yes/no question. The end of its subject is unmarked, so choose the split with fewest unknown words."""
    parses = []
    for split_index in range(2, len(words)):
        if not _can_end_subject(words, split_index, lexicon):
            continue
        try:
            term = _parse_words([*words[:split_index], SUBJECT_BOUNDARY, *words[split_index:]], lexicon)
        except _TooNestedError:
            raise
        except NotUnderstoodError:
            continue
        unknown_words = [constant.name for constant in find_unknown_words(term, lexicon)]
        if not unknown_words:
            return term
        parses.append(((len(unknown_words), len(" ".join(unknown_words).split()), split_index), term))
    if not parses:
        raise NotUnderstoodError(USAGE_HINT)
    return min(parses, key=lambda parse: parse[0])[1]


def _can_end_subject(words: list[str], split_index: int, lexicon: Lexicon) -> bool:
    """Return whether `split_index` is neither inside a name nor after a function word that does not end a name."""
    preceding_bigram, spanning_bigram = (
        " ".join(words[start : start + 2]) for start in (split_index - 2, split_index - 1)
    )
    if spanning_bigram in lexicon.names and split_index + 1 < len(words):
        return False
    return preceding_bigram in lexicon.names or words[split_index - 1] not in FUNCTION_WORDS - _DEICTIC_WORDS


class _TooNestedError(NotUnderstoodError):
    """The sentence has more than MAX_RELATIONS relations."""


def _parse_words(words: list[str], lexicon: Lexicon, start_rule: str = "start") -> Term:
    grammar, keywords = _load_grammar()
    parser, tagger = grammar.parse_interactive(start=start_rule), Tagger(words, keywords, lexicon)
    position = relation_count = 0
    try:
        while position < len(words):
            span = tagger.consume_span(position, parser.choices())
            relation_count += span.terminal in ("RELATION", "NEAREST")
            if relation_count > MAX_RELATIONS:
                raise _TooNestedError(f"That is too nested for me; keep to {MAX_RELATIONS} relations in a sentence.")
            parser.feed_token(Token(span.terminal, span.value))
            position += span.word_count
        term = lambda_terms.reduce_term(
            Composer(lexicon, is_question=SUBJECT_BOUNDARY in words).transform(parser.feed_eof())
        )
    except UnexpectedInput:
        raise NotUnderstoodError(USAGE_HINT) from None
    except VisitError as error:
        raise error.orig_exc from None
    return _replace_synonyms(term, lexicon)


def _replace_synonyms(term: Term, lexicon: Lexicon) -> Term:
    """Return `term` with canonical words, so that equal meanings have equal terms. A word being taught is kept."""
    head, arguments = lambda_terms.unpack_application(term)
    is_lesson = isinstance(head, Constant) and Act(head.name) in term_analysis.LESSON_ACTS
    taught_words = (
        {statement.word for statement in term_analysis.iter_statements(arguments[1]) if statement.positive}
        if is_lesson
        else set()
    )

    def to_canonical(subterm: Term) -> Term:
        if (
            isinstance(subterm, Constant)
            and subterm.role in (Role.ATTRIBUTE, Role.RELATION)
            and subterm not in taught_words
        ):
            return replace(subterm, name=_resolve_constant(subterm, lexicon) or subterm.name)
        return subterm

    has_synonyms = any(to_canonical(constant) != constant for constant in lambda_terms.iter_constants(term))
    return lambda_terms.rewrite_term(term, to_canonical) if has_synonyms else term


@functools.cache
def _load_grammar() -> tuple[Lark, dict[str, str]]:
    """Return the LALR parser and the map from each keyword to its terminal's name."""
    source = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    grammar = Lark(source, parser="lalr", start=["start", "answer"], maybe_placeholders=False)
    return grammar, {terminal.pattern.value: terminal.name for terminal in grammar.terminals}
