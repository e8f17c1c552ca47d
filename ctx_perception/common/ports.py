"""The interfaces through which the dialogue uses a camera, in this process or across ROS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ctx_perception.common.predictions import Prediction, ScoreAttribution
from ctx_perception.common.support_set import Appearance, SupportSet
from ctx_perception.scene import Box, Image, Point, Scene, SceneObject


class SceneSource(Protocol):
    """The scenes of one camera. Implementations are thread-safe."""

    @property
    def classes(self) -> frozenset[str]:
        """The detector's class names."""

    @property
    def failure_reason(self) -> str:
        """The fault that stops frames from being processed, or "". A camera that sends no frames is not a fault."""

    def get_scene(self, stamp: float | None = None) -> Scene | None:
        """Return the buffered scene nearest to `stamp` (seconds), or the latest. None if there is no such scene."""

    def search_latest_frame(self) -> Scene | None:
        """Search the whole of the latest frame for taught objects, and return its scene."""

    def set_support_set(self, support_set: SupportSet) -> None:
        """Replace the taught objects. On return, the latest scene has the revision of `support_set`.

        If examples were only added, a still image keeps its labels, and is incomplete until it is searched.
        """


class RecognitionService(Protocol):
    """Inference on the boxes of one image. Implementations are thread-safe.

    In each method, `context` holds the detector's classes of the other objects in the image.
    """

    @property
    def encoder_name(self) -> str:
        """The `Appearance.encoder` that this service produces and accepts. Empty while it is unknown."""

    def embed_box(self, image: Image, box: Box, name: str) -> Appearance:
        """Return the features of `box` as an example of `name`."""

    def classify_box(
        self, image: Image, box: Box, context: Sequence[str], name: str
    ) -> tuple[Prediction, ScoreAttribution]:
        """Return the prediction for `box`, and the terms of its score for the taught `name`, which may be empty."""

    def collect_view(self, image: Image, box: Box, context: Sequence[str], name: str) -> Appearance | None:
        """Return the features of `box` if it is a new view of the taught `name`. Runs at low priority."""

    def match_name(self, image: Image, objects: Sequence[SceneObject], name: str) -> list[float]:
        """Return each object's zero-shot probability of being the untaught `name`, or 0 if below the threshold."""

    def select_box(self, image: Image, objects: Sequence[SceneObject], point: Point) -> Box:
        """Return the box of the object at `point`: one of `objects`, or a low-confidence proposal."""


class Camera(NamedTuple):
    """The two ports of one camera."""

    source: SceneSource
    recognizer: RecognitionService
