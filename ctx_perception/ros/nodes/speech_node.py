"""speech_node: transcribes audio, publishes the utterances addressed to the robot, and optionally speaks replies."""

from __future__ import annotations

import logging
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from rclpy.time import Time
from std_msgs.msg import Header, String

import ctx_perception.msg as msg
from ctx_perception.errors import PerceptionError
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import audio
from ctx_perception.ros.runtime import parameters
from ctx_perception.ros.runtime.adaptive_subscription import AdaptiveSubscription
from ctx_perception.ros.runtime.diagnostics import HealthReport, RateMonitor
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import MAX_TEXT_LENGTH, QOS_DEPTH_100, QOS_LATCHED, create_steady_clock
from ctx_perception.scene import Array
from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ
from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.microphone import Microphone
from ctx_perception.speech.sentence_splitting import WakeWord
from ctx_perception.speech.speech_pipeline import RecognizedUtterance, SpeechPipeline
from ctx_perception.speech.text_to_speech import SpeechPlayer, SpeechSynthesizer
from ctx_perception.speech.wake_word_gate import WakeWordGate
from ctx_perception.speech.whisper import Whisper

logger = logging.getLogger(__name__)

NO_MICROPHONE = "none"
"""The value of the parameter `microphone` that selects the audio topic."""
TRANSCRIBE_TASK = "transcribe"


class SpeechNode:
    """Queues audio from any thread, and transcribes it on a worker thread. No audio is stored."""

    PARAMETERS = parameters.SPEECH_NODE

    @staticmethod
    def load_resources(node: ManagedNode, _: ExitStack) -> tuple[Whisper, SpeechSynthesizer | None]:
        """Load Whisper, and the speech synthesizer if the parameter `speak` is true."""
        whisper = Whisper(node.get_parameter_value("model"), node.get_parameter_value("device"))
        should_speak = node.get_parameter_value("speak")
        return whisper, SpeechSynthesizer(node.get_parameter_value("voice")) if should_speak else None

    def __init__(self, node: ManagedNode, models: tuple[Whisper, SpeechSynthesizer | None]) -> None:
        whisper, synthesizer = models
        self._node = node
        self._pipeline = SpeechPipeline(
            whisper, LanguagePrior.from_starter_vocabulary(), node.get_parameter_value("wake_word")
        )
        self._wake_word_gate, self._decode_audio = WakeWordGate(), audio.AudioDecoder()
        # Each entry holds the samples, the monotonic time of the last sample, and whether playback was active.
        self._block_queue: queue.Queue[tuple[Array, float, bool]] = queue.Queue(ROS_CONFIG.max_queued_audio_blocks)
        # Each entry holds the end of a block in stream time and in monotonic time.
        self._block_end_times: deque[tuple[float, float]] = deque([(0.0, time.monotonic())])
        self._block_rate_monitor, self._utterance_rate_monitor = RateMonitor(), RateMonitor()
        self._ignored_utterance_count = self._dropped_block_count = 0
        self._last_audio_time_s, self._peak_level = time.monotonic(), 0.0
        self._enqueued_sample_count = self._dequeued_sample_count = self._muted_sample_count = 0
        self._flush_deadline_s = math.inf
        self._microphone: Microphone | None = None
        self._audio_subscription: AdaptiveSubscription | None = None

        self._utterance_publisher = node.create_publisher(msg.Utterance, "utterance", QOS_DEPTH_100)
        node.create_subscription(String, "say", self._on_say, QOS_DEPTH_100)
        node.create_subscription(msg.Words, "words", self._on_words, QOS_LATCHED)
        self._player = (
            SpeechPlayer(synthesizer, node.get_parameter_value("speaker"), lambda: self._pipeline.is_in_speech)
            if synthesizer
            else None
        )
        if node.get_parameter_value("microphone") == NO_MICROPHONE:
            sources = [("", type_name) for type_name in audio.AUDIO_MESSAGE_TYPES]
            self._audio_subscription = AdaptiveSubscription(
                node, "audio", lambda: sources, self._on_audio, ROS_CONFIG.max_queued_audio_blocks
            )
        else:
            try:
                self._microphone = Microphone(node.get_parameter_value("microphone"), self._enqueue_samples)
            except PerceptionError:
                self._close_devices()
                raise
            node.create_timer(ROS_CONFIG.no_audio_timeout_s, self._restart_microphone, clock=create_steady_clock())

        self._stop_event = threading.Event()
        self.worker_thread = threading.Thread(target=self._run_worker, name="speech", daemon=True)
        self.worker_thread.start()
        wake_word = node.get_parameter_value("wake_word")
        wake_word_description = f' for "{wake_word}, ..."' if wake_word else ", with no wake word"
        logger.info("Listening to %s%s.", self._describe_source(), wake_word_description)

    def close(self) -> None:
        """Stop the worker thread and close the audio devices."""
        self._stop_event.set()
        self.worker_thread.join()
        self._close_devices()

    def get_health(self) -> HealthReport:
        """Return the state of the audio input, transcription and playback, and reset the peak level."""
        values: dict[str, object] = {
            "source": self._describe_source(),
            "block rate (Hz)": self._block_rate_monitor.rate_hz,
            "peak level (dB)": round(20 * math.log10(max(self._peak_level, 1e-6))),
            "blocks dropped": self._dropped_block_count,
            "sentences": self._utterance_rate_monitor.event_count,
            "sentences not for the robot": self._ignored_utterance_count,
            "latency, end of speech to text (ms)": self._utterance_rate_monitor.median_duration_ms,
            "device": self._node.get_parameter_value("device"),
            "model": self._node.get_parameter_value("model"),
        }
        health = HealthReport(values, [self._audio_subscription.error_message if self._audio_subscription else ""])
        health.warnings.append(self._player.error_message if self._player else "")
        if time.monotonic() - self._last_audio_time_s > ROS_CONFIG.no_audio_timeout_s:
            messages = health.errors if self._microphone else health.warnings
            messages.append(f"no audio received from {self._describe_source()}")
        if self._muted_sample_count > ROS_CONFIG.max_playback_duration_s * SAMPLE_RATE_HZ:
            health.errors.append(
                f"audio input is muted: playback has lasted over {ROS_CONFIG.max_playback_duration_s:.0f} s"
            )
        self._peak_level = 0.0
        return health

    def _describe_source(self) -> str:
        if self._microphone:
            return f"the microphone {self._microphone.name}"
        return getattr(self._audio_subscription, "topic", "")

    def _close_devices(self) -> None:
        for device in (self._microphone, self._player):
            if device:
                device.close()

    def _restart_microphone(self) -> None:
        """Reopen a microphone that delivers no audio: it may have been disconnected and reconnected."""
        if self._microphone and time.monotonic() - self._last_audio_time_s > ROS_CONFIG.no_audio_timeout_s:
            self._microphone.close()
            with suppress(PerceptionError):
                self._microphone = Microphone(self._node.get_parameter_value("microphone"), self._enqueue_samples)

    def _on_say(self, message: String) -> None:
        text = message.data[:MAX_TEXT_LENGTH]
        self._wake_word_gate.record_robot_speech(text, time.monotonic())
        if self._player:
            self._player.enqueue_text(text)

    def _on_words(self, message: msg.Words) -> None:
        with self._node.watchdog.suppress_read_errors("the vocabulary"):
            lexicon = Lexicon(message.names, message.attributes, message.relations)
            self._pipeline.language_prior = LanguagePrior(lexicon, (*message.taught,))

    def _on_audio(self, message: Any) -> None:
        with self._node.watchdog.suppress_read_errors("audio"):
            sample_rate_hz, channel_count = map(self._node.get_parameter_value, ("sample_rate", "channels"))
            self._enqueue_samples(self._decode_audio(message, sample_rate_hz, channel_count))

    def _enqueue_samples(self, samples: Array) -> None:
        self._block_rate_monitor.record_event()
        self._last_audio_time_s = time.monotonic()
        self._peak_level = max(self._peak_level, float(np.abs(samples).max(initial=0)))
        is_playback_active = self._player is not None and self._player.is_audible
        self._muted_sample_count = self._muted_sample_count + len(samples) if is_playback_active else 0
        max_block_size = ROS_CONFIG.max_audio_block_s * SAMPLE_RATE_HZ
        for start in range(0, len(samples), max_block_size):
            block = samples[start : start + max_block_size]
            queued_sample_count = self._enqueued_sample_count - self._dequeued_sample_count
            if self._block_queue.full() or queued_sample_count > ROS_CONFIG.max_queued_audio_s * SAMPLE_RATE_HZ:
                self._dropped_block_count += 1
            else:
                self._enqueued_sample_count += len(block)
                end_time_s = self._last_audio_time_s - (len(samples) - start - len(block)) / SAMPLE_RATE_HZ
                self._block_queue.put((block.copy(), end_time_s, is_playback_active))

    def _run_worker(self) -> None:
        while not self._stop_event.is_set():
            try:
                with self._node.watchdog.track_task(TRANSCRIBE_TASK):
                    self._process_next_block()
            except Exception as error:
                self._node.watchdog.record_failure(TRANSCRIBE_TASK, error)
                self._pipeline.discard_pending_speech()

    def _process_next_block(self) -> None:
        if self._node.get_parameter_value("wake_word") != self._pipeline.wake_word.raw_word:
            self._pipeline.wake_word = WakeWord(self._node.get_parameter_value("wake_word"))
        timeout_s = ROS_CONFIG.end_of_stream_timeout_s
        try:
            samples, end_time_s, is_playback_active = self._block_queue.get(timeout=timeout_s / 4)
        except queue.Empty:
            if time.monotonic() > self._flush_deadline_s:
                self._flush_deadline_s = math.inf
                self._publish_utterances(self._pipeline.flush_utterances())
            return
        self._dequeued_sample_count += len(samples)
        self._flush_deadline_s = end_time_s + min(len(samples) / SAMPLE_RATE_HZ, 1.0) + timeout_s
        self._block_end_times.append((self._dequeued_sample_count / SAMPLE_RATE_HZ, end_time_s))
        while self._block_end_times[0][0] < self._block_end_times[-1][0] - ROS_CONFIG.audio_arrival_history_s:
            self._block_end_times.popleft()
        if is_playback_active:
            self._pipeline.discard_pending_speech()
        self._publish_utterances(
            self._pipeline.process_samples(np.zeros_like(samples) if is_playback_active else samples)
        )

    def _publish_utterances(self, utterances: Iterable[RecognizedUtterance]) -> None:
        for utterance in utterances:
            self._node.watchdog.record_success(TRANSCRIBE_TASK)
            start_s, end_s = self._to_monotonic_time(utterance.start_s), self._to_monotonic_time(utterance.end_s)
            utterance = RecognizedUtterance(utterance.text, utterance.is_addressed, start_s, end_s)
            if not self._wake_word_gate.accept_utterance(
                utterance, self._pipeline.language_prior, bool(self._pipeline.wake_word.normalized_word)
            ):
                self._ignored_utterance_count += bool(utterance.text)
                continue
            stamp_ns = self._node.get_clock().now().nanoseconds - round(1e9 * (time.monotonic() - start_s))
            header = Header(stamp=Time(nanoseconds=max(stamp_ns, 0)).to_msg())
            self._utterance_publisher.publish(msg.Utterance(header=header, data=utterance.text))
            self._utterance_rate_monitor.record_event(time.monotonic() - end_s)

    def _to_monotonic_time(self, stream_time_s: float) -> float:
        """Convert by the block that contains `stream_time_s`, since the stream may have gaps."""
        stream_end_s, monotonic_end_s = next(
            (end_times for end_times in self._block_end_times if end_times[0] > stream_time_s),
            self._block_end_times[-1],
        )
        return monotonic_end_s - (stream_end_s - stream_time_s)
