"""Bundled images for the demo and for INT8 calibration. CREDITS.txt lists their sources and licenses."""

from pathlib import Path

from ctx_perception.common import images
from ctx_perception.scene import Image


def load_sample_image(name: str) -> Image:
    """Return the image `name`.jpg of this directory as BGR uint8, (height, width, 3)."""
    return images.read_image(Path(__file__).with_name(f"{name}.jpg"))
