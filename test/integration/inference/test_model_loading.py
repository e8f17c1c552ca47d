"""Hub downloads, and the loading of corrupt or unsafe checkpoints."""

import os
import subprocess
import sys

import pytest
import torch
from model_server import FILE_CONTENT, serve_models

from ctx_perception.detection.factory import load_detector
from ctx_perception.errors import ModelUnavailableError
from ctx_perception.inference import ultralytics_loader


class MkdirOnUnpickle:
    """Creates the directory `marker_path` when it is unpickled."""

    def __init__(self, marker_path):
        self.marker_path = marker_path

    def __reduce__(self):
        return os.mkdir, (str(self.marker_path),)


@pytest.fixture(autouse=True)
def server_url(monkeypatch, tmp_path):
    with serve_models(monkeypatch, tmp_path) as url:
        yield url


def test_hub_download_accepts_very_large_timeout(tmp_path, server_url):
    code = "from ctx_perception.inference.model_cache import resolve_hub_directory\n"
    code += "print((resolve_hub_directory('owner/model', ['config.json']) / 'config.json').read_text())"
    variables = {"HF_ENDPOINT": server_url, "HF_HOME": str(tmp_path / "hub")}
    variables |= dict.fromkeys(["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"], str(10**9))
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables, text=True)
    assert output == f"{FILE_CONTENT}\n"


def test_corrupt_checkpoint_error_names_file(tmp_path):
    (tmp_path / "broken.pt").write_text("not a checkpoint")
    with pytest.raises(ModelUnavailableError, match=r"broken\.pt could not be loaded"):
        load_detector("broken", "cpu")


@pytest.mark.parametrize("is_ultralytics_preimported", [False, True])
def test_pickled_code_in_checkpoint_is_not_executed(tmp_path, monkeypatch, is_ultralytics_preimported):
    marker_path, checkpoint_path = tmp_path / "marker", tmp_path / "Bob's gift.pt"
    torch.save({"model": MkdirOnUnpickle(marker_path)}, checkpoint_path)
    ultralytics_loader.list_sample_image_paths()  # Imports ultralytics through the loader, before it is patched.
    monkeypatch.setattr("ultralytics.nn.tasks.SAFE_LOAD", not is_ultralytics_preimported)
    with pytest.raises(ModelUnavailableError, match=r"gift\.pt could not be loaded.*outside the supported"):
        load_detector(str(checkpoint_path), "cpu")
    assert not marker_path.exists()

    # Positive control: an unrestricted load does create the marker.
    torch.load(checkpoint_path, weights_only=False)
    assert marker_path.exists()
