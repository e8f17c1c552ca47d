"""A lesson is embedded, then committed, then published."""

from contextlib import closing

import pytest
from fake_camera import CUP_BOX, FakeCamera

from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import SentenceCommand
from ctx_perception.errors import PerceptionError
from ctx_perception.storage.lesson_store import LessonStore


@pytest.fixture
def store(memory):
    with closing(LessonStore(memory)) as instance:
        yield instance


def connect_camera(store, camera):
    application = Application(store, {"": camera.ports})
    return lambda sentence, box=None: application.execute_sentence(SentenceCommand(sentence, box))


def fail_on(expected_method_name):
    def raise_error(method_name):
        if method_name == expected_method_name:
            raise PerceptionError("scene_node does not answer")

    return raise_error


def list_committed_words(memory):
    with closing(LessonStore(memory, read_only=True)) as reader:
        return [lesson.word for lesson in reader.load_active_lessons()]


def test_camera_is_called_before_and_after_the_commit_but_never_inside_the_transaction(store, memory):
    camera, calls = FakeCamera(), []
    hear = connect_camera(store, camera)
    camera.on_call = lambda method_name: calls.append((method_name, store.in_transaction, list_committed_words(memory)))
    assert hear("this is a wug", CUP_BOX).status == "learned"
    assert calls == [("embed_box", False, []), ("set_support_set", False, ["wug"])]


def test_restored_lesson_is_embedded_for_another_encoder_outside_the_transaction(store):
    hear = connect_camera(store, FakeCamera("first-1"))
    hear("this is a wug", CUP_BOX)
    hear("forget wug")
    camera, calls = FakeCamera("second-1"), []
    hear = connect_camera(store, camera)
    camera.on_call = lambda method_name: calls.append((method_name, store.in_transaction))
    assert hear("undo").status == "forgotten"
    assert calls == [("embed_box", False), ("set_support_set", False)]
    assert [example.appearance.encoder for example in camera.support_set.examples] == ["second-1"]


def test_failed_embedding_stores_nothing(store, memory):
    camera = FakeCamera()
    hear = connect_camera(store, camera)
    camera.on_call = fail_on("embed_box")
    assert hear("this is a wug", CUP_BOX).status == "error"
    assert list_committed_words(memory) == []


def test_failed_publication_keeps_the_lesson_and_no_question_is_answered_until_it_succeeds(store, memory):
    camera = FakeCamera()
    hear = connect_camera(store, camera)
    camera.on_call = fail_on("set_support_set")
    assert hear("this is a wug", CUP_BOX).status == "learned"
    assert list_committed_words(memory) == ["wug"]
    assert hear("find the cup").status == "error"
    camera.on_call = lambda method_name: None
    assert hear("find the cup").status == "found"
    assert [example.name for example in camera.support_set.examples] == ["wug"]


def test_lesson_that_the_camera_cannot_take_can_be_undone(store, memory):
    camera = FakeCamera()
    hear = connect_camera(store, camera)
    camera.on_call = fail_on("set_support_set")
    hear("this is a wug", CUP_BOX)
    assert hear("undo").status == "forgotten"
    assert list_committed_words(memory) == []
