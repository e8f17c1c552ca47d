"""The command line in an installation without optional dependencies."""

import json
import subprocess
import sys

import pytest
from helpers import COFFEE_IMAGE, require_shared_path

from ctx_perception.common import defaults, images
from ctx_perception.common.extras import EXTRAS
from ctx_perception.inference.model_cache import resolve_hub_model

OPTIONAL_MODULES = sorted(
    {"rclpy", "skimage", *(name for _, modules in EXTRAS.values() for name in modules)} - {"sklearn"}
)
"""Modules whose import is blocked. sklearn is exempt because nncf, a core dependency, requires it."""


@pytest.fixture
def run_without_extras(tmp_path):
    def run_command(*arguments):
        code = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL_MODULES}))\n"
        code += "from ctx_perception.cli.main import main; sys.exit(main())"
        command = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run_command


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["transcribe", "memo.wav"], "speech"),
        (["ask", "what is dark?", "--plot", "dark.png"], "evaluation"),
        (["evaluate", "vrd", "."], "evaluation"),
        (["evaluate", "fewshot", "."], "evaluation"),
        (["run", "."], "bags"),
    ],
)
def test_missing_extra_is_reported_in_one_line(run_without_extras, arguments, extra):
    process = run_without_extras(*arguments)
    (line,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert f"ctx_perception[{extra}]" in line
    assert "pip install" in line


def test_detr_export_reports_missing_extra(run_without_extras, tmp_path, monkeypatch):
    monkeypatch.setenv(defaults.MODEL_DIRECTORY_ENV_VAR, str(tmp_path))
    (tmp_path / "detr-resnet-50").symlink_to(resolve_hub_model(defaults.PERMISSIVE_LICENSE_DETECTOR))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty_cache"))
    process = run_without_extras(
        "models", "download", "--detector", defaults.PERMISSIVE_LICENSE_DETECTOR, "--device=cpu"
    )
    assert process.returncode == 1
    assert "ctx_perception[detr]" in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr


def test_doctor_warns_about_missing_speech_extra(run_without_extras):
    results = json.loads(run_without_extras("doctor", "--json").stdout)
    warnings = [result["check"] for result in results if "[speech]" in result["text"] and result["status"] == "warning"]
    assert warnings == ["speech model", "microphone"]


def test_teach_directory_skips_plot_without_evaluation_extra(run_without_extras, tmp_path):
    images.write_image(tmp_path / "examples/coffee.png", COFFEE_IMAGE)
    process = run_without_extras("teach", "--folder", "examples", "zorp", "--json")
    output = json.loads(process.stdout)
    assert (process.returncode, list(output["words"]), output["plot"]) == (0, ["zorp"], None)
    assert "ctx_perception[evaluation]" in process.stderr


def test_demo_requires_no_extra(run_without_extras):
    process = run_without_extras(
        "demo", "--no-ros", "--preset=light", "--detector", require_shared_path("models/yolo11n.pt")
    )
    assert process.returncode == 0, process.stderr
