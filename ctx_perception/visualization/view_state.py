"""The state that a live display renders, in RViz or in a window."""

from __future__ import annotations

from typing import NamedTuple

from ctx_perception.reply import Reply
from ctx_perception.scene import Box, Image, Scene
from ctx_perception.visualization.overlay import draw_subtitles, render_overlay


class ViewState(NamedTuple):
    """A scene and the annotations to render on it.

    Attributes:
        reply: A reply that was evaluated on `scene`.
        subtitle_reply: A recent reply, possibly for another scene, that replaces `reply` in the subtitles.
    """

    scene: Scene
    reply: Reply | None = None
    subtitle_reply: Reply | None = None
    click_box: Box | None = None

    def render_image(self) -> Image:
        """Return the overlay, with subtitles if there is a reply."""
        image, subtitle_reply = (
            render_overlay(self.scene, self.reply, self.click_box),
            self.subtitle_reply or self.reply,
        )
        return draw_subtitles(image, subtitle_reply) if subtitle_reply else image
