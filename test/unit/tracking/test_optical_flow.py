"""Box propagation and scene cut detection by optical flow."""

import numpy as np
from helpers import COFFEE_IMAGE, ENGINE_BOX, GARAGE_IMAGE
from synthetic_pan import compute_panned_box, make_pan_frame

from ctx_perception.common import images
from ctx_perception.tracking.optical_flow import OpticalFlow
from ctx_perception.tracking.thumbnail import Thumbnail


def compute_flow(previous_image, current_image):
    return OpticalFlow(Thumbnail(previous_image), Thumbnail(current_image), None)


def test_flow_propagates_box_ignores_noise_and_detects_scene_cut():
    pan_flow = compute_flow(make_pan_frame(GARAGE_IMAGE, 0), make_pan_frame(GARAGE_IMAGE, 3))
    np.testing.assert_allclose(pan_flow.propagate_boxes([ENGINE_BOX])[0], compute_panned_box(ENGINE_BOX, 3), atol=3)
    assert not pan_flow.is_scene_cut

    noisy_image = (
        (GARAGE_IMAGE + np.random.default_rng(0).normal(0, 3, GARAGE_IMAGE.shape)).clip(0, 255).astype(np.uint8)
    )
    static_flow = compute_flow(GARAGE_IMAGE, noisy_image)
    assert (tuple(static_flow.propagate_boxes([ENGINE_BOX])[0]), static_flow.abrupt_change_box) == (ENGINE_BOX, None)

    assert compute_flow(GARAGE_IMAGE, images.resize_image(COFFEE_IMAGE, GARAGE_IMAGE.shape[1::-1])).is_scene_cut
