"""Learning and querying attributes and relations through dialogue, on synthetic scenes."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from helpers import (
    BLUE,
    ENGINE_BOX_IN_RIGHT_IMAGE,
    GARAGE_IMAGE,
    GARAGE_RIGHT_IMAGE,
    GREEN,
    RED,
    TANK_BOX,
    YELLOW,
    contains_point,
    find_peak,
    make_box,
    process_synthetic_frame,
)

from ctx_perception.common import defaults
from ctx_perception.reply import Status

LAPTOP_BOX = make_box(320, 240, 50)
LEFT_RED_BOX, LEFT_BLUE_BOX, RIGHT_RED_BOX = make_box(90, 260), make_box(190, 220), make_box(540, 250)
LAPTOP = ("laptop", GREEN, LAPTOP_BOX)
LEFT_RED_CUP = ("cup", RED, LEFT_RED_BOX)
LEFT_BLUE_CUP = ("cup", BLUE, LEFT_BLUE_BOX)
RIGHT_RED_CUP = ("cup", RED, RIGHT_RED_BOX)


@pytest.fixture(params=[False, True], ids=["blank", "starter"])
def perceiver(make_perceiver, request):
    """Overrides the shared fixture, to run each test without and with the starter vocabulary."""
    with make_perceiver(starter=request.param) as perceiver:
        yield perceiver


@pytest.fixture
def taught_perceiver(perceiver):
    """A perceiver that has learned "red", "green" and "left of", and whose scene has three cups and a laptop."""
    process_synthetic_frame(perceiver, ("cup", RED, make_box(180, 240)), LAPTOP)
    for sentence in ["the cup is red", "the laptop is green", "the cup is left of the laptop"]:
        assert perceiver.hear(sentence).status == "learned"
    process_synthetic_frame(perceiver, RIGHT_RED_CUP, LEFT_BLUE_CUP, LEFT_RED_CUP, LAPTOP)
    return perceiver


def test_nested_query_selects_one_object_and_response_map_peaks_on_it(taught_perceiver):
    reply = taught_perceiver.hear("find the red cup left of the laptop")
    assert (reply.status, reply.matches[0].box) == ("found", LEFT_RED_BOX)
    assert (reply.response_map.shape, reply.response_map.dtype) == ((480, 640), np.float32)
    assert 0 <= reply.response_map.min() < 0.5 < reply.response_map.max() <= 1
    assert contains_point(LEFT_RED_BOX, find_peak(reply.response_map))


@pytest.mark.parametrize(
    ("sentence", "expected_box"),
    [
        ("find left cup", LEFT_RED_BOX),
        ("find the cup that is not red", LEFT_BLUE_BOX),
        ("bring me the red mug that is not left of the laptop", RIGHT_RED_BOX),
        ("find the green thing", LAPTOP_BOX),
    ],
)
def test_referring_expression_selects_expected_object(taught_perceiver, sentence, expected_box):
    reply = taught_perceiver.hear(sentence)
    assert (reply.status, reply.matches[0].box) == ("found", expected_box)


def test_attribute_relation_and_conjunction_fields_are_localized(taught_perceiver):
    red_map = taught_perceiver.hear("show me red").response_map
    assert min(red_map[260, 90], red_map[250, 540]) > 0.9 > 0.1 > max(red_map[220, 190], red_map[20, 20])
    left_map = taught_perceiver.hear("show left of the laptop").response_map
    assert left_map[240, 150] > 0.9 > 0.1 > max(left_map[240, 500], left_map[30, 320])
    conjunction = taught_perceiver.hear("show red left of green")
    assert conjunction.status == "told"
    assert contains_point(LEFT_RED_BOX, find_peak(conjunction.response_map))
    assert conjunction.response_map[250, 540] < 0.1


def test_words_generalize_to_higher_resolution_and_lower_brightness(taught_perceiver):
    process_synthetic_frame(
        taught_perceiver,
        ("cup", (25, 28, 150), make_box(200, 400, 20)),
        ("laptop", GREEN, make_box(560, 380, 30)),
        scale=3,
    )
    assert taught_perceiver.hear("is the cup red?").status == "yes"
    assert taught_perceiver.hear("is the cup left of the laptop?").status == "yes"
    reply = taught_perceiver.hear("is the laptop left of the cup?")
    assert reply.status == "no"
    assert reply.score < 0.1


def test_count_description_and_vocabulary_queries(taught_perceiver):
    assert "3 cups" in taught_perceiver.hear("how many cups are there").text
    assert len(taught_perceiver.hear("how many cups are red").matches) == 2
    assert "3 cups and a laptop" in taught_perceiver.hear("what do you see").text
    assert "a laptop" in taught_perceiver.hear("what is this", box=LAPTOP_BOX).text
    assert taught_perceiver.hear("is it green").status == "yes"
    assert "about colour" in taught_perceiver.hear("what is red?").text
    assert "red and green" in taught_perceiver.hear("what words do you know").text
    assert {"red", "left", "cup"} <= set(taught_perceiver.vocabulary())


def test_varied_examples_determine_attribute_domain(perceiver):
    for color, x, y in [(RED, 130, 140), (BLUE, 500, 330), (YELLOW, 320, 150), (GREEN, 200, 330)]:
        process_synthetic_frame(
            perceiver, ("book", color, make_box(x, y, 120)), ("cup", (30, 30, 30), make_box(640 - x, 450, 25))
        )
        perceiver.hear("the book is big")
        perceiver.hear("the cup is dark")
    assert "about size" in perceiver.hear("what is big").text
    assert "about lightness" in perceiver.hear("what is dark").text
    process_synthetic_frame(
        perceiver, ("cup", (200, 60, 200), make_box(400, 250, 110)), ("book", RED, make_box(80, 80, 20))
    )
    assert [perceiver.hear(f"is the {noun} big").status for noun in ("cup", "book")] == ["yes", "no"]


def test_relation_taught_on_both_sides_is_symmetric(perceiver):
    for x in (200, 440):
        process_synthetic_frame(perceiver, ("spoon", BLUE, make_box(x, 240)), LAPTOP)
        perceiver.hear("the spoon is beside the laptop")
    response_map = perceiver.hear("show beside the laptop").response_map
    assert (
        min(response_map[240, 190], response_map[240, 450]) > 0.5 > max(response_map[100, 320], response_map[380, 320])
    )


def test_on_the_left_is_learned_from_position_not_color(perceiver):
    process_synthetic_frame(perceiver, LEFT_RED_CUP)
    perceiver.hear("the cup is on the left")
    process_synthetic_frame(perceiver, ("bowl", BLUE, make_box(150, 220)), RIGHT_RED_CUP)
    assert [perceiver.hear(f"is the {noun} on the left").status for noun in ("bowl", "cup")] == ["yes", "no"]


def test_negative_example_applies_immediately_and_can_be_overridden(taught_perceiver):
    process_synthetic_frame(
        taught_perceiver, ("cup", RED, make_box(100, 100)), ("bowl", (50, 70, 215), make_box(400, 300))
    )
    assert taught_perceiver.hear("is the bowl red").status == "yes"
    assert taught_perceiver.hear("the bowl is not red").status == "learned"
    assert [taught_perceiver.hear(f"is the {noun} red").status for noun in ("cup", "bowl")] == ["yes", "no"]
    taught_perceiver.hear("the bowl is red")
    assert taught_perceiver.hear("is the bowl red").status == "yes"


def test_one_shot_color_is_invariant_to_viewpoint_and_illumination(perceiver):
    perceiver.observe(GARAGE_IMAGE, detections=[("cup", TANK_BOX)])
    perceiver.hear("the cup is zorp")
    detections = [("cup", np.subtract(TANK_BOX, (50, 0, 50, 0))), ("bowl", ENGINE_BOX_IN_RIGHT_IMAGE)]
    for gain in (0.5, 1.25, (0.7, 0.9, 1.05), (1.1, 0.95, 0.8)):
        perceiver.observe((GARAGE_RIGHT_IMAGE * gain).clip(0, 255).astype(np.uint8), detections=detections)
        assert [perceiver.hear(f"is the {noun} zorp").status for noun in ("cup", "bowl")] == ["yes", "no"]


def test_corrections_outweigh_many_earlier_lessons(perceiver):
    for index in range(20):
        box = make_box(100 + 20 * index, 100 + 13 * (index * 7 % 20), 20 + index)
        process_synthetic_frame(perceiver, ("cup", (40, 40, 180 + 2 * index), box))
        perceiver.hear("the cup is zorp")
    for x in (150, 450):
        process_synthetic_frame(perceiver, ("cup", BLUE, make_box(x, 240)))
        assert perceiver.hear("no, the cup is zorp").status == "learned"
    process_synthetic_frame(perceiver, ("cup", (210, 90, 45), make_box(300, 380)), ("bowl", RED, make_box(300, 100)))
    assert [perceiver.hear(f"is the {noun} zorp").status for noun in ("cup", "bowl")] == ["yes", "no"]


def test_relation_is_scale_invariant_and_asymmetric(perceiver):
    for x, y in [(300, 150), (330, 160), (320, 140)]:
        process_synthetic_frame(perceiver, ("cup", RED, make_box(x, y, 25)), LAPTOP)
        perceiver.hear("the cup is zorp of the laptop")
    for scale in (0.3, 2):
        cup_box = make_box(320, round(360 - 90 * scale), round(25 * scale))
        laptop_box = make_box(320, 360, round(50 * scale))
        process_synthetic_frame(perceiver, ("cup", BLUE, cup_box), ("laptop", RED, laptop_box))
        assert perceiver.hear("is the cup zorp of the laptop").status == "yes"
        assert perceiver.hear("is the laptop zorp of the cup").status == "no"


def test_correction_replaces_previous_lesson_in_one_undo_step(taught_perceiver):
    taught_perceiver.hear("this is teal", box=LEFT_BLUE_BOX)
    assert taught_perceiver.hear("no, that's azure").matches[0].box == LEFT_BLUE_BOX
    assert {"teal", "azure"} & set(taught_perceiver.vocabulary()) == {"azure"}
    assert taught_perceiver.hear("undo").status == "forgotten"
    assert {"teal", "azure"} & set(taught_perceiver.vocabulary()) == {"teal"}


@pytest.mark.parametrize(
    ("sentence", "box", "expected_status", "expected_text"),
    [
        ("colourless ideas sleep", None, "not_understood", "try"),
        ("find the cup " * 500, None, "not_understood", "too long"),
        ("\udc80\0", None, "not_understood", "try"),
        ("find the zorp cup", None, "unknown_word", "this is zorp"),
        ("the whisk is teal", None, "unknown_word", "this is a whisk"),
        ("this is not a whisk", LAPTOP_BOX, "unknown_word", "this is a whisk"),
        ("forget whisk", None, "unknown_word", "what words"),
        ("the cup is teal", None, "ambiguous", "say which"),
        ("the laptop is zorp of the cup", None, "ambiguous", "say which"),
        ("the bowl is teal", None, "not_found", "into view"),
        ("the laptop is teal and beside the bowl", None, "not_found", "bowl"),
        ("is the laptop left of the bowl", None, "not_found", "bowl"),
        ("show left of the bowl", None, "not_found", "bowl"),
        ("this is teal", (700, 10, 800, 90), "error", "covers no pixel"),
        ("this is teal", (1, 2, float("nan"), 9), "error", "covers no pixel"),
        ("this is teal", (1, 2, 3), "error", "four numbers"),
    ],
)
def test_invalid_input_returns_specific_status_and_leaves_memory_unchanged(
    taught_perceiver, memory, sentence, box, expected_status, expected_text
):
    initial_bytes = memory.read_bytes()
    reply = taught_perceiver.hear(sentence, box)
    assert (reply.status, reply.sentence) == (expected_status, sentence)
    assert expected_text in reply.text
    assert memory.read_bytes() == initial_bytes


def test_reply_lists_candidates_if_several_or_none_match(taught_perceiver):
    assert len(taught_perceiver.hear("find the red cup").matches) == 2
    reply = taught_perceiver.hear("find the green cup")
    assert (reply.status, [match.label for match in reply.matches]) == ("not_found", ["cup"] * 3)


def test_scene_commands_return_no_image_before_first_frame(perceiver):
    assert {perceiver.hear(sentence).status for sentence in ("this is a whisk", "find the cup")} == {Status.NO_IMAGE}
    assert perceiver.hear("what words do you know").status == "told"
    assert "whisk" not in perceiver.vocabulary()


def test_this_resolves_to_central_object_unless_tied(perceiver):
    process_synthetic_frame(
        perceiver, LEFT_RED_CUP, ("person", BLUE, make_box(320, 240, 200)), ("bowl", YELLOW, make_box(360, 280))
    )
    assert perceiver.hear("this is yellow").matches[0].label == "bowl"
    process_synthetic_frame(perceiver, ("cup", RED, make_box(220, 240)), ("cup", BLUE, make_box(420, 240)))
    assert perceiver.hear("this is teal").status == "ambiguous"


def test_reversed_out_of_bounds_box_is_normalized_and_clipped(taught_perceiver):
    assert taught_perceiver.hear("this is grey", box=(700, 500, 560, 400)).matches[0].box == (560, 400, 640, 480)


def test_continuous_query_is_active_until_stop(taught_perceiver):
    assert taught_perceiver.answer() is None
    taught_perceiver.hear("find the red cup left of the laptop")
    taught_perceiver.hear("what do you see")
    process_synthetic_frame(taught_perceiver, ("cup", RED, make_box(150, 200)), LAPTOP)
    assert taught_perceiver.answer().matches[0].box == make_box(150, 200)
    taught_perceiver.hear("forget red")
    assert taught_perceiver.answer().status == "unknown_word"
    assert taught_perceiver.hear("stop").status == "told"
    assert taught_perceiver.answer() is None


def test_sentence_is_evaluated_on_frame_at_its_stamp(taught_perceiver):
    for frame_index in range(150):
        color = RED if frame_index < 30 else BLUE
        process_synthetic_frame(taught_perceiver, ("cup", color, make_box(320, 240)), stamp=frame_index / 30)
    assert taught_perceiver.hear("is this red", stamp=0.5).status == "yes"
    assert taught_perceiver.hear("is this red").status == "no"
    assert taught_perceiver.hear("is this red", stamp=-60).status == "no_image"


def test_database_write_failure_returns_error_and_adds_no_lesson(taught_perceiver, memory):
    with closing(sqlite3.connect(memory)) as database:
        database.execute("CREATE TRIGGER full BEFORE INSERT ON lessons BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    reply = taught_perceiver.hear("the laptop is teal")
    assert reply.status == "error"
    assert "disk is full" in reply.text
    assert "teal" not in taught_perceiver.vocabulary()
    assert "left of the laptop" in taught_perceiver.hear("undo").text


def test_default_memory_is_in_data_directory_and_shared_between_instances(make_perceiver, tmp_path):
    with make_perceiver(memory=None) as writer, make_perceiver(memory=None) as reader:
        process_synthetic_frame(writer, LEFT_RED_CUP)
        writer.hear("the cup is crimson")
        assert "crimson" in reader.vocabulary()
    assert tmp_path in defaults.get_default_memory_path().parents
    assert defaults.get_default_memory_path().exists()
