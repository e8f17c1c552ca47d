"""Simulation of a horizontal camera pan over a still image."""

import numpy as np

PAN_STEP_PX = 4


def make_pan_frame(image, frame_index):
    """Return a crop of `image` that moves right by PAN_STEP_PX per frame, for `frame_index` from 0 to 25."""
    left = PAN_STEP_PX * frame_index
    return np.ascontiguousarray(image[:, left : left + image.shape[1] - 100])


def compute_panned_box(box, frame_index):
    """Return the coordinates, in frame `frame_index`, of `box` from frame 0."""
    return np.subtract(box, [PAN_STEP_PX * frame_index, 0] * 2)
