"""The only importer of Ultralytics, which by default sends analytics, runs pip and unpickles arbitrary objects."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ctx_perception.errors import ModelUnavailableError

MIN_TORCH_VERSION = "2.6"
"""With an earlier version, Ultralytics ignores a request for restricted unpickling."""


def load_checkpoint_safely(checkpoint_path: Path) -> Any:
    """Return the fused model in an Ultralytics checkpoint, loaded offline and with restricted unpickling.

    Raises:
        ModelUnavailableError: The torch version is below `MIN_TORCH_VERSION`.
    """
    import torch

    if torch.__version__ < MIN_TORCH_VERSION:
        raise ModelUnavailableError(
            f"torch {torch.__version__} cannot load {checkpoint_path} safely; {MIN_TORCH_VERSION} or later is required"
        )
    _configure_environment()
    from ultralytics.nn import tasks

    with tempfile.TemporaryDirectory() as temporary_directory:
        # Ultralytics rewrites some paths, such as those with an apostrophe, and then tries to download the file.
        copy_path = str(shutil.copy(checkpoint_path, Path(temporary_directory, "checkpoint.pt")))
        # The environment variables have no effect if the host program has already imported Ultralytics.
        tasks.torch_safe_load(copy_path, safe_only=True)
        return tasks.load_checkpoint(copy_path, fuse=True)[0]


def list_sample_image_paths() -> list[Path]:
    """Return the paths of the sample images that Ultralytics includes."""
    _configure_environment()
    from ultralytics.utils import ASSETS

    return sorted(ASSETS.glob("*.jpg"))


def _configure_environment() -> None:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ULTRALYTICS_SAFE_LOAD="true")
    os.environ.setdefault("YOLO_VERBOSE", "false")
