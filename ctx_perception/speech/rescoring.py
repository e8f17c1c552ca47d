"""Selects a speech segment's transcript by rescoring Whisper's hypotheses with the language prior."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.language.question_marks import has_question_mark
from ctx_perception.scene import Array
from ctx_perception.speech.config import SPEECH_CONFIG
from ctx_perception.speech.language_prior import DISTRACTOR_NAME, LanguagePrior, Respelling
from ctx_perception.speech.sentence_splitting import Sentence, WakeWord
from ctx_perception.speech.whisper import Whisper


class Transcript(NamedTuple):
    """The sentences of a speech segment, and their summed language prior penalty in nats."""

    sentences: list[Sentence]
    prior_penalty: float


class _Candidate(NamedTuple):
    score: float
    log_probability: float
    text: str


def transcribe_segment(
    whisper: Whisper,
    samples: Array,
    language_prior: LanguagePrior,
    wake_word: WakeWord,
    has_wake_word_prefix: bool = False,
) -> Transcript:
    """Return the best transcript of `samples`. It has no sentences if the segment is not intelligible speech.

    Args:
        samples: Mono audio at 16 kHz.
        has_wake_word_prefix: The start of this segment, when transcribed alone, contained the wake word.
    """
    decoding = whisper.decode_audio(samples, language_prior.build_prompt(wake_word.normalized_word))
    top_hypothesis = decoding.hypotheses[0]
    min_log_probability = SPEECH_CONFIG.min_token_log_probability * (top_hypothesis.token_count + 1)
    if (
        decoding.no_speech_probability > SPEECH_CONFIG.max_no_speech_probability
        or top_hypothesis.log_probability < min_log_probability
    ):
        return Transcript([], 0.0)

    split_sentences = functools.cache(wake_word.split_sentences)
    compute_penalty = functools.cache(
        lambda text: sum(language_prior.compute_penalty(sentence.text) for sentence in split_sentences(text))
    )

    def get_address_pattern(text: str) -> list[tuple[bool, bool]]:
        return [(sentence.is_addressed, bool(sentence.text)) for sentence in split_sentences(text)]

    def is_admissible(text: str) -> bool:
        """Return whether `text` may replace the top hypothesis.

        Rescoring may add the wake word to a read-only sentence. For a lesson, only the top hypothesis decides that.
        """
        drops_question_mark = has_question_mark(top_hypothesis.text) and not has_question_mark(text)
        if drops_question_mark and any(
            language_prior.is_memory_write(sentence.text) for sentence in split_sentences(text)
        ):
            return False
        is_addressed_query = get_address_pattern(text) == [(True, True)] and language_prior.is_read_only(
            split_sentences(text)[0].text
        )
        return get_address_pattern(text) == get_address_pattern(top_hypothesis.text) or (
            is_addressed_query and len(split_sentences(top_hypothesis.text)) <= 2
        )

    def estimate_score(source: _Candidate, respelling: Respelling) -> float:
        is_rare = not all(map(whisper.is_single_token, (respelling.replacement, respelling.original)))
        has_unstable_spelling = (
            respelling.replacement in (*language_prior.taught_words, wake_word.normalized_word)
            and is_rare
            and respelling.has_same_syllable_count
        )
        return (
            source.log_probability
            - compute_penalty(respelling.text)
            + SPEECH_CONFIG.taught_spelling_bonus_nats * has_unstable_spelling
        )

    candidates = [
        _Candidate(
            hypothesis.log_probability - compute_penalty(hypothesis.text), hypothesis.log_probability, hypothesis.text
        )
        for hypothesis in decoding.hypotheses
        if is_admissible(hypothesis.text)
    ]
    candidates.sort(reverse=True)
    best = candidates[0]
    should_respell = compute_penalty(best.text) and len(best.text.split()) <= SPEECH_CONFIG.max_respelled_sentence_words
    proposals = sorted(
        (
            estimate_score(source, respelling)
            - SPEECH_CONFIG.phonetic_mismatch_penalty_nats * (1 - respelling.phonetic_similarity),
            source,
            respelling,
        )
        for source in (candidates[: SPEECH_CONFIG.respelled_hypothesis_count] if should_respell else [])
        for respelling in language_prior.generate_respellings(source.text, wake_word.normalized_word)
        if compute_penalty(respelling.text) < compute_penalty(best.text) and is_admissible(respelling.text)
    )
    distinct_proposals = {
        tuple(normalize_text(sentence.text) for sentence in split_sentences(proposal[2].text)): proposal
        for proposal in proposals
    }
    ranked_proposals = sorted(distinct_proposals.values(), reverse=True)
    for _, source, respelling in ranked_proposals[: SPEECH_CONFIG.max_scored_respellings]:
        if estimate_score(source, respelling) > best.score:
            is_homophone = respelling.phonetic_similarity >= SPEECH_CONFIG.homophone_similarity
            log_probability = source.log_probability if is_homophone else decoding.score_text(respelling.text)
            best = max(
                best,
                _Candidate(
                    estimate_score(source, respelling) + log_probability - source.log_probability,
                    log_probability,
                    respelling.text,
                ),
            )
    competing_texts = (
        hypothesis.text
        for hypothesis in decoding.hypotheses
        if hypothesis.log_probability > top_hypothesis.log_probability - SPEECH_CONFIG.distractor_margin_nats
    )
    sentences = split_sentences(best.text)
    if has_wake_word_prefix and sentences:
        sentences = [sentences[0]._replace(is_addressed=True), *sentences[1:]]
    if any(text.startswith(DISTRACTOR_NAME) and not get_address_pattern(text)[0][0] for text in competing_texts):
        sentences = [
            sentence._replace(is_addressed=False) if language_prior.is_memory_write(sentence.text) else sentence
            for sentence in sentences
        ]
    return Transcript(sentences, compute_penalty(best.text))
