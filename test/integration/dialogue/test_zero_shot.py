"""Zero-shot matching of names that have no examples."""

from helpers import ENGINE_BOX, FRONT_WHEEL_BOX, GARAGE_IMAGE, TANK_BOX


def test_zero_shot_match_is_reported_as_guess_and_adds_no_lesson(perceiver, requires_vision_language_model):
    detections = [(None, ENGINE_BOX), (None, FRONT_WHEEL_BOX), (None, TANK_BOX)]
    perceiver.observe(GARAGE_IMAGE, stamp=0, detections=detections)
    reply = perceiver.hear("find the tyre")
    assert (reply.status, reply.matches[0].box) == ("guessed", FRONT_WHEEL_BOX)
    assert "guess" in reply.text
    assert "tyre" not in perceiver.vocabulary()
    perceiver.observe(GARAGE_IMAGE, stamp=0.1, detections=detections)
    assert perceiver.answer().matches[0].box == FRONT_WHEEL_BOX
    perceiver.observe(GARAGE_IMAGE, stamp=0.2, detections=detections[:1])
    assert perceiver.answer().status == "unknown_word"

    perceiver.observe(GARAGE_IMAGE, detections=detections)
    statuses = {perceiver.hear(f"find {phrase}").status for phrase in ("the stapler", "the zorp", "Rex")}
    assert statuses == {"unknown_word"}
    # The possessive is ignored until a lesson uses one with the same noun.
    assert perceiver.hear("find my tyre").status == "guessed"
    perceiver.hear("this is your tyre", TANK_BOX)
    assert perceiver.hear("find my tyre").status == "unknown_word"
    perceiver.hear("undo")
    perceiver.hear("this is a tyre", FRONT_WHEEL_BOX)
    perceiver.hear("forget tyre")
    assert {perceiver.hear(f"find the {noun}").status for noun in ("tyre", "tyres")} == {"unknown_word"}
