"""The public data types that describe what a camera sees."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]
"""(height, width, 3), BGR, uint8."""
Box = tuple[float, float, float, float]
"""x1, y1, x2, y2 in pixels."""
Point = tuple[float, float]
"""x, y in pixels."""


@dataclass(frozen=True)
class SceneObject:
    """An object in a scene.

    Attributes:
        label: The taught name, else the detector's class, else None.
        base_label: The detector's class, so that "my mug" is still a cup.
        score: Confidence in `label`, 0 to 1.
        track_id: Constant across the frames of a stream. None in a still image.
        taught: Whether `label` is a taught name.
        position: Meters in the camera's optical frame (x right, y down, z forward). None without depth.
        guesses: (name, probability) for each taught name, best first. The remainder to 1 is "none of these".
        mask: Boolean array of any resolution that spans `box`. None if the detector gives no masks.
        size: Width, height and visible depth in meters. None without depth.
    """

    box: Box
    label: str | None = None
    base_label: str | None = None
    score: float = 1.0
    track_id: int | None = None
    taught: bool = False
    position: tuple[float, float, float] | None = None
    guesses: list[tuple[str, float]] = field(default_factory=list)
    mask: Array | None = field(default=None, repr=False, compare=False)
    size: tuple[float, float, float] | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame and the objects detected in it.

    Attributes:
        candidates: Unlabeled low-confidence boxes, best first. "The thing left of the cup" can refer to one.
        stamp: Seconds, for a frame of a stream. None for a still image.
        revision: Revision of the support set that the frame was processed with.
        complete: False while the search for taught objects lags behind the stream or the lessons.
        classes: The detector's class names.
        depth: (height, width) in meters, aligned with `image`.
        intrinsics: The (3, 3) camera matrix.
    """

    image: Image = field(repr=False)
    objects: list[SceneObject]
    candidates: list[SceneObject] = field(default_factory=list, repr=False)
    stamp: float | None = None
    revision: str = ""
    complete: bool = True
    classes: frozenset[str] = field(default=frozenset(), repr=False)
    depth: Array | None = field(default=None, repr=False)
    intrinsics: Array | None = field(default=None, repr=False)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels."""
        return self.image.shape[1], self.image.shape[0]
