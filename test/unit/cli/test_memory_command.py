"""The subcommands of `ctx-perception memory`, checked without a `Perceiver`."""

from contextlib import closing
from dataclasses import replace

import pytest
from helpers import BLUE, RED
from memory_cli import SAMPLE_LESSON_COUNTS, SAMPLE_PATH, MemoryCli

from ctx_perception.cli.main import main
from ctx_perception.common import defaults, images
from ctx_perception.common.lessons import Changeset, Measurement
from ctx_perception.storage.lesson_store import LessonStore


@pytest.fixture
def cli(memory, capsys, monkeypatch):
    return MemoryCli(memory, capsys, monkeypatch)


def test_list_prints_json_or_table_without_writing(cli, memory, capsys):
    assert cli.count_lessons() == SAMPLE_LESSON_COUNTS
    listing = cli.run_command("list")
    assert (listing["withdrawn"], listing["out_of_force"]) == (["pink"], 2)
    assert main(["memory", "--memory", str(memory)]) == 0
    assert ["zorp", "attribute", "1", "0", "1"] in map(str.split, capsys.readouterr().out.splitlines())
    assert memory.read_bytes() == SAMPLE_PATH.read_bytes()
    assert "no memory file" in cli.run_command("list", memory="missing.db")
    assert main(["memory"]) == 0
    assert not defaults.get_default_memory_path().exists()


def test_show_writes_contact_sheet_and_remove_accepts_its_example_numbers(cli, tmp_path):
    result = cli.run_command("show", " ZORP! ")
    sheet_path = tmp_path / result["sheets"][0]
    sheet = images.read_image(sheet_path).astype(int)
    assert abs(sheet[240, 186] - BLUE).max() < 20
    assert abs(sheet[240, 552] - RED).max() < 20
    assert sheet_path.stat().st_mode & 0o077 == 0
    assert "did you mean zorp" in cli.run_command("show", "zorb")

    positive_number, negative_number = (example["number"] for example in result["examples"])
    error_message = cli.run_command("remove", "zorp", negative_number, 1)
    assert f"its numbers are {positive_number} and {negative_number}" in error_message
    cli.run_command("remove", "zorp", negative_number)
    engine_number = cli.run_command("show", "engine")["examples"][0]["number"]
    assert cli.run_command("remove", "engine", engine_number)["removed"] == 2
    assert cli.count_lessons() == {"teal": (2, 0, 0), "wug": (1, 0, 0), "zorp": (1, 0, 0)}
    cli.run_command("undo")
    assert cli.count_lessons()["engine"] == (1, 1, 0)


@pytest.mark.parametrize(
    "invalid_fields",
    [{"measurement": Measurement({"hue": float("nan")}, {})}, {"word": "\x1b[2J"}, {"normalized_box": (1, 1, 0, 0)}],
)
def test_merge_rejects_entire_file_with_invalid_lesson(cli, memory, tmp_path, invalid_fields):
    invalid_path = tmp_path / "invalid.db"
    with (
        closing(LessonStore(memory)) as store,
        closing(LessonStore(invalid_path)) as invalid_store,
        invalid_store.open_transaction(),
    ):
        template = store.load_active_lessons()[0]
        lessons = (replace(template, id="valid"), replace(template, id="invalid", **invalid_fields))
        invalid_store.add_changeset(Changeset("", lessons))
    assert "invalid.db has a lesson" in cli.run_command("merge", invalid_path)
    assert cli.count_lessons() == SAMPLE_LESSON_COUNTS


def test_writer_lock_allows_list_and_export_and_rejects_writes(cli, memory):
    with closing(LessonStore(memory)) as lock_holder:
        lock_holder.acquire_writer_lock("a node")
        assert cli.count_lessons() == SAMPLE_LESSON_COUNTS
        assert cli.run_command("export", "copy.db")["lessons"] == 8
        for arguments in (
            ["purge"],
            ["undo"],
            ["rename", "zorp", "wig"],
            ["remove", "teal", 1],
            ["merge", SAMPLE_PATH],
        ):
            assert "held by a node" in cli.run_command(*arguments)
