"""The Python interface."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ctx_perception.application.command_queue import ClickCommand, SentenceCommand
from ctx_perception.application.local_application import GivenDetections, LocalApplication
from ctx_perception.common import defaults
from ctx_perception.reply import Reply
from ctx_perception.scene import Array, Box, Image, Scene


class Perceiver:
    """Processes images, learns from sentences and answers them. Any thread may call it; calls run one at a time.

    Each `client_id` has its own dialogue: its own "it", open question, click and continuous query. Lessons are shared.

    Args:
        memory: The SQLite file of lessons. None selects the user's data directory; ":memory:" stores nothing.
        detector: A YOLO detect or segment checkpoint, or a Hugging Face detection model.
        device: auto, cpu, cuda or cuda:N.
        confidence: Minimum detection score, 0 to 1. None selects the model's default.
        read_only: Refuse sentences that would change memory.
        preset: The encoders. "light" is for small computers, and has no vision-language model.
        head: A few-shot head from `ctx-perception train`. None selects the one bundled for the preset.
        starter: Include the starter vocabulary of colors, sizes and spatial relations.
        grounding: "paper" learns attributes and relations by the paper's method as printed, for comparison.

    Raises:
        PerceptionError: A model or the memory file cannot be loaded, or an argument is invalid.
    """

    def __init__(
        self,
        memory: str | Path | None = None,
        detector: str | Path = defaults.DEFAULT_DETECTOR,
        device: str = defaults.DEFAULT_DEVICE,
        confidence: float | None = None,
        read_only: bool = False,
        preset: str = defaults.DEFAULT_PRESET,
        head: str | Path | None = None,
        starter: bool = True,
        grounding: str = defaults.DEFAULT_GROUNDING,
    ) -> None:
        self._application = LocalApplication(
            memory, detector, device, preset, starter, grounding, confidence, read_only, head
        )

    @property
    def device(self) -> str:
        """The device that runs the models."""
        return self._application.pipeline.device

    @property
    def detector_runs(self) -> int:
        """The number of detector runs. On a stream, optical flow propagates the boxes through most frames."""
        return self._application.pipeline.detector_runs

    def observe(
        self,
        image: Image,
        stamp: float | None = None,
        detections: GivenDetections | None = None,
        depth: Array | None = None,
        intrinsics: Array | None = None,
    ) -> Scene:
        """Process a BGR uint8 image, and return its scene.

        Args:
            stamp: Seconds, for a frame of a stream: tracks persist, and a taught object that has just come into view
                may be labeled on a later frame. Without it the image is a still, and is searched completely.
            detections: (label, box) pairs that replace the detector. The scene holds exactly these, in order.
            depth: (height, width) in meters, aligned with `image`.
            intrinsics: The (3, 3) camera matrix. Required with `depth`.

        Raises:
            InputError: An argument is invalid. The previous scene stays the latest.
        """
        with self._application.lock:
            scene = self._application.process_frame(image, stamp, detections, depth, intrinsics)
            self._application.process_scenes()
            return scene

    def hear(
        self, sentence: str, box: Sequence[float] | None = None, stamp: float | None = None, client_id: str = ""
    ) -> Reply:
        """Execute a sentence. Any text gives a reply, and a failure gives one with status `error`.

        Args:
            box: What "this" refers to: x1, y1, x2, y2 in pixels.
            stamp: Seconds on the stream's clock at which the sentence was spoken. None selects the latest scene.
        """
        return self._application.execute_sentence(SentenceCommand(sentence, box, stamp, client_id=client_id))

    def point(self, x: float, y: float, client_id: str = "") -> Box:
        """Click on the latest scene. "This" then refers to the returned box, for 15 s or until it is taught.

        Raises:
            InputError: There is no scene, or the point is outside it.
        """
        return self._application.execute_click(ClickCommand(lambda: ((x, y), ""), client_id=client_id))

    def pointed_box(self, client_id: str = "") -> Box | None:
        """Return the clicked object's box in the latest scene, while the click lasts."""
        scene = self._application.pipeline.get_scene()
        return self._application.locate_click(scene, client_id=client_id) if scene else None

    def answer(self, client_id: str = "") -> Reply | None:
        """Return the continuous query's reply on the latest scene, or None if no find, where or show query runs."""
        with self._application.lock:
            query_id = self._application.get_query_id(client_id)
            return None if query_id is None else self._application.evaluate_query(query_id)

    def vocabulary(self) -> dict[str, str]:
        """Return a description of each known word."""
        return self._application.describe_vocabulary()

    def close(self) -> None:
        """Stop the background search and close the memory file."""
        self._application.close()

    def __enter__(self) -> Perceiver:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
