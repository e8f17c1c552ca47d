"""Converts between a Lesson and a row of the `lessons` table."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import asdict
from typing import Any

from safetensors import SafetensorError

from ctx_perception.common import boxes
from ctx_perception.common.lessons import Lesson, LessonKind, Measurement
from ctx_perception.common.support_set import Appearance

LESSON_FLAGS = ("corrects", "weak", "withdraws")


def to_row(lesson: Lesson) -> dict[str, Any]:
    """Return the column values that depend on `lesson` alone, by column name."""
    evidence = {
        "place": lesson.normalized_box,
        "landmark": lesson.landmark,
        "context": lesson.context,
        "measurement": lesson.measurement and asdict(lesson.measurement),
        "classes": lesson.classes,
        "marks": [flag for flag in LESSON_FLAGS if getattr(lesson, flag)],
    }
    return {
        "id": lesson.id,
        "origin": lesson.original_id,
        "kind": lesson.kind.value,
        "word": lesson.word,
        "positive": lesson.positive,
        "evidence": json.dumps(evidence),
        "gathered_for": lesson.gathered_for,
    }


def from_row(row: sqlite3.Row) -> Lesson:
    """Deserialize a row of `lessons` LEFT JOIN `appearances`.

    Raises:
        sqlite3.DataError: The row is malformed.
    """
    try:
        return _deserialize_lesson(row)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, SafetensorError) as error:
        raise sqlite3.DataError(f"lesson {row['number']} is malformed") from error


def _deserialize_lesson(row: sqlite3.Row) -> Lesson:
    evidence = json.loads(row["evidence"])
    measurement = None
    if measurement_fields := evidence["measurement"]:
        environment = {name: (mean, variance) for name, (mean, variance) in measurement_fields["environment"].items()}
        measurement = Measurement(**measurement_fields | {"environment": environment})
    return Lesson(
        kind=LessonKind(row["kind"]),
        word=row["word"],
        positive=bool(row["positive"]),
        normalized_box=boxes.as_box(evidence["place"]),
        landmark=evidence["landmark"] and boxes.as_box(evidence["landmark"]),
        context=tuple(evidence["context"]),
        appearance=row["data"] and Appearance.from_bytes(row["encoder"], row["data"]),
        measurement=measurement,
        id=row["id"],
        origin=None if row["origin"] == row["id"] else row["origin"],
        gathered_for=row["gathered_for"],
        classes=evidence["classes"] and tuple(evidence["classes"]),
        **{flag: flag in evidence["marks"] for flag in LESSON_FLAGS},
    )
