"""Reads audio and converts it to the models' input format: mono float32 at 16 kHz."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
import soxr

from ctx_perception.errors import InputError
from ctx_perception.scene import Array

SAMPLE_RATE_HZ = 16000
MIN_SAMPLE_RATE_HZ, MAX_SAMPLE_RATE_HZ = 1000, 768000


class AudioConverter:
    """Converts one stream of interleaved samples, in blocks of any length, to mono float32 at 16 kHz.

    Args:
        rate: Sample rate of the input, in Hz.

    Raises:
        InputError: `rate` or `channels` is out of range.
    """

    def __init__(self, rate: int, channels: int) -> None:
        if not MIN_SAMPLE_RATE_HZ <= rate <= MAX_SAMPLE_RATE_HZ or channels < 1:
            raise InputError(
                f"unsupported audio format: {rate} Hz with {channels} channels; "
                f"expected {MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ} Hz and at least 1 channel"
            )
        self.input_format = rate, channels
        self._resampler = soxr.ResampleStream(rate, SAMPLE_RATE_HZ, 1)
        self._partial_frame = np.empty(0, np.float32)

    def __call__(self, samples: Array) -> Array:
        """Return the converted block. Integer samples are scaled to [-1, 1), and non-finite samples become 0."""
        if samples.dtype.kind != "f":
            limits = np.iinfo(samples.dtype)
            half_range = (limits.max - limits.min + 1) / 2
            samples = (samples.astype(np.float32) - (limits.min + half_range)) / half_range
        buffered = np.concatenate(
            [self._partial_frame, np.nan_to_num(samples.ravel(), posinf=0, neginf=0)], dtype=np.float32
        )
        complete_frames, self._partial_frame = np.split(
            buffered, [len(buffered) - len(buffered) % self.input_format[1]]
        )
        return self._resampler.resample_chunk(complete_frames.reshape(-1, self.input_format[1]).mean(axis=1))

    def flush_resampler(self) -> Array:
        """Return the samples that remain in the resampler at the end of the stream."""
        return self._resampler.resample_chunk(np.empty(0, np.float32), last=True)


def read_audio(path: Path) -> Array:
    """Return the first audio track of any file that FFmpeg can decode, as mono float32 at 16 kHz.

    Raises:
        InputError: `path` has no audio track, or cannot be decoded.
    """
    with path.open("rb") as file:
        try:
            with av.open(file, "r") as container:
                return np.concatenate([np.empty(0, np.float32), *_convert_frames(container.decode(audio=0))])
        except (av.FFmpegError, IndexError, OSError):
            raise InputError(f"{path} is not a sound file, or is corrupt") from None


def _convert_frames(frames: Iterable[av.AudioFrame]) -> Iterator[Array]:
    """Yield converted blocks. The format may change between frames, as it does in concatenated recordings."""
    for input_format, frame_group in itertools.groupby(
        frames, lambda frame: (frame.sample_rate, len(frame.layout.channels))
    ):
        converter = AudioConverter(*input_format)
        yield from (converter(frame.to_ndarray().T) for frame in frame_group)
        yield converter.flush_resampler()
