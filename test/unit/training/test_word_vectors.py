"""Embedding of class names with word2vec files."""

import pytest
from synthetic_dataset import CLASS_NAMES, HAS_GENSIM_BUILD, read_word_vectors, write_dataset

from ctx_perception.training.word_vectors import Word2vec


@pytest.mark.skipif(not HAS_GENSIM_BUILD, reason="gensim has no build for Python 3.14")
def test_word2vec_returns_normalized_mean_of_phrase(tmp_path):
    write_dataset(tmp_path)
    word2vec, get_expected_vector = Word2vec(tmp_path / "words.txt"), read_word_vectors(tmp_path)
    for name in CLASS_NAMES:
        assert word2vec(name) == pytest.approx(get_expected_vector(name), abs=1e-5)
    assert word2vec("soap zorp") is None
