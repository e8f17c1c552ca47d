"""Reads box annotations in the COCO JSON, Visual Genome objects.json and Open Images CSV formats."""

from __future__ import annotations

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from ctx_perception.common import boxes, images
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.errors import InputError
from ctx_perception.scene import Box

OPEN_IMAGES_PARTITIONS = {"train": "base", "validation": "validation", "test": "novel"}


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    """An image file and its annotations.

    Attributes:
        objects: (class name, box in pixels) pairs.
        partition: "base", "validation" or "novel" if the dataset publishes an image split, otherwise None.
    """

    path: Path
    objects: list[tuple[str, Box]]
    partition: str | None = None


@dataclass(frozen=True)
class Dataset:
    """Annotated images, and the classes that the annotations declare as novel, if any."""

    images: list[AnnotatedImage]
    novel_classes: frozenset[str] = frozenset()

    def select_images_without_novel_classes(self) -> list[AnnotatedImage]:
        """Return the images that contain no object of a novel class."""
        return [image for image in self.images if not any(name in self.novel_classes for name, _ in image.objects)]


def read_dataset(source: Path) -> Dataset:
    """Read a dataset. Images may be anywhere below the annotations' directory, and missing images are skipped.

    Args:
        source: An annotation file, or the directory that contains it.

    Raises:
        InputError: The annotations are missing or malformed, or none of their images exists.
    """
    directory = source if source.is_dir() else source.parent
    file_patterns = ("annotations.json", "objects.json", "*annotations-bbox.csv")
    annotation_files = (
        next(filter(None, (_list_visible_paths(source.glob(pattern)) for pattern in file_patterns)), [])
        if source.is_dir()
        else [source]
    )
    if not annotation_files or not annotation_files[0].is_file():
        raise InputError(f"{source} is neither an annotation file nor a directory with {' or '.join(file_patterns)}")
    path_by_key = _index_image_files(directory)
    try:
        if annotation_files[0].suffix.lower() == ".csv":
            dataset = Dataset(
                [image for file in annotation_files for image in _read_open_images_csv(file, path_by_key)]
            )
        else:
            content = json.loads(annotation_files[0].read_bytes())
            dataset = (
                _parse_coco(content, path_by_key)
                if isinstance(content, dict)
                else _parse_visual_genome(content, path_by_key)
            )
    except KeyError as error:
        raise InputError(f"{annotation_files[0]} cannot be read as annotations: {error} is missing") from error
    except (AttributeError, ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{annotation_files[0]} cannot be read as annotations: {error}") from error
    if not dataset.images:
        raise InputError(f"none of the images that {annotation_files[0]} lists is in or below {directory}")
    return dataset


def _list_visible_paths(paths: Iterable[Path]) -> list[Path]:
    """Sort `paths` and drop hidden files, such as the "._" AppleDouble files that macOS adds to drives and archives."""
    return sorted(path for path in paths if not path.name.startswith("."))


def _index_image_files(directory: Path) -> dict[str, Path]:
    """Map the lookup keys of each image below `directory` to its path.

    If files share a key, a JPEG takes precedence, because the other file is probably a segmentation mask.
    """
    paths = (path for path in _list_visible_paths(directory.rglob("*")) if path.suffix.lower() in images.SUFFIXES)
    path_by_key: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: path.suffix.lower() in (".jpg", ".jpeg")):
        path_by_key |= dict.fromkeys(_list_lookup_keys(path.relative_to(directory).as_posix()), path)
    return path_by_key


def _list_lookup_keys(file_name: str) -> list[str]:
    """Return each trailing subpath of `file_name`, longest first, then its stem. Both "/" and backslash separate."""
    path = PureWindowsPath(file_name)
    return [*("/".join(path.parts[start:]) for start in range(len(path.parts))), path.stem]


def _parse_coco(content: dict[str, Any], path_by_key: Mapping[str, Path]) -> Dataset:
    name_by_id = {
        _normalize_id(category["id"]): _parse_class_name(category["name"]) for category in content["categories"]
    }
    objects_by_image_id = defaultdict(list)
    for annotation in content["annotations"]:
        if not float(annotation.get("iscrowd") or 0):
            objects_by_image_id[_normalize_id(annotation["image_id"])].append(
                (name_by_id[_normalize_id(annotation["category_id"])], _parse_xywh_box(annotation["bbox"]))
            )
    annotated_images = [
        AnnotatedImage(path, objects_by_image_id[_normalize_id(record["id"])])
        for record in content["images"]
        if (path := next(filter(None, map(path_by_key.get, _list_lookup_keys(record["file_name"]))), None))
    ]
    novel_names = (
        category["name"] for category in content["categories"] if normalize_text(category.get("split") or "") == "novel"
    )
    return Dataset(annotated_images, frozenset(map(normalize_text, novel_names)))


def _parse_visual_genome(content: list[Any], path_by_key: Mapping[str, Path]) -> Dataset:
    def parse_objects(record: Any) -> list[tuple[str, Box]]:
        named_annotations = (annotation for annotation in record["objects"] if annotation["names"])
        return [
            (_parse_class_name(annotation["names"][0]), _parse_xywh_box([annotation[key] for key in "xywh"]))
            for annotation in named_annotations
        ]

    return Dataset(
        [
            AnnotatedImage(path_by_key[stem], parse_objects(record))
            for record in content
            if (stem := _normalize_id(record["image_id"])) in path_by_key
        ]
    )


def _read_open_images_csv(file: Path, path_by_key: Mapping[str, Path]) -> Iterator[AnnotatedImage]:
    descriptions_file = next(iter(_list_visible_paths(file.parent.glob("*class-descriptions*.csv"))), None)
    if descriptions_file is None:
        raise ValueError("class-descriptions-boxable.csv must be in the same directory")
    name_by_label = {row[0]: normalize_text(row[1]) for row in _read_csv_rows(descriptions_file) if len(row) > 1}
    objects_by_image_id, csv_rows = defaultdict(list), _read_csv_rows(file)
    header = [column.casefold() for column in next(csv_rows)]
    for row in (dict(zip(header, cells, strict=False)) for cells in csv_rows):
        if row["imageid"] in path_by_key and float(row.get("isgroupof") or 0) != 1:
            normalized_box = _parse_coordinates(
                [row[key].replace(",", ".") for key in ("xmin", "ymin", "xmax", "ymax")]
            )
            objects_by_image_id[row["imageid"]].append((name_by_label[row["labelname"]], normalized_box))
    partition = next((partition for word, partition in OPEN_IMAGES_PARTITIONS.items() if word in file.name), None)
    for stem, objects in objects_by_image_id.items():
        scale = boxes.as_array([images.read_image_size(path_by_key[stem]) * 2])[0]
        yield AnnotatedImage(
            path_by_key[stem],
            [(name, boxes.sort_corners(scale * normalized_box)) for name, normalized_box in objects],
            partition,
        )


def _read_csv_rows(file: Path) -> Iterator[list[str]]:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        separator = csv.Sniffer().sniff(lines.readline(), ",;\t").delimiter
        lines.seek(0)
        yield from ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator) if any(row))


def _normalize_id(value: object) -> str:
    """Return a canonical id string, because annotation tools write the same id as 7, "7" or 7.0."""
    return str(value).removesuffix(".0")


def _parse_class_name(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"the class name {value!r} is not a string")
    return normalize_text(value)


def _parse_xywh_box(xywh: Iterable[Any]) -> Box:
    x, y, width, height = _parse_coordinates(xywh)
    return boxes.sort_corners([x, y, x + width, y + height])


def _parse_coordinates(box: Iterable[Any]) -> list[float]:
    with suppress(TypeError, ValueError):
        if all(map(math.isfinite, numbers := [float(value) for value in box])) and len(numbers) == 4:
            return numbers
    raise ValueError(f"the box {box} is not four numbers")
