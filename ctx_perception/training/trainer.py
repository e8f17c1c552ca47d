"""Episodic training with validation, early stopping and resumable state."""

from __future__ import annotations

import copy
import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from ctx_perception.errors import InputError
from ctx_perception.training import checkpoints
from ctx_perception.training.backbones import FrozenBackbone
from ctx_perception.training.config import HYPERPARAMETERS, LIVE_MODEL, TrainingConfig
from ctx_perception.training.episode_sampler import EpisodeSampler, EpisodeSpec
from ctx_perception.training.prepared_dataset import PreparedDataset, load_background_vocabulary
from ctx_perception.training.splits import BASE, VALIDATION
from ctx_perception.training.trainable_head import TrainableHead

logger = logging.getLogger(__name__)

TRAINING_STREAM, VALIDATION_STREAM = range(2)
"""Components of the episode seeds, which separate the random streams of training and validation."""


@dataclass
class TrainingProgress:
    """The completed episode count, and the `loss` and `accuracy` of the best validation, at `best_episode`."""

    episode: int = 0
    best_episode: int = 0
    loss: float = float("inf")
    accuracy: float = 0.0


def get_resume_state_path(output_path: Path) -> Path:
    """Return the path of the file that stores the latest model and optimizer state for `output_path`."""
    return output_path.with_name(f"{output_path.name}.state")


def train_model(dataset: PreparedDataset, output_path: Path, resume: bool = False) -> dict[str, Any]:
    """Train a model, save the one with the best validation to `output_path`, and return the training metadata.

    Args:
        resume: Whether to continue from the state file of `output_path`.

    Raises:
        InputError: A partition has too few classes, or the state file does not match the recipe or the classes.
    """
    config = dataset.config
    base_sampler = dataset.build_partition_sampler(BASE)
    validation_sampler = dataset.build_partition_sampler(VALIDATION)
    torch.manual_seed(config.seed)
    model, base_sampler, final_weights = _initialize_training(dataset, base_sampler)
    optimizer = torch.optim.Adam(
        [{"params": [parameter], "name": name} for name, parameter in model.named_parameters()]
    )
    metadata = {
        "word_width": dataset.name_table.context_embeddings.shape[1],
        "trained_on": sorted(dataset.split.known_classes),
    }
    progress = (
        _restore_training_state(get_resume_state_path(output_path), config, metadata, model, optimizer)
        if resume
        else TrainingProgress()
    )

    with tqdm(
        total=config.episodes, initial=progress.episode, desc="Training", unit="episode", disable=None
    ) as progress_bar:
        while progress.episode < config.episodes:
            if progress.episode - progress.best_episode >= config.patience * config.validate_every:
                logger.info("Stopping early: validation was best at episode %d.", progress.best_episode)
                break
            _train_episode(model, optimizer, base_sampler, config, progress.episode)
            progress.episode += 1
            progress_bar.update()
            if progress.episode % config.validate_every and progress.episode < config.episodes:
                continue
            candidate_model = copy.deepcopy(model)
            candidate_model.load_state_dict(final_weights, strict=False)
            loss, accuracy = _validate_model(candidate_model, validation_sampler, config)
            # The paper selects by accuracy. The live model must also be calibrated, which only the loss measures.
            is_better = loss < progress.loss if config.model == LIVE_MODEL else accuracy > progress.accuracy
            if is_better or not progress.best_episode:
                progress = TrainingProgress(progress.episode, progress.episode, loss, accuracy)
                checkpoints.save_checkpoint(
                    output_path, config, metadata | asdict(progress), _export_weights(candidate_model)
                )
            checkpoints.save_checkpoint(
                get_resume_state_path(output_path),
                config,
                metadata | asdict(progress),
                _collect_resume_state(model, optimizer),
            )
            progress_bar.set_postfix(validation=f"{accuracy:.1%}", best=f"{progress.accuracy:.1%}")
    return metadata | asdict(progress)


def _initialize_training(
    dataset: PreparedDataset, base_sampler: EpisodeSampler
) -> tuple[nn.Module, EpisodeSampler, dict[str, torch.Tensor]]:
    """Return the model, its training sampler, and the closed-form weights to load for validation and saving."""
    model = checkpoints.build_model(dataset.config, dataset.name_table.context_embeddings.shape[1]).to(dataset.device)
    indices = np.arange(len(base_sampler.samples))
    if not isinstance(model, TrainableHead):
        if isinstance(model.backbone, FrozenBackbone):
            model.backbone.fit_mean(base_sampler.build_batch(indices))
        return model, base_sampler, {}
    # Visual logits are overconfident on the samples that the closed-form matrices were fitted to, so the
    # closed-form fit and gradient training use disjoint halves.
    background_embeddings = dataset.compute_text_embeddings(load_background_vocabulary())
    final_weights, training_weights = (
        model.fit_closed_form_weights(
            base_sampler.build_batch(subset),
            base_sampler.labels[subset],
            dataset.name_table.context_embeddings,
            background_embeddings,
        )
        for subset in (indices, indices[::2])
    )
    model.load_state_dict(training_weights, strict=False)
    return model, dataset.build_sampler(base_sampler.samples[1::2]), final_weights


def _train_episode(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    base_sampler: EpisodeSampler,
    config: TrainingConfig,
    episode_index: int,
) -> None:
    """Run one optimizer step. Each episode has its own seed, so that a resumed run equals an uninterrupted run."""
    seed = (config.seed, TRAINING_STREAM, episode_index)
    torch.manual_seed(int(np.random.default_rng(seed).integers(2**62)))
    learning_rate = config.learning_rate * HYPERPARAMETERS.learning_rate_decay_factor ** (
        episode_index // config.decay_every
    )
    for group in optimizer.param_groups:
        is_attention = group["name"] in ("keys", "queries")
        group["lr"] = learning_rate * HYPERPARAMETERS.attention_learning_rate_factor if is_attention else learning_rate
    optimizer.zero_grad()
    model.train().compute_loss(
        base_sampler.sample_episode(_sample_episode_spec(config, base_sampler, seed), seed)
    ).backward()
    optimizer.step()


@torch.no_grad()
def _validate_model(model: nn.Module, sampler: EpisodeSampler, config: TrainingConfig) -> tuple[float, float]:
    """Return the mean loss and the mean closed-set accuracy over the validation episodes."""
    model.eval()
    losses, accuracies = [], []
    for episode_index in range(config.validation_episodes):
        seed = (config.seed, VALIDATION_STREAM, episode_index)
        episode = sampler.sample_episode(_sample_episode_spec(config, sampler, seed), seed)
        logits = model(episode)
        losses.append(model.compute_loss(episode).item())
        accuracies.append(
            (logits.argmax(1) == episode.targets)[episode.targets < logits.shape[1]].float().mean().item()
        )
    return float(np.mean(losses)), float(np.mean(accuracies))


def _sample_episode_spec(config: TrainingConfig, sampler: EpisodeSampler, seed: tuple[int, ...]) -> EpisodeSpec:
    if config.model != LIVE_MODEL:
        return EpisodeSpec(
            max(min(config.ways, len(sampler.list_eligible_classes(config.shots))), 2), config.shots, config.queries
        )
    rng = np.random.default_rng((*seed, 1))
    shots = int(
        rng.choice(
            [shots for shots in HYPERPARAMETERS.live_shot_counts if len(sampler.list_eligible_classes(shots)) > 1]
            or [1]
        )
    )
    ways = np.clip(
        rng.choice(HYPERPARAMETERS.live_way_multipliers) * config.ways,
        1,
        max(len(sampler.list_eligible_classes(shots)) * 3 // 4, 1),
    )
    naming_probabilities = HYPERPARAMETERS.live_naming_probabilities[
        rng.integers(len(HYPERPARAMETERS.live_naming_probabilities))
    ]
    return EpisodeSpec(
        int(ways),
        shots,
        config.queries,
        HYPERPARAMETERS.live_open_set_query_count,
        naming_probabilities,
        rng.choice(HYPERPARAMETERS.live_context_noise_levels),
    )


def _export_weights(model: nn.Module) -> dict[str, torch.Tensor]:
    """Return the state dict to save. The live model's matrices are float16, because it ships with the package."""
    is_live = isinstance(model, TrainableHead)
    return {
        name: tensor.half() if is_live and tensor.ndim > 1 else tensor for name, tensor in model.state_dict().items()
    }


def _collect_resume_state(model: nn.Module, optimizer: torch.optim.Optimizer) -> dict[str, torch.Tensor]:
    """Return the model's state dict, plus the optimizer state under the keys "<parameter index>/<name>"."""
    optimizer_state = optimizer.state_dict()["state"]
    return model.state_dict() | {
        f"{index}/{key}": value for index in optimizer_state for key, value in optimizer_state[index].items()
    }


def _restore_training_state(
    path: Path, config: TrainingConfig, metadata: dict[str, Any], model: nn.Module, optimizer: torch.optim.Optimizer
) -> TrainingProgress:
    """Load the model and optimizer state. Of the recipe, only `episodes` and `patience` may differ."""
    checkpoint = checkpoints.load_checkpoint(path)
    stored_settings = asdict(replace(checkpoint.config, episodes=config.episodes, patience=config.patience))
    if mismatches := [f"{name} {value!r}" for name, value in stored_settings.items() if value != getattr(config, name)]:
        raise InputError(f"{path} cannot be resumed with different settings; it has {', '.join(mismatches)}")
    if checkpoint.metadata["trained_on"] != metadata["trained_on"]:
        raise InputError(f"{path} cannot be resumed: the dataset's known classes differ from the stored classes")
    model.load_state_dict({name: tensor for name, tensor in checkpoint.tensors.items() if "/" not in name})
    optimizer_state = optimizer.state_dict()
    for name, tensor in checkpoint.tensors.items():
        index, _, key = name.partition("/")
        if key:
            optimizer_state["state"].setdefault(int(index), {})[key] = tensor
    optimizer.load_state_dict(optimizer_state)
    return TrainingProgress(**{name: checkpoint.metadata[name] for name in asdict(TrainingProgress())})
