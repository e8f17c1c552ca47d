"""Fits ctx_perception/fewshot/background.npz to a COCO-format directory.

    python -m tools.fit_background FOLDER

Increment FEATURE_VERSION in ctx_perception/inference/feature_extractor.py whenever that file changes. Images with a
category whose `split` is "novel" are excluded, so that those categories stay held out for evaluation.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ctx_perception.common import defaults, images
from ctx_perception.fewshot import patch_grid
from ctx_perception.inference.feature_extractor import PretrainedFeatureExtractor
from ctx_perception.training import datasets

IMAGE_COUNT, NOISE_IMAGE_COUNT = 80, 3


def main() -> None:
    """Fit the background statistics and overwrite the bundled file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    annotated_images = datasets.read_dataset(parser.parse_args().folder).select_images_without_novel_classes()
    extractor, rng = PretrainedFeatureExtractor(defaults.LIGHT_PRESET, "cpu"), np.random.default_rng(0)
    patch_grids = [
        extractor.embed_patches(images.read_image(annotated_images[index].path))
        for index in tqdm(rng.permutation(len(annotated_images))[:IMAGE_COUNT])
    ]
    image_patches = np.vstack([grid.reshape(-1, grid.shape[2]) for grid in patch_grids])
    mean_noise_grid = np.mean(
        [
            extractor.embed_patches(noise_image)
            for noise_image in rng.integers(0, 256, (NOISE_IMAGE_COUNT, 336, 448, 3), "u1")
        ],
        0,
    )
    statistics = patch_grid.fit_background_statistics(
        image_patches, mean_noise_grid.reshape(-1, mean_noise_grid.shape[2])
    )
    np.savez(
        patch_grid.BACKGROUND_STATISTICS_PATH,
        **{name: values.astype(np.float16) for name, values in statistics.items()},
    )


if __name__ == "__main__":
    main()
