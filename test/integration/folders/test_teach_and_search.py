"""The commands that process a directory of images: `teach --folder` and `search`."""

import json
import os
import shutil

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import (
    BLUE,
    COFFEE_IMAGE,
    ENGINE_BOX,
    GARAGE_IMAGE,
    GARAGE_RIGHT_IMAGE,
    RED,
    compute_iou,
    make_box,
    process_synthetic_frame,
)

from ctx_perception.cli.main import main
from ctx_perception.common import defaults, images
from ctx_perception.folders import detection_cache
from ctx_perception.folders import search as search_module

CAT = np.ascontiguousarray(skimage.data.chelsea()[:, :, ::-1])
RED_CUP, BLUE_BOWL = ("cup", RED, make_box(100, 100)), ("bowl", BLUE, make_box(500, 400))


@pytest.fixture
def run_cli(capsys, detector, preset, tmp_path, monkeypatch):
    """A function that runs a command and returns its parsed JSON output, or its stderr if it fails."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(detection_cache, "get_cache_directory", lambda: tmp_path / "cache")

    def run_command(*arguments):
        exit_code = main([*map(str, arguments), "--detector", detector, "--preset", preset, "--json"])
        output = capsys.readouterr()
        return json.loads(output.out) if exit_code == 0 else output.err

    return run_command


@pytest.fixture
def example_directory(tmp_path):
    """One subdirectory per word, with images of a centered disk of that color, and two files that are not images."""
    directory, rng = tmp_path / "examples", np.random.default_rng(0)
    for word, color in (("Zorp", RED), ("sky blue", BLUE)):
        for index in range(6):
            image = cv2.resize(rng.integers(60, 220, (6, 8, 3), np.uint8), (320, 240))
            cv2.circle(image, (160, 120), 85, (np.array(color) * rng.uniform(0.8, 1.1)).tolist(), cv2.FILLED)
            images.write_image(directory / word / f"{index}.{('png', 'JPG')[index % 2]}", image)
    (directory / "Zorp/notes.txt").write_text("not an image")
    (directory / "Zorp/broken.jpg").write_text("not an image")
    return directory


@pytest.fixture
def search_directory(tmp_path):
    directory = tmp_path / "album"
    cat, cup = (cv2.resize(image, (450, 300)) for image in (CAT, COFFEE_IMAGE))
    images_by_filename = {
        "cat, cup.png": np.hstack([cat, cup]),
        "trip/cup 'é' cat.JPG": np.hstack([cup, cat]),
        "garage.jpg": GARAGE_IMAGE,
    }
    for filename, image in images_by_filename.items():
        images.write_image(directory / filename, image)
    (directory / "._garage.jpg").write_text("a resource fork")
    (directory / "broken.png").write_text("not an image")
    return directory


def get_filenames(hits):
    return [hit["photo"].rpartition("/")[2] for hit in hits]


def test_teach_learns_word_per_subdirectory_in_one_undo_step(
    run_cli, example_directory, memory, make_perceiver, caplog
):
    result = run_cli("teach", "--folder", example_directory, "--memory", memory)
    assert {word: (summary["photos"], summary["about"][0]) for word, summary in result["words"].items()} == {
        "zorp": (6, "colour"),
        "sky blue": (6, "colour"),
    }
    assert "broken.jpg" in caplog.text
    shifts_by_resolution = result["words"]["zorp"]["shifts"]
    assert list(shifts_by_resolution) == ["full", "1/4", "1/16"]
    assert all(len(shifts) == 5 and shifts[-1] < shifts[0] for shifts in shifts_by_resolution.values())
    assert images.read_image(example_directory.parent / result["plot"]).std() > 0
    assert run_cli("teach", "--folder", example_directory / "Zorp", "--memory", memory)["words"]["zorp"]["new"] == 0

    for grounding in defaults.GROUNDING_METHODS:
        with make_perceiver(grounding=grounding) as perceiver:
            process_synthetic_frame(perceiver, RED_CUP, BLUE_BOWL)
            assert perceiver.hear("is the cup zorp").score > perceiver.hear("is the bowl zorp").score
    with make_perceiver() as perceiver:
        process_synthetic_frame(perceiver, RED_CUP, BLUE_BOWL)
        assert perceiver.hear("find the sky blue thing").matches[0].label == "bowl"
        perceiver.hear("undo")
        assert not {"zorp", "sky blue"} & set(perceiver.vocabulary())


def test_teach_accepts_explicit_word_for_directory(run_cli, example_directory):
    assert list(run_cli("teach", "--folder", example_directory / "Zorp", "This is Wug!")["words"]) == ["wug"]
    assert "about colour" in run_cli("ask", "what is wug?")["text"]


def test_teach_rejects_invalid_arguments(run_cli, example_directory, tmp_path):
    (tmp_path / "empty").mkdir()
    for arguments, expected_message in [
        ([tmp_path / "absent"], "no directory"),
        ([tmp_path / "empty"], "no images"),
        ([example_directory, "a whisk"], "how a surface looks"),
        ([example_directory, "left"], "how a surface looks"),
        ([example_directory, "--box", 1, 2, 3, 4], "a single image"),
    ]:
        assert expected_message in run_cli("teach", "--folder", *arguments)
    assert "no words yet" in run_cli("ask", "what words do you know")["text"]


def test_search_ranks_images_and_reuses_cached_detections(run_cli, search_directory, tmp_path, monkeypatch):
    uncached_result = run_cli("search", search_directory, "a cat left of a table")
    assert get_filenames(uncached_result["hits"]) == ["cat, cup.png"]
    assert (uncached_result["searched"], uncached_result["examined"]) == (3, 3)
    cat, table = uncached_result["hits"][0]["matches"]
    assert (cat["label"], table["label"]) == ("cat", "dining table")
    assert cat["box"][2] < 480 < table["box"][2]
    assert images.read_image(tmp_path / uncached_result["contact_sheet"]).std() > 30
    (cache_path,) = (tmp_path / "cache").rglob("*.db")
    assert cache_path.stat().st_mode & 0o077 == 0

    monkeypatch.setattr(search_module, "load_detector", None)
    cached_result = run_cli("search", search_directory, "Find photos of a kitten left of a table.")
    assert cached_result == uncached_result | {"examined": 0}
    mirrored_result = run_cli("search", search_directory, "the cat is right of the table")
    assert get_filenames(mirrored_result["hits"]) == ["cup 'é' cat.JPG"]
    conjunction_result = run_cli("search", search_directory, "a cat left of a table and a motorcycle")
    assert conjunction_result["hits"] == []
    assert {"cat, cup.png", "garage.jpg"} <= set(get_filenames(conjunction_result["near_misses"]))
    assert run_cli("search", search_directory, "two cats")["hits"] == []


def test_search_invalidates_cache_for_changed_files(run_cli, search_directory):
    assert run_cli("search", search_directory, "a cat")["found"] == 2
    shutil.rmtree(search_directory / "trip")
    images.write_image(search_directory / "garage.jpg", CAT)
    images.write_image(search_directory / os.fsdecode(b"\xff.png"), COFFEE_IMAGE)
    result = run_cli("search", search_directory, "a cat")
    assert (set(get_filenames(result["hits"])), result["examined"]) == ({"cat, cup.png", "garage.jpg"}, 2)


def test_search_finds_taught_object(run_cli, search_directory, tmp_path):
    images.write_image(search_directory / "garage.jpg", GARAGE_RIGHT_IMAGE)
    images.write_image(example_path := tmp_path / "lesson.png", GARAGE_IMAGE)
    run_cli("teach", example_path, "--box", *ENGINE_BOX, "this is an engine")
    (hit,) = run_cli("search", search_directory, "an engine")["hits"]
    assert compute_iou(hit["matches"][0]["box"], ENGINE_BOX) > 0.3
    assert run_cli("search", search_directory, "an engine")["examined"] == 0


def test_search_rejects_invalid_arguments(run_cli, search_directory, tmp_path):
    for arguments, expected_message in [
        ([search_directory, "a zorp cat"], '"zorp"'),
        ([search_directory, "this is a cat"], "describe what"),
        ([search_directory, "a cat " * 300], "too long"),
        ([tmp_path / "absent", "a cat"], "no directory"),
        ([search_directory, "a cat", "--memory", "typo.db"], "no memory file"),
    ]:
        assert expected_message in run_cli("search", *arguments)
