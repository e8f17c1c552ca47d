"""Runs Whisper in CTranslate2, converting the original checkpoint on first use."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ctranslate2
import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from tokenizers import Tokenizer

from ctx_perception.common.defaults import get_cache_directory
from ctx_perception.errors import InputError, ModelUnavailableError
from ctx_perception.inference import model_cache
from ctx_perception.scene import Array
from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ
from ctx_perception.speech.config import SPEECH_CONFIG

logger = logging.getLogger(__name__)

REQUIRED_FILES = (model_cache.PREPROCESSOR_CONFIG_FILENAME, model_cache.TOKENIZER_FILENAME, "generation_config.json")
MAX_WINDOW_S = 30
"""The input length that Whisper was trained on."""


class Hypothesis(NamedTuple):
    """One beam search result. `log_probability` is summed over its tokens."""

    text: str
    log_probability: float
    token_count: int


class DecodingResult(NamedTuple):
    """The hypotheses for a speech segment, best first. `score_text` returns the log probability of any other text."""

    hypotheses: list[Hypothesis]
    no_speech_probability: float
    score_text: Callable[[str], float]


class Whisper:
    """A Whisper model that transcribes English.

    Raises:
        InputError: `device` is "cuda", and CTranslate2 finds no GPU.
        ModelUnavailableError: The checkpoint cannot be loaded.
    """

    def __init__(self, name: str, device: str) -> None:
        if device == "cuda" and not ctranslate2.get_cuda_device_count():
            raise InputError("device is cuda, but CTranslate2 finds no usable GPU; set the device to cpu for speech")
        model_directory = model_cache.resolve_hub_model(name, REQUIRED_FILES)
        try:
            self._model = ctranslate2.models.Whisper(
                str(_convert_checkpoint(model_directory)),
                device,
                compute_type="auto",
                intra_threads=SPEECH_CONFIG.whisper_thread_count,
            )
        except Exception as error:  # A corrupt checkpoint can raise any exception type.
            raise ModelUnavailableError(f"The model {model_directory} could not be loaded: {error}") from error
        self._tokenizer = Tokenizer.from_file(str(model_directory / model_cache.TOKENIZER_FILENAME))
        self._feature_extractor = FeatureExtractor(
            json.loads((model_directory / model_cache.PREPROCESSOR_CONFIG_FILENAME).read_text())["feature_size"]
        )
        self._task_prompt = "<|startoftranscript|>" + "<|en|><|transcribe|>" * self._model.is_multilingual

    def is_single_token(self, word: str) -> bool:
        """Return whether `word` is one token, which holds for common words and not for pseudowords."""
        return len(self._encode_text(f" {word}")) == 1

    def decode_audio(self, samples: Array, prompt: str) -> DecodingResult:
        """Run beam search on mono `samples` at 16 kHz, with `prompt` as the preceding text."""
        duration_s = len(samples) / SAMPLE_RATE_HZ
        window_s = max(math.ceil(duration_s) + SPEECH_CONFIG.trailing_silence_s, SPEECH_CONFIG.min_window_s)
        padded = np.zeros(min(window_s, MAX_WINDOW_S) * SAMPLE_RATE_HZ, np.float32)
        padded[: len(samples)] = samples * (SPEECH_CONFIG.peak_amplitude / max(np.abs(samples).max(), 1e-4))
        features = np.ascontiguousarray(self._feature_extractor(padded, padding=0)[None])
        encoded = self._model.encode(ctranslate2.StorageView.from_array(features))
        prompt_tokens = (
            self._encode_text("<|startofprev|>") + self._encode_text(f" {prompt}")[-SPEECH_CONFIG.max_prompt_tokens :]
        )
        prefix_tokens = prompt_tokens + self._encode_text(self._task_prompt)
        max_text_tokens = round(SPEECH_CONFIG.extra_token_count + SPEECH_CONFIG.max_tokens_per_second * duration_s)
        (result,) = self._model.generate(
            encoded,
            [prefix_tokens + self._encode_text("<|notimestamps|>")],
            beam_size=SPEECH_CONFIG.beam_size,
            num_hypotheses=SPEECH_CONFIG.beam_size,
            length_penalty=0,
            # CTranslate2 counts the prompt in max_length, and allows the text at most half of it.
            max_length=max_text_tokens + max(len(prefix_tokens), max_text_tokens),
            return_scores=True,
            return_no_speech_prob=True,
        )

        def score_text(text: str) -> float:
            (aligned,) = self._model.align(
                encoded, prefix_tokens, [self._encode_text(f" {text}")], round(100 * duration_s)
            )
            return float(np.log(np.maximum(aligned.text_token_probs, 1e-30)).sum())

        hypotheses = [
            Hypothesis(self._tokenizer.decode(tokens).strip(), score, len(tokens))
            for tokens, score in zip(result.sequences_ids, result.scores, strict=True)
        ]
        return DecodingResult(hypotheses, result.no_speech_prob, score_text)

    def _encode_text(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids


def _convert_checkpoint(model_directory: Path) -> Path:
    export_directory = (
        get_cache_directory() / "ctranslate2" / f"whisper-{model_cache.compute_weights_fingerprint(model_directory)}"
    )
    if not export_directory.exists():
        logger.info("Converting %s for CTranslate2; this happens once.", model_directory)
        with model_cache.write_atomically(export_directory) as temporary_path:
            ctranslate2.converters.TransformersConverter(str(model_directory)).convert(
                str(temporary_path), quantization="int8"
            )
    return export_directory
