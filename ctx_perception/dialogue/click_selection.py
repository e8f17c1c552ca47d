"""Selection of the referent of "this" by a click, valid for a limited time."""

from __future__ import annotations

import time

from ctx_perception.common import boxes, defaults
from ctx_perception.common.ports import Camera
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.dialogue.reference_resolution import Focus, resolve_box
from ctx_perception.dialogue.scene_freshness import ensure_still_image_is_searched
from ctx_perception.errors import InputError
from ctx_perception.scene import Box, Point, Scene
from ctx_perception.tracking.template_matching import Template
from ctx_perception.tracking.thumbnail import Thumbnail


class ClickSelection:
    """The object at a clicked pixel of a camera's latest scene.

    Attributes:
        camera: Name of the camera whose image was clicked.
        box: The selected box, in pixels of the clicked frame.

    Raises:
        InputError: The camera has no scene, or `point` is outside its image.
    """

    def __init__(
        self, point: Point, camera_name: str, camera: Camera, lifetime_s: float = defaults.DEFAULT_CLICK_LIFETIME_S
    ) -> None:
        scene = camera.source.get_scene()
        if scene is None:
            raise InputError("there is no image to select a point in")
        if not all(0 <= coordinate <= limit for coordinate, limit in zip(point, scene.size, strict=True)):
            width, height = scene.size
            raise InputError(f"point ({point[0]:.0f}, {point[1]:.0f}) is outside the {width}x{height} image")
        self.camera, scene = camera_name, ensure_still_image_is_searched(scene, camera.source)
        self._focus = Focus(resolve_box(camera.recognizer.select_box(scene.image, scene.objects, point), scene), scene)
        self.box = self._focus.scene_object.box
        self._template = Template(scene.image, self.box)
        self._expiry_time = time.monotonic() + lifetime_s

    @property
    def has_expired(self) -> bool:
        """Whether more than `lifetime_s` has elapsed since the click."""
        return time.monotonic() > self._expiry_time

    def locate_box(self, scene: Scene) -> Box | None:
        """Return the selected object's box in `scene`, or None if the object is not visible there."""
        if scene.size != self._focus.scene.size:
            return None
        clicked_crop, current_crop = (
            Thumbnail(boxes.crop_image(image, self.box)) for image in (self._focus.scene.image, scene.image)
        )
        if current_crop.is_similar_to(clicked_crop):
            return self.box
        selected_object = self._focus.scene_object
        tracked_object = None if selected_object.track_id is None else self._focus.find_in_scene(scene)
        if tracked_object and tracked_object.label == selected_object.label:
            return tracked_object.box
        box, correlation = self._template.match_near_box(
            scene.image, self.box, DIALOGUE_CONFIG.click_search_radius_ratio
        )
        return box if correlation >= DIALOGUE_CONFIG.click_min_correlation else None
