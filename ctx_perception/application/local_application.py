"""An application with its store and one camera's pipeline in this process."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from ctx_perception.application.application import Application
from ctx_perception.common import defaults, validation
from ctx_perception.common.ports import Camera
from ctx_perception.detection.detections import Detections
from ctx_perception.pipeline.recognition_service import LocalRecognitionService
from ctx_perception.pipeline.scene_pipeline import ScenePipeline
from ctx_perception.scene import Array, Image, Scene
from ctx_perception.storage.lesson_store import LessonStore

GivenDetections = Iterable[tuple[str | None, Sequence[float]]]


class LocalApplication(Application):
    """Opens the store and loads the models. `Perceiver` documents the arguments, and `Application` the clock."""

    def __init__(
        self,
        memory: str | Path | None,
        detector: str | Path,
        device: str,
        preset: str,
        starter: bool,
        grounding: str,
        confidence: float | None = None,
        read_only: bool = False,
        head: str | Path | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        with ExitStack() as resources:
            store = LessonStore(memory or defaults.get_default_memory_path(), read_only)
            resources.enter_context(closing(store))
            self.pipeline = ScenePipeline.from_pretrained(str(detector), device, confidence, preset, head)
            resources.enter_context(closing(self.pipeline))
            if not read_only:
                self.pipeline.warm_up()
            camera = Camera(self.pipeline, LocalRecognitionService(self.pipeline))
            super().__init__(store, {"": camera}, grounding, starter, clock=clock)
            self._resources = resources.pop_all()

    def close(self) -> None:
        """Stop the background search and close the store."""
        with self.lock:
            self._resources.close()

    def process_frame(
        self,
        image: Image,
        stamp: float | None = None,
        detections: GivenDetections | None = None,
        depth: Array | None = None,
        intrinsics: Array | None = None,
    ) -> Scene:
        """Validate a frame and pass it through the pipeline. Call `process_scenes` afterwards.

        Raises:
            InputError: An argument is invalid. The previous scene stays the latest.
        """
        with self.lock:
            image = validation.validate_image(image)
            size = image.shape[1], image.shape[0]
            validation.validate_stamp(stamp)
            depth, intrinsics = (None, None) if depth is None else validation.validate_depth(depth, intrinsics, size)
            given = None if detections is None else Detections(validation.validate_detections(detections, size))
            return self.pipeline.process_frame(image, stamp, given, depth, intrinsics, is_given=given is not None)
