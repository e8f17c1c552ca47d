"""Resolution and download of model files."""

import pytest
from model_server import FILE_CONTENT, MISSING_FILENAME, TRUNCATED_FILENAME, serve_models

from ctx_perception.common import defaults
from ctx_perception.errors import ModelUnavailableError
from ctx_perception.inference import model_cache


@pytest.fixture(autouse=True)
def server_url(monkeypatch, tmp_path):
    with serve_models(monkeypatch, tmp_path) as url:
        yield url


def test_resolution_order_is_model_directory_then_cache_then_download(tmp_path, capsys):
    cache_path = model_cache.resolve_yolo_checkpoint("custom.pt")
    assert cache_path.read_text() == FILE_CONTENT
    assert "100%" in capsys.readouterr().err
    cache_path.write_text("cached")
    assert model_cache.resolve_yolo_checkpoint("custom.pt").read_text() == "cached"
    (tmp_path / "custom.pt").write_text("local")
    assert model_cache.resolve_yolo_checkpoint("custom.pt").read_text() == "local"


@pytest.mark.parametrize("filename", [MISSING_FILENAME, TRUNCATED_FILENAME])
def test_failed_download_raises_with_instructions_and_leaves_no_file(tmp_path, filename):
    with pytest.raises(ModelUnavailableError, match=f"models download.*{defaults.MODEL_DIRECTORY_ENV_VAR}"):
        model_cache.resolve_yolo_checkpoint(filename)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_hub_model_resolves_to_model_directory(tmp_path):
    (model_directory := tmp_path / "dinov2-small").mkdir()
    for filename in ("config.json", "preprocessor_config.json", "model.safetensors"):
        (model_directory / filename).touch()
    assert model_cache.resolve_hub_model(defaults.IMAGE_ENCODER) == model_directory
