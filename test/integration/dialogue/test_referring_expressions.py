"""Resolution of colloquial sentences to the objects of one synthetic scene."""

import pytest
from helpers import BLUE, GREEN, RED, YELLOW, make_box, process_synthetic_frame

OBJECTS_BY_KEY = {
    "red": ("cup", RED, make_box(80, 300)),
    "blue": ("cup", BLUE, make_box(220, 290)),
    "yellow": ("cup", YELLOW, make_box(440, 300)),
    "big": ("cup", GREEN, make_box(570, 290, 58)),
    "laptop": ("laptop", (20, 20, 20), make_box(330, 290, 55)),
    "couch": ("couch", (240, 240, 240), (40, 40, 300, 150)),
    "phone": ("cell phone", RED, make_box(520, 100, 20)),
}


@pytest.fixture
def perceiver(perceiver):
    """Extend the shared fixture with the scene of `OBJECTS_BY_KEY`."""
    process_synthetic_frame(perceiver, *OBJECTS_BY_KEY.values())
    return perceiver


def get_matched_keys(reply):
    """Return the `OBJECTS_BY_KEY` key of each match, in the reply's order."""
    return [key for match in reply.matches for key, (_, _, box) in OBJECTS_BY_KEY.items() if box == match.box]


@pytest.mark.parametrize(
    ("sentence", "expected_key"),
    [
        ("left cup", "red"),
        ("cup on right in front", "big"),
        ("second cup from the left", "blue"),
        ("the cup, the big one", "big"),
        ("cup, left one", "red"),
        ("find the cup that is in the laptop or yellow", "yellow"),
        ("the 2nd mug from the right", "yellow"),
        ("the rightmost cup", "big"),
        ("where's the biggest cup?", "big"),
        ("the cup closest to the couch", "blue"),
        ("um, could you, uh, hand me the sofa please", "couch"),
        ("I'd like the phone, thanks", "phone"),
        ("go to the kitchen and bring me the yellow cup", "yellow"),
        ("pick up the blue cup and put it on the couch", "blue"),
        ("take the cup between the laptop and the green cup", "yellow"),
        ("find the cup left of the laptop that is not red", "blue"),
        ("find the cup that is red or purple", "red"),
        ("find the red thing above the cup right of the laptop", "phone"),
        ("which is bigger, the phone or the laptop?", "laptop"),
        ("find a cup left of the laptop that's neither red nor green", "blue"),
        ("the cup on your left", "red"),
        ("the cup on my left", "big"),
        ("the left cup from my point of view", "big"),
    ],
)
def test_singular_expression_resolves_to_one_object(perceiver, sentence, expected_key):
    reply = perceiver.hear(sentence)
    assert (reply.status, get_matched_keys(reply)) == ("found", [expected_key])


@pytest.mark.parametrize(
    ("sentence", "expected_status", "expected_keys"),
    [
        ("find the cups left of the laptop", "found", {"red", "blue"}),
        ("bring me the phone and the laptop", "found", {"phone", "laptop"}),
        ("count the cups left of the laptop", "told", {"red", "blue"}),
        ("is anything above the green cup", "yes", {"phone"}),
        ("are the red things small", "yes", {"red", "phone"}),
        ("are all the cups red", "no", {"red", "blue", "yellow", "big"}),
        ("the red things are zorp", "learned", {"red", "phone"}),
        ("how many red things are there", "told", {"red", "phone"}),
        ("are there two cups right of the laptop", "yes", {"yellow", "big"}),
    ],
)
def test_plural_or_quantified_expression_resolves_to_object_set(perceiver, sentence, expected_status, expected_keys):
    reply = perceiver.hear(sentence)
    assert (reply.status, set(get_matched_keys(reply))) == (expected_status, expected_keys)


def test_unsatisfied_count_ordinal_or_landmark_gives_negative_reply(perceiver):
    assert perceiver.hear("are there three cups right of the laptop").status == "no"
    assert perceiver.hear("the fifth cup from the left").status == "not_found"
    reply = perceiver.hear("find the laptop behind the bowl")
    assert (reply.status, get_matched_keys(reply)) == ("not_found", ["laptop"])
    assert "bowl" in reply.text


def test_pronoun_resolves_to_previous_match(perceiver):
    perceiver.hear("find the laptop")
    assert perceiver.hear("is it black?").status == "yes"
    assert set(get_matched_keys(perceiver.hear("find the cups right of it"))) == {"yellow", "big"}


def test_relative_position_question_names_relation(perceiver):
    assert perceiver.hear("where is the red cup relative to the laptop").text == "It is left of the laptop."


@pytest.mark.parametrize(
    ("answer", "expected_key"), [("the red one", "red"), ("on the right", "blue"), ("not the red one", "blue")]
)
def test_follow_up_sentence_resolves_ambiguous_query(perceiver, answer, expected_key):
    question = perceiver.hear("bring me the cup left of the laptop")
    assert question.status == "ambiguous"
    assert "the red one" in question.text
    assert "the blue one" in question.text
    reply = perceiver.hear(answer)
    assert (reply.status, get_matched_keys(reply)) == ("found", [expected_key])
    assert get_matched_keys(perceiver.answer()) == [expected_key]


def test_disambiguation_completes_lesson_unless_another_turn_intervenes(perceiver):
    assert perceiver.hear("the cup is zorp").status == "ambiguous"
    assert perceiver.hear("the yellow one").status == "learned"
    assert get_matched_keys(perceiver.hear("find the zorp cup")) == ["yellow"]
    perceiver.hear("the cup is wug")
    perceiver.hear("what do you see")
    assert perceiver.hear("the yellow one").status != "learned"
    assert "wug" not in perceiver.vocabulary()


def test_unknown_word_reply_suggests_closest_word_and_teaching_sentence(perceiver):
    reply = perceiver.hear("find the yelow cup")
    assert reply.status == "unknown_word"
    assert all(fragment in reply.text for fragment in ('"yelow"', "yellow", "this is yelow"))


@pytest.mark.parametrize(
    "sentence",
    [
        "this is ridiculous",
        "that's right",
        "it is raining",
        "this is a mess",
        "the weather is nice",
        "this is a big kitchen with two doors",
        "put the phone on the couch",
        "bring me the cup that is teal",
        "the laptop is mine, bring it here",
        "make sure the laptop is closed",
        "check if the laptop is on",
        "turn left",
    ],
)
def test_imperatives_and_non_command_utterances_do_not_write_to_memory(perceiver, memory, sentence):
    perceiver.hear("find the laptop")
    stored_bytes = memory.read_bytes()
    assert perceiver.hear(sentence).status != "learned"
    assert memory.read_bytes() == stored_bytes


def test_relation_nesting_beyond_limit_is_rejected(perceiver):
    assert perceiver.hear("find the cup" + " near the laptop" * 6).status != "not_understood"
    reply = perceiver.hear("find the cup" + " near the laptop" * 7)
    assert reply.status == "not_understood"
    assert "6 relations" in reply.text
