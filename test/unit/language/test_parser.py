"""Parsing of sentences into logical forms."""

import unicodedata

import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from sentence_corpus import EXPECTED_LOGIC, LEXICON, NOUNS, THIS, format_relation, parse_to_logic

from ctx_perception.language import lambda_terms
from ctx_perception.language.function_words import FUNCTION_WORDS
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import find_unknown_words, parse_sentence
from ctx_perception.language.phrase_semantics import NotUnderstoodError

INVISIBLE_CHARACTERS = "\u00ad\u200b\u200d\u200e\u202a\u2060\u2069\ufe0f\ufeff"
COMBINING_ACCENTS = "\u0300\u0301\u0303\u0308\u030a\u0327"
WORD_SEPARATORS = ' \t\n\0\u00a0\u2009\u202f\u3000,.;!-_"\u201c\u2014\u2026\udcff\U0001f600'
FULLWIDTH_OFFSET = 0xFEE0
CORPUS_WORDS = sorted(FUNCTION_WORDS | {word for sentence in EXPECTED_LOGIC for word in sentence.split()})

corpus_sentences = st.sampled_from(sorted(EXPECTED_LOGIC))
pseudowords = st.from_regex(r"[bdgkz][aeiou][lmr][bgz]o", fullmatch=True)


@st.composite
def perturb_sentence(draw):
    """Replace up to two consecutive words of a corpus sentence with up to two random words."""
    words = draw(corpus_sentences).split()
    start = draw(st.integers(0, len(words)))
    words[start : start + draw(st.integers(0, 2))] = draw(st.lists(st.sampled_from(CORPUS_WORDS), max_size=2))
    return " ".join(words)


@pytest.mark.parametrize(("sentence", "expected"), EXPECTED_LOGIC.items())
def test_sentence_parses_to_expected_logic(sentence, expected):
    assert parse_to_logic(sentence) == expected


@pytest.mark.parametrize(
    "sentences",
    [
        ["find the red cup", "where is the cup that is red?", "Could you bring me the red mug, please"],
        ["find the cup not with a spoon", "find the cup without any spoon", "the cup with no spoon"],
        ["find the dark red cup", "find the red dark cup"],
        ["find the cup left of the sofa", "where's the cup to the left of the couch"],
        ["this is a cafe sign", "This is a  Café-sign!", "\ufeff\u201cTHIS IS A CAFE\u0301 SIGN.\u201d\r\n"],
        ["that is not a cup", "that\u2019s not a cup", "that isn't a cup", "that is n't a cup", "that is'nt a cup"],
        ["where is the cup", "where\uff07s the cup", "where\u2032s the cup", "where's_the_cup", "where\t 's the cup"],
        ["find the cup", "find the cup \u2764\ufe0f", "find the cup\u2122", "find the c\u202au\u200bp\u202c\0\udcff"],
        ["this is an m key", "this is an \u2018M\u2019 key"],
        ["this is a lodz smorrebrod", "This is a Łódź smørrebrød"],
    ],
)
def test_paraphrases_have_identical_logic(sentences):
    assert len({parse_to_logic(sentence) for sentence in sentences}) == 1


def test_non_ascii_lexicon_entry_matches_exact_and_transliterated_spelling():
    lexicon = Lexicon(["brød kniv", "øl", "ol"], ["rød"])
    assert parse_to_logic("find the rod brod kniv", lexicon) == "find(λx.brød_kniv(x) ∧ rød(x))"
    assert parse_to_logic("FORGET BRØD KNIV", lexicon) == "forget(brød_kniv)"
    assert [parse_to_logic(f"forget {name}", lexicon) for name in ("øl", "ol")] == ["forget(øl)", "forget(ol)"]


def test_nested_relations_differ_from_conjoined_relations():
    nested = parse_to_logic("find the cup on the book left of the cat")
    conjoined = parse_to_logic("find the cup on the book and left of the cat")
    assert nested != conjoined


@pytest.mark.parametrize(
    ("sentence", "expected_role"),
    [
        ("this is wug", "attribute"),
        ("this is orange", "attribute"),
        ("the cups are wug", "attribute"),
        ("this is a wug", "noun"),
        ("this is called Wug", "noun"),
        ("these are wugs", "noun"),
        ("the cup is wug the bowl", "relation"),
    ],
)
def test_syntactic_frame_determines_role_of_unknown_word(sentence, expected_role):
    unknown_words = find_unknown_words(parse_sentence(sentence, LEXICON), LEXICON)
    assert [word.role.value for word in unknown_words] == [expected_role]


@pytest.mark.parametrize(
    "sentence",
    ["", "?!", "blah blah", "find", "this is", "this is a thing", "dinner is ready", "go to the kitchen", "a " * 5000],
    ids=lambda sentence: sentence[:20],
)
def test_sentence_outside_grammar_is_rejected(sentence):
    with pytest.raises(NotUnderstoodError):
        parse_sentence(sentence, LEXICON)


def test_forgotten_name_or_different_possessive_does_not_resolve_to_similar_noun():
    lexicon = Lexicon(["sports ball", "cup", "book", "your book"], forgotten=["ball", "my cup"])
    for name in ["ball", "my cup", "my book"]:
        assert [word.name for word in find_unknown_words(parse_sentence(f"find {name}", lexicon), lexicon)] == [name]


@given(st.lists(pseudowords, min_size=1, max_size=4).map(" ".join), pseudowords.map("{}sh".format))
def test_pseudoword_name_parses_in_lesson_and_question(name, attribute):
    constant = name.replace(" ", "_")
    assert parse_to_logic(f"this is a {name}") == f"teach({THIS}, λx.{constant}(x))"
    lexicon = Lexicon([*NOUNS, name], [attribute])
    assert parse_to_logic(f"is the {name} {attribute}", lexicon) == f"ask(λx.{constant}(x), λx.{attribute}(x))"


@pytest.mark.parametrize("name", ["first aid kit", "two hole punch", "red and green flag", "cup top", "left shoe"])
def test_name_may_contain_grammar_words(name):
    constant = name.replace(" ", "_")
    assert parse_to_logic(f"this is a {name}") == f"teach({THIS}, λx.{constant}(x))"
    assert parse_to_logic(f"this is called a {name}") == f"teach({THIS}, λx.{constant}(x))"

    lexicon = Lexicon([*NOUNS, name], ["red", "green", "top"], ["left", "on"])
    on_book = format_relation("on", "book(y)")
    assert parse_to_logic(f"is the {name} on the book", lexicon) == f"ask(λx.{constant}(x), λx.{on_book})"
    assert parse_to_logic(f"forget the {name}", lexicon) == f"forget({constant})"


@given(corpus_sentences, st.sampled_from([" ", "  ", "\t", "\u00a0", ", "]), st.booleans())
def test_logic_is_invariant_to_case_and_spacing(sentence, separator, is_uppercase):
    text = sentence.replace(" ", separator)
    assert parse_to_logic(f" {text.upper() if is_uppercase else text.title()}.") == EXPECTED_LOGIC[sentence]


@given(corpus_sentences, st.sampled_from(["NFC", "NFD"]), st.randoms(use_true_random=True))
def test_logic_is_invariant_to_unicode_perturbations(sentence, normal_form, rng):
    def perturb_character(character):
        if character == " ":
            return "".join(rng.choices(WORD_SEPARATORS, k=2))
        variant = rng.choice([character, character.upper(), chr(ord(character) + FULLWIDTH_OFFSET)])
        return variant + rng.choice(["", *INVISIBLE_CHARACTERS, *COMBINING_ACCENTS])

    text = unicodedata.normalize(normal_form, "".join(map(perturb_character, f" {sentence} ")))
    assert parse_to_logic(text) == EXPECTED_LOGIC[sentence]


@settings(suppress_health_check=[HealthCheck.filter_too_much])
@given(st.text() | perturb_sentence())
def test_arbitrary_text_parses_to_normal_form_or_is_rejected(text):
    try:
        term = parse_sentence(text, LEXICON)
    except NotUnderstoodError:
        reject()  # Hypothesis fails the test if no example parses.
    assert term.type == lambda_terms.TRUTH
    assert lambda_terms.to_text(lambda_terms.reduce_term(term)) == lambda_terms.to_text(term)
