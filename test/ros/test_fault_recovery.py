"""Tests that the nodes report model errors, dead threads, overload and malformed input, and recover or restart."""

import array
import math
from collections import Counter
from pathlib import Path

import ctx_perception.msg as msg
import ctx_perception.srv as srv
import pytest
from helpers import ENGINE_BOX, GARAGE_IMAGE
from node_harness import NodeHarness
from std_msgs.msg import Float32MultiArray, String
from synthetic_speech import synthesize_speech

from ctx_perception.application.config import APPLICATION_CONFIG
from ctx_perception.ros.runtime.environment import RESTART_EXIT_CODE
from ctx_perception.ros.runtime.qos import QOS_DEPTH_100, QOS_DEPTH_2000, QOS_LATCHED

ERROR_LEVEL = 2
CAUSE = "RuntimeError: CUDA error: an illegal memory access was encountered"


class FaultInjectionHarness(NodeHarness):
    """Runs the nodes through faulty_node.py."""

    def ensure_node(self, node_name, **parameters):
        """Start the node unless it is running. Its exit does not abort the harness's waits."""
        if node_name not in self.processes:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("FAULT_DIRECTORY", str(self.directory))
                patch.setenv("NODE", node_name)
                self.launch_node(node_name, program=Path(__file__).with_name("faulty_node.py"), **parameters)
        self.client.monitored_processes = []

    def inject_fault(self, component, mode):
        (self.directory / component).write_text(mode)

    def wait_for_error(self, node_name, cause):
        return self.wait_for_diagnostics(
            node_name, lambda report: report["level"] == ERROR_LEVEL and cause in report["message"]
        )

    def wait_for_restart_exit(self, node_name, component):
        assert self.processes[node_name].process.wait(60) == RESTART_EXIT_CODE
        del self.processes[node_name]
        (self.directory / component).unlink()


@pytest.fixture(scope="module")
def shared_harness(tmp_path_factory, detector):
    harness = FaultInjectionHarness(tmp_path_factory.mktemp("fault_recovery"), detector, "light")
    harness.start_camera([GARAGE_IMAGE], rate_hz=5)
    yield harness
    harness.close()
    for log_path in harness.directory.glob("*.log"):
        print(log_path.read_text()[-20000:])


@pytest.fixture
def harness(shared_harness):
    for node_name in ("scene_node", "grounding_node"):
        shared_harness.ensure_node(node_name)
    shared_harness.wait_until_ready()
    return shared_harness


def test_transient_model_error_is_reported_and_next_attempt_succeeds(harness):
    harness.inject_fault("encoder", "once")
    reply = harness.client.hear("this is an engine", ENGINE_BOX)
    assert (reply.status, CAUSE in reply.text) == ("error", True)
    harness.wait_for_error("scene_node", f"could not embed a box: {CAUSE}")
    assert harness.client.hear("what is an engine").status == "unknown_word"
    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "learned"

    harness.inject_fault("detector", "once")
    harness.wait_for_error("scene_node", f"could not process a frame: {CAUSE}")
    harness.wait_for_reply("find the engine", lambda reply: reply.status == "found")


def test_oversized_and_malformed_messages_are_rejected(harness):
    invalid_scene = msg.Scene(image=harness.client.latest_scene.image, objects=[msg.SceneObject(box=[math.nan] * 4)])
    for message_type, topic, message, node_name, expected_error in [
        (msg.Scene, "scene", invalid_scene, "grounding_node", "could not read a scene: (nan"),
        (
            msg.TaughtObjects,
            "taught_objects",
            msg.TaughtObjects(examples=[msg.Example()]),
            "scene_node",
            "could not read the support set",
        ),
    ]:
        publisher = harness.node.create_publisher(message_type, topic, QOS_LATCHED)
        harness.wait_until(publisher.get_subscription_count, node_name)
        publish_timer = harness.node.create_timer(
            0.2, lambda publisher=publisher, message=message: publisher.publish(message)
        )
        harness.wait_for_error(node_name, expected_error)
        publish_timer.cancel()
        harness.node.destroy_publisher(publisher)
    harness.wait_until(lambda: harness.client.latest_scene.encoder, "a valid scene")
    for sentence, box, camera, expected_status in [
        ("cup " * 10**6, None, "", "not_understood"),
        ("this is a wheel", range(10**5), "", "error"),
        ("this is a wheel", ENGINE_BOX, "x" * 10**6, "error"),
    ]:
        reply = harness.client.hear(sentence, box, camera)
        assert (reply.status, len(reply.sentence + reply.text) < 10**4) == (expected_status, True)
    assert harness.client.hear("find the biggest motorcycle").status == "found"


def test_burst_gets_one_reply_per_sentence_and_queue_recovers(harness):
    replies, say_messages = (
        harness.record_topic(msg.Reply, "reply", QOS_DEPTH_2000),
        harness.record_topic(String, "say", QOS_DEPTH_2000),
    )
    voice_publisher = harness.node.create_publisher(String, "voice", QOS_DEPTH_2000)
    hear_client = harness.node.create_client(srv.Hear, "hear", qos_profile=QOS_DEPTH_2000)
    harness.wait_until(lambda: voice_publisher.get_subscription_count() and hear_client.service_is_ready(), "discovery")
    harness.wait_until(lambda: harness.client.hear("stop") and replies and say_messages, "discovery")
    sentences = [f"is the biggest motorcycle red{'?' * (index % 7)}" for index in range(1300)]
    futures = [hear_client.call_async(srv.Hear.Request(sentence=sentence)) for sentence in sentences[:300]]
    for sentence in sentences[300:]:
        voice_publisher.publish(String(data=sentence))

    def get_burst_replies():
        return [reply for reply in replies if reply.sentence != "stop"]

    harness.wait_until(
        lambda: len(replies) >= len(sentences) <= len(get_burst_replies()), "a reply to each sentence", 90
    )
    harness.wait_until(lambda: all(future.done() for future in futures), "a response to each call", 30)
    assert Counter(reply.sentence for reply in get_burst_replies()) == Counter(sentences)
    rejections = [reply.text for reply in get_burst_replies() if reply.status == "error"]
    assert set(rejections) == {"Too many sentences are waiting; say it again."}
    queue_size = APPLICATION_CONFIG.max_queued_commands
    assert queue_size < len(rejections) <= len(sentences) - queue_size
    assert 0 < sum(message.data == rejections[0] for message in say_messages) < 20
    assert harness.client.hear("find the biggest motorcycle").status == "found"


def test_persistent_error_gives_error_replies_until_scene_node_restarts(harness):
    harness.inject_fault("detector", "always")
    harness.wait_for_reply("find the biggest motorcycle", lambda reply: reply.status == "error" and CAUSE in reply.text)
    harness.wait_for_error("scene_node", "exiting for a restart")
    harness.wait_for_error("grounding_node", CAUSE)
    harness.wait_for_restart_exit("scene_node", "detector")
    assert harness.client.hear("find the biggest motorcycle").status == "error"
    harness.ensure_node("scene_node")
    harness.wait_for_reply("find the biggest motorcycle", lambda reply: reply.status == "found", 120)


def test_dead_dialogue_thread_rejects_pending_sentences_and_requests_restart(harness):
    harness.inject_fault("dialogue", "die")
    replies = harness.publish_sentences("find the motorcycle", "find the cup")
    assert all(reply.status == "error" and "the dialogue thread has died" in reply.text for reply in replies)
    harness.wait_for_restart_exit("grounding_node", "dialogue")


def test_hung_background_search_is_reported_and_requests_restart(harness):
    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "learned"
    harness.inject_fault("search", "hang")
    harness.camera.frames = [GARAGE_IMAGE, GARAGE_IMAGE[::-1].copy()]
    harness.wait_for_error("scene_node", "trying to search in the background")
    harness.wait_for_restart_exit("scene_node", "search")
    harness.camera.frames = [GARAGE_IMAGE]
    harness.wait_for_error("grounding_node", "no scenes")


def test_speech_node_reports_transcription_error_and_processes_next_utterance(shared_harness):
    harness = shared_harness
    audio_publisher, utterances = (
        harness.node.create_publisher(Float32MultiArray, "audio", QOS_DEPTH_100),
        harness.record_topic(msg.Utterance, "utterance"),
    )
    harness.ensure_node("speech_node", microphone="none")
    harness.wait_until(audio_publisher.get_subscription_count, "speech_node")
    harness.inject_fault("whisper", "once")
    first_audio, second_audio = (
        array.array("f", synthesize_speech(f"Robot, {text}", 1.0)) for text in ("find the cup.", "what do you see?")
    )
    audio_publisher.publish(Float32MultiArray(data=first_audio))
    harness.wait_for_error("speech_node", f"could not transcribe: {CAUSE}")
    audio_publisher.publish(Float32MultiArray(data=second_audio))
    harness.wait_until(lambda: utterances, "an utterance", 60)
    assert [utterance.data for utterance in utterances] == ["What do you see?"]
