"""Memory files of every schema version remain usable. `memory_files` describes the samples' contents."""

import json
import shutil
from contextlib import closing

import pytest
from helpers import (
    BLUE,
    ENGINE_BOX_IN_RIGHT_IMAGE,
    GARAGE_RIGHT_IMAGE,
    RED,
    compute_iou,
    make_box,
    process_synthetic_frame,
    require_shared_path,
)
from memory_files import get_sample_path

from ctx_perception.common.images import read_image
from ctx_perception.storage.lesson_store import LessonStore
from ctx_perception.storage.schema import SCHEMA_VERSION

TEAL = (134, 131, 5)
CUP_ABOVE_LAPTOP = (("cup", BLUE, make_box(120, 150)), ("laptop", RED, make_box(120, 300, 50)))


@pytest.mark.parametrize("read_only", [False, True])
def test_format_1_keeps_lessons_and_undo_history(memory, make_perceiver, read_only):
    sample_path = get_sample_path(1)
    shutil.copy(sample_path, memory)
    for _ in range(2):
        with make_perceiver(read_only=read_only, starter=False) as perceiver:
            perceiver.observe(GARAGE_RIGHT_IMAGE)
            assert compute_iou(perceiver.hear("find the engine").matches[0].box, ENGINE_BOX_IN_RIGHT_IMAGE) > 0.6
            assert perceiver.hear("show me red").status == "told"
            assert perceiver.hear("find the wheel").status == "unknown_word"
    assert (memory.read_bytes() == sample_path.read_bytes()) == read_only
    with make_perceiver() as perceiver:
        perceiver.observe(GARAGE_RIGHT_IMAGE)
        perceiver.hear("undo")
        assert perceiver.hear("is there a wheel").status == "yes"


@pytest.mark.parametrize("read_only", [False, True])
def test_format_2_keeps_attributes_and_relations(memory, make_perceiver, read_only):
    sample_path = get_sample_path(2)
    shutil.copy(sample_path, memory)
    with make_perceiver(read_only=read_only, starter=False) as perceiver:
        process_synthetic_frame(perceiver, *CUP_ABOVE_LAPTOP, ("bowl", RED, make_box(520, 400)))
        for predicate in ("zorp", "wug of the laptop", "on the left"):
            assert [perceiver.hear(f"is the {noun} {predicate}").status for noun in ("cup", "bowl")] == ["yes", "no"]
    assert (memory.read_bytes() == sample_path.read_bytes()) == read_only


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("schema_version", [3, 4])
def test_formats_3_and_4_keep_lessons_images_and_undo_history(memory, make_perceiver, schema_version, read_only):
    sample_path = get_sample_path(schema_version)
    shutil.copy(sample_path, memory)
    with closing(LessonStore(memory, read_only)) as store:
        lessons_with_image = [lesson for lesson in store.load_active_lessons() if store.load_image_jpeg(lesson.id)]
        assert sorted((lesson.word, bool(lesson.gathered_for)) for lesson in lessons_with_image) == [
            ("engine", False),
            ("engine", True),
            *((word, False) for word in ("teal", "teal", "wug", "zorp", "zorp")),
        ]
        assert store.count_inactive_lessons() == 2
        assert sum(bool(lesson.appearance) for lesson in store.load_active_lessons("light-1")) == 2

    with make_perceiver(read_only=read_only, preset="light") as perceiver:
        perceiver.observe(GARAGE_RIGHT_IMAGE, detections=[(None, ENGINE_BOX_IN_RIGHT_IMAGE)])
        assert perceiver.hear("find the engine").status == "found"
        process_synthetic_frame(perceiver, *CUP_ABOVE_LAPTOP, ("bowl", TEAL, make_box(520, 400)))
        for question, expected_status in [
            ("is the cup zorp", "yes"),
            ("is the cup wug of the laptop", "yes"),
            ("is the bowl teal", "yes"),
            ("is the laptop zorp", "no"),
            ("is the cup pink", "unknown_word"),
        ]:
            assert perceiver.hear(question).status == expected_status, question
        assert (memory.read_bytes() == sample_path.read_bytes()) == (read_only or schema_version == SCHEMA_VERSION)
        assert ("dax" in perceiver.hear("undo").text) == (not read_only)
        assert ("dax" in perceiver.vocabulary()) == (not read_only)


def test_released_memory_gives_the_answers_of_its_release(memory, make_perceiver, requires_vision_language_model):
    release = json.loads(require_shared_path("cases/released_format4.json").read_text())
    shutil.copyfile(require_shared_path("cases/released_format4.db"), memory)
    with closing(LessonStore(memory, read_only=True)) as store:
        lessons = store.load_active_lessons()
        assert sorted({lesson.word for lesson in lessons}) == release["words_in_force"]
        assert all(store.load_image_jpeg(lesson.id) for lesson in lessons)
    assert release["answers"]
    with make_perceiver() as perceiver:
        for expected in release["answers"]:
            perceiver.observe(read_image(require_shared_path(f"data/coco_scenes/images/{expected['photo']}")))
            reply = perceiver.hear(expected["sentence"])
            assert reply.status == expected["status"]
            for match, expected_box in zip(reply.matches, expected["boxes"], strict=True):
                assert compute_iou(match.box, expected_box) > 0.9
        assert perceiver.hear("undo").status == "forgotten"
        assert "urn" in perceiver.vocabulary()
