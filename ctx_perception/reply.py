"""The reply to a sentence, and its status codes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from ctx_perception.scene import Array, Scene, SceneObject


class Status(str, Enum):
    """Outcome of processing a sentence."""

    LEARNED = "learned"
    FORGOTTEN = "forgotten"
    FOUND = "found"
    AMBIGUOUS = "ambiguous"
    NOT_FOUND = "not_found"
    GUESSED = "guessed"
    YES = "yes"
    NO = "no"
    TOLD = "told"
    UNKNOWN_WORD = "unknown_word"
    NOT_UNDERSTOOD = "not_understood"
    NO_IMAGE = "no_image"
    ERROR = "error"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, eq=False)
class Reply:
    """The answer to one sentence.

    Attributes:
        text: One sentence, suitable for speech synthesis.
        sentence: The input sentence.
        logic: The lambda term as text, equal for equal meanings. Empty if the sentence did not parse.
        score: Membership degree, 0 to 1: of the proposition in a yes/no question, or of the best match of a find.
        matches: Matching objects in descending score order. If none matches, the highest-scoring objects.
        response_map: float32, 0 to 1, of shape (height, width). The shape is (0, 0) if there is no image.
        scene: The scene on which the sentence was evaluated.
        divergences: For "what is dark?", the weighted KL divergence of each topic, by word kind (attribute, relation).
        landmarks: The landmark objects of the sentence's relations.
        camera: Name of the camera that produced `scene`. Empty if there is only one camera.
        others: The replies for the other cameras.
    """

    status: Status
    text: str
    sentence: str = ""
    logic: str = ""
    score: float = 0.0
    matches: list[SceneObject] = field(default_factory=list)
    response_map: Array = field(default_factory=lambda: np.zeros((0, 0), np.float32), repr=False)
    scene: Scene | None = field(default=None, repr=False)
    divergences: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    landmarks: list[SceneObject] = field(default_factory=list)
    camera: str = ""
    others: tuple[Reply, ...] = field(default=(), repr=False)
