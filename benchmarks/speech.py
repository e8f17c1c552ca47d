"""Measures speech recognition accuracy and latency on Piper voices, household noise and real recordings.

    python -m benchmarks.speech DATA [--split tune] [--rounds N] [--only PART ...]

DATA contains noise/, speech_orders/ and speech_grid/. The recognizer's parameters were tuned on the tune split, with
the first half of each noise recording. The report split has different words, and uses the second half.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks import speech_commands
from ctx_perception.common import defaults, text_normalization
from ctx_perception.language import lambda_terms, term_analysis
from ctx_perception.scene import Array
from ctx_perception.speech import audio_io
from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ
from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.speech_pipeline import SpeechPipeline
from ctx_perception.speech.text_to_speech import SpeechSynthesizer
from ctx_perception.speech.wake_word_gate import WakeWordGate
from ctx_perception.speech.whisper import Whisper

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
SIGNAL_TO_NOISE_DB = 10
BLOCK_SAMPLES = 512
MIN_AUDIBLE_FRACTION = 0.02
"""Speech ends at the last sample above this fraction of its peak amplitude."""

load_synthesizer = functools.cache(SpeechSynthesizer)


@functools.cache
def synthesize_speech(text: str, voice: str) -> Array:
    """Return `text` as mono samples at 16 kHz, without trailing silence."""
    samples = load_synthesizer(voice).synthesize_speech(text if text[-1] in ".?" else f"{text}.", SAMPLE_RATE_HZ) / 2
    return samples[: np.flatnonzero(np.abs(samples) > MIN_AUDIBLE_FRACTION * np.abs(samples).max())[-1] + 1]


@dataclass
class SpeechBenchmark:
    """The data, models and helpers that the parts of this benchmark share."""

    data_directory: Path
    split: str
    commands: list[str]
    language_prior: LanguagePrior
    whisper: Whisper
    verbose: bool

    def __post_init__(self) -> None:
        self.noises = [audio_io.read_audio(path) for path in sorted((self.data_directory / "noise").glob("*.flac"))]
        self._noise_halves = itertools.cycle(np.array_split(noise, 2)[self.split == "report"] for noise in self.noises)
        self._rng = np.random.default_rng(0)

    def pad_and_add_noise(self, speech: Array, is_noisy: bool) -> Array:
        """Return `speech` padded by 1 s on each side, with noise at SIGNAL_TO_NOISE_DB throughout if `is_noisy`."""
        padded = np.pad(speech, SAMPLE_RATE_HZ)
        if not is_noisy:
            return padded
        noise_half = next(self._noise_halves)
        noise = noise_half[(start := self._rng.integers(len(noise_half) - len(padded))) : start + len(padded)]
        return padded + noise * np.sqrt(np.mean(speech**2) / np.mean(noise**2) / 10 ** (SIGNAL_TO_NOISE_DB / 10))

    def transcribe_audio(
        self, samples: Array, requires_wake_word: bool = True, language_prior: LanguagePrior | None = None
    ) -> list[str]:
        """Return the sentences in `samples` that pass the wake word gate."""
        pipeline = SpeechPipeline(self.whisper, language_prior or self.language_prior, defaults.DEFAULT_WAKE_WORD)
        gate = WakeWordGate()
        utterances = [*pipeline.process_samples(samples), *pipeline.flush_utterances()]
        return [
            utterance.text
            for utterance in utterances
            if gate.accept_utterance(utterance, pipeline.language_prior, requires_wake_word)
        ]

    def format_logic(self, sentence: str) -> str | None:
        """Return the canonical text of the term of `sentence`, or None if it does not parse."""
        return (term := self.language_prior.try_parse(sentence)) and lambda_terms.to_text(term)

    def is_lesson(self, sentence: str) -> bool:
        """Return whether `sentence` parses as a lesson."""
        term = self.language_prior.try_parse(sentence)
        return term is not None and term_analysis.unpack_act(term)[0] in term_analysis.LESSON_ACTS

    def iter_recordings(self, name: str) -> Iterator[tuple[Array, dict]]:
        """Yield the samples and the metadata row of each clip in the dataset `name`."""
        for row in map(json.loads, (self.data_directory / name / "clips.jsonl").read_text().splitlines()):
            yield audio_io.read_audio(self.data_directory / name / row["audio"]), row

    def print_details(self, *details: object) -> None:
        """Print `details` in verbose mode."""
        if self.verbose:
            print("     ", *details)


def evaluate_accuracy(benchmark: SpeechBenchmark) -> None:
    """Print how often a synthesized command is transcribed to the same term as its text."""
    for prefix, is_noisy in itertools.product(("Robot, ", ""), (False, True)):
        correct_count = false_lesson_count = 0
        for voice, command in itertools.product(VOICES, benchmark.commands):
            transcripts = benchmark.transcribe_audio(
                benchmark.pad_and_add_noise(synthesize_speech(prefix + command, voice), is_noisy), bool(prefix)
            )
            correct_count += (
                is_correct := list(map(benchmark.format_logic, transcripts)) == [benchmark.format_logic(command)]
            )
            false_lesson_count += not benchmark.is_lesson(command) and any(map(benchmark.is_lesson, transcripts))
            if not is_correct:
                benchmark.print_details(voice, command, transcripts)
        total_count = len(VOICES) * len(benchmark.commands)
        print(
            f"{'noisy' if is_noisy else 'clean'}, {'with' if prefix else 'without'} the wake word: "
            f"{correct_count / total_count:.1%} of {total_count} give the same term; "
            f"{false_lesson_count} non-lessons parsed as lessons"
        )


def measure_latency(benchmark: SpeechBenchmark) -> None:
    """Print the time from the end of speech to its text. Blocks of 32 ms arrive in real time, as from a microphone."""
    for is_noisy in (False, True):
        latencies_s = []
        for voice, command in zip(
            itertools.cycle(VOICES), benchmark.commands[: len(speech_commands.COMMAND_TEMPLATES)], strict=False
        ):
            speech = synthesize_speech(f"Robot, {command}", voice)
            samples = np.pad(benchmark.pad_and_add_noise(speech, is_noisy), (0, 2 * SAMPLE_RATE_HZ))[
                SAMPLE_RATE_HZ // 2 :
            ]
            pipeline = SpeechPipeline(benchmark.whisper, benchmark.language_prior, defaults.DEFAULT_WAKE_WORD)
            start_time = time.monotonic()
            for end in range(BLOCK_SAMPLES, len(samples), BLOCK_SAMPLES):
                time.sleep(max(start_time + end / SAMPLE_RATE_HZ - time.monotonic(), 0))
                if any(
                    utterance.text for utterance in list(pipeline.process_samples(samples[end - BLOCK_SAMPLES : end]))
                ):
                    latencies_s.append(time.monotonic() - start_time - 0.5 - len(speech) / SAMPLE_RATE_HZ)
                    break
        median, p90, maximum = np.percentile(latencies_s, [50, 90, 100])
        print(
            f"{'noisy' if is_noisy else 'clean'}, end of speech to text: median {median:.2f} s, p90 {p90:.2f} s, "
            f"max {maximum:.2f} s, of {len(latencies_s)}"
        )


def count_false_lessons(benchmark: SpeechBenchmark) -> None:
    """Print how many lessons are recognized in noise and in speech that is not addressed to the robot."""
    noise_sentence_count = sum(len(benchmark.transcribe_audio(noise, False)) for noise in benchmark.noises)
    print(f"noise alone gives {noise_sentence_count} sentences")
    non_commands = itertools.product(speech_commands.NON_COMMAND_UTTERANCES, VOICES, (False, True))
    for name, clips in {
        "non-command utterances": [
            benchmark.pad_and_add_noise(synthesize_speech(text, voice), is_noisy)
            for text, voice, is_noisy in non_commands
        ],
        "speech_orders": [samples for samples, _ in benchmark.iter_recordings("speech_orders")],
        "speech_grid": [samples for samples, _ in benchmark.iter_recordings("speech_grid")],
    }.items():
        accepted, ungated = (
            [sentence for samples in clips for sentence in benchmark.transcribe_audio(samples, is_gated)]
            for is_gated in (True, False)
        )
        benchmark.print_details(accepted, ungated)
        print(
            f"{name}, {len(clips)} clips: {len(accepted)} sentences pass the wake word gate, and "
            f"{sum(map(benchmark.is_lesson, accepted))} are lessons; "
            f"with no wake word, {sum(map(benchmark.is_lesson, ungated))}"
        )


def evaluate_real_speech(benchmark: SpeechBenchmark) -> None:
    """Print the recall of annotated phrases and colors in real recordings."""
    phrase_hits = [
        text_normalization.normalize_text(phrase).replace(" ", "")
        in text_normalization.normalize_text(" ".join(transcripts)).replace(" ", "")
        for samples, row in benchmark.iter_recordings("speech_orders")
        for transcripts in [benchmark.transcribe_audio(samples, False)]
        for phrase in row["slots"].values()
    ]
    color_hits = [
        row["text"].split()[1] in " ".join(benchmark.transcribe_audio(samples, False)).lower()
        for samples, row in benchmark.iter_recordings("speech_grid")
    ]
    print(f"speech_orders: {np.mean(phrase_hits):.0%} of {len(phrase_hits)} slot phrases are transcribed exactly")
    print(f"speech_grid: {np.mean(color_hits):.0%} of {len(color_hits)} colors are recognized")


def evaluate_spellings(benchmark: SpeechBenchmark) -> None:
    """Print how often a taught pseudoword gets a second spelling, and how often a similar word is merged with it.

    Each pseudoword is taught, and then repeated twice in each voice, the second time in noise.
    """

    def transcribe_new_words(
        sentence: str, voice: str, is_noisy: bool, language_prior: LanguagePrior
    ) -> tuple[str, ...]:
        transcripts = benchmark.transcribe_audio(
            benchmark.pad_and_add_noise(synthesize_speech(sentence, voice), is_noisy), False, language_prior
        )
        return functools.reduce(
            LanguagePrior.extend_with_lesson, transcripts, replace(language_prior, taught_words=())
        ).taught_words

    duplicates, duplicates_without_prior = [], []
    for word, first_voice in zip(speech_commands.PSEUDOWORDS[benchmark.split], itertools.cycle(VOICES), strict=False):
        taught = transcribe_new_words(f"This is a {word}", first_voice, False, benchmark.language_prior)
        if not taught:
            continue  # The transcript is not a lesson, or teaches no new word.
        language_prior = LanguagePrior(
            benchmark.language_prior.lexicon.copy_with_names(taught), (*benchmark.language_prior.taught_words, *taught)
        )
        for voice, (prefix, is_noisy) in itertools.product(VOICES, [("That is a", False), ("This is another", True)]):
            duplicates.append(
                bool(new_words := transcribe_new_words(f"{prefix} {word}", voice, is_noisy, language_prior))
            )
            duplicates_without_prior.append(
                transcribe_new_words(f"{prefix} {word}", voice, is_noisy, benchmark.language_prior) != taught
            )
            if new_words:
                benchmark.print_details(word, voice, is_noisy, taught, new_words)
    print(
        f"a repeated pseudoword is transcribed as a new word: {sum(duplicates)} of {len(duplicates)}; "
        f"without it in the language prior, {sum(duplicates_without_prior)}"
    )
    confusions = []
    for (taught, neighbor), voice in itertools.product(speech_commands.PHONETIC_NEIGHBORS[benchmark.split], VOICES):
        language_prior = benchmark.language_prior.extend_with_lesson(f"this is a {taught}")
        transcripts = benchmark.transcribe_audio(
            benchmark.pad_and_add_noise(synthesize_speech(f"This is a {neighbor}", voice), False), False, language_prior
        )
        confusions.append(
            list(map(benchmark.format_logic, transcripts)) == [benchmark.format_logic(f"this is a {taught}")]
        )
        if confusions[-1]:
            benchmark.print_details(neighbor, voice, transcripts)
    print(f"a phonetic neighbor is transcribed as the taught word: {sum(confusions)} of {len(confusions)}")


def main() -> None:
    parts = {
        "accuracy": evaluate_accuracy,
        "latency": measure_latency,
        "false_lessons": count_false_lessons,
        "real_speech": evaluate_real_speech,
        "spellings": evaluate_spellings,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=speech_commands.WORDS_BY_SPLIT, default="report")
    parser.add_argument("--rounds", type=int, default=3, help="repetitions of the command templates")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", default=defaults.DEFAULT_WHISPER_MODEL)
    parser.add_argument("--verbose", action="store_true", help="list the failures")
    arguments = parser.parse_args()
    split = speech_commands.generate_split(arguments.split, arguments.rounds)
    language_prior = LanguagePrior(
        LanguagePrior.from_starter_vocabulary().lexicon.copy_with_names(split.taught_words), tuple(split.taught_words)
    )
    whisper = Whisper(arguments.model, "cpu")
    benchmark = SpeechBenchmark(
        arguments.data, arguments.split, split.commands, language_prior, whisper, arguments.verbose
    )
    for name in arguments.only:
        parts[name](benchmark)


if __name__ == "__main__":
    main()
