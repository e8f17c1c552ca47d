"""The `evaluate fewshot` command, on a synthetic dataset."""

import json

from synthetic_dataset import KNOWN_CLASSES, SMALL_EPISODE_OPTIONS, write_dataset

from ctx_perception.cli.main import main
from ctx_perception.common import images


def test_evaluation_writes_tables_and_figures(tmp_path_factory, tmp_path, detector, capsys):
    dataset_directory = write_dataset(tmp_path_factory.mktemp("shapes"))
    options = [*SMALL_EPISODE_OPTIONS, "--word", "Kitchen", "--out", tmp_path, "--preset", "light"]
    options += ["--episodes", 5, "--test-episodes", 3, "--detector", detector]
    assert main(["evaluate", "fewshot", str(dataset_directory), *map(str, options)]) == 0
    assert "| protonet | none | real | " in capsys.readouterr().out

    results = json.loads((tmp_path / "results.json").read_text())
    accuracy_rows = {(row["model"], row["context"], row["names"]): row for row in results["accuracy"]}
    assert len(accuracy_rows) == 2 * 2 + 5 * 4
    assert accuracy_rows["live-light", "detected", "made-up"]["top-1 4-way 1-shot"]["mean"] > 80
    assert {row["vocabulary"] for row in results["open_set"]} == {1, 8, 50, 200}
    assert {row["queries"] for row in results["context"]} == {"ordinary", "small", "occluded"}
    assert set(results["attended"][0]["context"].split(", ")) < set(KNOWN_CLASSES)
    for figure_name in ("noise", "attention_paper", "tsne_paper"):
        assert images.read_image(tmp_path / f"{figure_name}.png").std() > 5
