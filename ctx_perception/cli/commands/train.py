"""The `train` command."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict, replace

from ctx_perception.cli import formatting
from ctx_perception.errors import InputError
from ctx_perception.inference.devices import select_device
from ctx_perception.training import trainer
from ctx_perception.training.config import RECIPES, TrainingConfig
from ctx_perception.training.prepared_dataset import PreparedDataset


def train_head(arguments: Namespace) -> int:
    """Train a few-shot head, and write the checkpoint with the best validation result to `--out`."""
    config, state_path = build_training_config(arguments), trainer.get_resume_state_path(arguments.out)
    if arguments.resume and not state_path.exists():
        raise InputError(f"there is no {state_path} to resume from")
    if arguments.out.exists() and not arguments.resume:
        raise InputError(f"{arguments.out} exists; pass --resume to continue training, or choose another --out")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    dataset = PreparedDataset(arguments.data, config, select_device(arguments.device))
    metadata = trainer.train_model(dataset, arguments.out, arguments.resume)
    if arguments.json:
        formatting.print_json({"file": str(arguments.out), "classes": dataset.split.classes, **metadata})
    else:
        best_episode, accuracy = metadata["best_episode"], metadata["accuracy"]
        print(f"{arguments.out} holds episode {best_episode}: {accuracy:.1%} right in validation.")
    return 0


def build_training_config(arguments: Namespace) -> TrainingConfig:
    """Return the configuration of `--recipe`, with the command-line overrides applied."""
    config = RECIPES[arguments.recipe]
    return apply_overrides(config, arguments, asdict(config))


def apply_overrides(config: TrainingConfig, arguments: Namespace, field_names: Iterable[str]) -> TrainingConfig:
    """Return `config` with those of `field_names` replaced that are set in `arguments`."""
    return replace(config, **{name: value for name in field_names if (value := vars(arguments)[name]) is not None})
