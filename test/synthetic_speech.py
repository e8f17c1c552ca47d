"""Deterministic speech synthesis with Piper, and WAV output."""

import functools
import wave

import numpy as np
import soxr

from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ
from ctx_perception.speech.text_to_speech import resolve_voice_path

FEMALE_VOICE, MALE_VOICE = "en_US-ljspeech-medium", "en_US-john-medium"


@functools.cache
def _load_voice(voice):
    from piper_tts import PiperVoice

    return PiperVoice.load(resolve_voice_path(voice))


@functools.cache
def _synthesize_text(text, voice):
    from piper_tts import SynthesisConfig

    chunks = _load_voice(voice).synthesize(text, SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0))
    return np.concatenate([chunk.audio_float_array for chunk in chunks]) / 2


def synthesize_speech(*parts, voice=FEMALE_VOICE, rate=SAMPLE_RATE_HZ):
    """Return mono float32 samples at `rate` Hz. Each part is a text or a duration of silence in seconds."""
    native_rate = _load_voice(voice).config.sample_rate
    segments = [
        _synthesize_text(part, voice) if isinstance(part, str) else np.zeros(round(part * native_rate))
        for part in parts
    ]
    return soxr.resample(np.concatenate(segments, dtype=np.float32), native_rate, rate)


def write_wav(path, samples, sample_rate):
    """Write (frames, channels) samples in the range -1 to 1 as 16-bit PCM, and return the path as a string."""
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, sample_rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return str(path)
