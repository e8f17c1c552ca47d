"""Runs a model in torch, in half precision. Importing this module does not import torch."""

from __future__ import annotations

from ctx_perception.inference.model_spec import ModelSpec
from ctx_perception.scene import Array


class TorchNetwork:
    """Implements `backend.Network` on a torch device."""

    def __init__(self, spec: ModelSpec, device: str) -> None:
        self.metadata = spec.metadata
        self._module = spec.module.to(device).half()
        self._device = device

    def __call__(self, batch: Array) -> list[Array]:
        """Return the model's outputs for `batch`, as float32 arrays."""
        import torch

        with torch.inference_mode():
            outputs = self._module(torch.from_numpy(batch).to(self._device))
            return [output.float().cpu().numpy() for output in outputs]

    def warm_up(self) -> None:
        """Do nothing, since the module needs no compilation."""

    def create_background_network(self) -> TorchNetwork:
        """Return this network, since GPU inference needs no thread limit."""
        return self
