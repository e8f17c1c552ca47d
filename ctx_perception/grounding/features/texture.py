"""Computes texture features from a Gabor filter bank."""

from __future__ import annotations

import cv2
import numpy as np

from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.scene import Array

GABOR_SCALES = ("fine", "medium", "coarse")
GABOR_ANGLES_DEG = (0, 45, 90, 135)


def _make_gabor_kernel(angle_deg: float, phase_rad: float) -> Array:
    kernel = cv2.getGaborKernel(
        (GROUNDING_CONFIG.gabor_kernel_size_px, GROUNDING_CONFIG.gabor_kernel_size_px),
        GROUNDING_CONFIG.gabor_sigma_px,
        np.radians(angle_deg),
        GROUNDING_CONFIG.gabor_wavelength_px,
        1.0,
        phase_rad,
        cv2.CV_32F,
    )
    return (kernel - kernel.mean()) / np.abs(kernel).sum()


_QUADRATURE_PAIRS = [(_make_gabor_kernel(angle, 0), _make_gabor_kernel(angle, np.pi / 2)) for angle in GABOR_ANGLES_DEG]


def compute_gabor_energies(lightness: Array) -> Array:
    """Return the filter bank's response magnitudes, with shape (scale, angle, height, width)."""
    energies, pyramid_level = [], lightness
    for _ in GABOR_SCALES:
        magnitudes = (
            np.hypot(*(cv2.filter2D(pyramid_level, -1, kernel) for kernel in pair)) for pair in _QUADRATURE_PAIRS
        )
        energies.append([cv2.resize(magnitude, lightness.shape[::-1]) for magnitude in magnitudes])
        pyramid_level = cv2.pyrDown(pyramid_level)
    return np.array(energies)


def compute_texture_planes(lightness: Array) -> dict[str, Array]:
    """Return the texture features of a CIELAB lightness plane, by feature name.

    Returns:
        "detail" is the log energy at the finest scale, and "fineness" its excess over that at the coarsest. "speckle"
        is the skewness of the high-pass lightness, positive for light spots. "grain" is the dominance of one
        orientation, and "squareness" that of the horizontal and vertical over the diagonals.
    """
    narrow_sigma, wide_sigma = GROUNDING_CONFIG.narrow_pooling_sigma_px, GROUNDING_CONFIG.wide_pooling_sigma_px
    energies = compute_gabor_energies(lightness) * (80 / (_blur_plane(lightness, narrow_sigma) + 30))
    fine_energy, coarse_energy = (
        np.log1p(_blur_plane(scale_energies.sum(axis=0), narrow_sigma))
        for scale_energies in (energies[0], energies[-1])
    )
    energy_0, energy_45, energy_90, energy_135 = (
        _blur_plane(angle_energy, wide_sigma) for angle_energy in energies.sum(axis=0)
    )
    total_energy = energy_0 + energy_45 + energy_90 + energy_135 + 1
    high_pass = lightness - _blur_plane(lightness, narrow_sigma)
    return {
        "detail": fine_energy,
        "fineness": fine_energy - coarse_energy,
        "speckle": np.tanh(
            _blur_plane(high_pass * high_pass * high_pass, wide_sigma)
            / (_blur_plane(high_pass * high_pass, wide_sigma) + 4) ** 1.5
        ),
        "grain": np.hypot(energy_0 - energy_90, energy_45 - energy_135) / total_energy,
        "squareness": (energy_0 + energy_90 - energy_45 - energy_135) / total_energy,
    }


def _blur_plane(plane: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(plane, (0, 0), sigma_px)
