"""Detection and recovery of corrupt, modified and foreign memory files."""

import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from memory_files import get_sample_path, load_lesson_records

from ctx_perception.errors import StoreError
from ctx_perception.storage import export
from ctx_perception.storage.lesson_store import LessonStore

SAMPLE_PATH = get_sample_path(4)
SECTOR_BYTES = 512


@pytest.fixture
def original_records(memory):
    shutil.copy(SAMPLE_PATH, memory)
    records = load_lesson_records(memory)
    assert len(records) == 8
    return records


def assert_rejected_and_unmodified(path, expected_message):
    """Assert that opening `path` raises a `StoreError` that names the file, and does not write to it."""
    stored_bytes = path.read_bytes()
    with pytest.raises(StoreError, match=f"{path.name}.*{expected_message}"):
        LessonStore(path)
    assert path.read_bytes() == stored_bytes


@pytest.mark.parametrize(
    ("schema_version", "sql_script", "expected_message"),
    [
        (4, "PRAGMA user_version = 99", "newer release"),
        (4, "PRAGMA application_id = 7", "another program"),
        (4, "UPDATE lessons SET word = 'engone' WHERE word = 'engine'", "damaged"),
        (4, "DELETE FROM pictures", "damaged"),
        (4, "DROP TABLE retractions", "damaged"),
        (3, "UPDATE lessons SET evidence = '{' WHERE word = 'teal'", "damaged"),
        (3, "UPDATE appearances SET data = x'80049500'", "damaged"),
        (3, "CREATE TRIGGER spoil AFTER INSERT ON changes BEGIN DELETE FROM lessons; END", "nothing in it was run"),
        (4, "DROP TABLE changes; CREATE VIEW changes AS SELECT 1", "nothing in it was run"),
        (4, "ALTER TABLE changes ADD COLUMN bomb AS (zeroblob(1e9))", "nothing in it was run"),
    ],
)
def test_externally_modified_file_is_rejected(memory, schema_version, sql_script, expected_message):
    shutil.copy(get_sample_path(schema_version), memory)
    with closing(sqlite3.connect(memory)) as database:
        database.executescript(sql_script)
    assert_rejected_and_unmodified(memory, expected_message)


def test_text_file_and_truncated_file_are_rejected(memory):
    memory.write_text("my shopping list\n" * 20)
    assert_rejected_and_unmodified(memory, "not a database")
    memory.write_bytes(SAMPLE_PATH.read_bytes()[:-5000])
    assert_rejected_and_unmodified(memory, "damaged")


def test_corrupt_sector_is_detected_or_leaves_lessons_intact(memory, original_records):
    rng, rejection_count = random.Random(0), 0
    for offset in range(0, SAMPLE_PATH.stat().st_size, 3 * SECTOR_BYTES):
        data = bytearray(SAMPLE_PATH.read_bytes())
        data[offset : offset + SECTOR_BYTES] = rng.choice([rng.randbytes(SECTOR_BYTES), bytes(SECTOR_BYTES)])
        memory.write_bytes(data)
        try:
            np.testing.assert_equal(load_lesson_records(memory), original_records)
        except StoreError:
            rejection_count += 1
            assert_rejected_and_unmodified(memory, "")
    assert rejection_count > 100


@pytest.mark.parametrize(("corruption", "max_lost_count"), [("image_bit_flip", 1), ("truncation", 3)])
def test_intact_lessons_are_recovered_from_corrupt_file(memory, original_records, tmp_path, corruption, max_lost_count):
    data = bytearray(SAMPLE_PATH.read_bytes())
    if corruption == "truncation":
        del data[-9000:]
    else:
        (view_jpeg,) = (jpeg for fields, jpeg in original_records.values() if fields["gathered_for"])
        data[data.index(view_jpeg[-9000:-8960])] ^= 1
    memory.write_bytes(data)
    assert_rejected_and_unmodified(memory, "salvage")

    recovered_path = tmp_path / "recovered.db"
    recovered_count = export.recover_lessons(memory, recovered_path)
    recovered_records = load_lesson_records(recovered_path)
    assert recovered_count == len(recovered_records) >= len(original_records) - max_lost_count
    for lesson_id, (fields, jpeg) in recovered_records.items():
        expected_fields, expected_jpeg = original_records[lesson_id]
        np.testing.assert_equal(
            (fields | {"appearance": None}, jpeg), (expected_fields | {"appearance": None}, expected_jpeg)
        )
