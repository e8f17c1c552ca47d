"""Limits on the number of taught words and object examples in one memory file."""

from __future__ import annotations

from collections.abc import Sequence

from ctx_perception.common.lessons import Lesson, LessonKind
from ctx_perception.errors import InputError

CAPACITY_LIMITS = {"taught words": 10_000, "examples of objects": 2_000}


def check_capacity(lessons_before: Sequence[Lesson], lessons_after: Sequence[Lesson]) -> None:
    """Raise InputError if a change increases a count beyond its limit in CAPACITY_LIMITS.

    A memory that already exceeds a limit can still be opened and reduced.
    """
    for (description, limit), count_before, count_after in zip(
        CAPACITY_LIMITS.items(), _count_usage(lessons_before), _count_usage(lessons_after), strict=True
    ):
        if count_after > max(limit, count_before):
            raise InputError(f"a memory holds at most {limit:,} {description}; forget some first")


def _count_usage(lessons: Sequence[Lesson]) -> tuple[int, int]:
    """Return the counts in the order of CAPACITY_LIMITS."""
    word_count = len({lesson.word for lesson in lessons if not lesson.withdraws})
    object_example_count = sum(lesson.kind is LessonKind.OBJECT for lesson in lessons)
    return word_count, object_example_count
