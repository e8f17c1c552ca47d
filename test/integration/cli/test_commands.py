"""The teach, ask, models and demo commands."""

import json
import subprocess
import sys

import pytest
from helpers import ENGINE_BOX, ENGINE_BOX_IN_RIGHT_IMAGE, GARAGE_IMAGE, GARAGE_RIGHT_IMAGE, contains_point

from ctx_perception.cli.main import main
from ctx_perception.common import defaults, images
from ctx_perception.inference.feature_extractor import PretrainedFeatureExtractor
from ctx_perception.pipeline import scene_pipeline
from ctx_perception.ros.runtime import environment


@pytest.fixture
def run_cli(capsys, detector, preset):
    def run_command(*arguments):
        exit_code = main([*map(str, arguments), "--detector", detector, "--preset", preset])
        return exit_code, capsys.readouterr()

    return run_command


@pytest.fixture
def image_path(tmp_path):
    images.write_image(path := tmp_path / "my garage é.JPG", GARAGE_IMAGE)
    return path


def test_ask_finds_taught_object_in_another_image(run_cli, image_path, tmp_path):
    exit_code, output = run_cli("teach", image_path, "this is an engine", "--box", *ENGINE_BOX)
    assert exit_code == 0
    assert "[learned]" in output.out

    images.write_image(query_path := tmp_path / "other.png", GARAGE_RIGHT_IMAGE)
    overlay_path = tmp_path / "out" / "found.png"
    exit_code, output = run_cli("ask", query_path, "find the engine", "--json", "--overlay", overlay_path)
    reply = json.loads(output.out)
    assert (exit_code, reply["status"], reply["matches"][0]["label"]) == (0, "found", "engine")
    assert contains_point(ENGINE_BOX_IN_RIGHT_IMAGE, reply["peak"])
    x, y = reply["peak"]
    blue, green, red = map(int, images.read_image(overlay_path)[y, x])
    assert min(green, red) > blue + 80


def test_ask_rejects_teaching_sentence(run_cli, image_path):
    assert run_cli("ask", image_path, "this is zorp", "--box", *ENGINE_BOX)[0] == 1
    exit_code, output = run_cli("ask", image_path, "what is zorp", "--json")
    assert (exit_code, json.loads(output.out)["status"]) == (1, "unknown_word")


def test_ask_describes_and_plots_word_without_image(run_cli, tmp_path):
    plot_path = tmp_path / "dark.png"
    exit_code, output = run_cli("ask", "what", "is", "dark?", "--plot", plot_path)
    assert exit_code == 0
    assert "dark is about lightness" in output.out
    assert max(output.out.splitlines(), key=lambda line: line.count("#")).split()[0] == "lightness"
    assert images.read_image(plot_path).std() > 0
    assert run_cli("ask", "what is $dark^$", "--plot", plot_path)[0] == 0
    assert run_cli("ask", "what is dark", "--no-starter")[0] == 1
    assert "needs a photo" in run_cli("ask", "find the cup")[1].out


def test_ask_reports_invalid_arguments(run_cli, image_path, tmp_path):
    (text_path := tmp_path / "notes.png").write_text("not an image")
    for arguments, expected_message in [
        ([tmp_path / "absent.png"], "absent.png"),
        ([text_path], "notes.png is not an image"),
        (["--overlay", tmp_path / "out.doc", image_path], "out.doc"),
        (["--overlay", image_path, image_path], "would overwrite the input image"),
        (["--memory", tmp_path / "typo.db", image_path], "no memory file"),
        (["--device", "gpu", image_path], "unknown device"),
    ]:
        exit_code, output = run_cli("ask", *arguments, "what do you see")
        assert exit_code == 1
        assert expected_message in output.err


def test_models_download_reports_detector(run_cli, detector):
    exit_code, output = run_cli("models", "download", "--json")
    assert (exit_code, json.loads(output.out)["detector"]) == (0, detector)


def test_demo_uses_ros_if_available_and_creates_no_memory_file(tmp_path):
    executable = environment.find_installed_file("bin/ctx-perception")
    command = [sys.executable, executable, "demo", "--out", tmp_path, "--json"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert result["ros"] == environment.has_ros()
    assert len(list(tmp_path.glob("*.png"))) == len(result["steps"])
    find_step = next(step for step in result["steps"] if step["status"] == "found")
    assert contains_point(ENGINE_BOX_IN_RIGHT_IMAGE, find_step["peak"])
    assert not defaults.get_default_memory_path().exists()


def test_only_demo_falls_back_to_detr(image_path, tmp_path, monkeypatch, caplog, capsys):
    monkeypatch.setattr(defaults, "DEFAULT_DETECTOR", str(tmp_path / "absent.pt"))
    assert main(["ask", str(image_path), "what do you see"]) == 1
    assert main(["demo", "--no-ros", "--out", str(tmp_path)]) == 0
    assert f"FALLS BACK TO {defaults.PERMISSIVE_LICENSE_DETECTOR}" in caplog.text
    assert "find(λx.engine(x))" in capsys.readouterr().out


def test_only_demo_falls_back_to_light_preset(image_path, tmp_path, detector, monkeypatch, caplog, capsys):
    missing_model = str(tmp_path / "no" / "siglip")
    monkeypatch.setattr(defaults, "VISION_LANGUAGE_MODEL", missing_model)
    monkeypatch.setitem(defaults.PRESETS, "default", (missing_model,))
    # Bypass the session-wide cache of conftest.py, which may hold the real model.
    monkeypatch.setattr(scene_pipeline, "PretrainedFeatureExtractor", PretrainedFeatureExtractor)
    assert main(["ask", str(image_path), "what do you see", "--detector", detector]) == 1
    assert "models download" in capsys.readouterr().err
    assert main(["demo", "--no-ros", "--out", str(tmp_path), "--json"]) == 0
    assert "FALLS BACK TO THE LIGHT PRESET" in caplog.text
    assert json.loads(capsys.readouterr().out)["preset"] == "light"
