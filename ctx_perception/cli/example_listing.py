"""Presents a word's stored examples as table rows and contact sheets."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.common.lessons import Lesson
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Image, Scene, SceneObject
from ctx_perception.storage.connection import OWNER_ONLY_FILE_MODE
from ctx_perception.storage.lesson_store import LessonStore
from ctx_perception.visualization.contact_sheet import TILE_SIZE_PX, render_contact_sheet
from ctx_perception.visualization.overlay import render_overlay

EXAMPLE_ROLES = ("example", "view", "counterexample")
TILES_PER_SHEET = 100
CROP_MARGIN_RATIO = 0.5
"""Margin of a tile around its boxes, as a fraction of their longer dimension."""


def get_example_role(lesson: Lesson) -> str:
    """Return the element of `EXAMPLE_ROLES` that describes `lesson`."""
    return "counterexample" if not lesson.positive else "view" if lesson.gathered_for else "example"


def build_example_rows(lessons: Sequence[Lesson], store: LessonStore) -> list[dict[str, object]]:
    """Return one table row for each lesson, with its time in the local time zone."""
    provenance_by_id = store.load_provenance()
    return [
        {
            "number": (provenance := provenance_by_id[lesson.id]).number,
            "kind": lesson.kind.value,
            "role": get_example_role(lesson),
            "time": time.strftime("%Y-%m-%d %H:%M", time.localtime(provenance.time)),
            "sentence": provenance.sentence,
        }
        for lesson in lessons
    ]


def write_contact_sheets(lessons: Sequence[Lesson], store: LessonStore, first_path: Path) -> list[Path]:
    """Write the lessons' stored images as contact sheets, and return the paths.

    The images are private, so the files are created with the same owner-only mode as the memory file.

    Args:
        first_path: Path of the first sheet. Later sheets append "_2", "_3" and so on to its stem.
    """
    images.check_writable(first_path)
    provenance_by_id = store.load_provenance()
    paths: list[Path] = []
    for start in range(0, len(lessons), TILES_PER_SHEET):
        tiles = [
            (
                _render_tile(images.decode_image(jpeg, "a stored image"), lesson),
                f"{provenance_by_id[lesson.id].number}: {get_example_role(lesson)}",
            )
            for lesson in lessons[start : start + TILES_PER_SHEET]
            if (jpeg := store.load_image_jpeg(lesson.id))
        ]
        if tiles:
            paths.append(first_path.with_stem(f"{first_path.stem}_{len(paths) + 1}") if paths else first_path)
            paths[-1].touch(mode=OWNER_ONLY_FILE_MODE)
            images.write_image(paths[-1], render_contact_sheet(lessons[0].word, tiles))
    return paths


def _render_tile(image: Image, lesson: Lesson) -> Image:
    image_boxes = np.array([lesson.normalized_box, *filter(None, [lesson.landmark])]) * (image.shape[1::-1] * 2)
    min_corner, max_corner = image_boxes[:, :2].min(axis=0), image_boxes[:, 2:].max(axis=0)
    margin = CROP_MARGIN_RATIO * (max_corner - min_corner).max()
    rows, columns = boxes.to_slices(np.concatenate([min_corner - margin, max_corner + margin]), image.shape[:2])
    crop = image[rows, columns]
    tile = images.resize_image(crop, images.compute_scaled_size(crop.shape, TILE_SIZE_PX))
    tile_boxes = (image_boxes - (columns.start, rows.start) * 2) * TILE_SIZE_PX / max(crop.shape[:2])
    target, *landmarks = (SceneObject(boxes.as_box(box)) for box in tile_boxes)
    return render_overlay(Scene(tile, []), Reply(Status.FOUND, "", matches=[target], landmarks=landmarks))
