"""The train command, on a synthetic dataset."""

import pytest
import torch
from helpers import ENGINE_BOX, GARAGE_IMAGE
from synthetic_dataset import HAS_GENSIM_BUILD, SMALL_EPISODE_OPTIONS, read_word_vectors, write_dataset

from ctx_perception.cli.main import main
from ctx_perception.training import checkpoints


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("shapes"))


def run_train_command(dataset_directory, output_path, *options):
    return main(
        ["train", str(dataset_directory), "--out", str(output_path), *SMALL_EPISODE_OPTIONS, *map(str, options)]
    )


def train_model(dataset_directory, output_path, *options):
    assert run_train_command(dataset_directory, output_path, *options) == 0
    return checkpoints.load_checkpoint(output_path)


def test_resumed_run_equals_uninterrupted_run_and_head_is_usable(dataset_directory, tmp_path, make_perceiver, capsys):
    uninterrupted_path, resumed_path = tmp_path / "uninterrupted", tmp_path / "resumed"
    preset_options = ("--preset", "light")
    train_model(dataset_directory, uninterrupted_path, *preset_options, "--episodes", 20)
    train_model(dataset_directory, resumed_path, *preset_options, "--episodes", 10)
    train_model(dataset_directory, resumed_path, *preset_options, "--episodes", 20, "--resume")
    torch.testing.assert_close(
        checkpoints.load_checkpoint(tmp_path / "uninterrupted.state").tensors,
        checkpoints.load_checkpoint(tmp_path / "resumed.state").tensors,
    )

    for options, expected_message in [
        ([], "exists"),
        (["--resume", "--seed", "1"], "seed 0"),
        (["--episodes", "0"], "above 0"),
    ]:
        assert run_train_command(dataset_directory, uninterrupted_path, *preset_options, *options) == 1
        assert expected_message in capsys.readouterr().err

    with make_perceiver(preset="light", head=uninterrupted_path) as perceiver:
        perceiver.observe(GARAGE_IMAGE)
        perceiver.hear("this is an engine", ENGINE_BOX)
        assert perceiver.hear("find the engine").status == "found"


def test_training_stops_early_without_validation_improvement(dataset_directory, tmp_path):
    train_model(dataset_directory, tmp_path / "model", "--recipe", "frozen", "--episodes", 500, "--patience", 2)
    metadata = checkpoints.load_checkpoint(tmp_path / "model.state").metadata
    assert metadata["episode"] == metadata["best_episode"] + 10 < 500


def test_paper_recipe_trains_resnet_12_with_word2vec(dataset_directory, tmp_path, monkeypatch):
    if not HAS_GENSIM_BUILD:
        monkeypatch.setattr(
            "ctx_perception.training.prepared_dataset.Word2vec", lambda _: read_word_vectors(dataset_directory)
        )
    options = ["--recipe", "paper", "--word2vec", dataset_directory / "words.txt"]
    options += ["--side", 16, "--shots", 1, "--episodes", 15]
    checkpoint = train_model(dataset_directory, tmp_path / "model", *options)
    torch.manual_seed(0)
    initial_tensors = checkpoints.build_model(checkpoint.config, 20).state_dict()
    first_layer_key = "backbone.blocks.0.body.0.weight"
    assert 0 < (checkpoint.tensors[first_layer_key] - initial_tensors[first_layer_key]).abs().max() < 0.05
    assert checkpoint.metadata["accuracy"] > 0.6
