"""Tuned parameters of speech recognition and synthesis."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SpeechConfig:
    """Tuned parameters of voice activity detection, decoding, rescoring, wake word gating and playback."""

    # Voice activity detection. A frame is 32 ms.
    speech_start_probability: float = 0.5
    """Minimum speech probability of the frame that starts a segment."""
    speech_continue_probability: float = 0.35
    """Minimum speech probability of a voiced frame once a segment has started."""
    leading_frames: int = 10
    """Audio that a segment keeps before its first voiced frame."""
    pause_frames: int = 5
    """Trailing silence that a segment keeps. Transcription can start after it, before the segment has ended."""
    end_silence_frames: int = 14
    """Silence that ends a segment."""
    min_voiced_frames: int = 5
    max_segment_frames: int = 625

    # Joining segments
    hesitation_timeout_s: float = 1.5
    """Time to wait for the rest of an unfinished sentence."""
    short_segment_s: float = 1.1
    """A shorter segment with no clear transcript may be the wake word, and is held for the next segment."""
    max_joined_duration_s: float = 8.0

    # Whisper decoding
    min_window_s: int = 8
    """Minimum input length. A window under Whisper's 30 s is several times faster, but needs trailing silence."""
    trailing_silence_s: int = 3
    beam_size: int = 6
    max_tokens_per_second: int = 6
    extra_token_count: int = 8
    """Tokens that a transcript may have in addition to `max_tokens_per_second` times its duration."""
    max_prompt_tokens: int = 160
    max_prompt_words: int = 24
    """Number of most recently taught words that the prompt lists."""
    peak_amplitude: float = 0.5
    """Each segment is scaled to this peak, where full scale is 1."""
    whisper_thread_count: int = 2

    # Language prior. Penalties are subtracted from Whisper's log probability.
    unparsed_penalty_nats: float = 8.0
    """Penalty of a sentence that does not parse, and the upper limit for any sentence."""
    unknown_word_penalty_nats: float = 5.0
    """Penalty of each unknown word that the sentence does not teach."""
    fragment_penalty_nats: float = 1.5
    """Penalty of a sentence that is not a lesson and does not start with a command or question word."""
    new_word_penalty_nats: float = 1.0
    """Penalty of each new word that the sentence teaches."""

    # Rescoring
    max_no_speech_probability: float = 0.6
    min_token_log_probability: float = -1.2
    """A segment is discarded if the mean over its best hypothesis's tokens is lower."""
    min_phonetic_similarity: float = 0.6
    """Minimum similarity (0 to 1) between a phrase and the known word that replaces it."""
    max_replacements_per_phrase: int = 3
    respelled_hypothesis_count: int = 2
    """Number of best hypotheses from which respellings are generated."""
    max_respelled_sentence_words: int = 16
    """A longer transcript is not respelled."""
    max_scored_respellings: int = 2
    """Number of respellings that Whisper scores against the audio."""
    phonetic_mismatch_penalty_nats: float = 8.0
    """Estimated cost of a replacement with zero similarity. It selects the respellings that Whisper scores."""
    homophone_similarity: float = 0.97
    """Spellings at least this similar sound the same, so Whisper's preference between them is ignored."""
    taught_spelling_bonus_nats: float = 4.0
    """Bonus of a taught spelling, because Whisper spells a rare word inconsistently."""
    distractor_margin_nats: float = 1.5
    """A lesson must be this much more probable than a hypothesis that is addressed to the distractor name."""

    # Wake word gate
    wake_word_timeout_s: float = 5.0
    """After the wake word alone, a sentence that starts within this time is accepted."""
    answer_timeout_s: float = 15.0
    """After the robot has asked a question, an answer that starts within this time needs no wake word."""
    word_duration_s: float = 0.45
    """Estimated time that the robot takes to say a word."""
    playback_delay_s: float = 2.0
    """Estimated time between a reply's publication and the start of its playback."""
    min_echo_words: int = 4
    """An utterance is an echo only if it shares at least this many words with the robot's speech."""
    min_echo_fraction: float = 0.7
    """An utterance is an echo only if it shares at least this fraction of its words with the robot's speech."""

    # Playback
    reverberation_s: float = 0.4
    """Time for which playback counts as audible after it has ended."""
    user_speech_timeout_s: float = 5.0
    """Maximum time for which playback waits for the user to stop speaking."""


SPEECH_CONFIG = SpeechConfig()
