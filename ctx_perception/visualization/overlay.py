"""Renders a reply's boxes, response map and text on the scene image."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ctx_perception.common import images
from ctx_perception.common.text_normalization import replace_surrogates
from ctx_perception.reply import Reply
from ctx_perception.scene import Array, Box, Image, Scene, SceneObject

FONT = cv2.FONT_HERSHEY_SIMPLEX
Color = tuple[int, int, int]
# BGR, from Okabe and Ito's palette, which remains distinguishable with color vision deficiency.
MATCH_COLOR, TAUGHT_COLOR, DEFAULT_COLOR = (255, 255, 255), (233, 180, 86), (150, 150, 150)
LANDMARK_COLOR, CLICK_COLOR = (0, 159, 230), (167, 121, 204)
HEATMAP_OPACITY = 0.65
BACKGROUND_BRIGHTNESS = 0.7
HEATMAP_SIZE_PX = 320
STATUSES_WITH_MATCHES = ("found", "ambiguous", "guessed", "learned", "yes", "no", "told")
_ASCII_LOGIC_TABLE = str.maketrans({"λ": "\\", "∃": "exists ", "∧": "&", "∨": "|", "¬": "~"})

CaptionLine = tuple[str, Color]


class BoxAnnotation(NamedTuple):
    """An object to draw, with its label text and line style."""

    scene_object: SceneObject
    text: str
    color: Color
    is_bold: bool = True


def build_annotations(scene: Scene, reply: Reply | None, click_box: Box | None) -> list[BoxAnnotation]:
    """Return the annotations in drawing order: scene objects, the reply's landmarks and matches, then the click."""
    annotations = {
        scene_object.box: BoxAnnotation(
            scene_object, scene_object.label or "", TAUGHT_COLOR if scene_object.taught else DEFAULT_COLOR, False
        )
        for scene_object in scene.objects
    }
    if reply is not None:
        match_role = "guess" if reply.status == "guessed" else "trajector" if reply.landmarks else ""
        matches = reply.matches if reply.status in STATUSES_WITH_MATCHES else []
        for scene_objects, role, color in (
            (reply.landmarks, "landmark", LANDMARK_COLOR),
            (matches, match_role, MATCH_COLOR),
        ):
            for scene_object in scene_objects:
                annotations.pop(scene_object.box, None)
                annotations[scene_object.box] = BoxAnnotation(
                    scene_object, ": ".join(filter(None, [role, scene_object.label])), color
                )
    return [*annotations.values(), *([BoxAnnotation(SceneObject(click_box), "this", CLICK_COLOR)] if click_box else [])]


def blend_heatmap(image: Image, heatmap: Array) -> Image:
    """Return `image` blended with a float32 `heatmap` of any size, using viridis on the fixed range 0 to 1."""
    if not heatmap.any():
        return image.copy()
    size = image.shape[1::-1]
    heatmap = images.resize_image(heatmap, images.compute_scaled_size(image.shape, HEATMAP_SIZE_PX))
    colors = cv2.resize(cv2.applyColorMap((heatmap * 255).astype(np.uint8), cv2.COLORMAP_VIRIDIS), size)
    opacity = cv2.resize(HEATMAP_OPACITY * np.sqrt(heatmap), size)
    return cv2.blendLinear(cv2.convertScaleAbs(image, alpha=BACKGROUND_BRIGHTNESS), colors, 1 - opacity, opacity)


def render_overlay(scene: Scene, reply: Reply | None = None, click_box: Box | None = None) -> Image:
    """Return a copy of the scene image with the response map, its legend and the labeled boxes.

    The size is unchanged, so that click coordinates on the overlay are image coordinates.
    """
    image = scene.image.copy() if reply is None else blend_heatmap(scene.image, reply.response_map)
    for annotation in build_annotations(scene, reply, click_box):
        _draw_annotation(image, annotation)
    if reply is not None and reply.response_map.any():
        _draw_legend(image)
    return image


def draw_subtitles(image: Image, reply: Reply) -> Image:
    """Draw the sentence and text of `reply` over the bottom of `image`, in place, and return `image`."""
    caption = _render_caption(image, [_format_sentence_line(reply), _format_reply_line(reply)], max_lines=2)[
        -image.shape[0] :
    ]
    bottom_region = image[-len(caption) :]
    bottom_region[:] = np.maximum(bottom_region // 4, caption)
    return image


def render_captioned_overlay(scene: Scene, reply: Reply) -> Image:
    """Return the overlay with a caption below it: the sentence, its lambda term and the reply text."""
    image, logic_line = render_overlay(scene, reply), (reply.logic.translate(_ASCII_LOGIC_TABLE), DEFAULT_COLOR)
    return np.vstack(
        [
            image,
            _render_caption(image, [_format_sentence_line(reply), logic_line, _format_reply_line(reply)], max_lines=3),
        ]
    )


def _format_sentence_line(reply: Reply) -> CaptionLine:
    return f"> {replace_surrogates(reply.sentence[:400])}", MATCH_COLOR


def _format_reply_line(reply: Reply) -> CaptionLine:
    return f"[{reply.status}] {reply.text}", TAUGHT_COLOR


def _render_caption(image: Image, paragraphs: Sequence[CaptionLine], max_lines: int) -> Image:
    width, scale = image.shape[1], _compute_font_scale(image)
    column_count, line_height = max(int(width / (19 * scale)), 8), round(40 * scale)
    lines = [
        (line, color) for text, color in paragraphs for line in textwrap.wrap(text, column_count, max_lines=max_lines)
    ]
    caption = np.full((line_height * len(lines) + line_height // 2, width, 3), 24, np.uint8)
    for row, (line, color) in enumerate(lines, 1):
        _draw_text(caption, line, (line_height // 3, row * line_height), color)
    return caption


def _draw_annotation(image: Image, annotation: BoxAnnotation) -> None:
    scale = _compute_font_scale(image)
    x1, y1, x2, y2 = map(round, annotation.scene_object.box)
    cv2.rectangle(image, (x1, y1), (x2, y2), annotation.color, (1 + annotation.is_bold) * round(2 * scale))
    if annotation.text:
        (width, height), baseline = cv2.getTextSize(annotation.text, FONT, scale, round(2 * scale))
        left, bottom = min(x1, image.shape[1] - width), max(y1, height + baseline)
        cv2.rectangle(image, (left, bottom - height - baseline), (left + width, bottom), annotation.color, cv2.FILLED)
        _draw_text(image, annotation.text, (left, bottom - baseline), (0, 0, 0))


def _draw_legend(image: Image) -> None:
    """Draw the heatmap scale, blended on gray, in the top right corner if it fits."""
    unit_px = round(30 * _compute_font_scale(image))
    legend = image[: 2 * unit_px, -10 * unit_px :]
    if legend.shape[:2] == (2 * unit_px, 10 * unit_px):
        legend[:] = 24
        color_bar = legend[unit_px // 2 : -unit_px // 2, 3 * unit_px // 2 : -3 * unit_px // 2]
        color_bar[:] = blend_heatmap(
            np.full_like(color_bar, 128), np.linspace(0, 1, color_bar.shape[1], dtype=np.float32)[None]
        )
        for text, left in (("0", unit_px // 2), ("1", 9 * unit_px - unit_px // 4)):
            _draw_text(image, text, (image.shape[1] - 10 * unit_px + left, 4 * unit_px // 3), MATCH_COLOR)


def _draw_text(image: Image, text: str, origin: tuple[int, int], color: Color) -> None:
    scale = _compute_font_scale(image)
    cv2.putText(image, text, origin, FONT, scale, color, round(2 * scale), cv2.LINE_AA)


def _compute_font_scale(image: Image) -> float:
    return max(image.shape[1] / 1400, 0.4)
