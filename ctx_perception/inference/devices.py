"""Selects the inference device."""

from __future__ import annotations

import logging
import re
from pathlib import Path

from ctx_perception.errors import InputError

logger = logging.getLogger(__name__)

# Files that an NVIDIA driver creates on a desktop, on a Jetson and under WSL.
GPU_DRIVER_PATHS = tuple(
    map(Path, ["/dev/nvidiactl", "/etc/nv_tegra_release", "/dev/nvhost-gpu", "/usr/lib/wsl/lib/libcuda.so"])
)
GPU_INSTALL_HINT = "Install a PyTorch build for this GPU and driver. On a Jetson that is NVIDIA's build, not PyPI's."


def has_gpu_driver() -> bool:
    """Return whether an NVIDIA driver is installed, without importing torch."""
    return any(path.exists() for path in GPU_DRIVER_PATHS)


def select_device(requested: str) -> str:
    """Resolve `requested` (auto, cpu, cuda or cuda:N) to a usable device. Only auto falls back to the CPU.

    Raises:
        InputError: `requested` is not one of those values, or is a CUDA device that torch cannot use.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", requested):
        raise InputError(f"unknown device {requested!r}: use auto, cpu, cuda or cuda:N")
    # Checking for the driver first avoids importing torch, which takes seconds, on a machine without a GPU.
    if requested == "cpu" or (requested == "auto" and not has_gpu_driver()):
        return "cpu"
    device = "cuda" if requested == "auto" else requested
    error_message = _probe_cuda_device(device)
    if error_message is None:
        return device
    if requested != "auto":
        raise InputError(f"device {requested} cannot be used: {error_message}. {GPU_INSTALL_HINT}")
    logger.error(
        "THIS COMPUTER'S NVIDIA GPU CANNOT BE USED, SO INFERENCE RUNS ON THE CPU: %s. %s",
        error_message,
        GPU_INSTALL_HINT,
    )
    return "cpu"


def _probe_cuda_device(device: str) -> str | None:
    """Return the error message of a test computation on `device`, or None if it succeeds."""
    import torch

    # A build without kernels for this GPU still reports that CUDA is available, so run a kernel.
    try:
        probe = torch.ones(1, 1, 4, 4, device=device, dtype=torch.half)
        torch.nn.functional.conv2d(probe, probe).item()
    except (RuntimeError, AssertionError) as error:
        return f"torch {torch.__version__} raised: " + str(error).strip().partition("\n")[0]
    return None
