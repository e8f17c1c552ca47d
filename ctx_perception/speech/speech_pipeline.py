"""Converts an audio stream from a microphone, a topic or a file into recognized sentences."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctx_perception.scene import Array
from ctx_perception.speech.config import SPEECH_CONFIG
from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.rescoring import Transcript, transcribe_segment
from ctx_perception.speech.sentence_splitting import WakeWord, is_unfinished
from ctx_perception.speech.voice_activity import SpeechSegment, SpeechSegmenter
from ctx_perception.speech.whisper import Whisper


@dataclass(frozen=True)
class RecognizedUtterance:
    """One sentence. `start_s` and `end_s` are in stream time. `text` is empty for the wake word alone."""

    text: str
    is_addressed: bool
    start_s: float
    end_s: float


class SpeechPipeline:
    """Segments and transcribes audio. `language_prior` and `wake_word` may be replaced from another thread."""

    def __init__(self, whisper: Whisper, language_prior: LanguagePrior, wake_word: str) -> None:
        self.language_prior, self.wake_word = language_prior, WakeWord(wake_word)
        self._whisper, self._segmenter = whisper, SpeechSegmenter()
        self._pending: tuple[SpeechSegment, Transcript] | None = None
        self._cached_transcript: tuple[tuple[float, float], Transcript] | None = None

    @property
    def is_in_speech(self) -> bool:
        """Whether a speech segment has started and not yet ended."""
        return self._segmenter.is_in_speech

    def discard_pending_speech(self) -> None:
        """Discard an interrupted sentence, so that a truncated name is not taught."""
        self._segmenter.flush_segment()
        self._pending = None

    def process_samples(self, samples: Array) -> Iterator[RecognizedUtterance]:
        """Consume mono `samples` at 16 kHz, and yield the sentences that have ended."""
        for segment in self._segmenter.process_samples(samples):
            yield from self._process_segment(segment)
        if paused_segment := self._segmenter.get_paused_segment():
            self._transcribe_cached(self._join_with_pending(paused_segment))
        elif (
            self._pending
            and not self.is_in_speech
            and self._segmenter.stream_time_s > self._pending[0].end_s + SPEECH_CONFIG.hesitation_timeout_s
        ):
            yield from self._release_pending()

    def flush_utterances(self) -> Iterator[RecognizedUtterance]:
        """Yield the remaining sentences at the end of the stream."""
        for segment in self._segmenter.flush_segment():
            yield from self._process_segment(segment)
        yield from self._release_pending()

    def _process_segment(self, segment: SpeechSegment) -> Iterator[RecognizedUtterance]:
        joined = self._join_with_pending(segment)
        transcript = self._transcribe_cached(joined)
        if joined is segment:
            yield from self._release_pending()
        self._pending = joined, transcript
        if not _can_continue(transcript, joined.end_s - joined.start_s):
            yield from self._release_pending()

    def _join_with_pending(self, segment: SpeechSegment) -> SpeechSegment:
        pending = self._pending and self._pending[0]
        if (
            not pending
            or segment.start_s > pending.end_s + SPEECH_CONFIG.hesitation_timeout_s
            or segment.end_s > pending.start_s + SPEECH_CONFIG.max_joined_duration_s
        ):
            return segment
        return SpeechSegment(np.concatenate([pending.samples, segment.samples]), pending.start_s, segment.end_s)

    def _transcribe_cached(self, segment: SpeechSegment) -> Transcript:
        span = segment.start_s, segment.end_s
        if self._cached_transcript is None or self._cached_transcript[0] != span:
            prefix_sentences = (
                self._pending[1].sentences if self._pending and self._pending[0].start_s == segment.start_s else []
            )
            has_wake_word_prefix = any(sentence.is_addressed for sentence in prefix_sentences)
            self._cached_transcript = (
                span,
                transcribe_segment(
                    self._whisper, segment.samples, self.language_prior, self.wake_word, has_wake_word_prefix
                ),
            )
        return self._cached_transcript[1]

    def _release_pending(self) -> Iterator[RecognizedUtterance]:
        if self._pending:
            (segment, transcript), self._pending = self._pending, None
            for text, is_addressed, start_fraction in transcript.sentences:
                start_s = segment.start_s + start_fraction * (segment.end_s - segment.start_s)
                yield RecognizedUtterance(text[:1].upper() + text[1:], is_addressed, start_s, segment.end_s)


def _can_continue(transcript: Transcript, duration_s: float) -> bool:
    """Return whether the segment should be held, to be joined with the next.

    A short unclear segment may be the wake word, misrecognized because a pause isolated it. An answer such as
    "the red one" counts as clear.
    """
    if not transcript.sentences:
        return duration_s < SPEECH_CONFIG.short_segment_s
    text, is_addressed, _ = transcript.sentences[-1]
    is_clear = transcript.prior_penalty < (
        SPEECH_CONFIG.unknown_word_penalty_nats
        if is_addressed or text.endswith(" one.")
        else SPEECH_CONFIG.fragment_penalty_nats
    )
    return not text or (not is_clear and (duration_s < SPEECH_CONFIG.short_segment_s or is_unfinished(text)))
