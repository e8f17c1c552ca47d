"""Decides which utterances are addressed to the robot."""

from __future__ import annotations

import difflib
import math

from ctx_perception.common import text_normalization
from ctx_perception.speech.config import SPEECH_CONFIG
from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.speech_pipeline import RecognizedUtterance


class WakeWordGate:
    """Filters utterances by wake word, pending question and echo. All times are seconds on the caller's clock."""

    def __init__(self) -> None:
        self._wake_word_deadline = self._answer_deadline = self._playback_end = -math.inf
        self._robot_words: list[str] = []

    def record_robot_speech(self, text: str, now: float) -> None:
        """Record that the robot starts to say `text`, through this package's player or another program's."""
        self._robot_words = text_normalization.normalize_text(text).split()
        self._playback_end = (
            now + SPEECH_CONFIG.playback_delay_s + SPEECH_CONFIG.word_duration_s * len(self._robot_words)
        )
        if text.rstrip().endswith("?"):
            self._answer_deadline = self._playback_end + SPEECH_CONFIG.answer_timeout_s

    def accept_utterance(
        self, utterance: RecognizedUtterance, language_prior: LanguagePrior, requires_wake_word: bool
    ) -> bool:
        """Return whether `utterance` should be executed. The wake word alone is not, but admits the next sentence.

        Args:
            requires_wake_word: If false, every sentence is accepted unless it is an echo of the robot's speech.
        """
        if not utterance.text:
            self._wake_word_deadline = utterance.end_s + SPEECH_CONFIG.wake_word_timeout_s
            return False
        if not utterance.is_addressed:
            is_answer = utterance.start_s < self._answer_deadline and language_prior.is_answer(utterance.text)
            if self._is_echo(utterance) or (
                requires_wake_word and utterance.start_s > self._wake_word_deadline and not is_answer
            ):
                return False
        self._wake_word_deadline = self._answer_deadline = -math.inf
        return True

    def _is_echo(self, utterance: RecognizedUtterance) -> bool:
        words = text_normalization.normalize_text(utterance.text).split()
        shared_count = sum(
            block.size for block in difflib.SequenceMatcher(None, words, self._robot_words).get_matching_blocks()
        )
        min_shared_count = max(SPEECH_CONFIG.min_echo_words, SPEECH_CONFIG.min_echo_fraction * len(words))
        return utterance.start_s < self._playback_end and shared_count >= min_shared_count
