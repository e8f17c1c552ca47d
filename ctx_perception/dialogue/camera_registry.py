"""The cameras that share one vocabulary, and the selection among their replies."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from ctx_perception.common.ports import Camera
from ctx_perception.common.support_set import Appearance, SupportSet
from ctx_perception.dialogue import reference_resolution
from ctx_perception.errors import InputError
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Box, Image, Scene

logger = logging.getLogger(__name__)

_PRIORITY_BY_STATUS = {
    **dict.fromkeys([Status.LEARNED, Status.FOUND, Status.AMBIGUOUS, Status.YES, Status.TOLD], 4),
    Status.GUESSED: 3,
    Status.NO: 2,
    Status.NOT_FOUND: 1,
}


class CameraRegistry:
    """Any number of cameras, by name. A single camera has the empty name."""

    def __init__(self, cameras: Mapping[str, Camera]) -> None:
        self.by_name = dict(cameras)

    @property
    def classes(self) -> frozenset[str]:
        """The class names of all detectors."""
        class_sets = [camera.source.classes for camera in self.by_name.values()]
        return class_sets[0] if len(class_sets) == 1 else frozenset().union(*class_sets)

    @property
    def encoder_name(self) -> str:
        """The encoder of the first camera that has reported one, or "". Cameras with another encoder are ignored."""
        return next(filter(None, (camera.recognizer.encoder_name for camera in self.by_name.values())), "")

    @property
    def failure_reason(self) -> str:
        """The first camera fault, or ""."""
        return next(filter(None, (camera.source.failure_reason for camera in self.by_name.values())), "")

    def resolve_name(self, name: str) -> str:
        """Return `name`, or the first camera's name if it is empty.

        Raises:
            InputError: No camera has that name.
        """
        if name and name not in self.by_name:
            raise InputError(f"there is no camera {name!r}; the cameras are {list(self.by_name)}")
        return name or next(iter(self.by_name), "")

    def get_scenes(self, stamp: float | None = None) -> dict[str, Scene]:
        """Return the scene at `stamp`, or the latest, of each compatible camera that has one."""
        cameras = self._get_compatible_cameras()
        return {name: scene for name, camera in cameras.items() if (scene := camera.source.get_scene(stamp))}

    def embed_example(self, image: Image, box: Box, name: str) -> Appearance:
        """Embed a box on a compatible camera, preferably one that is receiving frames."""
        camera_name = next(iter(self.get_scenes() or self._get_compatible_cameras()))
        return self.by_name[camera_name].recognizer.embed_box(image, box, name)

    def set_support_set(self, support_set: SupportSet) -> None:
        """Send `support_set` to all cameras concurrently. Raises only if every camera that has a scene fails."""
        if len(self.by_name) <= 1:
            for camera in self.by_name.values():
                camera.source.set_support_set(support_set)
            return
        with ThreadPoolExecutor(len(self.by_name)) as pool:
            futures = {
                name: pool.submit(camera.source.set_support_set, support_set) for name, camera in self.by_name.items()
            }
        errors = {name: error for name, future in futures.items() if (error := future.exception())}
        if errors and self.get_scenes().keys() <= errors.keys():
            raise next(iter(errors.values()))
        for name, error in errors.items():
            logger.warning("Continuing without the camera %s: %s", name, error)

    def select_salient_camera(self, scenes: Mapping[str, Scene]) -> str:
        """Return the camera that an unpointed "this" refers to: one with a held or new object, else the first."""
        for name, scene in scenes.items() if len(scenes) > 1 else ():
            with suppress(reference_resolution.UnresolvedError):
                if reference_resolution.resolve_salient_referent(scene, [], self.by_name[name].source).cue:
                    return name
        return next(iter(scenes))

    def _get_compatible_cameras(self) -> dict[str, Camera]:
        encoder_name = self.encoder_name
        return {name: camera for name, camera in self.by_name.items() if camera.recognizer.encoder_name == encoder_name}


def select_best_reply(replies: Sequence[Reply], previous_camera: str | None = None) -> Reply:
    """Return the best of the cameras' replies, with the rest in its `others`. `previous_camera` wins a tie."""

    def compute_rank_key(reply: Reply) -> tuple[float, ...]:
        score, match_count = round(reply.score, 1), len(reply.matches)
        confidence = reply.matches[0].score if reply.matches else 0.0
        criteria = (match_count, score) if reply.status is Status.TOLD else (score, match_count)
        return _PRIORITY_BY_STATUS.get(reply.status, 0), *criteria, reply.camera == previous_camera, confidence

    best = max(replies, key=compute_rank_key)
    return replace(best, others=tuple(reply for reply in replies if reply is not best))
