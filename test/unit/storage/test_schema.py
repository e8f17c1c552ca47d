"""Schema upgrades, and coverage of the schema versions by sample files."""

import shutil
import sqlite3
from contextlib import closing

from memory_files import SAMPLE_DIRECTORY, get_sample_path

from ctx_perception.storage.lesson_store import LessonStore
from ctx_perception.storage.schema import SCHEMA_VERSION


def test_upgrade_strips_variation_selector_from_stored_word(memory):
    shutil.copy(get_sample_path(3), memory)
    with closing(sqlite3.connect(memory)) as database, database:
        cursor = database.execute("UPDATE lessons SET word = ? WHERE word = 'zorp'", ["zorp \ufe0f"])
        assert cursor.rowcount > 0
    with closing(LessonStore(memory)) as store:
        assert "zorp" in store.list_stored_words()


def test_every_schema_version_has_sample_file():
    expected_paths = {get_sample_path(version) for version in range(1, SCHEMA_VERSION + 1)}
    assert set(SAMPLE_DIRECTORY.glob("*.db")) == expected_paths
