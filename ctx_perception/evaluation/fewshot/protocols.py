"""Runs the protocols of the few-shot paper's Tables 1 to 4 and Figures 2 to 4, plus context gain and open-set tests."""

from __future__ import annotations

import functools
import itertools
import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ctx_perception.common import images
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.detection.factory import load_detector
from ctx_perception.evaluation.fewshot import figures
from ctx_perception.evaluation.fewshot.model_under_test import (
    QUERY_SUBSETS,
    STANDARD_QUERIES,
    ModelUnderTest,
    estimate_mean_and_interval,
)
from ctx_perception.fewshot.head_loader import get_bundled_head_path
from ctx_perception.scene import Array, Box
from ctx_perception.training import checkpoints, trainer
from ctx_perception.training.config import RECIPES, TrainingConfig
from ctx_perception.training.episode_sampler import EpisodeSpec
from ctx_perception.training.prepared_dataset import PreparedDataset
from ctx_perception.training.reference_models import VARIANTS
from ctx_perception.training.splits import BASE, NOVEL

logger = logging.getLogger(__name__)

NAMING_PROBABILITIES = {"real": (1, 0, 0), "made-up": (0, 1, 0), "misleading": (0, 0, 1)}
"""`EpisodeSpec.naming_probabilities` for each naming condition."""
SHOT_COUNTS = (1, 5)
TOP_1_WAY_COUNTS, TOP_5_WAY_COUNTS = (5, 20), (50, 100)
NOISE_LEVELS = (0.0, 0.25, 0.5, 0.75, 1.0)
VOCABULARY_SIZES = (1, 8, 50, 200)
EVALUATION_CONFIG = replace(RECIPES["paper"], per_class=40)
TOP_WORD_COUNT = 5

ResultRow = dict[str, Any]


def train_default_models(dataset_path: Path, config: TrainingConfig, device: str, output_directory: Path) -> list[Path]:
    """Train or resume the six models of Table 3 in `output_directory`.

    Returns:
        Their checkpoint paths, followed by that of the bundled live head.
    """
    checkpoint_paths = [output_directory / f"{variant}.safetensors" for variant in VARIANTS]
    for variant, checkpoint_path in zip(VARIANTS, checkpoint_paths, strict=True):
        logger.info("Training model variant %s.", variant)
        trainer.train_model(
            PreparedDataset(dataset_path, replace(config, model=variant), device),
            checkpoint_path,
            trainer.get_resume_state_path(checkpoint_path).exists(),
        )
    return [*checkpoint_paths, get_bundled_head_path(config.preset)]


def load_models_under_test(
    dataset_path: Path,
    checkpoint_paths: Sequence[Path],
    evaluation_config: TrainingConfig,
    detector_name: str,
    device: str,
) -> list[ModelUnderTest]:
    """Load each checkpoint with its test data.

    All models use the split of `evaluation_config`, without the novel classes that any of them was trained on.
    """
    detector = load_detector(detector_name, device)

    @functools.cache
    def detect_objects(image_path: Path) -> list[tuple[str | None, Box]]:
        return [
            (normalize_text(detection.label or ""), detection.box)
            for detection in detector(images.read_image(image_path)).objects
        ]

    @functools.cache
    def load_dataset(config: TrainingConfig) -> PreparedDataset:
        dataset = PreparedDataset(dataset_path, config, device, naming_seed=1)
        dataset.split.classes[NOVEL] = [name for name in dataset.split.classes[NOVEL] if name not in trained_classes]
        return dataset

    loaded_checkpoints = [checkpoints.load_checkpoint(checkpoint_path) for checkpoint_path in checkpoint_paths]
    trained_classes = {name for checkpoint in loaded_checkpoints for name in checkpoint.metadata["trained_on"]}
    models = []
    for checkpoint_path, checkpoint in zip(checkpoint_paths, loaded_checkpoints, strict=True):
        input_settings = {name: getattr(checkpoint.config, name) for name in ("preset", "backbone", "side", "word2vec")}
        config = replace(
            evaluation_config,
            model=evaluation_config.model if checkpoint.config.model in VARIANTS else checkpoint.config.model,
            **input_settings,
        )
        models.append(
            ModelUnderTest(checkpoint_path.stem, checkpoint.restore_model(device), load_dataset(config), detect_objects)
        )
    return models


def evaluate_models(
    models: Sequence[ModelUnderTest], episode_count: int, words: Sequence[str], output_directory: Path
) -> dict[str, Any]:
    """Run each protocol on the models that it applies to, and save the figures in `output_directory`.

    Args:
        words: The class names whose most attended context words are listed. If empty, the novel classes are used.

    Returns:
        JSON-serializable results, in the format that `report.format_report` reads.
    """
    novel_classes = models[0].dataset.split.classes[NOVEL]
    attention_models = [model for model in models if model.is_live or model.model.attention]
    full_models = [model for model in attention_models if model.is_live or model.model.mixture]
    jobs = [
        *(("accuracy", _evaluate_accuracy, model) for model in models),
        *(
            ("noise", _evaluate_context_noise, model)
            for model in models
            if model in full_models or not model.uses_context
        ),
        *(("context", _evaluate_context_gain, model) for model in full_models),
        *(("open_set", _evaluate_open_set, model) for model in models if model.is_live),
    ]
    results: dict[str, Any] = {"novel_classes": novel_classes, "episodes": episode_count}
    for key, protocol, model in tqdm(jobs, "Evaluating", disable=None):
        results.setdefault(key, []).extend({"model": model.name, **row} for row in protocol(model, episode_count))
    results["attended"] = [
        row
        for model in full_models
        for row in _list_attended_words(model, [normalize_text(word) for word in words] or novel_classes)
    ]

    if "noise" in results:
        figures.plot_noise_curve(results["noise"], output_directory / "noise.png")
    for model in full_models:
        figures.plot_attention_maps(model, output_directory / f"attention_{model.name}.png")
        if not model.is_live:
            figures.plot_embeddings(model, output_directory / f"tsne_{model.name}.png")
    return results


def _evaluate_accuracy(model: ModelUnderTest, episode_count: int) -> Iterator[ResultRow]:
    """Yield the rows of Tables 1 to 3. A way count above the number of novel classes is reduced to that number."""
    run_episodes = functools.cache(model.run_episodes)
    contexts = ("annotated", "detected") if model.uses_context else ("none",)
    for context, naming in itertools.product(contexts, ("real", "made-up")):
        row: ResultRow = {"context": context, "names": naming}
        for top_k, way_counts in ((1, TOP_1_WAY_COUNTS), (5, TOP_5_WAY_COUNTS)):
            for way_count, shot_count in itertools.product(way_counts, SHOT_COUNTS):
                task = EpisodeSpec(
                    model.limit_way_count(way_count, shot_count),
                    shot_count,
                    naming_probabilities=NAMING_PROBABILITIES[naming if model.uses_names else "real"],
                )
                query_results = run_episodes(task, episode_count, STANDARD_QUERIES, context == "detected")
                row[f"top-{top_k} {task.ways}-way {shot_count}-shot"] = estimate_mean_and_interval(
                    query_results.ranks < top_k, query_results.episode_indices
                )
        yield row


def _evaluate_context_noise(model: ModelUnderTest, episode_count: int) -> Iterator[ResultRow]:
    """Yield the rows of Figure 4."""
    run_episodes, way_count = functools.cache(model.run_episodes), model.limit_way_count(20, 5)
    for naming in ("real", "made-up"):
        row: ResultRow = {"task": f"{way_count}-way 5-shot", "names": naming}
        for noise in NOISE_LEVELS:
            query_results = run_episodes(
                EpisodeSpec(
                    way_count,
                    5,
                    naming_probabilities=NAMING_PROBABILITIES[naming],
                    context_noise=noise * model.uses_context,
                ),
                episode_count,
            )
            row[f"{noise:.0%}"] = estimate_mean_and_interval(query_results.ranks == 0, query_results.episode_indices)
        yield row


def _evaluate_context_gain(model: ModelUnderTest, episode_count: int) -> Iterator[ResultRow]:
    """Yield the accuracy gains over the same episodes without context.

    The intervals are over query objects, because episodes reuse them.
    """
    for query_subset, naming in itertools.product(QUERY_SUBSETS, NAMING_PROBABILITIES):
        if not model.get_pool(query_subset, False).samples or (
            naming == "misleading" and query_subset != STANDARD_QUERIES
        ):
            continue
        task = EpisodeSpec(model.limit_way_count(20, 1), 1, naming_probabilities=NAMING_PROBABILITIES[naming])
        baseline = model.run_episodes(replace(task, context_dropout=1), episode_count, query_subset)
        row: ResultRow = {
            "queries": query_subset,
            "names": naming,
            "no context": estimate_mean_and_interval(baseline.ranks == 0, baseline.pool_indices),
        }
        for label, noise, use_detected_context in (
            ("annotated", 0, False),
            ("detected", 0, True),
            ("half wrong", 0.5, False),
        ):
            query_results = model.run_episodes(
                replace(task, context_noise=noise), episode_count, query_subset, use_detected_context
            )
            row[label] = estimate_mean_and_interval(
                (query_results.ranks == 0).astype(int) - (baseline.ranks == 0), query_results.pool_indices
            )
        yield row


@torch.no_grad()
def _evaluate_open_set(model: ModelUnderTest, episode_count: int) -> Iterator[ResultRow]:
    """Yield the accuracy on taught classes and the false-positive rate on untaught ones.

    At most half of the novel classes are taught. Base objects with synthetic names fill the rest of the vocabulary.
    """
    samples = model.dataset.split.select_samples(BASE)
    distractor_sampler = model.dataset.build_sampler(
        random.Random(0).sample(samples, min(max(VOCABULARY_SIZES), len(samples)))
    )
    for vocabulary_size, shot_count, naming in itertools.product(VOCABULARY_SIZES, SHOT_COUNTS, ("real", "made-up")):
        task = EpisodeSpec(
            min(vocabulary_size, model.limit_way_count(16, shot_count) // 2),
            shot_count,
            open_set_query_count=20,
            naming_probabilities=NAMING_PROBABILITIES[naming],
        )
        rates = []
        for episode in model.sample_episodes(task, max(episode_count // 4, 2)):
            episode = model.add_distractor_classes(episode, distractor_sampler, vocabulary_size - task.ways)
            predictions, is_known = (
                model.model.append_rejection_logit(model.model(episode)).argmax(1),
                episode.targets < vocabulary_size,
            )
            is_correct = predictions == episode.targets
            rates.append([is_correct[is_known].float().mean().item(), 1 - is_correct[~is_known].float().mean().item()])
        accuracy, false_positive_rate = (
            estimate_mean_and_interval(column, np.arange(len(rates))) for column in np.array(rates).T
        )
        yield {
            "vocabulary": vocabulary_size,
            "shots": shot_count,
            "names": naming,
            "named rightly": accuracy,
            "strangers named": false_positive_rate,
        }


def _list_attended_words(model: ModelUnderTest, words: Sequence[str]) -> Iterator[ResultRow]:
    """Yield the rows of Table 4.

    Some context words get high attention from every name, so the top words relative to the mean are also listed.
    """
    name_table = model.dataset.name_table
    full_mask = torch.ones_like(name_table.context_embeddings[:, 0])
    mean_attention = np.mean(
        [model.compute_attention(name, full_mask) for name in name_table.names[: name_table.context_word_count]], axis=0
    )

    def format_top_words(weights: Array) -> str:
        return ", ".join(name_table.names[index] for index in np.argsort(-weights)[:TOP_WORD_COUNT])

    for word in words:
        attention = model.compute_attention(word, full_mask)
        yield {
            "model": model.name,
            "word": word,
            "context": format_top_words(attention),
            "more than usual": format_top_words(attention / mean_attention),
        }
