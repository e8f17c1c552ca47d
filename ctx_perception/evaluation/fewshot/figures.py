"""Plots the few-shot paper's Figures 2 to 4."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from sklearn.manifold import TSNE

from ctx_perception.common import boxes, images
from ctx_perception.evaluation.fewshot.model_under_test import STANDARD_QUERIES, ModelUnderTest
from ctx_perception.fewshot.context_attention import compute_uniform_weights

PLOTTED_IMAGE_COUNT = 4
LISTED_WORD_COUNT = 3
PLOTTED_CLASS_COUNT = 10


def plot_noise_curve(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Save a plot of accuracy against context noise (Figure 4) to `path`, from the "noise" result `rows`."""
    figure = Figure((11, 4.5), layout="constrained")
    for axes, naming in zip(figure.subplots(1, 2, sharey=True), ("real", "made-up"), strict=True):
        for row in (row for row in rows if row["names"] == naming):
            points = {noise: value for noise, value in row.items() if isinstance(value, dict)}
            means, intervals = ([value[key] for value in points.values()] for key in ("mean", "interval"))
            axes.errorbar(list(points), means, intervals, marker="o", capsize=3, label=row["model"])
        axes.set(title=f"{rows[0]['task']}, {naming} names", xlabel="Context words swapped", ylabel="Accuracy, %")
    axes.legend()
    figure.savefig(path)


def plot_attention_maps(model: ModelUnderTest, path: Path) -> None:
    """Save heatmaps of the attention on each context object's box to `path`.

    The plotted objects are those with the most context words, at most one per class and per image.
    """
    pool = model.get_pool(STANDARD_QUERIES, False)
    indices_by_context_size = sorted(range(len(pool.samples)), key=lambda index: len(pool.samples[index].context))
    best_index_per_image = {pool.samples[index].annotated_image: index for index in indices_by_context_size}.values()
    best_index_by_class = {
        pool.samples[index].name: index for index in sorted(best_index_per_image, key=indices_by_context_size.index)
    }
    selected_indices = sorted(best_index_by_class.values(), key=indices_by_context_size.index)[-PLOTTED_IMAGE_COUNT:]
    figure = Figure((4.5 * len(selected_indices), 4.8), layout="constrained")
    for axes, index in zip(figure.subplots(1, len(selected_indices), squeeze=False)[0], selected_indices, strict=True):
        sample = pool.samples[index]
        attention = model.compute_attention(sample.name, pool.build_batch([index]).context_mask[0])
        weights = {word: attention[pool.name_table.names.index(word)] for word in sample.context}
        image = images.read_image(sample.annotated_image.path)
        heatmap = np.zeros(image.shape[:2])
        for name, box in sample.annotated_image.objects:
            window = boxes.to_slices(box, heatmap.shape)
            heatmap[window] = np.maximum(heatmap[window], weights.get(name, 0))
        axes.imshow(image[..., ::-1])
        axes.imshow(heatmap, alpha=0.55, vmin=0)
        corner, box_size = sample.box[:2], np.subtract(sample.box[2:], sample.box[:2])
        axes.add_patch(Rectangle(corner, *box_size, fill=False, color="red", linewidth=2))
        word_labels = [f"{word} {weights[word]:.0%}" for word in sorted(weights, key=weights.__getitem__, reverse=True)]
        top_labels, bottom_labels = (
            word_labels[:LISTED_WORD_COUNT],
            word_labels[LISTED_WORD_COUNT:][-LISTED_WORD_COUNT:],
        )
        caption = f"most: {', '.join(top_labels)}\nleast: {', '.join(bottom_labels)}"
        axes.set(title=sample.name, xlabel=caption, xticks=[], yticks=[])
    figure.savefig(path, bbox_inches="tight")


@torch.no_grad()
def plot_embeddings(model_under_test: ModelUnderTest, path: Path) -> None:
    """Save a t-SNE plot of each stage of the paper's model to `path`.

    Only objects with a context are plotted. No file is written if there are fewer than 2.
    """
    pool, model = model_under_test.get_pool(STANDARD_QUERIES, False), model_under_test.model
    class_indices = pool.list_eligible_classes()[:PLOTTED_CLASS_COUNT]
    indices = [
        index for index, sample in enumerate(pool.samples) if sample.context and pool.labels[index] in class_indices
    ]
    if len(indices) < 2:
        return
    batch, labels, context_embeddings = (
        pool.build_batch(indices),
        pool.labels[indices],
        pool.name_table.context_embeddings,
    )
    visual_embeddings, weights = (
        model.backbone(batch),
        model.compute_context_weights(
            pool.name_table.embeddings.word_embedding[labels], batch.context_mask, context_embeddings
        ),
    )
    stages = {
        "Visual": visual_embeddings,
        "Context, averaged": compute_uniform_weights(batch.context_mask) @ context_embeddings,
        "Context, attended (knows the class)": weights @ context_embeddings,
        "Gated (knows the class)": model.fuse_context(visual_embeddings, weights, context_embeddings),
    }
    figure = Figure((18, 4.5), layout="constrained")
    for axes, (title, vectors) in zip(figure.subplots(1, len(stages)), stages.items(), strict=True):
        points = TSNE(perplexity=min(30, len(indices) - 1), random_state=0).fit_transform(vectors.cpu().numpy())
        for label in class_indices:
            axes.scatter(*points[labels == label].T, s=14, label=pool.name_table.names[label])
        axes.set(title=title, xticks=[], yticks=[])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path)
