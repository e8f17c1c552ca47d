"""Resolution of "this" by saliency, when a sentence has no box."""

import numpy as np
from helpers import BLUE, GREEN, RED, compute_iou, make_box, process_synthetic_frame

CUP_BOX, BOWL_BOX = make_box(290, 240), make_box(520, 200)
CUP, BOWL, PERSON = ("cup", RED, CUP_BOX), ("bowl", BLUE, BOWL_BOX), ("person", GREEN, (430, 40, 630, 480))


def teach_salient_object(perceiver):
    reply = perceiver.hear("this is a widget")
    assert reply.status == "learned"
    return reply


def test_this_resolves_to_central_object(perceiver):
    process_synthetic_frame(perceiver, CUP, BOWL)
    assert teach_salient_object(perceiver).matches[0].box == CUP_BOX


def test_this_resolves_to_object_held_by_person(perceiver):
    process_synthetic_frame(perceiver, CUP, PERSON, BOWL)
    reply = teach_salient_object(perceiver)
    assert reply.matches[0].box == BOWL_BOX
    assert "held up" in reply.text


def test_this_resolves_to_object_nearest_to_camera(perceiver):
    scene = process_synthetic_frame(perceiver, CUP, BOWL)
    depth = np.full((480, 640), 2.0, np.float32)
    depth[165:235, 485:555] = 0.5
    detections = [(detection.label, detection.box) for detection in scene.objects]
    perceiver.observe(scene.image, None, detections, depth, [[500, 0, 320], [0, 500, 240], [0, 0, 1]])
    assert teach_salient_object(perceiver).matches[0].box == BOWL_BOX


def test_this_resolves_to_newly_appeared_region_without_detection(perceiver):
    process_synthetic_frame(perceiver, CUP, ("bowl", BLUE, make_box(100, 100)), stamp=0)
    image = process_synthetic_frame(perceiver, CUP, stamp=1).image.copy()
    image[165:235, 485:555] = GREEN
    perceiver.observe(image, 2, [("cup", CUP_BOX)])
    reply = teach_salient_object(perceiver)
    assert compute_iou(reply.matches[0].box, BOWL_BOX) > 0.6
    assert "just appeared" in reply.text


def test_equally_salient_objects_are_ambiguous(perceiver):
    process_synthetic_frame(perceiver, ("cup", RED, make_box(200, 240)), ("bowl", BLUE, make_box(445, 240)))
    reply = perceiver.hear("this is a widget")
    assert (reply.status, len(reply.matches)) == ("ambiguous", 2)
    assert "widget" not in perceiver.vocabulary()
