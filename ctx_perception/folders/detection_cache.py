"""Caches the detections of a directory's images, so that later searches load no model."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from ctx_perception.common import boxes, images
from ctx_perception.common.defaults import get_cache_directory
from ctx_perception.errors import StoreError
from ctx_perception.grounding.grid import WORKING_SIZE_PX
from ctx_perception.scene import Image, Scene, SceneObject

CACHE_FORMAT_VERSION = 1
"""Part of the cache file name. Increment it when the meaning of a row changes."""
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS detectors (name TEXT PRIMARY KEY, classes TEXT);
CREATE TABLE IF NOT EXISTS photos (
    path BLOB, finds_taught INTEGER, version TEXT, seen TEXT, thumbnail BLOB, PRIMARY KEY (path, finds_taught)
);
"""
_JPEG_PARAMETERS = [
    cv2.IMWRITE_JPEG_QUALITY,
    95,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
]


class CacheEntry(NamedTuple):
    """The detections and thumbnail of one image.

    Attributes:
        size: (width, height) of the original image.
        objects: Detections in the original image's pixel coordinates.
        thumbnail: JPEG at the working resolution of grounding.
    """

    size: tuple[int, int]
    objects: list[SceneObject]
    thumbnail: bytes

    @classmethod
    def from_image(cls, image: Image, objects: Iterable[SceneObject]) -> CacheEntry:
        """Create an entry that has only the cached fields of `objects`."""
        thumbnail = cv2.imencode(".jpg", images.downscale_to_fit(image, WORKING_SIZE_PX), _JPEG_PARAMETERS)[1].tobytes()
        return cls(
            (image.shape[1], image.shape[0]),
            [SceneObject(**_serialize_object(scene_object)) for scene_object in objects],
            thumbnail,
        )

    def to_scene(self) -> Scene:
        """Return the thumbnail as a scene, with the boxes rescaled to it."""
        image = images.decode_image(self.thumbnail, "a cached thumbnail")
        return Scene(
            image,
            [
                boxes.rescale_object(scene_object, self.size, (image.shape[1], image.shape[0]))
                for scene_object in self.objects
            ],
        )


class DetectionCache:
    """Cache of one directory. An image has at most two rows: with and without taught objects."""

    def __init__(self, database: sqlite3.Connection, directory: Path) -> None:
        self._database, self._directory = database, directory

    def get_classes(self, detector_version: str) -> frozenset[str] | None:
        """Return the cached class names of a detector, or None on a cache miss."""
        row = self._database.execute("SELECT classes FROM detectors WHERE name = ?", (detector_version,)).fetchone()
        return row and frozenset(json.loads(row[0]))

    def add_classes(self, detector_version: str, classes: frozenset[str]) -> None:
        """Store the class names of a detector."""
        self._database.execute("REPLACE INTO detectors VALUES (?, ?)", (detector_version, json.dumps(sorted(classes))))

    def get_entry(self, image_path: Path, includes_taught: bool, version: str) -> CacheEntry | None:
        """Return the entry of `image_path`, or None on a cache miss.

        Args:
            includes_taught: Whether the detections include taught objects.
            version: Identifies the models and the file's state. An entry with another version is a miss.
        """
        query = "SELECT seen, thumbnail FROM photos WHERE path = ? AND finds_taught = ? AND version = ?"
        if row := self._database.execute(query, (self._to_cache_key(image_path), includes_taught, version)).fetchone():
            (width, height), serialized_objects = json.loads(row[0])
            objects = [
                SceneObject(**object_fields | {"box": tuple(object_fields["box"])})
                for object_fields in serialized_objects
            ]
            return CacheEntry((width, height), objects, row[1])
        return None

    def put_entry(self, image_path: Path, includes_taught: bool, version: str, entry: CacheEntry) -> None:
        """Store `entry`, replacing any other version of it."""
        serialized_objects = list(map(_serialize_object, entry.objects))
        row = (
            self._to_cache_key(image_path),
            includes_taught,
            version,
            json.dumps([entry.size, serialized_objects]),
            entry.thumbnail,
        )
        self._database.execute("REPLACE INTO photos VALUES (?, ?, ?, ?, ?)", row)

    def prune_entries(self, image_paths: Sequence[Path]) -> None:
        """Delete the entries of all images not in `image_paths`, so that a deleted image leaves no thumbnail."""
        stale_keys = {key for (key,) in self._database.execute("SELECT path FROM photos")} - set(
            map(self._to_cache_key, image_paths)
        )
        self._database.executemany("DELETE FROM photos WHERE path = ?", ([key] for key in stale_keys))

    def _to_cache_key(self, image_path: Path) -> bytes:
        return os.fsencode(image_path.relative_to(self._directory))


def _serialize_object(scene_object: SceneObject) -> dict[str, Any]:
    return {name: getattr(scene_object, name) for name in ("box", "label", "base_label", "score", "taught")}


def get_cache_path(directory: Path) -> Path:
    """Return the path of the cache file for the image `directory`."""
    directory_hash = hashlib.sha256(os.fsencode(directory.resolve())).hexdigest()[:16]
    return get_cache_directory() / "search" / f"{directory_hash}-{CACHE_FORMAT_VERSION}.db"


def purge_taught_entries() -> None:
    """Delete the entries with taught objects from every cache, so that a purged word does not remain there."""
    for path in (get_cache_directory() / "search").glob(f"*-{CACHE_FORMAT_VERSION}.db"):
        with _open_database(path) as database:
            database.execute("DELETE FROM photos WHERE finds_taught")


@contextmanager
def open_detection_cache(directory: Path) -> Iterator[DetectionCache]:
    """Open the cache of `directory`, an owner-only file in the user's cache directory. `directory` is not modified."""
    path = get_cache_path(directory)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with _open_database(path) as database:
        yield DetectionCache(database, directory)


@contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript(_SCHEMA)
            yield database
    except sqlite3.Error as error:
        raise StoreError(f"the search cache {path} cannot be used ({error}); it is safe to delete") from error
