"""Loads word vectors from a Word2vec file in text or binary format."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ctx_perception.common.extras import require_extra
from ctx_perception.errors import InputError
from ctx_perception.scene import Array


class Word2vec:
    """Word embedding lookup. A file is read as binary if its suffixes include .bin."""

    def __init__(self, path: Path) -> None:
        require_extra("word2vec")
        from gensim.models import KeyedVectors

        try:
            resolved_path = str(path.resolve(strict=True))
            self._keyed_vectors = KeyedVectors.load_word2vec_format(resolved_path, binary=".bin" in path.suffixes)
        except (ValueError, EOFError) as error:
            raise InputError(
                f"{path} is not a Word2vec file (the binary format requires the suffix .bin): {error}"
            ) from error
        self.embedding_dim: int = self._keyed_vectors.vector_size

    def __call__(self, name: str) -> Array | None:
        """Return the unit vector of the phrase `name`, or else of the mean of its words. None if a word is missing."""
        phrase = name.replace(" ", "_")
        keys = [phrase] if phrase in self._keyed_vectors else name.split()
        if not all(key in self._keyed_vectors for key in keys):
            return None
        vector = np.mean([self._keyed_vectors[key] for key in keys], axis=0)
        return vector / np.linalg.norm(vector)
