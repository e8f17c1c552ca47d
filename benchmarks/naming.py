"""Measures how well a given box is classified among a dataset's novel classes, through Perceiver with default settings.

    python -m benchmarks.naming FOLDER

Each episode starts with an empty memory. Support objects of each class are taught, and query objects from other images
are classified, with the annotated base-class objects as context. Both the top guess and the label, which may be
withheld, are scored.
"""

from __future__ import annotations

import argparse
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ctx_perception.common import defaults, images
from ctx_perception.evaluation.fewshot.model_under_test import estimate_mean_and_interval
from ctx_perception.evaluation.fewshot.protocols import EVALUATION_CONFIG
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Status
from ctx_perception.scene import SceneObject
from ctx_perception.training.prepared_dataset import PreparedDataset, generate_synthetic_names
from ctx_perception.training.splits import NOVEL, Sample

TASKS = (("real", 1), ("pseudoword", 1), ("pseudoword", 5))


def classify_sample(perceiver: Perceiver, sample: Sample) -> SceneObject:
    """Observe the image of `sample` with its context objects, and return the scene object of its box."""
    context_boxes = {name: box for name, box in sample.annotated_image.objects if name in sample.context}
    return perceiver.observe(
        images.read_image(sample.annotated_image.path), detections=[(None, sample.box), *context_boxes.items()]
    ).objects[0]


def run_episode(
    perceiver: Perceiver, samples: dict[str, list[Sample]], names: dict[str, str], shots: int, queries: int, seed: int
) -> list[float]:
    """Return the fractions of queries with a correct top guess, with a correct label and with an incorrect label.

    Args:
        samples: The samples of each class.
        names: The name to teach for each class of the episode.
    """
    rng, results = random.Random(seed), []
    shuffled = {class_name: rng.sample(samples[class_name], len(samples[class_name])) for class_name in names}
    for class_name, name in names.items():
        for sample in shuffled[class_name][:shots]:
            classify_sample(perceiver, sample)
            if (reply := perceiver.hear(f"this is a {name}", sample.box)).status is not Status.LEARNED:
                raise SystemExit(reply.text)
    for class_name, name in names.items():
        for sample in shuffled[class_name][shots:][:queries]:
            prediction = classify_sample(perceiver, sample)
            results.append(
                [prediction.guesses[0][0] == name, prediction.label == name, prediction.label not in (name, None)]
            )
    return np.mean(results, axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--preset", default=defaults.DEFAULT_PRESET)
    parser.add_argument("--ways", type=int, default=16)
    parser.add_argument("--queries", type=int, default=5, help="for each class")
    parser.add_argument("--episodes", type=int, default=10)
    arguments = parser.parse_args()
    samples = defaultdict(list)
    for sample in PreparedDataset(arguments.folder, EVALUATION_CONFIG, "cpu").split.select_samples(NOVEL):
        samples[sample.name].append(sample)
    for name_type, shots in TASKS:
        results = []
        for seed in tqdm(range(arguments.episodes), leave=False, disable=None):
            rng = random.Random(seed)
            class_names = rng.sample(sorted(samples), arguments.ways)
            pseudowords = rng.sample(sorted(set(generate_synthetic_names(1))), len(class_names))
            names = dict(zip(class_names, class_names if name_type == "real" else pseudowords, strict=True))
            with Perceiver(":memory:", preset=arguments.preset) as perceiver:
                results.append(run_episode(perceiver, samples, names, shots, arguments.queries, seed))
        top_guess, correct, incorrect = (
            estimate_mean_and_interval(column, np.arange(len(column))) for column in np.array(results).T
        )
        print(
            f"{arguments.ways}-way {shots}-shot, {name_type} names: top-1 accuracy {top_guess['mean']:.1f} ± "
            f"{top_guess['interval']:.1f}%; labeled correctly {correct['mean']:.1f}%, "
            f"incorrectly {incorrect['mean']:.1f}%",
            flush=True,
        )


if __name__ == "__main__":
    main()
