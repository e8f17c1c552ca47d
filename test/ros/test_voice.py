"""Tests of speech_node, with audio from a topic and from a sound server's devices."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import ctx_perception.msg as msg
import numpy as np
import pytest
from audio_common_msgs import msg as audio_common
from helpers import COFFEE_IMAGE, GARAGE_IMAGE
from std_msgs.msg import Int16MultiArray, String, UInt8MultiArray
from synthetic_speech import MALE_VOICE, synthesize_speech

from ctx_perception.ros.conversions.audio import AudioDecoder
from ctx_perception.ros.runtime.qos import QOS_DEPTH_100, QOS_LATCHED
from ctx_perception.sensors import image_decoding


def to_int16_samples(samples):
    return (samples * 32767).astype("<i2")


def publish_audio(publisher, samples, sample_rate_hz, create_message):
    start_time_s, block_size = time.monotonic(), sample_rate_hz // 20
    for start in range(0, len(samples), block_size):
        time.sleep(max(start_time_s + (start + block_size) / sample_rate_hz - time.monotonic(), 0))
        publisher.publish(create_message(to_int16_samples(samples[start : start + block_size])))


def test_decoder_reassembles_samples_split_across_messages():
    samples, decoder = synthesize_speech("Hello."), AudioDecoder()
    data = to_int16_samples(samples).tobytes()
    blocks = [UInt8MultiArray(data=list(data[start : start + 333])) for start in range(0, len(data), 333)]
    messages = (SimpleNamespace(audio=block) if index % 2 else block for index, block in enumerate(blocks))
    np.testing.assert_allclose(np.concatenate([decoder(message, 16000, 1) for message in messages]), samples, atol=1e-3)


def test_spoken_lesson_uses_frame_at_start_of_utterance(harness):
    audio_publisher = harness.node.create_publisher(Int16MultiArray, "audio", QOS_DEPTH_100)
    utterances, words_messages = (
        harness.record_topic(msg.Utterance, "utterance"),
        harness.record_topic(msg.Words, "words", QOS_LATCHED),
    )
    harness.start_camera([COFFEE_IMAGE], rate_hz=10)
    harness.start_nodes()
    harness.launch_node("speech_node", microphone="none", sample_rate=44100, channels=2)
    harness.wait_until_ready()
    harness.wait_until(audio_publisher.get_subscription_count, "speech_node")

    def publish_speech(*parts):
        publish_audio(
            audio_publisher,
            synthesize_speech(*parts, rate=44100),
            44100,
            lambda block: Int16MultiArray(data=block.repeat(2).tolist()),
        )

    synthesize_speech(lesson := "Robot, this is a chalice.")  # Fills the cache, so that playback starts at once.
    publish_speech("The cup is filthy.", 1.0)
    start_time_s = time.time()
    frame_switch_timer = harness.node.create_timer(1.0, lambda: setattr(harness.camera, "frames", [GARAGE_IMAGE]))
    publish_speech(lesson)  # No trailing silence, as with a push-to-talk key.
    frame_switch_timer.cancel()
    harness.wait_until(lambda: harness.replies[-1].status == "learned", "the lesson", 30)
    assert [utterance.data for utterance in utterances] == ["This is a chalice."]
    assert image_decoding.get_stamp_seconds(utterances[0].header) == pytest.approx(start_time_s, abs=0.4)
    assert (harness.replies[-1].response_map.width, harness.client.latest_scene.image.width) == (600, 741)
    harness.wait_until(lambda: words_messages[-1].taught == ["chalice"], "the new word")
    report = harness.wait_for_diagnostics("speech_node", lambda values: values["sentences"] == "1")
    assert (report["sentences not for the robot"], report["blocks dropped"]) == ("1", "0")


def test_answer_needs_no_wake_word_and_stamped_audio_sets_sample_rate(harness):
    if not (AudioStamped := getattr(audio_common, "AudioStamped", None)):
        pytest.skip("the installed audio_common_msgs is the other package of that name")
    audio_publisher, say_publisher = (
        harness.node.create_publisher(AudioStamped, "audio", QOS_DEPTH_100),
        harness.node.create_publisher(String, "say", QOS_DEPTH_100),
    )
    utterances = harness.record_topic(msg.Utterance, "utterance")
    harness.launch_node("speech_node", microphone="none")
    harness.wait_until(
        lambda: audio_publisher.get_subscription_count() and say_publisher.get_subscription_count(), "speech_node"
    )

    def create_stamped_message(block):
        message = AudioStamped()
        message.audio.audio_data.int16_data = block.tolist()
        message.audio.info.rate, message.audio.info.channels = 48000, 1
        return message

    publish_audio(
        audio_publisher,
        synthesize_speech("The green one.", 2.0, voice=MALE_VOICE, rate=48000),
        48000,
        create_stamped_message,
    )
    say_publisher.publish(String(data="I see 2 cups that fit; can you say which?"))
    publish_audio(
        audio_publisher,
        synthesize_speech("This is a disgrace.", 1.0, "The red one.", 1.0, voice=MALE_VOICE, rate=48000),
        48000,
        create_stamped_message,
    )
    harness.wait_until(lambda: utterances, "the answer", 30)
    assert [utterance.data for utterance in utterances] == ["The red one."]


@contextmanager
def run_sound_server(socket_path):
    """Run a private PulseAudio server whose output is looped back to its input."""
    if not shutil.which("pulseaudio"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs pulseaudio, libasound2-plugins and libportaudio2")
    modules = [f"module-native-protocol-unix socket={socket_path} auth-anonymous=1", "module-null-sink rate=48000"]
    command = [
        "pulseaudio",
        "-n",
        "--exit-idle-time=-1",
        "--use-pid-file=no",
        *(f"--load={module}" for module in modules),
    ]
    with subprocess.Popen(command, env={"PATH": os.environ["PATH"], "HOME": str(socket_path.parent)}) as server:
        while not socket_path.exists() and server.poll() is None:
            time.sleep(0.05)
        try:
            yield
        finally:
            server.terminate()


@pytest.fixture
def pulse_options(tmp_path, monkeypatch):
    """Runs a loopback sound server, and provides the format options for parec and pacat."""
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path / 'pulse'}")
    with run_sound_server(tmp_path / "pulse"):
        yield ["--raw", "--format=s16le", "--rate=16000", "--channels=1", "--latency-msec=50"]


def test_microphone_is_reopened_after_reconnecting_as_another_device(harness, tmp_path, monkeypatch):
    """Each ALSA device exists only while its sound server runs, as a USB card does while it is plugged in."""
    devices = (f'pcm.usb{index} {{ type pulse server "unix:{tmp_path}/usb{index}" }}' for index in (1, 2))
    (tmp_path / "asound.conf").write_text("\n".join(devices))
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "asound.conf"))

    def wait_for_audio(name):
        def has_audio(report):
            return report.get("source") == f"the microphone {name}" and float(report["block rate (Hz)"]) > 5

        harness.wait_for_diagnostics("speech_node", has_audio, 120)

    with run_sound_server(tmp_path / "usb1"):
        harness.launch_node("speech_node", microphone="usb")
        wait_for_audio("usb1")
    harness.wait_for_diagnostics("speech_node", lambda report: "no audio received" in report["message"])
    with run_sound_server(tmp_path / "usb2"):
        wait_for_audio("usb2")
    assert harness.stop_nodes() == [0]
    assert (tmp_path / "speech_node.log").stat().st_size < 10**5


def test_microphone_input_is_muted_only_during_playback(pulse_options, harness, tmp_path):
    utterances, say_publisher = (
        harness.record_topic(msg.Utterance, "utterance"),
        harness.node.create_publisher(String, "say", QOS_DEPTH_100),
    )
    harness.launch_node("speech_node", microphone="pulse", speaker="pulse", speak=True)
    harness.wait_for_diagnostics("speech_node", lambda report: float(report.get("block rate (Hz)", 0)) > 5, 120)
    harness.wait_until(say_publisher.get_subscription_count, "speech_node")

    with (tmp_path / "playback.raw").open("wb") as file:
        recorder = subprocess.Popen(["parec", *pulse_options], stdout=file)
        say_publisher.publish(String(data="Robot, this is a hammer."))
        time.sleep(5)
        recorder.terminate()
        recorder.wait()
    recorded_playback = (tmp_path / "playback.raw").read_bytes()
    assert utterances == []
    subprocess.run(["pacat", *pulse_options], input=recorded_playback, check=True)
    harness.wait_until(lambda: utterances, "an utterance from the replayed audio", 30)
    assert [utterance.data for utterance in utterances] == ["This is a hammer."]


def test_missing_microphone_exits_with_its_name(pulse_options, harness):
    harness.launch_node("speech_node", microphone="no such device")
    assert harness.processes["speech_node"].process.wait(120) == 1
    assert "microphone named 'no such device'; this computer has" in harness.read_log("speech_node")
