"""Properties of the bundled few-shot heads."""

import json

import numpy as np
import pytest
import torch
from helpers import require_shared_path
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_perception.fewshot.context_attention import normalize_vectors
from ctx_perception.fewshot.head import NameEmbeddings
from ctx_perception.fewshot.head_loader import get_bundled_head_path, load_heads
from ctx_perception.training import checkpoints
from ctx_perception.training.prepared_dataset import load_background_vocabulary

NUMPY_HEAD = load_heads("default").full
TORCH_HEAD = checkpoints.load_checkpoint(get_bundled_head_path("default")).restore_model("cpu").head
VISUAL_DIM, SIGLIP_DIM, WORD_DIM = 1152, 768, 384
SHOT_COUNT, QUERY_COUNT = 2, 3

given_random_episode = given(seed=st.integers(0, 999), class_count=st.integers(1, 6), word_count=st.integers(0, 5))


def compute_episode_terms(
    head, seed, class_count, word_count, convert_array=np.asarray, class_order=slice(None), has_query_context=True
):
    """Return the logit terms of `head` on a random episode with `word_count` context words."""
    rng = np.random.default_rng(seed)

    def to_input(values):
        return convert_array(np.ascontiguousarray(values, np.float32))

    def sample_unit_vectors(count, dim):
        return normalize_vectors(rng.normal(size=(count, dim)))

    def sample_context_mask(count):
        return rng.random((count, word_count)) < 0.5

    def sample_box_features(count):
        visual_embeddings = rng.normal(size=(count, VISUAL_DIM))
        image_embeddings = sample_unit_vectors(count, SIGLIP_DIM)
        box_sizes = rng.uniform(1, 500, count)
        return head.prepare_features(to_input(visual_embeddings), to_input(image_embeddings), to_input(box_sizes))

    context_embeddings = to_input(sample_unit_vectors(word_count, WORD_DIM))
    name_embeddings = NameEmbeddings(
        *(to_input(sample_unit_vectors(class_count, dim)[class_order]) for dim in (SIGLIP_DIM, WORD_DIM))
    )
    membership = to_input(np.eye(class_count).repeat(SHOT_COUNT, axis=1)[class_order])
    support_features = sample_box_features(SHOT_COUNT * class_count)
    support_context = to_input(sample_context_mask(SHOT_COUNT * class_count))
    prototypes = head.build_prototypes(
        support_features, membership, name_embeddings, support_context, context_embeddings
    )
    query_features = sample_box_features(QUERY_COUNT)
    query_context = to_input(has_query_context & sample_context_mask(QUERY_COUNT))
    return head.compute_logit_terms(query_features, prototypes, query_context, context_embeddings)


@settings(max_examples=25)
@given_random_episode
def test_numpy_head_matches_torch_head(seed, class_count, word_count):
    expected = compute_episode_terms(TORCH_HEAD, seed, class_count, word_count, torch.from_numpy).logits.detach()
    actual = compute_episode_terms(NUMPY_HEAD, seed, class_count, word_count).logits
    np.testing.assert_allclose(actual, expected, atol=1e-3, equal_nan=False)


@settings(max_examples=25)
@given_random_episode
def test_logits_are_permutation_equivariant_and_empty_context_term_is_zero(seed, class_count, word_count):
    episode = seed, class_count, word_count
    expected = compute_episode_terms(NUMPY_HEAD, *episode).logits
    reversed_logits = compute_episode_terms(NUMPY_HEAD, *episode, class_order=slice(None, None, -1)).logits
    np.testing.assert_allclose(reversed_logits[:, ::-1], expected, atol=1e-3, equal_nan=False)
    assert not compute_episode_terms(NUMPY_HEAD, *episode, has_query_context=False).context.any()


@pytest.mark.parametrize("preset", ["default", "light"])
def test_bundled_head_is_under_5_mb_and_not_trained_on_novel_classes(preset):
    categories = json.loads(require_shared_path("data/coco_scenes/annotations.json").read_text())["categories"]
    novel_classes = {category["name"] for category in categories if category["split"] == "novel"}
    training_classes = checkpoints.load_checkpoint(get_bundled_head_path(preset)).metadata["trained_on"]
    training_words = {*training_classes, *load_background_vocabulary()}
    assert len(novel_classes) == 20
    assert training_classes
    assert not any(f" {name} " in f" {word} " for name in novel_classes for word in training_words)
    assert get_bundled_head_path(preset).stat().st_size < 5e6
