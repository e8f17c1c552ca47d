"""Samples M-way K-shot episodes from one partition of a split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ctx_perception.errors import InputError
from ctx_perception.fewshot.head import NameEmbeddings
from ctx_perception.scene import Array
from ctx_perception.training.splits import Sample


class ObjectBatch(NamedTuple):
    """Model inputs for N objects.

    Attributes:
        visual_input: Crops of shape (N, size, size, 3), or DINOv2 embeddings of shape (N, D).
        image_embedding: SigLIP image embeddings, of shape (N, D). D is 0 if the preset lacks SigLIP.
        min_side_px: The smaller of each box's width and height, of shape (N,).
        context_mask: 1 where a word is in an object's context, of shape (N, context words).
    """

    visual_input: Tensor
    image_embedding: Tensor
    min_side_px: Tensor
    context_mask: Tensor

    def concatenate_batch(self, other: ObjectBatch) -> ObjectBatch:
        """Return the objects of this batch followed by those of `other`."""
        return ObjectBatch(*(torch.cat(pair) for pair in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Episode:
    """One few-shot classification task.

    Attributes:
        membership: One-hot class assignment of the support set, of shape (classes, support examples).
        targets: Class index of each query. For an open-set query it is the class count.
        query_indices: Index of each query in the samples of its sampler.
    """

    support: ObjectBatch
    queries: ObjectBatch
    membership: Tensor
    targets: Tensor
    name_embeddings: NameEmbeddings
    context_embeddings: Tensor
    query_indices: Array


@dataclass(frozen=True)
class EpisodeSpec:
    """Size and perturbations of an episode.

    Attributes:
        open_set_query_count: Number of queries from classes outside the episode.
        naming_probabilities: Probabilities that a class gets its real name, a synthetic name, or another class's name.
        context_noise: Probability that a context word is replaced with a random word.
        context_dropout: Probability that a context word is removed.
    """

    ways: int
    shots: int
    queries_per_class: int = 5
    open_set_query_count: int = 0
    naming_probabilities: tuple[float, float, float] = (1, 0, 0)
    context_noise: float = 0.0
    context_dropout: float = 0.0


@dataclass(frozen=True)
class NameEmbeddingTable:
    """Embeddings of all names, in the order: context words, other class names, synthetic names."""

    names: list[str]
    embeddings: NameEmbeddings
    context_word_count: int
    synthetic_name_count: int

    @property
    def context_embeddings(self) -> Tensor:
        """The word embeddings of the context words, of shape (context_word_count, D)."""
        return self.embeddings.word_embedding[: self.context_word_count]


class EpisodeSampler:
    """Samples episodes from encoded objects. The inputs stay on the CPU, and each episode is moved to `device`."""

    def __init__(
        self,
        samples: Sequence[Sample],
        visual_inputs: Array,
        image_embeddings: Array,
        name_table: NameEmbeddingTable,
        device: str,
    ) -> None:
        self.samples, self.name_table, self._device = list(samples), name_table, device
        self._inputs = visual_inputs, image_embeddings
        self._index_by_name = {name: index for index, name in enumerate(name_table.names)}
        self.labels = np.array([self._index_by_name[sample.name] for sample in samples], int)
        self._min_sides_px = np.array(
            [min(np.subtract(sample.box[2:], sample.box[:2])) for sample in samples], np.float32
        )
        self._context_indices = [
            np.array([self._index_by_name[word] for word in sample.context], int) for sample in samples
        ]
        self._indices_by_label = {int(label): np.flatnonzero(self.labels == label) for label in np.unique(self.labels)}

    def list_eligible_classes(self, shots: int = 0) -> list[int]:
        """Return the labels with more than `shots` samples, so that at least one remains for a query."""
        return [label for label, indices in self._indices_by_label.items() if len(indices) > shots]

    def replace_contexts(self, contexts: Sequence[tuple[str, ...]]) -> EpisodeSampler:
        """Return a sampler of the same objects with `contexts`, one per sample."""
        samples = [replace(sample, context=context) for sample, context in zip(self.samples, contexts, strict=True)]
        return EpisodeSampler(samples, *self._inputs, self.name_table, self._device)

    def build_batch(self, indices: Array | Sequence[int], context_mask: Array | None = None) -> ObjectBatch:
        """Return the samples at `indices` on the device. `context_mask` overrides their annotated context."""
        arrays = *(inputs[indices] for inputs in self._inputs), self._min_sides_px[indices]
        batch_context_mask = self._build_context_mask(indices) if context_mask is None else context_mask
        return ObjectBatch(*(torch.from_numpy(array).to(self._device) for array in (*arrays, batch_context_mask)))

    def sample_episode(
        self, spec: EpisodeSpec, seed: Sequence[int], query_sampler: EpisodeSampler | None = None
    ) -> Episode:
        """Sample an episode. For equal seeds, specs that differ only in naming or context select the same objects.

        Args:
            query_sampler: Source of the queries. The default is this sampler.

        Raises:
            InputError: There are too few eligible classes for `spec`.
        """
        rng, query_sampler = np.random.default_rng(seed), query_sampler or self
        shuffled_classes = rng.permutation(self.list_eligible_classes(spec.shots))
        if len(shuffled_classes) < spec.ways + bool(spec.open_set_query_count):
            raise InputError(
                f"{spec.ways}-way {spec.shots}-shot episodes need more than "
                f"the {len(shuffled_classes)} eligible classes"
            )
        classes, open_set_classes = shuffled_classes[: spec.ways], shuffled_classes[spec.ways :]
        support = np.array([rng.choice(self._indices_by_label[label], spec.shots, replace=False) for label in classes])
        support_images_by_class = [{self.samples[index].annotated_image for index in indices} for indices in support]
        queries, targets = [], []
        for target, (label, support_images) in enumerate(zip(classes, support_images_by_class, strict=True)):
            indices = [
                index
                for index in query_sampler._indices_by_label.get(label, [])
                if query_sampler.samples[index].annotated_image not in support_images
            ]
            queries += list(rng.permutation(indices)[: spec.queries_per_class])
            targets += [target] * min(len(indices), spec.queries_per_class)
        queries += [
            rng.choice(query_sampler._indices_by_label[label])
            for label in rng.choice(open_set_classes, spec.open_set_query_count)
        ]
        targets += [spec.ways] * spec.open_set_query_count

        name_indices = self._sample_name_indices(classes, spec, rng)
        support_indices, query_indices = support.ravel(), np.array(queries, int)
        return Episode(
            self.build_batch(
                support_indices, self._perturb_context(self._build_context_mask(support_indices), classes, spec, rng)
            ),
            query_sampler.build_batch(
                query_indices,
                self._perturb_context(query_sampler._build_context_mask(query_indices), classes, spec, rng),
            ),
            torch.eye(spec.ways, device=self._device).repeat_interleave(spec.shots, 1),
            torch.tensor(targets, dtype=torch.long, device=self._device),
            NameEmbeddings(*(vectors[name_indices] for vectors in self.name_table.embeddings)),
            self.name_table.context_embeddings,
            query_indices,
        )

    def _sample_name_indices(self, classes: Array, spec: EpisodeSpec, rng: np.random.Generator) -> Array:
        """Return the name table index of the real, synthetic or misleading name of each class."""
        real_name_count = len(self.name_table.names) - self.name_table.synthetic_name_count
        synthetic_indices = real_name_count + np.resize(
            rng.permutation(self.name_table.synthetic_name_count), len(classes)
        )
        misleading_indices = (classes + rng.integers(1, real_name_count, len(classes))) % real_name_count
        return np.choose(
            rng.choice(3, len(classes), p=spec.naming_probabilities), [classes, synthetic_indices, misleading_indices]
        )

    def _build_context_mask(self, indices: Array | Sequence[int]) -> Array:
        context_mask = np.zeros((len(indices), self.name_table.context_word_count), np.float32)
        for mask_row, index in zip(context_mask, indices, strict=True):
            mask_row[self._context_indices[index]] = 1
        return context_mask

    def _perturb_context(
        self, context_mask: Array, classes: Array, spec: EpisodeSpec, rng: np.random.Generator
    ) -> Array:
        """Apply the context noise and dropout of `spec` to a copy of `context_mask`."""
        object_indices, word_indices = np.nonzero(context_mask)
        word_indices = np.where(
            rng.random(len(object_indices)) < spec.context_noise,
            rng.integers(context_mask.shape[1], size=len(object_indices)),
            word_indices,
        )
        is_kept = rng.random(len(object_indices)) >= spec.context_dropout
        perturbed_mask = np.zeros_like(context_mask)
        perturbed_mask[object_indices[is_kept], word_indices[is_kept]] = 1
        # Novel classes never occur as context, so the episode's base classes are masked to match in training.
        perturbed_mask[:, classes[classes < context_mask.shape[1]]] = 0
        return perturbed_mask
