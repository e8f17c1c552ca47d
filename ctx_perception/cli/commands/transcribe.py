"""The `transcribe` command."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

from ctx_perception.application.application import Application
from ctx_perception.cli import formatting
from ctx_perception.cli.arguments import check_memory_exists
from ctx_perception.common import coco_classes, defaults
from ctx_perception.language import lambda_terms
from ctx_perception.speech import audio_io
from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.speech_pipeline import SpeechPipeline
from ctx_perception.speech.wake_word_gate import WakeWordGate
from ctx_perception.speech.whisper import Whisper
from ctx_perception.storage.lesson_store import LessonStore


def transcribe_file(arguments: Namespace) -> int:
    """Print the sentences in an audio file, one per line as they are recognized, or as one JSON list."""
    check_memory_exists(arguments)
    transcripts = _iter_transcripts(arguments)
    if arguments.json:
        formatting.print_json(list(transcripts))
    for transcript in transcripts:
        print(transcript["text"], flush=True)
    return 0


def _iter_transcripts(arguments: Namespace) -> Iterator[dict[str, object]]:
    samples = audio_io.read_audio(arguments.file)
    memory_path = (arguments.memory or defaults.get_default_memory_path()).expanduser()
    with closing(LessonStore(memory_path if memory_path.exists() else ":memory:", read_only=True)) as store:
        application = Application(store, {}, detector_classes=frozenset(coco_classes.CLASSES))
        language_prior = LanguagePrior(application.lexicon, tuple(application.taught_words))
    pipeline = SpeechPipeline(Whisper(arguments.model, arguments.device), language_prior, arguments.wake_word)
    wake_word_gate = WakeWordGate()
    for utterance in itertools.chain(pipeline.process_samples(samples), pipeline.flush_utterances()):
        if wake_word_gate.accept_utterance(utterance, pipeline.language_prior, requires_wake_word=arguments.addressed):
            term = pipeline.language_prior.try_parse(utterance.text)
            times = {"start": round(utterance.start_s, 2), "end": round(utterance.end_s, 2)}
            yield {"text": utterance.text, "logic": lambda_terms.to_text(term) if term else "", **times}
            pipeline.language_prior = pipeline.language_prior.extend_with_lesson(utterance.text)
