"""Splits classes and images into base, validation and novel partitions (Section 4.1 of the paper)."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ctx_perception.errors import InputError
from ctx_perception.fewshot.context_labels import collect_context_labels
from ctx_perception.scene import Array, Box, SceneObject
from ctx_perception.training.config import HYPERPARAMETERS
from ctx_perception.training.datasets import AnnotatedImage, Dataset

BASE, VALIDATION, NOVEL = PARTITIONS = ("base", "validation", "novel")


@dataclass(frozen=True)
class SplitConfig:
    """Filters on objects and classes.

    Attributes:
        min_side: Minimum box width and height, in pixels. Smaller objects serve only as context.
        min_photos: Minimum number of images per class. Rarer classes are dropped.
        max_similarity: Limit on the cosine similarity of a novel class's word vector to that of any known class.
        per_class: Maximum number of samples per class, or 0 for no limit.
    """

    min_side: float = 25
    min_photos: int = 10
    max_similarity: float = 0.75
    per_class: int = 0
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Sample:
    """A focal object and its context labels. If `is_occluded`, half of its box is masked when the image is loaded."""

    annotated_image: AnnotatedImage
    name: str
    box: Box
    context: tuple[str, ...]
    is_occluded: bool = False

    def compute_context(
        self, objects: Iterable[tuple[str | None, Box]], known_classes: Collection[str]
    ) -> tuple[str, ...]:
        """Return the context labels: known classes only, excluding the sample's own, which would leak the target."""
        context_objects = [
            SceneObject(box, name, name) for name, box in objects if name in known_classes and name != self.name
        ]
        return collect_context_labels(self.box, context_objects)


@dataclass(frozen=True)
class Split:
    """Classes and images by partition. The novel partition shares no class and no image with the others.

    Attributes:
        known_classes: The classes that may occur as context.
    """

    classes: dict[str, list[str]]
    images: dict[str, list[AnnotatedImage]]
    known_classes: frozenset[str]
    config: SplitConfig

    def select_samples(self, partition: str, size_range_px: tuple[float, float] | None = None) -> list[Sample]:
        """Select at most one object per class from each image, so that a class's support and queries share no image.

        Args:
            size_range_px: Half-open range of a box's smaller dimension. The default is `config.min_side` and above.
        """
        min_size_px, max_size_px = size_range_px or (self.config.min_side, np.inf)
        boxes_by_class: dict[str, dict[AnnotatedImage, list[Box]]] = defaultdict(lambda: defaultdict(list))
        for image in self.images[partition]:
            for name, box in image.objects:
                if min_size_px <= _compute_min_dimension(box) < max_size_px:
                    boxes_by_class[name][image].append(box)
        samples = []
        for name in self.classes[partition]:
            rng = random.Random(f"{self.config.seed} {name}")
            for image in rng.sample(list(boxes_by_class[name]), len(boxes_by_class[name]))[
                : self.config.per_class or None
            ]:
                box = rng.choice(boxes_by_class[name][image])
                context = Sample(image, name, box, ()).compute_context(image.objects, self.known_classes)
                samples.append(Sample(image, name, box, context))
        return samples


def split_dataset(dataset: Dataset, config: SplitConfig, embed_word: Callable[[str], Array | None]) -> Split:
    """Assign the classes and images of `dataset` to partitions.

    Args:
        embed_word: Returns the unit vector of a class name, or None, which drops the class.

    Raises:
        InputError: No base or validation class passes the filters.
    """
    names = sorted({name for image in dataset.images for name, _ in image.objects if name})
    if not dataset.novel_classes:
        image_counts = _count_images_per_class(dataset.images, config)
        names = [name for name in names if image_counts[name] >= config.min_photos]
    vectors = {name: vector for name in names if (vector := embed_word(name)) is not None}
    # A class's random key depends only on its name and the seed, so other settings never make a base class novel.
    random_keys = {name: random.Random(f"{config.seed} lot of {name}").random() for name in vectors}
    names = sorted(random_keys, key=random_keys.__getitem__)
    novel_classes = dataset.novel_classes or frozenset(
        name for name in names if random_keys[name] < HYPERPARAMETERS.novel_class_fraction
    )
    known_classes = [name for name in names if name not in novel_classes]
    if not known_classes:
        raise InputError(f"no class has a word vector and {config.min_photos} images; see --min-photos and --min-side")
    known_vectors = np.array([vectors[name] for name in known_classes])
    validation_class_count = round(HYPERPARAMETERS.validation_class_fraction * len(known_classes))
    classes = {
        BASE: known_classes[validation_class_count:],
        VALIDATION: known_classes[:validation_class_count],
        NOVEL: [
            name
            for name in names
            if name in novel_classes and (known_vectors @ vectors[name]).max() <= config.max_similarity
        ],
    }
    images_by_partition = _split_images(dataset, random.Random(config.seed))
    for partition in PARTITIONS:
        image_counts = _count_images_per_class(images_by_partition[partition], config)
        classes[partition] = sorted(name for name in classes[partition] if image_counts[name] >= config.min_photos)
    return Split(classes, images_by_partition, frozenset(known_classes), config)


def _split_images(dataset: Dataset, rng: random.Random) -> dict[str, list[AnnotatedImage]]:
    """Assign images to partitions.

    If the dataset declares novel classes, every image that contains one is novel. Otherwise the published split is
    used if it has all three partitions, and a random split if not.
    """
    if dataset.novel_classes:
        base_images = dict.fromkeys(dataset.select_images_without_novel_classes())
        return {
            BASE: list(base_images),
            VALIDATION: list(base_images),
            NOVEL: [image for image in dataset.images if image not in base_images],
        }
    assignments = [image.partition for image in dataset.images]
    if set(assignments) != set(PARTITIONS):
        assignments = list(rng.choices(PARTITIONS, HYPERPARAMETERS.partition_image_fractions, k=len(assignments)))
    return {
        partition: [
            image for image, assignment in zip(dataset.images, assignments, strict=True) if assignment == partition
        ]
        for partition in PARTITIONS
    }


def _count_images_per_class(images: Sequence[AnnotatedImage], config: SplitConfig) -> Counter[str]:
    names_by_image = (
        {name for name, box in image.objects if _compute_min_dimension(box) >= config.min_side} for image in images
    )
    return Counter(name for names in names_by_image for name in names)


def _compute_min_dimension(box: Box) -> float:
    return min(box[2] - box[0], box[3] - box[1])
