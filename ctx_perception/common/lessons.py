"""Lesson records: the source of truth from which prototypes and Gaussian concepts are derived."""

from __future__ import annotations

import time
import uuid
from dataclasses import dataclass, field
from enum import Enum

from ctx_perception.common.support_set import Appearance
from ctx_perception.scene import Box

FULL_IMAGE_BOX: Box = (0.0, 0.0, 1.0, 1.0)


class LessonKind(str, Enum):
    """Semantic category of the word that a lesson teaches."""

    OBJECT = "object"
    ATTRIBUTE = "attribute"
    RELATION = "relation"


@dataclass(frozen=True)
class Measurement:
    """Feature values of an example of an attribute or a relation, keyed by feature name.

    The field names are JSON keys in the memory file.

    Attributes:
        point: Value of each feature on the object. Features that could not be measured are omitted.
        environment: Mean and variance of each feature over the rest of the image.
        spread: Variance of each feature about `point`, if `point` is a mean over several pixels or examples.
        weight: Effective sample count of `point` and `spread`.
        environment_weight: Effective sample count of `environment`.
    """

    point: dict[str, float]
    environment: dict[str, tuple[float, float]]
    spread: dict[str, float] = field(default_factory=dict)
    weight: float = 1.0
    environment_weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Lesson:
    """One positive or negative example of a word.

    Attributes:
        normalized_box: The object's box, as fractions of the image's width and height.
        landmark: The landmark's box of a relation, in the same coordinates.
        context: Detector labels of the other objects in the image.
        appearance: Example features of an object lesson, once the current encoder has computed them.
        measurement: Feature values of an attribute or relation lesson.
        gathered_for: For an additional view collected from a stream, the id of the primary (spoken) lesson.
        classes: For a relation, the class names of its trajector and landmark.
        corrects: Whether the lesson outweighs the word's earlier lessons.
        weak: Whether the lesson comes from an image directory or a dataset, so that its label may be wrong.
        withdraws: Whether the lesson, which then has no evidence, deactivates the starter word `word`.
        origin: For a copy created by a rename or a merge, the id of the original lesson.
    """

    kind: LessonKind
    word: str
    positive: bool
    normalized_box: Box
    landmark: Box | None = None
    context: tuple[str, ...] = ()
    appearance: Appearance | None = None
    measurement: Measurement | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    gathered_for: str | None = None
    classes: tuple[str, str] | None = None
    corrects: bool = False
    weak: bool = False
    withdraws: bool = False
    origin: str | None = None

    @property
    def original_id(self) -> str:
        """The id of the lesson that this one was copied from, or its own id."""
        return self.origin or self.id

    @property
    def primary_lesson_id(self) -> str:
        """The id of the lesson that this view was collected for, or its own id."""
        return self.gathered_for or self.id


@dataclass(frozen=True, eq=False)
class Changeset:
    """All memory changes caused by one sentence: the unit of "undo".

    Attributes:
        retracted_ids: Ids of the lessons that become inactive.
        image_jpeg: The frame that `added_lessons` refer to.
        time: Creation time, in seconds since the Unix epoch.
        jpeg_by_lesson: Per-lesson frames, which override `image_jpeg`.
    """

    sentence: str
    added_lessons: tuple[Lesson, ...] = ()
    retracted_ids: frozenset[str] = frozenset()
    image_jpeg: bytes | None = field(default=None, repr=False)
    time: float = field(default_factory=time.time)
    jpeg_by_lesson: dict[Lesson, bytes] = field(default_factory=dict, repr=False)
