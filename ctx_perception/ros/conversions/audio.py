"""Decodes audio messages. Two unrelated packages are named audio_common_msgs, and both are supported."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctx_perception.scene import Array
from ctx_perception.speech.audio_io import AudioConverter

AUDIO_MESSAGE_TYPES = (
    "std_msgs/msg/Int16MultiArray",
    "std_msgs/msg/Float32MultiArray",
    "std_msgs/msg/UInt8MultiArray",
    "audio_common_msgs/msg/AudioData",
    "audio_common_msgs/msg/AudioDataStamped",
    "audio_common_msgs/msg/Audio",
    "audio_common_msgs/msg/AudioStamped",
)
_TYPED_SAMPLE_FIELDS = ("float32_data", "int32_data", "int16_data", "int8_data", "uint8_data")


class AudioDecoder:
    """Stateful decoder of one stream. Raw bytes are 16-bit little-endian samples, which may span two messages."""

    def __init__(self) -> None:
        self._converter: AudioConverter | None = None
        self._pending_byte = b""

    def __call__(self, message: Any, sample_rate_hz: int, channel_count: int) -> Array:
        """Return mono samples at 16 kHz. `sample_rate_hz` and `channel_count` apply if the message has no format."""
        audio = getattr(message, "audio", message)
        if hasattr(audio, "info"):
            audio, sample_rate_hz, channel_count = audio.audio_data, audio.info.rate, audio.info.channels
        if not hasattr(audio, "data"):
            samples = max((np.asarray(getattr(audio, field)) for field in _TYPED_SAMPLE_FIELDS), key=len)
        elif (samples := np.asarray(audio.data)).dtype == np.uint8:
            data = self._pending_byte + samples.tobytes()
            samples, self._pending_byte = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
        if self._converter is None or self._converter.input_format != (sample_rate_hz, channel_count):
            self._converter = AudioConverter(sample_rate_hz, channel_count)
        return self._converter(samples)
