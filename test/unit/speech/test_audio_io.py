"""Conversion of audio streams and files to 16 kHz mono."""

import numpy as np
import pytest
import scipy.io.wavfile
from hypothesis import given
from hypothesis import strategies as st

from ctx_perception.speech.audio_io import SAMPLE_RATE_HZ, AudioConverter, read_audio

TONE_FREQUENCY_HZ = 500


def generate_tone(sample_count, sample_rate):
    """Return a sine wave of amplitude 0.5."""
    return np.sin(2 * np.pi * TONE_FREQUENCY_HZ * np.arange(sample_count) / sample_rate) / 2


@given(st.sampled_from([8000, 16000, 22050, 44100, 96000]), st.integers(1, 3), st.integers(1, 5000))
def test_converter_preserves_tone_for_any_rate_channel_count_and_block_size(sample_rate, channel_count, block_size):
    pcm = np.repeat(generate_tone(sample_rate // 4, sample_rate) * 32768, channel_count).astype(np.int16)
    converter = AudioConverter(sample_rate, channel_count)
    block_size = max(block_size, 64)
    samples = np.concatenate([converter(pcm[start : start + block_size]) for start in range(0, len(pcm), block_size)])
    np.testing.assert_allclose(samples[200:1500], generate_tone(1500, SAMPLE_RATE_HZ)[200:], atol=0.01)


@pytest.mark.parametrize(
    ("sample_rate", "channel_count", "dtype"),
    [(8000, 1, "u1"), (44100, 2, "i4"), (16000, 9, "i2"), (48000, 2, "f4"), (12345, 6, "f8")],
)
def test_read_audio_preserves_tone_for_each_wav_format(tmp_path, sample_rate, channel_count, dtype):
    pcm = np.tile(generate_tone(sample_rate, sample_rate)[:, None], channel_count)
    if dtype.startswith("f"):
        pcm[:2, 0] = np.nan, np.inf
    else:
        pcm = pcm * 2.0 ** (np.iinfo(dtype).bits - 1) + 128 * (dtype == "u1")
    scipy.io.wavfile.write(tmp_path / "tone.wav", sample_rate, pcm.astype(dtype))
    samples = read_audio(tmp_path / "tone.wav")
    assert len(samples) == SAMPLE_RATE_HZ
    assert np.isfinite(samples).all()
    np.testing.assert_allclose(samples[320:15000], generate_tone(15000, SAMPLE_RATE_HZ)[320:], atol=0.02)
