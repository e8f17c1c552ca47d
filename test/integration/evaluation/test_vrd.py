"""The `evaluate vrd` command, and recall on the real VRD dataset."""

import json

import numpy as np
import pytest
from helpers import GREEN, RED, make_box, process_synthetic_frame, require_shared_path
from synthetic_vrd import write_vrd_dataset

from ctx_perception.cli.main import main
from ctx_perception.common import images
from ctx_perception.evaluation.vrd import dataset, protocols, scorers
from ctx_perception.evaluation.vrd.recall import RecallEvaluator


def test_command_reports_recall_writes_plot_and_saves_usable_relations(tmp_path, memory, make_perceiver, capsys):
    write_vrd_dataset(tmp_path)
    output_directory = tmp_path / "out"
    arguments = ["evaluate", "vrd", str(tmp_path), "--out", str(output_directory), "--json", "--save", str(memory)]
    assert main(arguments) == 0
    results = json.loads(capsys.readouterr().out)
    assert {"per_pair_8_shot", "k70_8_shot", "k70_all", "k70_all_zero_shot", "k1_all_mean_recall"} <= set(results)
    assert (results["k1_all"], results["zero_shot_relations"]) == (100, 1)
    assert results["baselines"]["frequency"]["k1"] == pytest.approx(100 * 10 / 31, abs=0.01)
    assert images.read_image(output_directory / "recall.png").std() > 0

    with make_perceiver(starter=False) as perceiver:
        process_synthetic_frame(perceiver, ("cup", RED, make_box(400, 120, 25)), ("bowl", GREEN, make_box(400, 300)))
        assert perceiver.hear("is the cup hovering over the bowl").status == "yes"
        assert perceiver.hear("is the cup left of the bowl").status == "no"
    assert main(arguments) == 1
    assert "exists" in capsys.readouterr().err


def test_model_recall_exceeds_frequency_baseline_on_real_dataset():
    vrd = dataset.load_dataset(require_shared_path("data/vrd"))
    evaluator = RecallEvaluator(vrd.test)

    def compute_recalls_at_50(scorer):
        scores = scorer(vrd, vrd.train, evaluator.pairs)
        return [100 * (protocol(evaluator, scores) < 50).mean() for protocol in protocols.PROTOCOLS.values()]

    assert len(evaluator.pairs.image_indices) == 6806
    assert compute_recalls_at_50(scorers.score_by_frequency) == pytest.approx([99.5, 60.9, 18.1], abs=0.15)
    assert np.all(compute_recalls_at_50(scorers.score_with_model) > np.array([99.5, 88, 52]))
