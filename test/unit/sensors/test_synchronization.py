"""Matching of color, depth and camera_info messages and topics."""

from types import SimpleNamespace

import pytest
from camera_messages import DEPTH_MM, make_header, make_raw_message

from ctx_perception.errors import InputError
from ctx_perception.sensors import synchronization

IMAGE_SIZE = (600, 400)


def make_camera_info(**overrides):
    fields = {"header": make_header(), "k": [500.0, 0, 300, 0, 500, 200, 0, 0, 1], "width": 600, "height": 400}
    return SimpleNamespace(**fields | overrides)


def test_aligned_depth_is_decoded_and_each_misalignment_raises_descriptive_error():
    depth, camera_info = make_raw_message("16UC1", DEPTH_MM), make_camera_info()
    assert synchronization.decode_aligned_depth(IMAGE_SIZE, "color", depth, camera_info)[1][0, 2] == 300
    unaligned_depth = make_raw_message("16UC1", DEPTH_MM, frame_id="infrared")
    assert synchronization.decode_aligned_depth(IMAGE_SIZE, "", unaligned_depth, camera_info)[0].shape == (400, 600)
    for depth_message, info_message, expected_message in [
        (unaligned_depth, camera_info, "in the frame 'infrared'"),
        (make_raw_message("16UC1", DEPTH_MM[:200], height=200), camera_info, "must be aligned with the 600x400"),
        (depth, make_camera_info(width=1280), "camera_info is for 1280x400"),
        (depth, make_camera_info(k=[0.0] * 9), "positive focal lengths"),
        (depth, None, "camera_info topic"),
        (None, camera_info, "no depth image is stamped"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            synchronization.decode_aligned_depth(IMAGE_SIZE, "color", depth_message, info_message)


def test_message_with_nearest_stamp_within_tolerance_is_selected():
    messages = [SimpleNamespace(header=make_header(stamp_s)) for stamp_s in (7.0, 7.033, 7.066)]
    assert synchronization.find_synchronized_message(make_header(7.035), messages) is messages[1]
    assert synchronization.find_synchronized_message(make_header(7.2), messages) is None


def test_color_topic_selection_excludes_depth_infrared_and_duplicate_topics():
    color_topics = ["/camera/camera/color/image_raw", "/depth_camera/image", "/usb/image_raw/compressed"]
    other_topics = [
        "/camera/camera/color/image_raw/compressed",
        "/camera/aligned_depth_to_color/image_raw",
        "/depth",
        "/camera/infra1/image_rect_raw",
    ]
    assert synchronization.select_color_topics([*color_topics, *other_topics]) == color_topics


@pytest.mark.parametrize("preferred_suffix", ["", "/compressed"])
def test_image_transport_topics_resolve_to_one_camera(preferred_suffix):
    suffixes = ["/zstd", "/theora", "/compressedDepth", "/compressed", preferred_suffix]
    topics = [f"/camera/{stream}/image_raw{suffix}" for stream in ("color", "depth") for suffix in suffixes]
    assert synchronization.select_color_topics(topics) == [f"/camera/color/image_raw{preferred_suffix}"]
    assert {synchronization.derive_camera_info_topic(topic) for topic in topics[:5]} == {"/camera/color/camera_info"}
