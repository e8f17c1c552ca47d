"""The command queue, per-client state, continuous queries and events."""

import threading
from contextlib import closing, nullcontext

import pytest
from fake_camera import BOWL_BOX, CUP_BOX, FakeCamera

from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import ClickCommand, CommandQueue, CommandRejectedError, SentenceCommand
from ctx_perception.application.config import APPLICATION_CONFIG
from ctx_perception.application.events import QueryUpdated, ReplyReady, VocabularyChanged
from ctx_perception.application.worker import ApplicationWorker
from ctx_perception.storage.lesson_store import LessonStore


@pytest.fixture
def camera():
    return FakeCamera()


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def application(camera, clock):
    with closing(LessonStore(":memory:")) as store:
        yield Application(store, {"": camera.ports}, commands=CommandQueue(3), clock=lambda: clock[0])


def execute_sentence(application, sentence, client_id="", **fields):
    return application.execute_sentence(SentenceCommand(sentence, client_id=client_id, **fields))


def record_events(application, event_type):
    events = []
    application.events.add_handler(event_type, events.append)
    return events


def test_commands_run_in_order_and_a_canceled_command_never_runs(application):
    replies = record_events(application, ReplyReady)
    commands = [SentenceCommand(f"this is {word}", CUP_BOX) for word in ("zorp", "blick", "fep", "wug")]
    for command in commands:
        application.commands.submit_command(command)
    assert commands[1].future.cancel()
    application.process_commands()
    assert [event.reply.sentence for event in replies] == ["this is zorp", "this is fep"]
    assert application.taught_words == ["zorp", "fep"]
    with pytest.raises(CommandRejectedError, match="Too many"):
        commands[3].future.result(0)


def test_each_client_has_its_own_pronoun_click_and_query(application):
    execute_sentence(application, "find the cup", "arm")
    execute_sentence(application, "find the bowl", "person")
    assert execute_sentence(application, "is it a cup", "arm").status == "yes"
    assert execute_sentence(application, "is it a cup", "person").status == "no"
    assert execute_sentence(application, "is it a cup", "newcomer").status == "not_found"

    assert application.execute_click(ClickCommand(lambda: ((120, 60), ""), client_id="person")) == BOWL_BOX
    scene = application.cameras.get_scenes()[""]
    assert [application.locate_click(scene, client_id=name) for name in ("person", "arm")] == [BOWL_BOX, None]

    execute_sentence(application, "stop", "person")
    assert application.get_query_id("person") is None
    assert application.evaluate_query(application.get_query_id("arm")).matches[0].box == CUP_BOX


def test_query_is_canceled_by_id_and_an_old_id_does_not_cancel_its_successor(application):
    execute_sentence(application, "find the cup")
    first_id = application.get_query_id()
    execute_sentence(application, "find the bowl")
    second_id, updates = application.get_query_id(), record_events(application, QueryUpdated)
    application.cancel_query(first_id)
    assert application.evaluate_query(first_id) is None
    assert application.evaluate_query(second_id).status == "found"
    application.cancel_query(second_id)
    assert updates == [QueryUpdated("", second_id, None)]
    assert application.evaluate_query(second_id) is None


def test_target_is_emitted_before_the_reply_and_never_from_a_past_frame(application):
    command, updates = SentenceCommand("find the cup"), []
    application.events.add_handler(QueryUpdated, lambda event: updates.append((event.reply, command.future.done())))
    reply = application.execute_sentence(command)
    assert updates == [(reply, False)]
    assert execute_sentence(application, "find the bowl", stamp=1.0).status == "found"
    assert [update[0] for update in updates] == [reply, None]


def test_changed_answer_is_announced_once_after_the_debounce_duration(application, camera, clock):
    execute_sentence(application, "find the cup")
    updates, camera.objects = record_events(application, QueryUpdated), camera.objects[1:]
    for clock[0] in (0.1, 0.5, 1.2, 1.3):
        application.process_scenes()
    assert {event.reply.status for event in updates} == {"not_found"}
    assert [event.should_announce for event in updates] == [False, False, True, False]


def test_vocabulary_event_follows_a_lesson_but_not_a_question(application):
    changes = record_events(application, VocabularyChanged)
    for sentence in ("find the cup", "what do you see", "the cup is zorp", "is the bowl zorp", "undo"):
        execute_sentence(application, sentence)
    assert [event.taught_words for event in changes] == [[], ["zorp"], []]


def test_least_recently_active_client_is_evicted_but_never_the_default(application):
    for client_id in ("", "idle", "active"):
        execute_sentence(application, "find the cup", client_id)
    idle_query_id, updates = application.get_query_id("idle"), record_events(application, QueryUpdated)
    for index in range(2 * APPLICATION_CONFIG.max_client_count):
        for client_id in (f"client {index}", "active"):
            execute_sentence(application, "undo", client_id)
    assert updates == [QueryUpdated("idle", idle_query_id, None)]
    assert [application.get_query_id(name) is not None for name in ("", "idle", "active")] == [True, False, True]


def test_worker_fails_the_command_whose_handler_raises_and_continues(application):
    class Supervisor:
        def track_task(self, task_name):
            return nullcontext()

        def record_success(self, task_name):
            pass

        def record_failure(self, task_name, error):
            return f"could not {task_name}: {error}"

    failure_event = threading.Event()
    commands = [ClickCommand(lambda: 1 / 0), SentenceCommand("find the cup")]
    with closing(ApplicationWorker(application, Supervisor(), lambda: True, failure_event.set)):
        for command in commands:
            application.commands.submit_command(command)
        assert commands[1].future.result(10).status == "found"
    assert failure_event.is_set()
    with pytest.raises(CommandRejectedError, match="division by zero"):
        commands[0].future.result(0)
