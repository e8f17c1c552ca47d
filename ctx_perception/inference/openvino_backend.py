"""Exports models to OpenVINO, and runs them on a CPU. Importing this module imports neither OpenVINO nor torch."""

from __future__ import annotations

import json
import mmap
import sys
import threading
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ctx_perception.common import thread_limits
from ctx_perception.inference.model_cache import write_atomically
from ctx_perception.inference.model_spec import ModelSpec
from ctx_perception.scene import Array


class OpenVinoNetwork:
    """Implements `backend.Network` on a CPU. The model is compiled on first use, and calls are serialized.

    Args:
        export_path: The model's .xml file, with its .bin and .json files in the same directory.
        options: OpenVINO properties for compilation.
    """

    def __init__(self, export_path: Path, **options: object) -> None:
        openvino, self._export_path = _import_openvino(), export_path
        self.metadata = json.loads(export_path.with_suffix(".json").read_text())
        with export_path.with_suffix(".bin").open("rb") as file:
            self._weights = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        self._core = openvino.Core()
        weights = openvino.Tensor(np.frombuffer(self._weights, np.uint8), shared_memory=True)
        self._model, self._options = self._core.read_model(export_path.read_bytes(), weights), options
        self._request: Any = None
        self._lock, self._has_run = threading.RLock(), False

    def warm_up(self) -> None:
        """Compile the model, unless it is already compiled."""
        with self._lock:
            if self._request is None:
                # A pinned thread stalls whenever another process uses its core, and a robot runs many processes.
                options = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False, **self._options}
                self._request = _compile_model(self._core, self._model, **options).create_infer_request()
                self._release_weights()

    def __call__(self, batch: Array) -> list[Array]:
        """Return the model's outputs for `batch`."""
        with self._lock:
            self.warm_up()
            outputs = list(self._request.infer([batch], share_inputs=True).to_tuple())
            if not self._has_run:
                self._has_run = True
                self._release_weights()
            return outputs

    def create_background_network(self) -> OpenVinoNetwork:
        """Return a separate instance of the model that is limited to the background thread count."""
        return OpenVinoNetwork(
            self._export_path, **self._options | {"INFERENCE_NUM_THREADS": thread_limits.count_background_cores()}
        )

    def _release_weights(self) -> None:
        """Drop the mapped pages. OpenVINO uses repacked copies of most weights, and the rest are paged in again."""
        self._weights.madvise(mmap.MADV_DONTNEED)


def export_model(spec: ModelSpec, export_path: Path) -> None:
    """Convert `spec` to an FP32 OpenVINO model, and write it with its metadata to `export_path`."""
    import torch

    openvino, example = _import_openvino(), np.zeros(spec.example_shape, spec.input_dtype)
    # Unlike Dim.AUTO, Dim.DYNAMIC raises an error if the model fixes the axis to the example's length.
    dynamic_axes = {axis: torch.export.Dim.DYNAMIC for axis, length in enumerate(spec.dynamic_shape) if length == -1}
    with warnings.catch_warnings():
        # YOLO's head caches its anchors in attributes. The exported graph computes them from the input's shape.
        warnings.filterwarnings("ignore", "The tensor attributes .* were assigned during export")
        program = torch.export.export(spec.module, (torch.from_numpy(example),), dynamic_shapes=(dynamic_axes,))
    model = openvino.convert_model(program, input=[(list(spec.dynamic_shape), openvino.Type(example.dtype))])
    _save_model(model, spec.metadata, export_path)


def export_int8_yolo(fp32_path: Path, int8_path: Path) -> None:
    """Quantize the YOLO export at `fp32_path` to `int8_path`. If validation fails, the FP32 model is written there."""
    openvino = _import_openvino()
    from ctx_perception.inference import quantization

    metadata, core = json.loads(fp32_path.with_suffix(".json").read_text()), openvino.Core()

    def compile_inference_function(model: Any) -> quantization.InferenceFunction:
        compiled_model = _compile_model(core, model)
        return lambda batch: compiled_model([batch]).to_tuple()

    _save_model(
        quantization.quantize_model(core.read_model(fp32_path), compile_inference_function), metadata, int8_path
    )


def _compile_model(core: Any, model: Any, **options: Any) -> Any:
    # CPUs that support bfloat16 use it by default, which shifts boxes by pixels and embeddings by 5%.
    if core.get_property("CPU", "INFERENCE_PRECISION_HINT") == _import_openvino().Type.bf16:
        options["INFERENCE_PRECISION_HINT"] = "f32"
    return core.compile_model(model, "CPU", options)


def _save_model(model: Any, metadata: dict[str, Any], export_path: Path) -> None:
    with write_atomically(export_path) as temporary_path:
        _import_openvino().save_model(model, temporary_path, compress_to_fp16=False)
        temporary_path.with_suffix(".json").write_text(json.dumps(metadata))


def _import_openvino() -> ModuleType:
    # OpenVINO sends telemetry on each import, unless its telemetry package cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino
