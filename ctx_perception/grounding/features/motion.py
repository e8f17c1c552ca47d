"""Computes motion features from the optical flow that remains after compensating for camera motion."""

from __future__ import annotations

import cv2
import numpy as np

from ctx_perception.common import images
from ctx_perception.grounding.config import GROUNDING_CONFIG
from ctx_perception.scene import Array, Image


def compute_optical_flow(current_image: Image, previous_image: Image) -> Array:
    """Return each current pixel's displacement (dx, dy) since `previous_image`, with shape (height, width, 2)."""
    return -images.compute_optical_flow(
        _to_grayscale(current_image), _to_grayscale(previous_image), full_resolution=True
    )


def compute_motion_planes(current_image: Image, previous_image: Image, interval_s: float) -> dict[str, Array]:
    """Return each pixel's log speed and heading vector relative to the background, by feature name."""
    flow = compute_optical_flow(current_image, previous_image)
    coordinates = np.indices(flow.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    background_flow = _estimate_background_flow(coordinates, flow)
    object_flow = flow - background_flow
    object_magnitude, background_magnitude = (
        np.linalg.norm(vectors, axis=2) for vectors in (object_flow, background_flow)
    )
    warped_previous = cv2.remap(
        _to_grayscale(previous_image),
        coordinates - background_flow,
        None,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    has_changed = (
        cv2.dilate(cv2.blur(cv2.absdiff(_to_grayscale(current_image), warped_previous), (3, 3)), np.ones((9, 9)))
        > GROUNDING_CONFIG.min_intensity_change
    )
    # Under forward motion, flow is zero at the focus of expansion, and no single homography explains it at the edges.
    noise_floor = GROUNDING_CONFIG.flow_noise_px + GROUNDING_CONFIG.max_parallax_fraction * np.maximum(
        background_magnitude, np.median(background_magnitude)
    )
    speed = np.log1p(
        np.maximum(object_magnitude - noise_floor, 0)
        * has_changed
        / (interval_s * max(flow.shape) * GROUNDING_CONFIG.speed_unit_per_s)
    )
    heading = object_flow * (np.tanh(speed) / (object_magnitude + 1e-6))[..., None]
    return {"speed": speed, "rightward": heading[..., 0], "downward": heading[..., 1]}


def _estimate_background_flow(coordinates: Array, flow: Array) -> Array:
    """Return the flow induced by the dominant homography, or zeros if none can be fitted."""
    stride = GROUNDING_CONFIG.homography_stride_px
    current_points, previous_points = (
        points[::stride, ::stride].reshape(-1, 2) for points in (coordinates, coordinates - flow)
    )
    homography = (
        cv2.findHomography(current_points, previous_points, cv2.RANSAC, GROUNDING_CONFIG.ransac_threshold_px)[0]
        if len(current_points) >= 4
        else None
    )
    if homography is None:
        return np.zeros_like(flow)
    return coordinates - cv2.perspectiveTransform(np.ascontiguousarray(coordinates), homography)


def _to_grayscale(image: Image) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
