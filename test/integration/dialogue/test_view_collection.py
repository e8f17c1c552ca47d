"""Collection of additional views of an object after a lesson."""

import threading

import cv2
from helpers import ENGINE_BOX, GARAGE_IMAGE


def teach_rotating_engine(perceiver, rotation_deg):
    """Teach the engine, rotate the image by `rotation_deg` over 60 frames, and return the word's description."""
    perceiver.observe(GARAGE_IMAGE, 0, [(None, ENGINE_BOX)])
    perceiver.hear("this is an engine", ENGINE_BOX)
    for frame_index in range(1, 60):
        rotation = cv2.getRotationMatrix2D((409, 323), rotation_deg * frame_index / 60, 1)
        perceiver.observe(cv2.warpAffine(GARAGE_IMAGE, rotation, (741, 500)), frame_index / 10, [(None, ENGINE_BOX)])
        for thread in threading.enumerate():
            if thread.name.startswith("view_collection"):
                thread.join()
    return perceiver.vocabulary()["engine"]


def test_collected_views_persist_and_undo_removes_them(make_perceiver):
    with make_perceiver() as perceiver:
        description = teach_rotating_engine(perceiver, 70)
    assert "1 example and" in description
    with make_perceiver() as perceiver:
        assert perceiver.vocabulary()["engine"] == description
        perceiver.hear("undo")
        assert "engine" not in perceiver.vocabulary()


def test_correction_removes_collected_views(perceiver):
    assert "further view" in teach_rotating_engine(perceiver, 70)
    assert perceiver.hear("no, that's a motor").status == "learned"
    assert "engine" not in perceiver.vocabulary()


def test_static_object_adds_no_views(perceiver):
    assert "further" not in teach_rotating_engine(perceiver, 0)
