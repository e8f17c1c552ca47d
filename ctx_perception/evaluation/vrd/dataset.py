"""Reads the annotations of the Visual Relationship Detection data set (Lu et al., 2016). Its images are not needed."""

from __future__ import annotations

import json
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from ctx_perception.errors import InputError
from ctx_perception.scene import Array


class RelationTable(NamedTuple):
    """Annotated relations, one per row, ordered by image.

    Attributes:
        image_sizes: (width, height) in pixels, with shape (N, 2).
        class_indices: The trajector's and the landmark's class, with shape (N, 2).
        corners: The trajector's and the landmark's inclusive (x1, y1, x2, y2), with shape (N, 2, 4).
    """

    image_indices: Array
    image_sizes: Array
    predicate_indices: Array
    class_indices: Array
    corners: Array

    def select_rows(self, rows: Array) -> RelationTable:
        """Return the table indexed by `rows`, an index array or a boolean mask."""
        return RelationTable(*(column[rows] for column in self))

    @property
    def boxes(self) -> tuple[Array, Array]:
        """The trajector and landmark boxes with exclusive ends. A VRD box includes its last row and column."""
        trajectors, landmarks = (self.corners + np.array([0, 0, 1, 1])).swapaxes(0, 1)
        return trajectors, landmarks

    @property
    def triples(self) -> list[tuple[int, ...]]:
        """(predicate, trajector class, landmark class) indices for each row."""
        return list(map(tuple, np.column_stack([self.predicate_indices, self.class_indices]).tolist()))


class VrdDataset(NamedTuple):
    """The predicate names, the object class names, and the relations of both splits."""

    predicates: list[str]
    objects: list[str]
    train: RelationTable
    test: RelationTable


def load_dataset(directory: Path) -> VrdDataset:
    """Read the VRD annotation files in `directory`.

    Raises:
        InputError: A file is malformed, or a split has no relations.
    """
    predicates, objects = (_read_json(directory / f"{name}.json") for name in ("predicates", "objects"))
    for name, words in (("predicates", predicates), ("objects", objects)):
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise InputError(f"{directory / name}.json must be a list of names")
    train, test = (_read_relations(directory, split, len(predicates), len(objects)) for split in ("train", "test"))
    return VrdDataset(predicates, objects, train, test)


def _read_relations(directory: Path, split: str, predicate_count: int, class_count: int) -> RelationTable:
    """Return one split's relations.

    The authors' download has no image sizes. Without the metadata file, an image's size is the extent of its boxes.
    """
    annotations_path, metadata_path = (
        directory / f"annotations_{split}.json",
        directory / f"{split}_image_metadata.json",
    )
    annotations, metadata = _read_json(annotations_path), _read_json(metadata_path) if metadata_path.exists() else {}
    try:
        size_by_stem = {
            PurePath(file_name).stem: (size["width"], size["height"]) for file_name, size in metadata.items()
        }
        rows = []
        for image_index, (file_name, relations) in enumerate(sorted(annotations.items())):
            participant_pairs = [(relation["subject"], relation["object"]) for relation in relations]
            corners = np.array(
                [[participant["bbox"] for participant in pair] for pair in participant_pairs], float
            ).reshape(-1, 2, 4)
            corners = corners[..., [2, 0, 3, 1]]
            size = size_by_stem.get(PurePath(file_name).stem) or corners[..., 2:].max(axis=(0, 1), initial=1)
            for relation, pair, pair_corners in zip(relations, participant_pairs, corners, strict=True):
                rows.append(
                    (
                        image_index,
                        size,
                        int(relation["predicate"]),
                        [int(participant["category"]) for participant in pair],
                        pair_corners,
                    )
                )
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{annotations_path} or {metadata_path.name} is not in VRD's format: {error!r}") from None
    if not rows:
        raise InputError(f"{annotations_path} contains no relations")
    table = RelationTable(*map(np.array, zip(*rows, strict=True)))
    if not (
        np.isin(table.predicate_indices, range(predicate_count)).all()
        and np.isin(table.class_indices, range(class_count)).all()
    ):
        raise InputError(
            f"{annotations_path} has an out-of-range index: predicates.json has {predicate_count} entries "
            f"and objects.json has {class_count}"
        )
    if not (table.corners[..., 2:] >= table.corners[..., :2]).all():
        raise InputError(f"{annotations_path} has a box that is not [ymin, ymax, xmin, xmax]")
    return table


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}") from None
