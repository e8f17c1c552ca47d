"""Replies to "why" questions about a classification."""

from helpers import ENGINE_BOX, FRONT_WHEEL_BOX, GARAGE_IMAGE, REAR_WHEEL_BOX, TANK_BOX


def test_explanation_names_highest_weighted_context_object(perceiver):
    context_detections = [("knife", TANK_BOX), ("giraffe", REAR_WHEEL_BOX)]
    perceiver.observe(GARAGE_IMAGE, detections=context_detections[:1])
    perceiver.hear("this is a whisk", ENGINE_BOX)
    perceiver.observe(GARAGE_IMAGE, detections=[(None, ENGINE_BOX), *context_detections])
    for sentence in ("Why is this a whisk?", "why do you think it's a whisk"):
        reply = perceiver.hear(sentence)
        assert reply.status == "told"
        assert "the knife counted most" in reply.text
        assert [match.label for match in reply.matches] == ["whisk", "knife"]
        perceiver.hear("find the whisk")
    assert "do not take it for a whisk" in perceiver.hear("why is this a whisk", FRONT_WHEEL_BOX).text
    assert "My detector" in perceiver.hear("why is this a knife", TANK_BOX).text
    assert perceiver.hear("why is this a zorp").status == "unknown_word"
