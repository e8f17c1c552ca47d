"""Decoding of raw and compressed color and depth messages, in the encodings that camera drivers publish."""

import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from camera_messages import BGR_FRAME, DEPTH_MM, GRAY_FRAME, make_compressed_message, make_raw_message

from ctx_perception.errors import InputError
from ctx_perception.sensors.image_decoding import to_bgr, to_depth_meters


def make_bayer_mosaic(pattern):
    channel_indices = np.tile(np.reshape(["bgr".index(letter) for letter in pattern], (2, 2)), (200, 300))
    return np.take_along_axis(BGR_FRAME, channel_indices[..., None], 2)[..., 0]


def compute_yuv_planes():
    """Return the limited-range Y, U and V planes of `BGR_FRAME`, from the BT.601 coefficients."""
    weights = np.array([[24.966, 128.553, 65.481], [112, -74.203, -37.797], [-18.214, -93.786, 112]])
    return np.moveaxis(BGR_FRAME / 255 @ weights.T + (16, 128, 128), 2, 0).round().astype(np.uint8)


Y, U, V = compute_yuv_planes()
INTERLEAVED_UV = np.dstack([U[:, ::2], V[:, ::2]]).reshape(400, 600)
PIXELS_BY_ENCODING = {
    **dict.fromkeys(["bgr8", "8UC3"], BGR_FRAME),
    "rgb8": BGR_FRAME[..., ::-1],
    "bgra8": cv2.cvtColor(BGR_FRAME, cv2.COLOR_BGR2BGRA),
    "rgba8": cv2.cvtColor(BGR_FRAME, cv2.COLOR_BGR2RGBA),
    "rgb16": (BGR_FRAME[..., ::-1] * np.uint16(257)).astype(">u2"),
    **dict.fromkeys(["mono8", "8UC1"], GRAY_FRAME),
    "mono16": (GRAY_FRAME * np.uint16(256)).astype(">u2"),
    "bgr16": BGR_FRAME.astype(np.uint16) * 16,
    **dict.fromkeys(["yuv422", "uyvy"], np.dstack([INTERLEAVED_UV, Y])),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], np.dstack([Y, INTERLEAVED_UV])),
    "nv12": np.vstack([Y, INTERLEAVED_UV[::2]]),
    "nv21": np.vstack([Y, np.dstack([V[::2, ::2], U[::2, ::2]]).reshape(200, 600)]),
    **{f"bayer_{pattern}8": make_bayer_mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer_rggb16": make_bayer_mosaic("rggb") * np.uint16(257),
}


@pytest.mark.parametrize("row_padding", [0, 6])
@pytest.mark.parametrize("encoding", PIXELS_BY_ENCODING)
def test_raw_image_decodes_for_each_encoding_padding_and_byte_order(encoding, row_padding):
    expected = GRAY_FRAME[..., None] if encoding in ("mono8", "8UC1", "mono16") else BGR_FRAME
    image = to_bgr(make_raw_message(encoding, PIXELS_BY_ENCODING[encoding], row_padding))
    assert np.abs(image.astype(int) - expected).mean() < 1.5


@pytest.mark.parametrize(
    ("message_format", "pixels", "suffix"),
    [
        ("jpeg", BGR_FRAME, ".jpg"),
        ("rgb8; jpeg compressed bgr8", BGR_FRAME, ".jpg"),
        ("rgb8; png compressed rgb8", BGR_FRAME[..., ::-1], ".png"),
        ("bgr16; png compressed bgr16", BGR_FRAME.astype(np.uint16) * 4, ".png"),
        ("bayer_grbg8; png compressed ", make_bayer_mosaic("grbg"), ".png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_compressed_color_image_decodes_to_bgr(message_format, pixels, suffix):
    image = to_bgr(make_compressed_message(message_format, pixels, suffix))
    assert np.abs(image.astype(int) - BGR_FRAME).mean() < 1.5


def test_each_depth_encoding_decodes_to_meters():
    depth_m = DEPTH_MM / np.float32(1000)
    scale, offset = 10100.0, -1009.0
    inverse_depth = np.where(depth_m > 0, scale / np.maximum(depth_m, 0.1) + offset, 0).round().astype(np.uint16)
    for message in (
        make_raw_message("16UC1", DEPTH_MM, row_padding=4),
        make_raw_message("16UC1", DEPTH_MM.astype(">u2")),
        make_raw_message("32FC1", np.where(depth_m > 0, depth_m, np.float32("nan"))),
        make_compressed_message("16UC1; compressedDepth png", DEPTH_MM, prefix=bytes(12)),
        make_compressed_message("16UC1; png compressed ", DEPTH_MM),
        make_compressed_message("32FC1; compressedDepth", inverse_depth, prefix=struct.pack("<iff", 0, scale, offset)),
    ):
        np.testing.assert_allclose(np.nan_to_num(to_depth_meters(message)), depth_m, atol=0.002)


@pytest.mark.parametrize(
    ("decode", "message", "expected_message"),
    [
        (to_bgr, make_raw_message("bgr8", BGR_FRAME[:-1]), "cannot have 718200 bytes"),
        (to_bgr, make_raw_message("bgr8", GRAY_FRAME), "in rows of 600"),
        (to_bgr, make_raw_message("h264", GRAY_FRAME), "'h264' is not supported"),
        (to_bgr, make_raw_message("32FC1", GRAY_FRAME.astype("f")), "cannot be read as color"),
        (to_bgr, SimpleNamespace(format="jpeg", data=b""), "'jpeg' is not an image"),
        (to_bgr, SimpleNamespace(format="h264", data=b"\0\0\1e"), "'h264' is not an image"),
        (to_depth_meters, make_raw_message("mono8", GRAY_FRAME), "16UC1 millimeters or 32FC1 meters"),
        (to_depth_meters, make_compressed_message("16UC1; jpeg compressed mono8", GRAY_FRAME, ".jpg"), "16-bit PNG"),
        (to_depth_meters, SimpleNamespace(format="16UC1; compressedDepth rvl", data=bytes(99)), "RVL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_message_raises_descriptive_error(decode, message, expected_message):
    with pytest.raises(InputError, match=expected_message):
        decode(message)
