"""A lesson that cannot be stored gives an error reply, and a confirmed lesson is never lost."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from helpers import BLUE, REPOSITORY_ROOT, make_box, process_synthetic_frame, skip_unless_ci
from memory_files import get_sample_path, load_lesson_records

from ctx_perception.common.lessons import Changeset, Lesson, LessonKind
from ctx_perception.errors import StoreError
from ctx_perception.knowledge import capacity_limits
from ctx_perception.storage.lesson_store import LessonStore

BLUE_CUP = ("cup", BLUE, make_box(120, 150))


@pytest.fixture
def small_filesystem(tmp_path):
    """Mount a 2 MiB tmpfs and yield its mount point."""
    mount_point = tmp_path / "disk"
    mount_point.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", mount_point], check=False).returncode:
        skip_unless_ci("requires permission to mount a tmpfs")
    yield mount_point
    subprocess.run(["umount", "--lazy", mount_point], check=True)


def test_full_disk_gives_error_reply_and_keeps_earlier_lessons(small_filesystem, make_perceiver):
    memory = small_filesystem / "robot.db"
    with make_perceiver(memory=memory) as perceiver, (small_filesystem / "filler").open("wb") as filler:
        process_synthetic_frame(perceiver, BLUE_CUP)
        assert perceiver.hear("the cup is zorp").status == "learned"
        # The write fails at the journal's first page, at its next page, and at the lesson itself.
        for free_bytes in (0, 8_000, 40_000):
            max_filler_bytes = filler.seek(0, os.SEEK_END) + shutil.disk_usage(small_filesystem).free
            os.posix_fallocate(filler.fileno(), 0, max_filler_bytes)
            filler.truncate(filler.seek(0, os.SEEK_END) - free_bytes)
            reply = perceiver.hear("the cup is a beaker")
            assert reply.status == "error"
            assert "disk is full" in reply.text
            assert "beaker" not in perceiver.vocabulary()
        assert perceiver.hear("is the cup zorp").status == "yes"
        filler.truncate(0)
        assert perceiver.hear("the cup is blick").status == "learned"
    assert [fields["word"] for fields, _ in load_lesson_records(memory).values()] == ["zorp", "blick"]


@pytest.mark.parametrize("schema_version", [3, 4])
def test_read_only_file_serves_queries_and_rejects_writes(memory, make_perceiver, schema_version):
    sample_path = get_sample_path(schema_version)
    shutil.copy(sample_path, memory)
    memory.chmod(0o444)
    with make_perceiver(preset="light") as perceiver:
        process_synthetic_frame(perceiver, BLUE_CUP)
        assert perceiver.hear("is the cup zorp").status == "yes"
        for reply in map(perceiver.hear, ("the cup is blick", "forget zorp", "undo")):
            assert reply.status == "error"
            assert "read-only" in reply.text
    assert memory.read_bytes() == sample_path.read_bytes()


@pytest.mark.parametrize("is_replaced", [False, True])
def test_lesson_fails_after_open_file_is_deleted_or_replaced(memory, perceiver, is_replaced):
    process_synthetic_frame(perceiver, BLUE_CUP)
    memory.unlink()
    if is_replaced:
        shutil.copy(get_sample_path(4), memory)
    assert perceiver.hear("the cup is blick").status == "error"


def test_confirmed_lessons_survive_200_process_kills():
    command = [sys.executable, "-m", "benchmarks.crash_recovery", "--without-models"]
    output = subprocess.run(command, cwd=REPOSITORY_ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    kill_count, mid_write_kill_count, confirmed_lesson_count = map(int, re.findall(r"\d+", output))
    assert kill_count == 200
    assert mid_write_kill_count > 0
    assert confirmed_lesson_count >= 200


def test_writer_lock_rejects_other_writers_and_allows_readers(memory, make_perceiver, tmp_path):
    symlink_path = tmp_path / "another name.db"
    symlink_path.symlink_to(memory)
    withdrawal = Lesson(LessonKind.ATTRIBUTE, "red", False, (0.1, 0.2, 0.3, 0.4), withdraws=True)
    with closing(LessonStore(memory)) as lock_holder, make_perceiver(memory=symlink_path) as perceiver:
        lock_holder.acquire_writer_lock("the kitchen's node")
        with lock_holder.open_transaction():
            lock_holder.add_changeset(Changeset("forget red", (withdrawal,)))
        process_synthetic_frame(perceiver, BLUE_CUP)
        assert "red" not in perceiver.vocabulary()
        for reply in map(perceiver.hear, ("the cup is zorp", "undo")):
            assert reply.status == "error"
            assert "held by the kitchen's node" in reply.text
        with closing(LessonStore(memory)) as second_writer, pytest.raises(StoreError, match="kitchen"):
            second_writer.acquire_writer_lock("another node")
        lock_holder.close()
        assert perceiver.hear("the cup is zorp").status == "learned"


def test_capacity_limit_rejects_new_words_and_allows_changes_to_existing_words(perceiver, monkeypatch):
    process_synthetic_frame(perceiver, BLUE_CUP)
    assert [perceiver.hear(f"the cup is {word}").status for word in ("zorp", "blick", "dax")] == ["learned"] * 3
    monkeypatch.setitem(capacity_limits.CAPACITY_LIMITS, "taught words", 1)
    assert "at most 1 taught words" in perceiver.hear("the cup is wug").text
    assert perceiver.hear("the cup is zorp").status == "learned"
    assert perceiver.hear("forget dax").status == "forgotten"
    assert "wug" not in perceiver.vocabulary()
