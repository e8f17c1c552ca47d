"""Rendering of a reply over its scene."""

import cv2
from helpers import BLUE, COFFEE_IMAGE, RED, make_box, process_synthetic_frame

from ctx_perception.visualization import overlay
from ctx_perception.visualization.view_state import ViewState


def test_overlay_draws_roles_legend_and_caption_at_input_resolution(perceiver):
    scene = process_synthetic_frame(
        perceiver,
        ("cup", RED, make_box(150, 240)),
        ("bowl", BLUE, make_box(400, 240)),
        ("cup", RED, make_box(550, 240)),
    )
    reply = perceiver.hear("find the cup left of the bowl")
    annotations = overlay.build_annotations(scene, reply, None)
    assert [annotation.text for annotation in annotations] == ["cup", "landmark: bowl", "trajector: cup"]

    image = ViewState(scene, reply).render_image()
    assert image.shape == scene.image.shape
    assert (tuple(image[240, 365]), tuple(image[240, 115])) == (overlay.LANDMARK_COLOR, overlay.MATCH_COLOR)
    legend = image[14, -115:-25].astype(int)
    assert legend[-1, 1] - legend[-1, 0] > 100 > legend[0, 1] - legend[0, 0]
    assert image[-20:].min() < 50 < 200 < image[-40:].max()

    for size in ((16, 16), (3840, 2160)):
        perceiver.observe(cv2.resize(COFFEE_IMAGE, size))
        reply = perceiver.hear("show me brown")
        assert ViewState(reply.scene, reply).render_image().shape[1::-1] == size
