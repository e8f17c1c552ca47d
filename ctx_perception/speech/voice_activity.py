"""Splits an audio stream into speech segments with the Silero voice activity model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
import onnxruntime

from ctx_perception.scene import Array
from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ
from ctx_perception.speech.config import SPEECH_CONFIG

FRAME_SAMPLES, CONTEXT_SAMPLES = 512, 64
"""The model's frame length, and the length of the context that it takes from the previous frame."""
FRAME_DURATION_S = FRAME_SAMPLES / SAMPLE_RATE_HZ
INITIAL_STATE = np.zeros((2, 1, 128), np.float32)


@dataclass(frozen=True, eq=False)
class SpeechSegment:
    """`start_s` and `end_s` bound the speech, in stream time. `samples` includes a margin on both sides."""

    samples: Array
    start_s: float
    end_s: float


class SpeechSegmenter:
    """Detects speech segments in one stream of mono audio at 16 kHz."""

    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.inter_op_num_threads = options.intra_op_num_threads = 1
        # Importing the package would import torch.
        model_path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
        self._model = onnxruntime.InferenceSession(str(model_path), options, providers=["CPUExecutionProvider"])
        self._frame_count = 0
        self._sample_buffer = np.zeros(CONTEXT_SAMPLES, np.float32)
        self._frames: list[Array] = []
        self._voiced_frames: list[int] = []
        self._state = INITIAL_STATE

    @property
    def stream_time_s(self) -> float:
        """The duration of the audio that has been processed."""
        return self._frame_count * FRAME_DURATION_S

    @property
    def is_in_speech(self) -> bool:
        """Whether a speech segment has started and not yet ended."""
        return bool(self._voiced_frames)

    def process_samples(self, samples: Array) -> Iterator[SpeechSegment]:
        """Consume `samples`, and yield the segments that end within them."""
        self._sample_buffer = np.concatenate([self._sample_buffer, samples], dtype=np.float32)
        while len(self._sample_buffer) >= CONTEXT_SAMPLES + FRAME_SAMPLES:
            window, self._sample_buffer = (
                self._sample_buffer[: CONTEXT_SAMPLES + FRAME_SAMPLES],
                self._sample_buffer[FRAME_SAMPLES:],
            )
            inputs = {"input": window[None], "state": self._state, "sr": np.array(SAMPLE_RATE_HZ, np.int64)}
            speech_probability, self._state = self._model.run(None, inputs)
            self._frames.append(window[CONTEXT_SAMPLES:])
            self._frame_count += 1
            threshold = (
                SPEECH_CONFIG.speech_continue_probability
                if self._voiced_frames
                else SPEECH_CONFIG.speech_start_probability
            )
            if speech_probability.item() >= threshold:
                self._voiced_frames.append(self._frame_count)
            if not self._voiced_frames:
                del self._frames[: -SPEECH_CONFIG.leading_frames]
            elif (
                self._frame_count - self._voiced_frames[-1] >= SPEECH_CONFIG.end_silence_frames
                or len(self._frames) >= SPEECH_CONFIG.max_segment_frames
            ):
                yield from self.flush_segment()

    def get_paused_segment(self) -> SpeechSegment | None:
        """Return the current segment if the speaker has paused, else None. It will end unless speech resumes."""
        return (
            self._build_segment()
            if self._voiced_frames and self._frame_count - self._voiced_frames[-1] >= SPEECH_CONFIG.pause_frames
            else None
        )

    def flush_segment(self) -> list[SpeechSegment]:
        """End the current segment and return it. The list is empty if it has too few voiced frames."""
        segment = self._build_segment()
        self._frames, self._voiced_frames = self._frames[-SPEECH_CONFIG.pause_frames :], []
        self._state = INITIAL_STATE
        return [segment] if segment else []

    def _build_segment(self) -> SpeechSegment | None:
        if len(self._voiced_frames) < SPEECH_CONFIG.min_voiced_frames:
            return None
        excess_frame_count = max(self._frame_count - self._voiced_frames[-1] - SPEECH_CONFIG.pause_frames, 0)
        samples = np.concatenate(self._frames[: len(self._frames) - excess_frame_count])
        return SpeechSegment(
            samples, (self._voiced_frames[0] - 1) * FRAME_DURATION_S, self._voiced_frames[-1] * FRAME_DURATION_S
        )
