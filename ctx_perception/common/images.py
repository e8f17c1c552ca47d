"""Image decoding, encoding, resizing and dense optical flow."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps

from ctx_perception.common.config import COMMON_CONFIG
from ctx_perception.common.text_normalization import replace_surrogates
from ctx_perception.errors import InputError
from ctx_perception.scene import Array, Image

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".bmp", ".gif", ".tif", ".tiff", ".ppm")
"""Suffixes of image files. HEIC is unsupported, and is listed so that such a file is reported, not ignored."""
MAX_DIMENSION_PX, MAX_MEGAPIXELS = 16384, 70
SENSOR_BIT_DEPTHS = (8, 10, 12, 16)


def check_max_size(width: int, height: int, source: str) -> None:
    """Raise InputError, naming `source`, if the size exceeds MAX_DIMENSION_PX or MAX_MEGAPIXELS."""
    if max(width, height) > MAX_DIMENSION_PX or width * height > MAX_MEGAPIXELS * 10**6:
        raise InputError(
            f"{source} is {width}x{height}; the limit is {MAX_MEGAPIXELS} megapixels, "
            f"and {MAX_DIMENSION_PX} pixels a side"
        )


def read_image(path: Path) -> Image:
    """Read an image file and decode it as `decode_image` does."""
    with path.open("rb") as file:
        return _decode_to_bgr(file, str(path))


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the (width, height) of `read_image(path)`, from the header alone unless EXIF orients the image."""
    with path.open("rb") as file, _open_image_header(file, str(path)) as pil_image:
        has_default_orientation = pil_image.getexif().get(PIL.ExifTags.Base.Orientation, 1) == 1
    return pil_image.size if has_default_orientation else read_image(path).shape[1::-1]


def decode_image(data: bytes, source: str) -> Image:
    """Decode an image to BGR uint8, with its EXIF orientation applied and transparency composited on white.

    Args:
        source: Description of `data` for error messages.

    Raises:
        InputError: The data is corrupt, in an unsupported format, or exceeds the size limits.
    """
    return _decode_to_bgr(io.BytesIO(data), source)


def decode_with_flags(data: bytes, source: str, flags: int) -> Array:
    """Validate the image header, then decode `data` with OpenCV's IMREAD `flags`."""
    with _open_image_header(io.BytesIO(data), source):
        return _decode_with_opencv(data, flags)


def to_uint8(pixels: Array) -> Array:
    """Convert uint16 pixels to uint8, and return other dtypes unchanged.

    Cameras store 10 or 12 bits in uint16 without declaring it, so the bit depth is inferred from the maximum value.
    """
    if pixels.dtype != np.uint16:
        return pixels
    used_bit_count = int(pixels.max()).bit_length()
    return (pixels >> min(bit_depth - 8 for bit_depth in SENSOR_BIT_DEPTHS if bit_depth >= used_bit_count)).astype(
        np.uint8
    )


def _decode_to_bgr(file: BinaryIO, source: str) -> Image:
    """Decode with OpenCV, which is faster and preserves 16-bit data, or else with Pillow.

    OpenCV ignores the alpha channel, and its AVIF, GIF and WebP support is unreliable.
    """
    with _open_image_header(file, source) as pil_image:
        if pil_image.has_transparency_data or pil_image.format in ("AVIF", "GIF", "WEBP"):
            PIL.ImageOps.exif_transpose(pil_image, in_place=True)
            foreground, background = pil_image.convert("RGBA"), PIL.Image.new("RGB", pil_image.size, "white")
            background.paste(foreground, mask=foreground)
            return cv2.cvtColor(np.asarray(background), cv2.COLOR_RGB2BGR)
        file.seek(0)
        image = to_uint8(_decode_with_opencv(file.read(), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH))
    if image.dtype != np.uint8:
        raise InputError(f"{source} holds {image.dtype} values; save it with 8 or 16 bits a channel")
    return image


@contextmanager
def _open_image_header(file: BinaryIO, source: str) -> Iterator[PIL.Image.Image]:
    """Yield a Pillow image whose header has been read and whose size is within the limits.

    PIL.Image.open is avoided, because Ultralytics patches it to run pip when a file has an unknown format.
    """
    PIL.Image.init()
    try:
        signature = file.read(16)
        file.seek(0)
        openers = (PIL.Image.OPEN[format_name] for format_name in FORMATS)
        pil_image = next(
            opener for opener, accepts_signature in openers if accepts_signature and accepts_signature(signature)
        )(file, "")
        check_max_size(*pil_image.size, source)
        yield pil_image
    except InputError:
        raise
    except Exception as error:  # Decoders raise arbitrary exception types on corrupt data.
        raise InputError(f"{source} is not an image, or is damaged; the formats are {', '.join(FORMATS)}") from error


def _decode_with_opencv(data: bytes, flags: int) -> Array:
    if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        raise ValueError(f"cv2.imdecode failed on {len(data)} bytes with flags={flags}")
    return pixels


def check_writable(path: Path) -> None:
    """Raise InputError unless OpenCV has an encoder for the suffix of `path`, and create its parent directory."""
    if not cv2.haveImageWriter(replace_surrogates(path.suffix)):
        raise InputError(f"cannot write {path.name}: unsupported image suffix; use .png or .jpg")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_image(path: Path, image: Image) -> None:
    """Write `image` in the format given by the suffix of `path`."""
    check_writable(path)
    is_encoded, data = cv2.imencode(path.suffix, image)
    if not is_encoded:
        raise InputError(
            f"cannot write {path.name}: its format cannot encode an image of shape {image.shape}; use .png"
        )
    path.write_bytes(data.tobytes())


def resize_image(image: Array, size: tuple[int, int]) -> Array:
    """Resize to `size` (width, height) without aliasing. Repeated halving is much faster than an area filter."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def downscale_to_fit(image: Image, max_dimension_px: int) -> Image:
    """Downscale `image` so that neither dimension exceeds `max_dimension_px`. A smaller image is returned as is."""
    return (
        resize_image(image, compute_scaled_size(image.shape, max_dimension_px))
        if max(image.shape[:2]) > max_dimension_px
        else image
    )


def compute_scaled_size(shape: tuple[int, ...], max_dimension_px: int) -> tuple[int, int]:
    """Return the (width, height) with the aspect ratio of `shape` whose larger dimension is `max_dimension_px`."""
    scale = max_dimension_px / max(shape[:2])
    return max(round(shape[1] * scale), 1), max(round(shape[0] * scale), 1)


def compute_optical_flow(source_gray: Array, target_gray: Array, full_resolution: bool) -> Array:
    """Compute dense DIS optical flow between two grayscale images.

    Args:
        full_resolution: Whether to refine to the finest pyramid level, instead of stopping at half resolution.

    Returns:
        The displacement (dx, dy) in pixels of each pixel of `source_gray`, of shape (height, width, 2).
    """
    padding_px = COMMON_CONFIG.flow_padding_px
    padded_images = (
        cv2.copyMakeBorder(image, *(0, padding_px) * 2, cv2.BORDER_REPLICATE) for image in (source_gray, target_gray)
    )
    estimator = cv2.DISOpticalFlow.create(
        cv2.DISOPTICAL_FLOW_PRESET_FAST if full_resolution else cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST
    )
    estimator.setFinestScale(0 if full_resolution else 1)
    return estimator.calc(*padded_images, None)[:-padding_px, :-padding_px]  # type: ignore[call-overload]
