"""Partitioning of a dataset into base, validation and novel classes."""

import pytest
from synthetic_dataset import IMAGE_COUNT, KNOWN_CLASSES, read_word_vectors, write_dataset

from ctx_perception.training import datasets, splits


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("shapes"))


def test_split_leaks_no_novel_class_or_target_label(dataset_directory):
    dataset, embed_word = datasets.read_dataset(dataset_directory), read_word_vectors(dataset_directory)
    split = splits.split_dataset(dataset, splits.SplitConfig(min_photos=4), embed_word)
    # "apples" is excluded because its word vector is too similar to that of the known class "apple".
    assert split.classes["novel"] == ["pen", "quilt", "rope", "soap dish"]
    assert sorted(split.classes["base"] + split.classes["validation"]) == KNOWN_CLASSES
    assert not set(split.images["novel"]) & set(split.images["base"])
    for partition in splits.PARTITIONS:
        samples = list(split.select_samples(partition))
        assert samples, partition
        for sample in samples:
            assert sample.box[2] - sample.box[0] >= 25
            assert set(sample.context) <= set(KNOWN_CLASSES) - {sample.name}
            assert sample.context
    assert splits.split_dataset(dataset, splits.SplitConfig(min_photos=5), embed_word).classes["base"] == []


def test_split_is_seeded_and_disjoint_if_dataset_defines_none(dataset_directory):
    dataset = datasets.read_dataset(dataset_directory / "objects.json")
    embed_word = read_word_vectors(dataset_directory)
    split, same_seed_split, other_seed_split = (
        splits.split_dataset(dataset, splits.SplitConfig(min_photos=1, seed=seed), embed_word) for seed in (1, 1, 2)
    )
    assert split.classes == same_seed_split.classes != other_seed_split.classes
    assert split.classes["novel"]
    assert not split.known_classes.intersection(split.classes["novel"])
    assigned_images = [image for partition_images in split.images.values() for image in partition_images]
    assert len(assigned_images) == len(set(assigned_images)) == IMAGE_COUNT
