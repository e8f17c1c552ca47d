"""A question mark turns a statement into a question, which never writes to memory."""

import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from sentence_corpus import EXPECTED_LOGIC, LEXICON, parse_to_logic

from ctx_perception.language import term_analysis
from ctx_perception.language.parser import parse_sentence
from ctx_perception.language.phrase_semantics import NotUnderstoodError

QUESTION_ENDINGS = [
    "?",
    " ?",
    "??",
    "?!",
    "!?",
    '?"',
    "? \n",
    "\uff1f",
    "\u061f",
    "\u2048",
    "\u203d",
    "\u2753",
    "? Hm.",
]


@settings(suppress_health_check=[HealthCheck.filter_too_much])
@given(
    st.sampled_from(["", "so ", "Robot, ", "no, "]),
    st.sampled_from(sorted(sentence for sentence in EXPECTED_LOGIC if "can you" not in sentence)),
    st.sampled_from(["", ", right", ", isn't it", " now"]),
    st.sampled_from(QUESTION_ENDINGS),
)
def test_sentence_with_question_mark_never_parses_to_memory_write(prefix, sentence, tag, ending):
    try:
        term = parse_sentence(prefix + sentence + tag + ending, LEXICON)
    except NotUnderstoodError:
        reject()  # Hypothesis fails the test if no example parses.
    act, _ = term_analysis.unpack_act(term)
    assert act not in term_analysis.MEMORY_WRITE_ACTS


@pytest.mark.parametrize("ending", [*QUESTION_ENDINGS, ", right?", ", isn't it?", ", is it not?"])
def test_statement_with_question_mark_parses_as_yes_no_question(ending):
    assert parse_to_logic(f"the cup is red{ending}") == parse_to_logic("is the cup red")
