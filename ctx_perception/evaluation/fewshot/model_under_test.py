"""Runs a trained model on test episodes of novel classes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ctx_perception.errors import InputError
from ctx_perception.fewshot.head import NameEmbeddings
from ctx_perception.scene import Array, Box
from ctx_perception.training.episode_sampler import Episode, EpisodeSampler, EpisodeSpec
from ctx_perception.training.prepared_dataset import PreparedDataset
from ctx_perception.training.splits import NOVEL
from ctx_perception.training.trainable_head import TrainableHead

TEST_SEED_STREAM = 2
"""Component of each episode's seed that identifies it as a test episode."""
MIN_OBJECT_SIZE_PX = 8
"""Lower size limit of the objects in `SMALL_QUERIES`."""
STANDARD_QUERIES, SMALL_QUERIES, OCCLUDED_QUERIES = QUERY_SUBSETS = ("ordinary", "small", "occluded")

DetectFunction = Callable[[Path], list[tuple[str | None, Box]]]
"""Returns the (label, box) detections of an image file."""


class QueryResults(NamedTuple):
    """The results of a run, with one entry per query.

    Attributes:
        episode_indices: The query's episode.
        pool_indices: The query's index in its pool.
        ranks: The number of other classes that scored at least as high as the true class.
    """

    episode_indices: Array
    pool_indices: Array
    ranks: Array


def estimate_mean_and_interval(values: Array, group_ids: Array) -> dict[str, float]:
    """Return the "mean" of the group means and the half width of its 95% confidence "interval", in percent.

    Args:
        values: Fractions, such as 1 for each correct query and 0 for each incorrect one.
        group_ids: The group of each value.
    """
    _, group_indices = np.unique(group_ids, return_inverse=True)
    group_means = np.bincount(group_indices, values) / np.bincount(group_indices)
    std = group_means.std(ddof=1) if len(group_means) > 1 else 1.0
    return {
        "mean": round(100 * float(group_means.mean()), 2),
        "interval": round(196 * float(std) / len(group_means) ** 0.5, 2),
    }


class ModelUnderTest:
    """A trained model with its test data.

    Attributes:
        is_live: Whether the model is the live head, as opposed to one of the paper's variants.
        get_pool: Returns the cached sampler for (query_subset, use_detected_context).
    """

    def __init__(self, name: str, model: nn.Module, dataset: PreparedDataset, detect_objects: DetectFunction) -> None:
        self.name, self.model, self.dataset, self._detect_objects = name, model, dataset, detect_objects
        self.is_live = isinstance(model, TrainableHead)
        self.uses_context = self.is_live or model.unit is not None
        self.uses_names = self.is_live or model.mixture is not None or model.attention is not None
        self.get_pool = functools.cache(self._build_pool)

    def limit_way_count(self, requested_way_count: int, shot_count: int) -> int:
        """Return `requested_way_count`, limited to the number of novel classes with more than `shot_count` objects.

        Raises:
            InputError: There are fewer than 2 such classes.
        """
        eligible_count = len(self.get_pool(STANDARD_QUERIES, False).list_eligible_classes(shot_count))
        if eligible_count < 2:
            raise InputError(f"fewer than 2 novel classes have more than {shot_count} objects: found {eligible_count}")
        return min(requested_way_count, eligible_count)

    def sample_episodes(
        self,
        task: EpisodeSpec,
        episode_count: int,
        query_subset: str = STANDARD_QUERIES,
        use_detected_context: bool = False,
    ) -> Iterator[Episode]:
        """Yield seeded test episodes. The support set always comes from `STANDARD_QUERIES`.

        Args:
            query_subset: One of `QUERY_SUBSETS`.
            use_detected_context: Take each object's context from the detector instead of the annotations.
        """
        for episode_index in range(episode_count):
            seed = (self.dataset.config.seed, TEST_SEED_STREAM, episode_index)
            yield self.get_pool(STANDARD_QUERIES, use_detected_context).sample_episode(
                task, seed, self.get_pool(query_subset, use_detected_context)
            )

    @torch.no_grad()
    def run_episodes(
        self,
        task: EpisodeSpec,
        episode_count: int,
        query_subset: str = STANDARD_QUERIES,
        use_detected_context: bool = False,
    ) -> QueryResults:
        """Return the model's results on the episodes that `sample_episodes` yields for the same arguments."""
        episode_results = []
        for episode_index, episode in enumerate(
            self.sample_episodes(task, episode_count, query_subset, use_detected_context)
        ):
            logits = self.model(episode)
            ranks = (logits >= logits.gather(1, episode.targets[:, None])).sum(1) - 1
            episode_results.append((np.full(len(ranks), episode_index), episode.query_indices, ranks.cpu().numpy()))
        return QueryResults(*(np.concatenate(column) for column in zip(*episode_results, strict=True)))

    @torch.no_grad()
    def compute_attention(self, name: str, context_mask: Tensor) -> Array:
        """Return the attention of the class `name` on each context word that `context_mask` selects.

        Raises:
            InputError: `name` has no word vector.
        """
        word_vector, context_embeddings = self.dataset.embed_word(name), self.dataset.name_table.context_embeddings
        if word_vector is None:
            raise InputError(f'there is no word vector for "{name}"')
        word_embedding = torch.tensor(word_vector[None], device=context_embeddings.device)
        compute_weights = (
            self.model.head.compute_context_attention if self.is_live else self.model.compute_context_weights
        )
        return (
            compute_weights(
                self.model.head.subtract_word_mean(word_embedding) if self.is_live else word_embedding,
                context_mask[None],
                context_embeddings,
            )[0]
            .cpu()
            .numpy()
        )

    def add_distractor_classes(
        self, episode: Episode, distractor_sampler: EpisodeSampler, distractor_count: int
    ) -> Episode:
        """Return `episode` with `distractor_count` more classes, each with a synthetic name and one support example."""
        name_table = distractor_sampler.name_table
        sample_indices = np.arange(distractor_count) % len(distractor_sampler.samples)
        name_indices = len(name_table.names) - 1 - np.arange(distractor_count) % name_table.synthetic_name_count
        name_embeddings = (
            torch.cat([episode_embeddings, table_embeddings[name_indices]])
            for episode_embeddings, table_embeddings in zip(episode.name_embeddings, name_table.embeddings, strict=True)
        )
        way_count = len(episode.membership)
        return replace(
            episode,
            support=episode.support.concatenate_batch(distractor_sampler.build_batch(sample_indices)),
            membership=torch.block_diag(
                episode.membership, torch.eye(distractor_count, device=episode.membership.device)
            ),
            targets=torch.where(episode.targets == way_count, way_count + distractor_count, episode.targets),
            name_embeddings=NameEmbeddings(*name_embeddings),
        )

    def _build_pool(self, query_subset: str, use_detected_context: bool) -> EpisodeSampler:
        split = self.dataset.split
        if use_detected_context:
            pool = self.get_pool(query_subset, False)
            return pool.replace_contexts(
                [
                    sample.compute_context(self._detect_objects(sample.annotated_image.path), split.known_classes)
                    for sample in pool.samples
                ]
            )
        if query_subset == STANDARD_QUERIES:
            return self.dataset.build_partition_sampler(NOVEL)
        if query_subset == SMALL_QUERIES:
            return self.dataset.build_sampler(split.select_samples(NOVEL, (MIN_OBJECT_SIZE_PX, split.config.min_side)))
        return self.dataset.build_sampler([replace(sample, is_occluded=True) for sample in split.select_samples(NOVEL)])
