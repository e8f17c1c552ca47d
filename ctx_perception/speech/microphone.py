"""Access to local audio devices through PortAudio."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType
from typing import Any

from ctx_perception.errors import InputError, PerceptionError
from ctx_perception.scene import Array
from ctx_perception.speech.audio_io import AudioConverter

BLOCK_DURATION_S = 0.032
CLOSE_TIMEOUT_S = 3.0

_device_list_lock = threading.Lock()
_devices_in_use: list[dict[str, Any]] = []


def import_sounddevice() -> ModuleType:
    """Return the sounddevice module.

    Raises:
        PerceptionError: The PortAudio library is not installed.
    """
    try:
        import sounddevice
    except OSError:
        raise PerceptionError("audio devices require PortAudio: run `sudo apt install libportaudio2`") from None
    return sounddevice


@contextmanager
def use_device(name: str, kind: str, rescan: bool) -> Iterator[dict[str, Any]]:
    """Yield a device's description. Its index is valid, and a stream may be open on it, only inside the block.

    Args:
        name: The device's number or a part of its name. Empty is the system's default.
        kind: "input" or "output".
        rescan: Update PortAudio's device list first, so that it has devices that were plugged in since. That needs a
            restart of PortAudio, which would close every stream, so it is skipped while another device is in use.
    """
    with _device_list_lock:
        if rescan and not _devices_in_use:
            import_sounddevice()._terminate()
            import_sounddevice()._initialize()
        _devices_in_use.append(device := _find_device(name, kind))
    try:
        yield device
    finally:
        _devices_in_use.remove(device)


def _find_device(name: str, kind: str) -> dict[str, Any]:
    sounddevice = import_sounddevice()
    try:
        return sounddevice.query_devices(int(name) if name.isdigit() else name or None, kind)
    except (ValueError, sounddevice.PortAudioError):
        available_devices = [
            f"{device['index']} ({device['name']})"
            for device in sounddevice.query_devices()
            if device[f"max_{kind}_channels"]
        ]
        device_type = "microphone" if kind == "input" else "loudspeaker"
        problem = f"not exactly one {device_type} named {name!r}" if name else f"no default {device_type}"
        raise InputError(f"there is {problem}; this computer has {', '.join(available_devices) or 'none'}") from None


class Microphone:
    """An open input stream.

    Args:
        name: The device's number or a part of its name. Empty is the system's default.
        on_samples: Called from a reader thread with each block of mono samples at 16 kHz.

    Raises:
        InputError: The device does not exist or cannot be opened.
    """

    def __init__(self, name: str, on_samples: Callable[[Array], None]) -> None:
        with ExitStack() as cleanup:
            sounddevice, device = import_sounddevice(), cleanup.enter_context(use_device(name, "input", rescan=True))
            self.name, rate = device["name"], round(device["default_samplerate"])
            try:
                stream = sounddevice.InputStream(rate, round(BLOCK_DURATION_S * rate), device["index"], channels=1)
                cleanup.callback(stream.close)
                stream.start()
            except sounddevice.PortAudioError as error:
                raise InputError(f"cannot open the microphone {self.name}, which may be in use: {error}") from None
            self._stream, self._converter, self._on_samples = stream, AudioConverter(rate, 1), on_samples
            self._cleanup, self._stop_event = cleanup.pop_all(), threading.Event()
        self._thread = threading.Thread(target=self._read_blocks, name="microphone", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Close the stream and release the device. A stalled device is released when its read returns."""
        self._stop_event.set()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _read_blocks(self) -> None:
        # Not PortAudio's callback mode, whose thread can loop forever and flood stderr when the device disappears.
        with self._cleanup, suppress(import_sounddevice().PortAudioError):
            while True:
                block, _ = self._stream.read(self._stream.blocksize)
                if self._stop_event.is_set():
                    return
                self._on_samples(self._converter(block))
