"""Synthesizes speech with Piper, and plays it on an output device."""

from __future__ import annotations

import logging
import math
import queue
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from ctx_perception.common.extras import require_extra
from ctx_perception.errors import InputError, ModelUnavailableError
from ctx_perception.inference import model_cache
from ctx_perception.scene import Array
from ctx_perception.speech.config import SPEECH_CONFIG
from ctx_perception.speech.microphone import import_sounddevice, use_device

logger = logging.getLogger(__name__)

VOICE_REPOSITORY = "rhasspy/piper-voices"
MAX_TEXT_CHARACTERS = 600


def resolve_voice_path(name: str, download: bool = True) -> Path:
    """Return the path of a Piper voice's model. Its JSON configuration is in the same directory.

    Args:
        name: A path, or a voice name such as en_US-ljspeech-medium.
        download: Download the voice if it is not cached.

    Raises:
        InputError: `name` is neither an existing file nor a well-formed voice name.
    """
    for path in [*model_cache.list_models_directory_paths(f"{name}.onnx"), Path(name).expanduser()]:
        if path.is_file():
            return path
    match = re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", name)
    if not match:
        raise InputError(f"voice {name!r} is neither a Piper voice file nor a name such as en_US-ljspeech-medium")
    relative_path = f"{match[2]}/{match[1]}/{match[3]}/{match[4]}/{name}.onnx"
    return (
        model_cache.resolve_hub_directory(VOICE_REPOSITORY, [f"{relative_path}.json", relative_path], download)
        / relative_path
    )


class SpeechSynthesizer:
    """A Piper voice, given by path or name.

    Raises:
        ModelUnavailableError: The voice cannot be loaded.
    """

    def __init__(self, name: str) -> None:
        require_extra("tts")
        from piper_tts import PiperVoice

        path = resolve_voice_path(name)
        try:
            self._piper = PiperVoice.load(path)
        except Exception as error:  # A corrupt model file can raise any exception type.
            raise ModelUnavailableError(f"The voice {path} could not be loaded: {error}") from error

    def synthesize_speech(self, text: str, rate: int) -> Array:
        """Return mono samples at `rate` Hz for the first MAX_TEXT_CHARACTERS of `text`."""
        chunks = [chunk.audio_float_array for chunk in self._piper.synthesize(text[:MAX_TEXT_CHARACTERS])]
        return soxr.resample(np.concatenate([np.zeros(1, np.float32), *chunks]), self._piper.config.sample_rate, rate)


class SpeechPlayer:
    """Plays text on a worker thread, once the user has stopped speaking. Only the newest queued text is played.

    Attributes:
        error_message: Why the last playback failed; empty if it succeeded.
    """

    def __init__(self, synthesizer: SpeechSynthesizer, device: str, is_anyone_speaking: Callable[[], bool]) -> None:
        with use_device(device, "output", rescan=False):  # Raises at start if there is no such device.
            self._synthesizer, self._device_name = synthesizer, device
        self._is_anyone_speaking = is_anyone_speaking
        self._text_queue: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._audible_until = -math.inf
        self.error_message = ""
        self._worker = threading.Thread(target=self._run_worker, name="speaker", daemon=True)
        self._worker.start()

    @property
    def is_audible(self) -> bool:
        """Whether playback or its reverberation is in progress."""
        return time.monotonic() < self._audible_until

    def enqueue_text(self, text: str) -> None:
        """Queue `text` for playback, interrupting any current playback."""
        self._text_queue.put(text)

    def close(self) -> None:
        """Stop playback and join the worker thread."""
        self._text_queue.put(None)
        self._worker.join()

    def _run_worker(self) -> None:
        while (text := self._text_queue.get()) is not None:
            if self._text_queue.empty():
                try:
                    with use_device(self._device_name, "output", rescan=bool(self.error_message)) as device:
                        self._play_text(text, device)
                    self.error_message = ""
                except Exception as error:
                    self.error_message = f"speech playback failed: {error}"
                    logger.error("%s", self.error_message)

    def _play_text(self, text: str, device: dict[str, Any]) -> None:
        rate = round(device["default_samplerate"])
        samples = self._synthesizer.synthesize_speech(text, rate)
        deadline = time.monotonic() + SPEECH_CONFIG.user_speech_timeout_s
        while self._is_anyone_speaking() and self._text_queue.empty() and time.monotonic() < deadline:
            time.sleep(0.05)
        self._audible_until = math.inf
        try:
            with import_sounddevice().OutputStream(rate, device=device["index"], channels=1) as stream:
                for block in np.array_split(samples, 1 + 10 * len(samples) // rate):
                    if not self._text_queue.empty():
                        break
                    stream.write(block)
        finally:
            self._audible_until = time.monotonic() + SPEECH_CONFIG.reverberation_s
