"""Numerical agreement of the OpenVINO and torch backends, their imports, and device selection."""

import logging
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import COFFEE_IMAGE, compute_iou, require_shared_path

from ctx_perception.common import boxes, defaults
from ctx_perception.detection.factory import load_detector
from ctx_perception.errors import InputError
from ctx_perception.inference import devices, feature_extractor, model_wrappers
from ctx_perception.inference.backend import load_network
from ctx_perception.inference.torch_backend import TorchNetwork
from ctx_perception.pipeline import scene_pipeline

TORCH_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
"""The FP16 code path is the same on both devices, so it is tested on the CPU if there is no GPU."""


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize("filename", ["yolo11n.pt", "yolo11n-seg.pt"])
def test_yolo_detections_match_ultralytics(filename):
    weights_path = str(require_shared_path(f"models/{filename}"))
    detector = load_detector(weights_path, "cpu")
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from ultralytics import ASSETS, YOLO

    expected = YOLO(weights_path).predict(ASSETS / "bus.jpg", conf=0.5, retina_masks=True, verbose=False)[0]
    detections = detector(expected.orig_img).objects
    assert len(expected.boxes) >= 4
    for index, expected_box in enumerate(expected.boxes.xyxy.tolist()):
        match = max(detections, key=lambda detection: compute_iou(detection.box, expected_box))
        assert compute_iou(match.box, expected_box) > 0.95
        assert match.label == expected.names[int(expected.boxes.cls[index])]
        assert (match.mask is None) == (expected.masks is None)
        if expected.masks is not None:
            expected_mask = boxes.crop_image(expected.masks.data[index].numpy(), expected_box)
            assert match.mask.mean() == pytest.approx(expected_mask.mean(), abs=0.1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="OpenVINO uses FP16 on Arm CPUs")
def test_openvino_uses_fp32_on_x86():
    weights_path = require_shared_path("models/yolo11n.pt")
    batch = np.ascontiguousarray(COFFEE_IMAGE[None, :384, :576])
    with torch.inference_mode():
        expected = model_wrappers.build_yolo_spec(weights_path).module(torch.from_numpy(batch))[1].numpy()
    assert load_network("yolo", weights_path, "cpu")(batch)[1].max() == pytest.approx(expected.max(), abs=1e-4)


def test_fp16_torch_detector_matches_openvino(monkeypatch):
    weights_path = require_shared_path("models/yolo11n.pt")
    detector = load_detector(str(weights_path), "cpu")
    expected = detector(COFFEE_IMAGE).objects[0]
    monkeypatch.setattr(detector, "_network", TorchNetwork(model_wrappers.build_yolo_spec(weights_path), TORCH_DEVICE))
    actual = detector(COFFEE_IMAGE).objects[0]
    assert (actual.label, actual.score) == (expected.label, pytest.approx(expected.score, abs=0.03))
    assert compute_iou(actual.box, expected.box) > 0.97


def test_fp16_torch_encoders_match_openvino(monkeypatch, preset):
    def compute_embeddings(extractor):
        box = (170, 15, 412, 300)
        return [
            extractor.embed_visual(COFFEE_IMAGE, box),
            extractor.embed_image(COFFEE_IMAGE, box),
            extractor.embed_word("dining table"),
            extractor.embed_text("mug"),
        ]

    def load_torch_network(kind, source, _):
        return TorchNetwork(model_wrappers.SPEC_BUILDERS[kind](source), TORCH_DEVICE)

    openvino_embeddings = compute_embeddings(scene_pipeline.PretrainedFeatureExtractor(preset, "cpu"))
    monkeypatch.setattr(feature_extractor, "load_network", load_torch_network)
    torch_embeddings = compute_embeddings(feature_extractor.PretrainedFeatureExtractor(preset, "cpu"))
    for actual, expected in zip(torch_embeddings, openvino_embeddings, strict=True):
        assert np.linalg.norm(actual - expected) <= 0.05 * np.linalg.norm(expected)


def test_detr_does_not_import_ultralytics():
    labels = run_python(
        "import sys, skimage.data; sys.modules['ultralytics'] = None\n"
        "from ctx_perception.perceiver import Perceiver\n"
        f"perceiver = Perceiver(':memory:', '{defaults.PERMISSIVE_LICENSE_DETECTOR}', preset='light')\n"
        "print([detection.label for detection in perceiver.observe(skimage.data.coffee()[..., ::-1]).objects])"
    )
    assert "'cup'" in labels


def test_warm_start_imports_no_torch_and_opens_no_connection(perceiver, detector, preset):
    """The perceiver fixture populates the export cache."""
    output = run_python(
        "import sys; sys.addaudithook(lambda event, _: event == 'socket.connect' and print(event))\n"
        "from ctx_perception.perceiver import Perceiver\n"
        f"Perceiver(':memory:', '{detector}', 'cpu', preset='{preset}').close()\n"
        "print([name for name in ('torch', 'ultralytics', 'openvino_telemetry') if sys.modules.get(name)])"
    )
    assert output == "[]"


@pytest.mark.skipif(torch.cuda.is_available(), reason="requires a torch installation without usable CUDA")
def test_gpu_driver_without_torch_cuda_support_is_reported(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(devices, "GPU_DRIVER_PATHS", [tmp_path])
    assert devices.select_device("auto") == "cpu"
    assert [record.levelno for record in caplog.records if "Jetson" in record.message] == [logging.ERROR]
    with pytest.raises(InputError, match="cuda cannot be used"):
        devices.select_device("cuda")
