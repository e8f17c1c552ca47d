"""Lists and reads the image files of a directory tree."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from ctx_perception.common import images, validation
from ctx_perception.errors import InputError
from ctx_perception.scene import Image

logger = logging.getLogger(__name__)


def list_image_files(directory: Path, excluded_directory: Path | None = None) -> list[Path]:
    """Return the sorted image paths below `directory`, skipping hidden entries and `excluded_directory`.

    Raises:
        InputError: `directory` is not a directory, or contains no image file.
    """
    if not directory.is_dir():
        raise InputError(f"there is no directory at {directory}")
    image_paths, excluded_path = [], excluded_directory and excluded_directory.resolve()
    for parent, subdirectories, file_names in os.walk(
        directory, onerror=lambda error: logger.warning("Skipped an unreadable directory: %s", error)
    ):
        subdirectories[:] = [
            name for name in subdirectories if name[0] != "." and Path(parent, name).resolve() != excluded_path
        ]
        image_paths += [
            Path(parent, name) for name in file_names if name[0] != "." and name.lower().endswith(images.SUFFIXES)
        ]
    if not (image_paths := sorted(path for path in image_paths if path.is_file())):
        raise InputError(f"{directory} contains no images")
    return image_paths


def try_read_image(path: Path) -> Image | None:
    """Return the image at `path`, or log a warning and return None if it is unreadable or has an invalid size."""
    try:
        image = images.read_image(path)
        validation.validate_image_size(*image.shape[1::-1])
    except (InputError, OSError) as error:
        logger.warning("Skipped %s: %s", path.name, error)
        return None
    return image
