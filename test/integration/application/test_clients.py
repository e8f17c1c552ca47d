"""Several clients of one Perceiver."""

from helpers import COFFEE_IMAGE


def test_each_client_of_a_perceiver_has_its_own_query_and_click(perceiver):
    cup_box = next(detection.box for detection in perceiver.observe(COFFEE_IMAGE).objects if detection.label == "cup")
    perceiver.hear("find the cup", client_id="arm")
    perceiver.hear("find the dog")
    assert (perceiver.answer("arm").matches[0].box, perceiver.answer().status) == (cup_box, "not_found")
    assert perceiver.answer("newcomer") is None
    clicked_box = perceiver.point(290, 150, client_id="arm")
    assert (perceiver.pointed_box("arm"), perceiver.pointed_box()) == (clicked_box, None)
