"""The support set: the embedded examples of the taught objects."""

from __future__ import annotations

from dataclasses import dataclass

import safetensors.numpy

from ctx_perception.scene import Array, Box

_FIELD_BY_STORED_KEY = {
    "look": "visual_embedding",
    "meaning": "image_embedding",
    "reading": "text_embedding",
    "sides": "box_size_px",
    "patches": "patch_embeddings",
    "cover": "patch_coverage",
}
"""The safetensors keys are part of the memory file format."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """The features of one example, from one preset's encoders.

    Attributes:
        encoder: Name and version of the encoders.
        visual_embedding: DINOv2 embedding of the box.
        image_embedding: SigLIP embedding of the box. Empty in the light preset.
        text_embedding: SigLIP embedding of the example's name. Empty in the light preset.
        box_size_px: Width and height of the box.
        patch_embeddings: (n, d) DINOv2 patches, sampled from the whole image.
        patch_coverage: (n,) fraction of each patch that lies in the box.
    """

    encoder: str
    visual_embedding: Array
    image_embedding: Array
    text_embedding: Array
    box_size_px: Array
    patch_embeddings: Array
    patch_coverage: Array

    def to_bytes(self) -> bytes:
        """Serialize the arrays as safetensors."""
        return safetensors.numpy.save({key: getattr(self, name) for key, name in _FIELD_BY_STORED_KEY.items()})

    @classmethod
    def from_bytes(cls, encoder: str, data: bytes) -> Appearance:
        """Deserialize the result of `to_bytes`."""
        arrays = safetensors.numpy.load(data)
        return cls(encoder, **{name: arrays[key] for key, name in _FIELD_BY_STORED_KEY.items()})


@dataclass(frozen=True, eq=False)
class Example:
    """A positive or negative example of the object `name`.

    Attributes:
        id: Unsigned 64-bit identifier. Examples with equal ids are interchangeable.
        context: The detector's classes of the other objects in view.
        normalized_box: The box as fractions of the image's width and height.
        lesson_id: Id of the spoken lesson. The views collected for that lesson share it.
    """

    id: int
    name: str
    positive: bool
    appearance: Appearance
    context: tuple[str, ...]
    normalized_box: Box
    lesson_id: str


@dataclass(frozen=True, eq=False)
class SupportSet:
    """The active examples, oldest first. Equal revisions hold equal examples."""

    revision: str = ""
    examples: tuple[Example, ...] = ()

    def is_extension_of(self, other: SupportSet) -> bool:
        """Return whether this set has all examples of `other`."""
        return {example.id for example in self.examples}.issuperset(example.id for example in other.examples)
