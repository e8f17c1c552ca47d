"""Renders captioned images in a grid."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ctx_perception.common.text_normalization import replace_surrogates
from ctx_perception.scene import Image
from ctx_perception.visualization.overlay import FONT, MATCH_COLOR

TILE_SIZE_PX, COLUMN_COUNT, CAPTION_HEIGHT_PX, MARGIN_PX = 360, 4, 26, 6
BACKGROUND_INTENSITY = 24


def render_contact_sheet(title: str, tiles: Sequence[tuple[Image, str]]) -> Image:
    """Return an image with `title` above a grid of COLUMN_COUNT columns.

    Args:
        tiles: (image, caption) pairs. No image dimension may exceed TILE_SIZE_PX.
    """
    cell_width, cell_height = TILE_SIZE_PX + MARGIN_PX, TILE_SIZE_PX + CAPTION_HEIGHT_PX + MARGIN_PX
    row_count = -(-len(tiles) // COLUMN_COUNT)
    sheet = np.full(
        (CAPTION_HEIGHT_PX + MARGIN_PX + row_count * cell_height, MARGIN_PX + COLUMN_COUNT * cell_width, 3),
        BACKGROUND_INTENSITY,
        np.uint8,
    )
    _draw_caption(sheet[:CAPTION_HEIGHT_PX, MARGIN_PX:], title)
    for index, (image, caption) in enumerate(tiles):
        row, column = divmod(index, COLUMN_COUNT)
        top, left = CAPTION_HEIGHT_PX + MARGIN_PX + row * cell_height, MARGIN_PX + column * cell_width
        tile = sheet[top:, left:][:cell_height, :TILE_SIZE_PX]
        _draw_caption(tile[:CAPTION_HEIGHT_PX], caption)
        tile[CAPTION_HEIGHT_PX:][: image.shape[0], : image.shape[1]] = image
    return sheet


def _draw_caption(region: Image, text: str) -> None:
    cv2.putText(region, replace_surrogates(text), (0, 19), FONT, 0.5, MATCH_COLOR, 1, cv2.LINE_AA)
