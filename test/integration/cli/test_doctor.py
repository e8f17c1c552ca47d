"""The doctor command."""

import json

from ctx_perception.cli.main import main


def test_doctor_reports_failed_checks_with_instructions(capsys, monkeypatch):
    monkeypatch.setenv("FASTDDS_DEFAULT_PROFILES_FILE", "")
    monkeypatch.setattr("ctx_perception.ros.runtime.environment.has_ros", lambda: False)
    options = ["--json", "--device=cuda:9", "--detector=yolo99x.pt", "--microphone=absent", "--image=/eye"]
    assert main(["doctor", *options]) == 1
    results = json.loads(capsys.readouterr().out)
    failures = {result["check"]: result["text"] for result in results if result["status"] == "failed"}
    assert list(failures) == ["device", "models", "microphone", "camera topic"]
    assert "models download --detector yolo99x.pt" in failures["models"]
    assert "Source your workspace" in failures["camera topic"]
