"""Effects of `ctx-perception memory` on what a `Perceiver` recognizes."""

from contextlib import closing

import pytest
from helpers import BLUE, ENGINE_BOX_IN_RIGHT_IMAGE, GARAGE_RIGHT_IMAGE, RED, make_box, process_synthetic_frame
from memory_cli import SAMPLE_LESSON_COUNTS, SAMPLE_PATH, MemoryCli

from ctx_perception.folders.detection_cache import CacheEntry, get_cache_path, open_detection_cache
from ctx_perception.scene import SceneObject
from ctx_perception.storage.lesson_store import LessonStore

BLUE_CUP = ("cup", BLUE, make_box(120, 150))


@pytest.fixture
def preset():
    """Use the preset whose embeddings the sample file contains."""
    return "light"


@pytest.fixture
def cli(memory, capsys, monkeypatch):
    return MemoryCli(memory, capsys, monkeypatch)


def test_restore_reactivates_forgotten_word_and_keeps_later_lessons(cli, make_perceiver):
    with make_perceiver() as perceiver:
        process_synthetic_frame(perceiver, BLUE_CUP)
        sentences = ("the cup is blue", "forget blue", "forget engine", "the cup is fep")
        statuses = [perceiver.hear(sentence).status for sentence in sentences]
        assert statuses == ["learned", "forgotten", "forgotten", "learned"]
        assert [cli.run_command("restore", word)["restored"] for word in ("engine", "blick", "blue")] == [2, 1, 1]
        assert "came with and adjusted to 1 example" in perceiver.vocabulary()["blue"]
    assert cli.count_lessons() == SAMPLE_LESSON_COUNTS | dict.fromkeys(["blue", "fep", "blick"], (1, 0, 0))
    for word in ("engine", "pink"):
        assert "has no deactivated lesson" in cli.run_command("restore", word)


def test_rename_preserves_concept_and_lesson_order(cli, make_perceiver, memory):
    assert "does not parse as a single" in cli.run_command("rename", "zorp", "the")
    assert cli.run_command("rename", "engine", "Big Motör")["new"] == "big motor"
    assert cli.run_command("rename", "wug", "north of")["new"] == "north"
    with closing(LessonStore(memory)) as store:
        words = [lesson.word for lesson in store.load_active_lessons()]
    assert words[2:6] == ["big motor", "big motor", "zorp", "north"]

    with make_perceiver() as perceiver:
        perceiver.observe(GARAGE_RIGHT_IMAGE, detections=[(None, ENGINE_BOX_IN_RIGHT_IMAGE)])
        assert perceiver.hear("find the big motor").status == "found"
        assert perceiver.hear("find the engine").status == "unknown_word"
        process_synthetic_frame(perceiver, BLUE_CUP, ("laptop", RED, make_box(120, 300, 50)))
        assert perceiver.hear("is the cup north of the laptop").status == "yes"
        assert [perceiver.hear("undo").status for _ in range(2)] == ["forgotten"] * 2
    assert cli.count_lessons() == SAMPLE_LESSON_COUNTS
    assert cli.run_command("rename", "teal", "zorp")["joined"] is True
    assert cli.count_lessons()["zorp"] == (3, 0, 1)


def test_export_contains_only_requested_words_and_merges_idempotently(cli, make_perceiver, tmp_path):
    export_path, other_memory = tmp_path / "what? #1.db", tmp_path / "other.db"
    assert cli.run_command("export", export_path, "engine", "zorp")["lessons"] == 4
    assert [word for word in (b"zorp", b"wug", b"dax", b"teal") if word in export_path.read_bytes()] == [b"zorp"]
    assert export_path.stat().st_mode & 0o077 == 0
    assert "exists" in cli.run_command("export", export_path)

    with make_perceiver(memory=other_memory) as perceiver:
        process_synthetic_frame(perceiver, BLUE_CUP)
        perceiver.hear("the cup is zorp")
        result = cli.run_command("merge", export_path, memory=other_memory)
        assert result == {"lessons": 4, "words": ["engine", "zorp"], "joined": ["zorp"]}
        perceiver.observe(GARAGE_RIGHT_IMAGE, detections=[(None, ENGINE_BOX_IN_RIGHT_IMAGE)])
        assert perceiver.hear("is this an engine", ENGINE_BOX_IN_RIGHT_IMAGE).status == "yes"

    cli.run_command("rename", "engine", "motor", memory=other_memory)
    assert cli.run_command("merge", export_path, memory=other_memory)["lessons"] == 0
    assert cli.run_command("merge", other_memory)["lessons"] == 1
    assert cli.run_command("merge", SAMPLE_PATH, memory=other_memory)["words"] == ["teal", "wug"]
    cli.run_command("undo", memory=other_memory)
    assert cli.count_lessons(other_memory) == {"motor": (1, 1, 0), "zorp": (2, 0, 1)}


def test_forget_is_reversible_and_purge_erases_data_from_disk(cli, make_perceiver, memory, tmp_path):
    with make_perceiver() as perceiver:
        detections = [("motorcycle", (100, 150, 650, 450)), (None, ENGINE_BOX_IN_RIGHT_IMAGE)]
        perceiver.observe(GARAGE_RIGHT_IMAGE, detections=detections)
        sentences = ("the Engine is dax of the motorcycle", "forget engine", "undo", "find the engine", "forget engine")
        statuses = [perceiver.hear(sentence).status for sentence in sentences]
        assert statuses == ["learned", "forgotten", "forgotten", "found", "forgotten"]
        perceiver.hear("undo")

    with closing(LessonStore(memory)) as store, open_detection_cache(tmp_path) as detection_cache:
        engine_lessons = [lesson for lesson in store.load_active_lessons() if lesson.word == "engine"]
        byte_patterns = [
            *(store.load_image_jpeg(lesson.id)[-3000:-2960] for lesson in engine_lessons),
            engine_lessons[0].appearance.visual_embedding.tobytes()[:40],
            *(b"engine", b"Engine", b"blick"),
        ]
        cache_entry = CacheEntry((9, 9), [SceneObject((0, 0, 5, 5), "engine")], b"")
        detection_cache.put_entry(tmp_path / "a.jpg", True, "", cache_entry)
    assert all(pattern in memory.read_bytes() for pattern in byte_patterns)

    assert cli.run_command("purge", "engine")["erased"] == 4
    paths = [*tmp_path.glob(f"{memory.name}*"), get_cache_path(tmp_path)]
    assert memory in paths
    remaining_bytes = b"".join(path.read_bytes() for path in paths)
    assert [pattern for pattern in byte_patterns if pattern in remaining_bytes] == []
    with make_perceiver() as perceiver:
        assert perceiver.hear("undo").status == "told"
        assert {"dax", "teal"} <= perceiver.vocabulary().keys()
