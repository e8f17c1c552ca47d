"""Decoding of image files: orientation, color modes, bit depths, corruption and size limits."""

import itertools
import tracemalloc
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
from synthetic_images import BGR_IMAGE, GRAY_IMAGE, RGB_IMAGE, encode_blank_png, encode_image

from ctx_perception.common import images, validation
from ctx_perception.errors import InputError
from ctx_perception.sensors import image_decoding

STORED_PIXELS_BY_EXIF_ORIENTATION = {
    1: RGB_IMAGE,
    2: RGB_IMAGE[:, ::-1],
    3: RGB_IMAGE[::-1, ::-1],
    4: RGB_IMAGE[::-1],
    5: RGB_IMAGE.swapaxes(0, 1),
    6: np.rot90(RGB_IMAGE),
    7: RGB_IMAGE[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(RGB_IMAGE, -1),
}


def assert_image_close(image, expected):
    """Assert that `image` is 8-bit BGR, with a mean absolute error below 5 intensity levels."""
    assert (image.shape, image.dtype) == (BGR_IMAGE.shape, np.uint8)
    assert np.abs(image.astype(int) - np.atleast_3d(expected)).mean() < 5


@pytest.mark.parametrize(
    ("image_format", "mode"), [("JPEG", "RGB"), *itertools.product(["PNG", "WEBP", "TIFF", "AVIF"], ["RGB", "RGBA"])]
)
def test_exif_orientation_is_applied(tmp_path, image_format, mode):
    exif, path = PIL.Image.Exif(), tmp_path / "image"
    for orientation, stored_pixels in STORED_PIXELS_BY_EXIF_ORIENTATION.items():
        exif[PIL.ExifTags.Base.Orientation] = orientation
        path.write_bytes(encode_image(stored_pixels, image_format, mode, exif=exif.tobytes()))
        assert_image_close(images.read_image(path), BGR_IMAGE)
        assert images.read_image_size(path) == (96, 64)


@pytest.mark.parametrize(
    ("image_format", "mode"),
    [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("JPEG", "L"), ("PNG", "LA"), ("GIF", None), ("BMP", None)],
)
def test_color_mode_is_converted_to_bgr(image_format, mode):
    image = images.decode_image(encode_image(RGB_IMAGE, image_format, mode), "image")
    assert_image_close(image, GRAY_IMAGE if mode in ("L", "LA") else BGR_IMAGE)


@pytest.mark.parametrize("bit_depth", [8, 10, 12, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_file_is_scaled_by_its_effective_bit_depth(suffix, bit_depth):
    for pixels in (BGR_IMAGE, GRAY_IMAGE):
        data = cv2.imencode(suffix, pixels.astype(np.uint16) << (bit_depth - 8))[1].tobytes()
        assert_image_close(images.decode_image(data, "image"), pixels)


@pytest.mark.parametrize("image_format", ["PNG", "WEBP", "TIFF", "AVIF", "GIF"])
def test_transparent_pixels_are_composited_on_white(image_format):
    rgba_image, expected = np.dstack([RGB_IMAGE, np.full_like(GRAY_IMAGE, 255)]), BGR_IMAGE.copy()
    rgba_image[:32], expected[:32] = (0, 200, 0, 0), 255
    assert_image_close(images.decode_image(encode_image(rgba_image, image_format, exact=True), "image"), expected)


@pytest.mark.parametrize("image_format", images.FORMATS)
def test_truncated_file_raises_error_naming_its_source(image_format):
    data = encode_image(RGB_IMAGE, image_format)
    with pytest.raises(InputError, match="the download is not an image, or is damaged"):
        images.decode_image(data[: len(data) // 2], "the download")


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("image_format", images.FORMATS)
def test_corrupted_file_decodes_to_bgr_or_raises_input_error(image_format):
    rng, decoded_count = np.random.default_rng(0), 0
    for mode in ("RGB", "L" if image_format == "JPEG" else "RGBA"):
        valid_data = np.frombuffer(encode_image(RGB_IMAGE[:16, :24], image_format, mode), np.uint8)
        for _ in range(100):
            data = valid_data.copy()
            data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
            try:
                image = images.decode_image(data.tobytes(), "image")
            except InputError:
                continue
            decoded_count += 1
            assert (image.dtype, image.shape[2:]) == (np.uint8, (3,))
            assert image.size > 0
    assert decoded_count > 0


def test_oversized_image_is_rejected_before_decompression():
    data = encode_blank_png(15000, 15000)
    expected_message = "is 15000x15000; the limit is 70 megapixels"
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=expected_message):
            images.decode_image(data, "image")
        with pytest.raises(InputError, match=expected_message):
            image_decoding.to_bgr(SimpleNamespace(format="png", data=data))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10**7


@pytest.mark.parametrize(("width", "height"), [(9248, 6936), (16382, 3628)])
def test_largest_phone_image_and_panorama_are_accepted(width, height):
    image = images.decode_image(encode_blank_png(width, height), "image")
    assert validation.validate_image(image).shape == (height, width, 3)
