"""Splits and encodes a dataset as a training recipe requires."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ctx_perception.common import defaults
from ctx_perception.errors import InputError
from ctx_perception.fewshot.head import NameEmbeddings
from ctx_perception.inference.feature_extractor import PretrainedFeatureExtractor
from ctx_perception.scene import Array
from ctx_perception.training import datasets, feature_cache, splits
from ctx_perception.training.config import HYPERPARAMETERS, LIVE_MODEL, RESNET_BACKBONE, TrainingConfig
from ctx_perception.training.episode_sampler import EpisodeSampler, NameEmbeddingTable
from ctx_perception.training.splits import Sample, SplitConfig
from ctx_perception.training.word_vectors import Word2vec

PET_NAMES = ("rex", "bob", "alice", "max", "luna", "fred", "charlie", "bella", "sam", "widget", "gizmo", "part b")


def generate_synthetic_names(seed: int) -> list[str]:
    """Return half of PET_NAMES, selected by the parity of `seed`, and pseudowords such as "dakob"."""
    syllables = [consonant + vowel for consonant, vowel in itertools.product("bdfgklmnprstvz", "aeiou")]
    rng = random.Random(seed)
    pseudowords = (
        "".join(rng.sample(syllables, 2)) + rng.choice("bdgkmnpx") for _ in range(HYPERPARAMETERS.pseudoword_count)
    )
    return [*PET_NAMES[seed % 2 :: 2], *pseudowords]


def load_background_vocabulary() -> list[str]:
    """Return a model-written list of object names that excludes COCO's novel classes and their near-synonyms."""
    return [word.strip() for word in Path(__file__).with_name("everyday_words.txt").read_text("utf-8").split(",")]


class PreparedDataset:
    """A dataset's split, name embeddings and feature extractor.

    Args:
        source: An annotation file, or the directory that contains it.
        naming_seed: Seed of the synthetic names, so that evaluation can use different names from training.
    """

    def __init__(self, source: Path, config: TrainingConfig, device: str, naming_seed: int = 0) -> None:
        self.config, self.device = config, device
        dataset = datasets.read_dataset(source)
        word2vec = Word2vec(Path(config.word2vec)) if config.word2vec else None
        self.feature_extractor = PretrainedFeatureExtractor(
            config.preset if config.model == LIVE_MODEL else defaults.LIGHT_PRESET, device
        )
        self.embed_word = embed_word = word2vec or self.feature_extractor.embed_word
        split_config = SplitConfig(
            config.min_side, config.min_photos, config.max_similarity, config.per_class, config.seed
        )
        self.split = splits.split_dataset(dataset, split_config, embed_word)

        known_classes, synthetic_names = sorted(self.split.known_classes), generate_synthetic_names(naming_seed)
        names = [*known_classes, *self.split.classes[splits.NOVEL], *synthetic_names]
        word_vectors = [embed_word(name) for name in names]
        # Word2vec has no vector for a synthetic name, so that name gets a random unit vector.
        embedding_dim = next(len(vector) for vector in word_vectors if vector is not None)
        random_vectors = np.random.default_rng(naming_seed).normal(size=(len(names), embedding_dim))
        random_vectors /= np.linalg.norm(random_vectors, axis=1, keepdims=True)
        word_embeddings = np.array(
            [
                fallback if vector is None else vector
                for vector, fallback in zip(word_vectors, random_vectors, strict=True)
            ],
            np.float32,
        )
        tensors = (
            torch.from_numpy(array).to(device) for array in (self.compute_text_embeddings(names), word_embeddings)
        )
        self.name_table = NameEmbeddingTable(names, NameEmbeddings(*tensors), len(known_classes), len(synthetic_names))

    def compute_text_embeddings(self, names: Sequence[str]) -> Array:
        """Return the SigLIP text embeddings of `names`, of shape (N, D)."""
        return feature_cache.compute_text_embeddings(names, self.feature_extractor)

    def build_partition_sampler(self, partition: str) -> EpisodeSampler:
        """Return a sampler of `partition`. Raises InputError if it has fewer than 2 classes."""
        if len(self.split.classes[partition]) < 2:
            raise InputError(
                f"fewer than 2 {partition} classes have {self.config.min_photos} images in that partition with an "
                f"object of at least {self.config.min_side:g} pixels; see --min-photos and --min-side"
            )
        return self.build_sampler(self.split.select_samples(partition))

    def build_sampler(self, samples: Sequence[Sample]) -> EpisodeSampler:
        """Encode `samples` for the configured backbone and return their sampler."""
        uses_crops = self.config.backbone == RESNET_BACKBONE
        visual_inputs = (
            feature_cache.load_crops(samples, self.config.side)
            if uses_crops
            else feature_cache.compute_visual_embeddings(samples, self.feature_extractor)
        )
        return EpisodeSampler(
            samples,
            visual_inputs,
            feature_cache.compute_image_embeddings(samples, self.feature_extractor),
            self.name_table,
            self.device,
        )
