"""Access to the sample memory files in test/data, one per schema version.

- Format 1, written by release 0.1.0: an engine, the color red, and a wheel that was then forgotten.
- Format 2: a blue cup that is "zorp", is "wug" of a laptop below it, and is on the left.
- Formats 3 and 4: an engine with one collected view, "teal" taught from a directory, and "zorp" and "wug" as in
  format 2. "pink" and then "dax" were forgotten.
"""

from contextlib import closing
from dataclasses import asdict

from helpers import REPOSITORY_ROOT

from ctx_perception.storage.lesson_store import LessonStore

SAMPLE_DIRECTORY = REPOSITORY_ROOT / "test/data"


def get_sample_path(schema_version):
    return SAMPLE_DIRECTORY / f"format_{schema_version}.db"


def load_lesson_records(path):
    """Return (fields as a dict, JPEG image) for each active lesson of a memory file, keyed by lesson id."""
    with closing(LessonStore(path, read_only=True)) as store:
        return {lesson.id: (asdict(lesson), store.load_image_jpeg(lesson.id)) for lesson in store.load_active_lessons()}
