"""The `models download` command."""

from __future__ import annotations

import logging
from argparse import Namespace

from ctx_perception.cli import formatting
from ctx_perception.common import defaults
from ctx_perception.errors import MissingExtraError
from ctx_perception.perceiver import Perceiver

logger = logging.getLogger(__name__)


def prepare_models(detector: str, device: str, preset: str) -> str:
    """Load the models once, which downloads and exports them, and return the device that was selected."""
    with Perceiver(":memory:", detector, device, preset=preset) as perceiver:
        return perceiver.device


def download_models(arguments: Namespace) -> int:
    """Download and export the vision models, and with `--speech` the speech models, for offline use."""
    detector, preset = arguments.detector, arguments.preset
    device, encoders = prepare_models(detector, arguments.device, preset), defaults.PRESETS[preset]
    speech_models = _prepare_speech_models() if arguments.speech else []
    if arguments.json:
        formatting.print_json(
            {
                "detector": detector,
                "encoder": encoders[0],
                "encoders": encoders,
                "device": device,
                "speech": speech_models,
            }
        )
    else:
        print(f"{detector} and {', '.join(encoders)} are ready on {device}. They need no network from now on.")
        if speech_models:
            print(f"Ready for speech, on cpu: {' and '.join(speech_models)}.")
    return 0


def _prepare_speech_models() -> list[str]:
    from ctx_perception.speech.text_to_speech import SpeechSynthesizer
    from ctx_perception.speech.whisper import Whisper

    Whisper(defaults.DEFAULT_WHISPER_MODEL, "cpu")
    try:
        SpeechSynthesizer(defaults.DEFAULT_VOICE)
    except MissingExtraError as error:
        logger.warning("No voice was downloaded, because %s", error)
        return [defaults.DEFAULT_WHISPER_MODEL]
    return [defaults.DEFAULT_WHISPER_MODEL, defaults.DEFAULT_VOICE]
