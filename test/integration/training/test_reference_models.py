"""The few-shot paper's modules, compared with an independent per-object NumPy implementation of its equations."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from torch import nn

from ctx_perception.fewshot.head import NameEmbeddings
from ctx_perception.training.backbones import ResNet12
from ctx_perception.training.episode_sampler import Episode, ObjectBatch
from ctx_perception.training.reference_models import VARIANTS, ReferenceModel

WAY_COUNT, SHOT_COUNT, QUERY_COUNT, CONTEXT_WORD_COUNT = 3, 2, 4, 5
EMBEDDING_DIM, WORD_DIM = 6, 4


class IdentityBackbone(nn.Module):
    """A backbone that returns its inputs as embeddings."""

    embedding_dim = EMBEDDING_DIM

    def forward(self, objects):
        return objects.visual_input


def sample_objects(count):
    """Return a random batch whose first object has an empty context."""
    context_mask = (torch.rand(count, CONTEXT_WORD_COUNT) < 0.6).float()
    context_mask[0] = 0
    return ObjectBatch(torch.randn(count, EMBEDDING_DIM), torch.zeros(count, 0), torch.ones(count), context_mask)


@pytest.fixture
def episode():
    torch.manual_seed(0)
    name_embeddings = NameEmbeddings(torch.zeros(WAY_COUNT, 0), torch.randn(WAY_COUNT, WORD_DIM))
    membership = torch.eye(WAY_COUNT).repeat_interleave(SHOT_COUNT, 1)
    targets = torch.tensor([0, 1, 2, 1])
    support, queries = sample_objects(WAY_COUNT * SHOT_COUNT), sample_objects(QUERY_COUNT)
    context_embeddings = torch.randn(CONTEXT_WORD_COUNT, WORD_DIM)
    return Episode(support, queries, membership, targets, name_embeddings, context_embeddings, None)


def compute_expected_probabilities(model, episode, variant):
    """Return the class probabilities, of shape (queries, ways). Single-letter names are the paper's symbols."""
    has_word_mixture, context_mode = VARIANTS[variant]
    weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    context_embeddings = WORD_DIM**0.5 * episode.context_embeddings.numpy()
    class_embeddings = WORD_DIM**0.5 * episode.name_embeddings.word_embedding.numpy()

    def apply_mlp(name, inputs):
        hidden = np.maximum(weights[f"{name}.0.weight"] @ inputs + weights[f"{name}.0.bias"], 0)
        return weights[f"{name}.3.weight"] @ hidden + weights[f"{name}.3.bias"]

    def fuse_context(f, context_mask, class_embedding=None):
        s = context_embeddings[context_mask > 0].T
        if context_mode == "none" or not s.size:
            return f
        c = s.mean(axis=1)  # Eq. 6
        if context_mode == "attention" and class_embedding is not None:
            k, q = weights["attention.keys.weight"] @ s, weights["attention.queries.weight"] @ class_embedding
            c = s @ softmax(k.T @ q / np.sqrt(len(q)))  # Eq. 5
        g = apply_mlp("projection", c)
        h_v, h_c = np.tanh(weights["unit.visual.weight"] @ f), np.tanh(weights["unit.contextual.weight"] @ g)
        z = expit(weights["unit.gate.weight"] @ np.concatenate([h_v, h_c]))
        return z * f + (1 - z) * g  # Eq. 7

    prototypes = []
    support_features, support_masks = episode.support.visual_input.numpy(), episode.support.context_mask.numpy()
    for class_index, class_embedding in enumerate(class_embeddings):
        rows = range(class_index * SHOT_COUNT, (class_index + 1) * SHOT_COUNT)
        fused_features = [fuse_context(support_features[row], support_masks[row], class_embedding) for row in rows]
        prototype = np.mean(fused_features, axis=0)  # Eq. 2 and 4
        if has_word_mixture:
            visual_weight = expit(apply_mlp("mixture.coefficient", class_embedding))
            word_prototype = apply_mlp("mixture.transform", class_embedding)
            prototype = visual_weight * prototype + (1 - visual_weight) * word_prototype  # Eq. 8
        prototypes.append(prototype)
    queries = map(fuse_context, episode.queries.visual_input.numpy(), episode.queries.context_mask.numpy())
    logits = [[-np.sum((query - prototype) ** 2) for prototype in prototypes] for query in queries]
    return softmax(logits, axis=1)  # Eq. 3 and 9


@pytest.mark.parametrize("variant", VARIANTS)
def test_table_3_variant_matches_equations(episode, variant):
    model = ReferenceModel(variant, IdentityBackbone(), WORD_DIM).eval()
    expected = compute_expected_probabilities(model, episode, variant)
    np.testing.assert_allclose(model(episode).softmax(1).detach(), expected, rtol=1e-3, atol=1e-7)
    loss = model.compute_loss(episode)
    expected_loss = -np.log(expected[range(QUERY_COUNT), episode.targets]).mean()  # Eq. 1
    assert loss.item() == pytest.approx(expected_loss, rel=1e-4)
    if list(model.parameters()):
        loss.backward()
        assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in model.parameters())


def test_resnet_12_architecture_matches_section_4_2():
    backbone = ResNet12()
    filter_counts = [
        layer.out_channels for layer in backbone.modules() if getattr(layer, "kernel_size", None) == (3, 3)
    ]
    assert filter_counts == [64] * 3 + [128] * 3 + [256] * 3 + [512] * 3
    assert backbone(ObjectBatch(torch.zeros(2, 84, 84, 3, dtype=torch.uint8), None, None, None)).shape == (2, 512)
