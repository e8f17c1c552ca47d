"""Frame sinks of `ctx-perception run`: a preview window and a video file."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

import cv2

from ctx_perception.common import images
from ctx_perception.errors import InputError
from ctx_perception.scene import Image
from ctx_perception.sensors.frame_sources import to_opencv_path

WINDOW_TITLE = "ctx_perception"
WINDOW_SIZE_PX = 960
RECORDING_FPS = 30
MAX_FRAME_REPEAT_S = 5
CODECS = {".mp4": "mp4v", ".mkv": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}
QUIT_KEYS = (ord("q"), 27)


def has_display() -> bool:
    """Return whether a window can be opened. On Linux this requires an X11 or Wayland display."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


class PreviewWindow:
    """A resizable window that shows frames, and calls `on_click` with the image coordinates of each left click."""

    def __init__(self, on_click: Callable[[float, float], None]) -> None:
        if not has_display():
            raise InputError("there is no display for a window; use --record FILE")
        cv2.namedWindow(WINDOW_TITLE, cv2.WINDOW_GUI_NORMAL | cv2.WINDOW_KEEPRATIO)
        cv2.setMouseCallback(
            WINDOW_TITLE, lambda event, x, y, *_: on_click(x, y) if event == cv2.EVENT_LBUTTONDOWN else None
        )
        self._has_initial_size = False

    def show_frame(self, image: Image) -> bool:
        """Display `image`. Returns False if the user has closed the window or pressed a quit key."""
        if not self._has_initial_size:
            cv2.resizeWindow(WINDOW_TITLE, *images.compute_scaled_size(image.shape, WINDOW_SIZE_PX))
            self._has_initial_size = True
        cv2.imshow(WINDOW_TITLE, image)
        return cv2.waitKey(1) not in QUIT_KEYS and cv2.getWindowProperty(WINDOW_TITLE, cv2.WND_PROP_VISIBLE) != 0

    def close(self) -> None:
        """Destroy the window."""
        cv2.destroyAllWindows()


class VideoRecorder:
    """Writes a constant-rate video by repeating or dropping frames. The first frame sets the size."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in CODECS:
            raise InputError(f"cannot record to {path.name}: end the name with {' or '.join(CODECS)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._next_frame_index = path, 0
        self._writer: cv2.VideoWriter | None = None
        self._last_image: Image | None = None

    def write_frame(self, image: Image, elapsed_s: float) -> None:
        """Write `image` at `elapsed_s`. The previous image fills the gap before it, for up to `MAX_FRAME_REPEAT_S`."""
        if self._writer is None or self._last_image is None:
            codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
            filename = to_opencv_path(self._path)
            self._writer, self._last_image = cv2.VideoWriter(filename, codec, RECORDING_FPS, image.shape[1::-1]), image
            if not self._writer.isOpened():
                raise InputError(f"cannot write {self._path}")
        frame_count = round(elapsed_s * RECORDING_FPS) + 1 - self._next_frame_index
        previous_image, self._last_image = self._last_image, images.resize_image(image, self._last_image.shape[1::-1])
        for remaining_count in reversed(range(min(frame_count, MAX_FRAME_REPEAT_S * RECORDING_FPS))):
            self._writer.write(previous_image if remaining_count else self._last_image)
        self._next_frame_index += max(frame_count, 0)

    def close(self) -> None:
        """Finalize the video file."""
        if self._writer:
            self._writer.release()
