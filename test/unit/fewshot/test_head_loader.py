"""Validation of few-shot head files."""

import pytest

from ctx_perception.errors import InputError
from ctx_perception.fewshot.head_loader import get_bundled_head_path, load_heads


def test_corrupt_missing_or_wrong_preset_head_is_rejected(tmp_path):
    (corrupt_path := tmp_path / "notes.safetensors").write_text("not a safetensors file")
    for path in (corrupt_path, tmp_path / "absent", get_bundled_head_path("light")):
        with pytest.raises(InputError, match=f"{path.name} is not a live model"):
            load_heads("default", path)
