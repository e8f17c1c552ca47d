"""Loads a network: into OpenVINO on a CPU, exported once and cached, or into torch in half precision on CUDA.

Every network takes a batch of BGR uint8 images, (n, height, width, 3), or of tokens, and returns a list of arrays, so
preprocessing and postprocessing are the same on both devices.
"""

from __future__ import annotations

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from ctx_perception.common.defaults import get_cache_directory
from ctx_perception.errors import ModelUnavailableError, PerceptionError
from ctx_perception.inference.model_cache import compute_weights_fingerprint
from ctx_perception.inference.model_spec import ModelSpec, NetworkKind
from ctx_perception.inference.openvino_backend import OpenVinoNetwork, export_int8_yolo, export_model
from ctx_perception.inference.torch_backend import TorchNetwork
from ctx_perception.scene import Array

logger = logging.getLogger(__name__)

EXPORT_FORMAT_VERSION = 3
"""Increment this when a module in model_wrappers.py changes what it computes."""
KERNEL_CACHE_OPTIONS = {"CPU_RUNTIME_CACHE_CAPACITY": "48"}
"""Search ROIs have hundreds of shapes, and by default OpenVINO caches the kernels for each."""


class Network(Protocol):
    """A loaded model on either backend.

    Attributes:
        metadata: The `ModelSpec.metadata` of the model.
    """

    metadata: dict[str, Any]

    def __call__(self, batch: Array) -> list[Array]:
        """Return the model's outputs for `batch`."""

    def warm_up(self) -> None:
        """Perform the initialization that the first call would otherwise perform."""

    def create_background_network(self) -> Network:
        """Return an equivalent network for background work, which leaves cores for frame processing."""


def load_network(kind: NetworkKind, model_path: Path, device: str) -> Network:
    """Load a checkpoint file or a model directory. On a CPU, torch is imported only if no export is cached.

    Raises:
        ModelUnavailableError: The model could not be loaded or exported.
    """
    with _translate_load_errors(model_path):
        if device != "cpu":
            return TorchNetwork(_build_spec(kind, model_path), device)
        if not (export_path := _get_export_path(kind, model_path)).exists():
            logger.info("Exporting %s to OpenVINO; the result is cached.", model_path)
            export_model(_build_spec(kind, model_path), export_path)
        return OpenVinoNetwork(export_path, **(KERNEL_CACHE_OPTIONS if kind == "encoder" else {}))


def load_int8_yolo(checkpoint_path: Path, device: str) -> Network | None:
    """Load the INT8 variant of a YOLO checkpoint that `load_network` has already exported.

    Returns:
        None where INT8 is no faster: on a GPU, and on a CPU other than x86-64.

    Raises:
        ModelUnavailableError: The model could not be loaded or quantized.
    """
    if device != "cpu" or platform.machine() != "x86_64":
        return None
    fp32_path, int8_path = _get_export_path("yolo", checkpoint_path), _get_export_path("yolo-int8", checkpoint_path)
    with _translate_load_errors(checkpoint_path):
        if not int8_path.exists():
            logger.info("Quantizing %s to INT8 for streams; the result is cached.", checkpoint_path)
            export_int8_yolo(fp32_path, int8_path)
        return OpenVinoNetwork(int8_path)


def _build_spec(kind: NetworkKind, model_path: Path) -> ModelSpec:
    from ctx_perception.inference.model_wrappers import SPEC_BUILDERS

    return SPEC_BUILDERS[kind](model_path)


def _get_export_path(kind: str, model_path: Path) -> Path:
    return (
        get_cache_directory()
        / "openvino"
        / f"{kind}-{compute_weights_fingerprint(model_path)}-{version('openvino')}-{EXPORT_FORMAT_VERSION}.xml"
    )


@contextmanager
def _translate_load_errors(model_path: Path) -> Iterator[None]:
    try:
        yield
    except PerceptionError:
        raise
    except Exception as error:  # A corrupt checkpoint can raise any exception type.
        raise ModelUnavailableError(f"The model {model_path} could not be loaded: {error}") from error
