"""Questions and "forget it" leave the memory file unchanged."""

import pytest
from helpers import BLUE, RED, make_box, process_synthetic_frame

BOWL_BOX = make_box(320, 240)


@pytest.fixture
def perceiver(perceiver):
    """Extend the shared fixture with a scene of a bowl and two cups, and one lesson."""
    process_synthetic_frame(
        perceiver, ("bowl", RED, BOWL_BOX), ("cup", RED, make_box(90, 240)), ("cup", BLUE, make_box(540, 240))
    )
    assert perceiver.hear("the bowl is zorp").status == "learned"
    return perceiver


def test_questions_are_answered_without_writing_to_memory(perceiver, memory):
    stored_bytes = memory.read_bytes()
    for sentence, box, expected_status in [
        ("the bowl is red?", None, "yes"),
        ("so the bowl is blue, right?", None, "no"),
        ("the bowl is dirty?", None, "unknown_word"),
        ("this is a whisk?", BOWL_BOX, "unknown_word"),
        ("no, that's a cup?", BOWL_BOX, "no"),
        ("it's a bowl, isn't it?", None, "yes"),
        ("the cups are red?", None, "no"),
        ("forget zorp?", None, "not_understood"),
        ("undo?", None, "not_understood"),
    ]:
        assert perceiver.hear(sentence, box).status == expected_status, sentence
    assert memory.read_bytes() == stored_bytes


def test_disambiguation_does_not_turn_question_into_lesson(perceiver, memory):
    stored_bytes = memory.read_bytes()
    assert perceiver.hear("the cup is wug").status == "ambiguous"
    assert perceiver.hear("the blue one?").status != "learned"
    assert perceiver.hear("the cup is red?").status == "ambiguous"
    assert perceiver.hear("the blue one").status == "no"
    assert memory.read_bytes() == stored_bytes


@pytest.mark.parametrize("sentence", ["forget it", "Oh, forget it!", "forget that", "just forget about it"])
def test_forget_it_cancels_continuous_query_and_keeps_latest_lesson(perceiver, memory, sentence):
    stored_bytes = memory.read_bytes()
    assert perceiver.hear("find the zorp bowl").status == "found"
    assert perceiver.hear(sentence).status == "told"
    assert perceiver.answer() is None
    assert memory.read_bytes() == stored_bytes
