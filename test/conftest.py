"""Process-wide test configuration, directory markers and the fixtures that all test tiers share."""

import functools
import os

import hypothesis
import pytest
from helpers import REPOSITORY_ROOT, SHARED_DIRECTORY

from ctx_perception.common import defaults
from ctx_perception.errors import ModelUnavailableError
from ctx_perception.inference.model_cache import (
    PREPROCESSOR_CONFIG_FILENAME,
    TOKENIZER_FILENAME,
    resolve_hub_model,
    resolve_yolo_checkpoint,
)
from ctx_perception.perceiver import Perceiver
from ctx_perception.pipeline import scene_pipeline
from ctx_perception.ros.runtime import environment

MARKER_BY_DIRECTORY = {"unit": "unit", "integration": "models", "ros": "ros"}

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")

environment.use_isolated_domain()
# Humble always validates message fields. Later distributions do so only when this variable is set.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
if (SHARED_DIRECTORY / "models").is_dir():
    os.environ.setdefault(defaults.MODEL_DIRECTORY_ENV_VAR, str(SHARED_DIRECTORY / "models"))
# Subprocesses must import the package from this checkout too.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(REPOSITORY_ROOT), os.environ.get("PYTHONPATH")]))

# Tests use the real models, and load each one once per session.
scene_pipeline.load_detector = functools.cache(scene_pipeline.load_detector)
scene_pipeline.PretrainedFeatureExtractor = functools.cache(scene_pipeline.PretrainedFeatureExtractor)


def pytest_itemcollected(item):
    """Mark each test by its top-level directory, so that `pytest -m` can select a tier."""
    for directory_name, marker in MARKER_BY_DIRECTORY.items():
        if item.path.resolve().is_relative_to((REPOSITORY_ROOT / "test" / directory_name).resolve()):
            item.add_marker(marker)


@pytest.fixture(autouse=True)
def isolated_data_directory(tmp_path, monkeypatch):
    """Redirect the default memory path, so that no test opens the user's memory file."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture(scope="session")
def detector():
    """Return the name of the YOLO detector if its weights are available, else that of DETR."""
    try:
        resolve_yolo_checkpoint(defaults.DEFAULT_DETECTOR)
    except ModelUnavailableError:
        return defaults.PERMISSIVE_LICENSE_DETECTOR
    return defaults.DEFAULT_DETECTOR


@pytest.fixture(scope="session")
def preset():
    """Return the default preset if SigLIP 2 is available, else the light preset."""
    try:
        resolve_hub_model(defaults.VISION_LANGUAGE_MODEL, [PREPROCESSOR_CONFIG_FILENAME, TOKENIZER_FILENAME])
    except ModelUnavailableError:
        return defaults.LIGHT_PRESET
    return defaults.DEFAULT_PRESET


@pytest.fixture
def requires_vision_language_model(preset):
    """Skip the test if the preset has no text encoder."""
    if preset == defaults.LIGHT_PRESET:
        pytest.skip(f"requires {defaults.VISION_LANGUAGE_MODEL}, which could not be downloaded")


@pytest.fixture
def memory(tmp_path):
    """Return the path of the test's memory file, which does not exist yet."""
    return tmp_path / "robot.db"


@pytest.fixture
def make_perceiver(memory, detector, preset):
    """Return a `Perceiver` factory whose keyword arguments override the test's defaults."""
    return functools.partial(Perceiver, memory=memory, detector=detector, preset=preset)


@pytest.fixture
def perceiver(make_perceiver):
    with make_perceiver() as instance:
        yield instance
