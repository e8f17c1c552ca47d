"""Recognition of synthesized and recorded speech with Whisper."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import require_shared_path, skip_unless_ci
from sentence_corpus import parse_to_logic
from synthetic_speech import FEMALE_VOICE, MALE_VOICE, synthesize_speech, write_wav

from ctx_perception.cli.main import main
from ctx_perception.common import defaults
from ctx_perception.language import lambda_terms, term_analysis
from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ, read_audio
from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.rescoring import transcribe_segment
from ctx_perception.speech.sentence_splitting import WakeWord
from ctx_perception.speech.speech_pipeline import SpeechPipeline
from ctx_perception.speech.whisper import DecodingResult, Hypothesis, Whisper

STARTER_PRIOR = LanguagePrior.from_starter_vocabulary()
COMMANDS = [
    "this is a hammer",
    "find the red cup left of the laptop",
    "how many chairs are there",
    "show me green",
    "is the book beside the bottle",
]


@pytest.fixture(scope="module")
def whisper():
    return Whisper(defaults.DEFAULT_WHISPER_MODEL, "cpu")


def recognize_utterances(whisper, samples, prior=STARTER_PRIOR, block_size=None):
    """Stream `samples` through a new pipeline, in one block by default, and return all utterances."""
    pipeline, block_size = SpeechPipeline(whisper, prior, "robot"), block_size or len(samples)
    utterances = []
    for start in range(0, len(samples), block_size):
        utterances.extend(pipeline.process_samples(samples[start : start + block_size]))
    return [*utterances, *pipeline.flush_utterances()]


def parse_utterances(utterances):
    """Return the logical form of each utterance, or None where it does not parse."""
    terms = (STARTER_PRIOR.try_parse(utterance.text) for utterance in utterances)
    return [None if term is None else lambda_terms.to_text(term) for term in terms]


def parse_commands(commands):
    """Return the logical form of each command. A command that does not parse raises, and so cannot match None."""
    return [parse_to_logic(command, STARTER_PRIOR.lexicon) for command in commands]


@pytest.mark.parametrize("voice", [FEMALE_VOICE, MALE_VOICE])
def test_spoken_commands_give_expected_logic_and_start_times(whisper, voice):
    parts = [part for command in COMMANDS for part in (1.0, f"Robot, {command}.")]
    utterances = recognize_utterances(whisper, synthesize_speech(*parts, voice=voice), block_size=700)
    assert parse_utterances(utterances) == parse_commands(COMMANDS)
    assert all(utterance.is_addressed for utterance in utterances)
    expected_starts_s = [
        len(synthesize_speech(*parts[:index], voice=voice)) / SAMPLE_RATE_HZ for index in range(1, len(parts), 2)
    ]
    np.testing.assert_allclose([utterance.start_s for utterance in utterances], expected_starts_s, atol=0.3)


def test_commands_are_recognized_in_household_noise_at_10_db_snr(whisper):
    correct_count = 0
    for command, noise_path in zip(COMMANDS, sorted(require_shared_path("data/noise").glob("*.flac")), strict=True):
        speech = synthesize_speech(f"Robot, {command}.")
        padded_speech = synthesize_speech(1.0, f"Robot, {command}.", 1.0)
        noise = read_audio(noise_path)[: len(padded_speech)]
        noise_gain = np.sqrt(np.mean(speech**2) / np.mean(noise**2) / 10)
        utterances = recognize_utterances(whisper, padded_speech + noise * noise_gain)
        correct_count += parse_utterances(utterances) == parse_commands([command])
    assert correct_count >= 4


def test_silence_white_noise_and_tone_give_no_utterance(whisper):
    silence = np.zeros(5 * SAMPLE_RATE_HZ)
    white_noise = np.random.default_rng(0).normal(0, 0.1, 5 * SAMPLE_RATE_HZ)
    tone = np.sin(np.arange(48000) / 9)
    assert recognize_utterances(whisper, np.concatenate([silence, white_noise, tone])) == []


def test_household_noise_gives_no_utterance_and_unrelated_speech_gives_no_lesson(whisper):
    noise_paths = list(require_shared_path("data/noise").glob("*.flac"))
    assert noise_paths
    for path in noise_paths:
        assert recognize_utterances(whisper, read_audio(path)) == [], path.name

    clip_paths = [
        *sorted(require_shared_path("data/speech_orders/clips").iterdir())[:8],
        *sorted(require_shared_path("data/speech_grid/clips").iterdir())[:4],
    ]
    assert len(clip_paths) == 12
    utterances_by_clip = [recognize_utterances(whisper, read_audio(path)) for path in clip_paths]
    assert all(utterances_by_clip)
    assert "iced coffee" in utterances_by_clip[0][0].text
    for utterances in utterances_by_clip:
        for utterance in utterances:
            term = STARTER_PRIOR.try_parse(utterance.text)
            assert not utterance.is_addressed
            assert term is None or term_analysis.unpack_act(term)[0] not in term_analysis.LESSON_ACTS


def test_mid_sentence_pause_does_not_split_utterance(whisper):
    samples = synthesize_speech(0.5, "Robot, find the", 0.9, "bottle.", 0.5, "Robot.", 0.8, "Show me green.", 3.0)
    utterances = recognize_utterances(whisper, samples)
    assert parse_utterances(utterances) == parse_commands(["find the bottle", "show me green"])
    assert all(utterance.is_addressed for utterance in utterances)


@pytest.mark.parametrize(("text", "is_addressed"), [("Robert, this is a hammer.", False), ("This is a hammer.", True)])
def test_pending_wake_word_does_not_apply_to_sentence_with_another_addressee(whisper, text, is_addressed):
    samples = synthesize_speech(0.3, text)
    transcript = transcribe_segment(whisper, samples, STARTER_PRIOR, WakeWord("robot"), has_wake_word_prefix=True)
    (sentence,) = transcript.sentences
    assert sentence.is_addressed == is_addressed


@pytest.mark.parametrize(
    ("taught_word", "spoken_word"), [("zorb", "zorp"), ("cork screw", "corkscrew"), ("blikkit", "blicket")]
)
def test_transcript_uses_spelling_of_taught_word(whisper, taught_word, spoken_word):
    prior = STARTER_PRIOR.extend_with_lesson(f"this is a {taught_word}")
    samples = synthesize_speech(f"Robot, this is my {spoken_word}.", 1.0, f"Robot, find the {spoken_word}.")
    utterances = recognize_utterances(whisper, samples, prior)
    assert [taught_word in utterance.text.lower() for utterance in utterances] == [True, True]


@pytest.mark.parametrize("question", ["Robot, this is a whisk?", "Robot, is this a whisk?"])
def test_rescoring_does_not_replace_question_with_lesson(whisper, monkeypatch, question):
    """The lesson has the lower penalty, because the question contains an unknown word."""
    hypotheses = [Hypothesis(question, -1.0, 8), Hypothesis("Robot, this is a whisk.", -1.5, 8)]
    monkeypatch.setattr(whisper, "decode_audio", lambda *_: DecodingResult(hypotheses, 0.0, lambda _: -50.0))
    (sentence,) = transcribe_segment(whisper, np.zeros(1), STARTER_PRIOR, WakeWord("robot")).sentences
    assert sentence.text == question.removeprefix("Robot, ")


def test_new_word_is_not_respelled_as_rhyming_taught_word(whisper):
    prior = STARTER_PRIOR.extend_with_lesson("this is a jug")
    (utterance,) = recognize_utterances(whisper, synthesize_speech("Robot, this is a rug."), prior)
    assert utterance.text == "This is a rug."


def test_discarded_pending_speech_gives_no_utterance(whisper):
    pipeline, samples = (
        SpeechPipeline(whisper, STARTER_PRIOR, "robot"),
        synthesize_speech("Robot, this is a corkscrew."),
    )
    assert list(pipeline.process_samples(samples[:-6000])) == []
    assert pipeline.is_in_speech
    pipeline.discard_pending_speech()
    assert [*pipeline.process_samples(np.zeros(SAMPLE_RATE_HZ)), *pipeline.flush_utterances()] == []


def test_cached_models_load_without_network_connection(whisper, detector, tmp_path):
    if not shutil.which("strace"):
        skip_unless_ci("requires strace")
    wav_path = write_wav(tmp_path / "command.wav", synthesize_speech("Show me green.")[:, None], SAMPLE_RATE_HZ)
    script = f"""
from ctx_perception.cli.main import main
from ctx_perception.speech.text_to_speech import SpeechSynthesizer
main(["models", "download", "--preset=light", "--detector={detector}"])
main(["transcribe", {wav_path!r}])
SpeechSynthesizer({FEMALE_VOICE!r}).synthesize_speech("Hello.", 16000)
"""
    assert main(["models", "download", "--preset=light", f"--detector={detector}", "--speech"]) == 0
    trace_path = tmp_path / "strace.log"
    strace_command = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,execve", "-o", trace_path]
    result = subprocess.run([*strace_command, sys.executable, "-c", script], capture_output=True, text=True, check=True)
    system_calls = trace_path.read_text()
    assert "Show me green." in result.stdout
    assert "execve" in system_calls
    assert "AF_INET" not in system_calls
