"""Submits clicks from rqt_image_view and rviz to the application."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future

import numpy as np
from geometry_msgs.msg import Point as PointMessage
from geometry_msgs.msg import PointStamped

from ctx_perception.application.command_queue import ClickCommand, CommandQueue, CommandRejectedError
from ctx_perception.common import camera_geometry
from ctx_perception.errors import InputError
from ctx_perception.ros.adapters.remote_scene_source import RemoteSceneSource
from ctx_perception.ros.adapters.tf_client import TfClient, get_frame_id
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import QOS_DEPTH_100, join_namespace
from ctx_perception.scene import Box, Point

logger = logging.getLogger(__name__)

CLICKABLE_TOPICS = ("image", "overlay", "response_map")


class ClickSubscriber:
    """Subscribes to each camera's `*_mouse_left` topics, and to `clicked_point`."""

    def __init__(
        self, node: ManagedNode, commands: CommandQueue, sources: Mapping[str, RemoteSceneSource], tf_client: TfClient
    ) -> None:
        self._node, self._commands, self._sources, self._tf_client = node, commands, sources, tf_client
        for camera_name in sources:
            on_click = functools.partial(self._on_pixel_click, camera_name)
            for image_topic in CLICKABLE_TOPICS:
                topic = join_namespace(camera_name, f"{image_topic}_mouse_left")
                node.create_subscription(PointMessage, topic, on_click, QOS_DEPTH_100)
        subscription = node.create_subscription(PointStamped, "clicked_point", self._on_3d_click, QOS_DEPTH_100)
        self._3d_click_topic = subscription.topic_name

    @property
    def has_3d_click_publishers(self) -> bool:
        return bool(self._node.count_publishers(self._3d_click_topic))

    def _on_pixel_click(self, camera_name: str, click: PointMessage) -> None:
        self._submit_click(lambda: ((click.x, click.y), camera_name))

    def _on_3d_click(self, click: PointStamped) -> None:
        self._submit_click(lambda: self._project_click(click))

    def _submit_click(self, locate_click: Callable[[], tuple[Point, str]]) -> None:
        command = ClickCommand(locate_click, self._node.get_parameter_value("click_lifetime"))
        command.future.add_done_callback(_log_selection)
        self._commands.submit_command(command)

    def _project_click(self, click: PointStamped) -> tuple[Point, str]:
        """Return the pixel and the first camera that sees the point. May wait for TF."""
        point = np.array([click.point.x, click.point.y, click.point.z])
        for camera_name, source in self._sources.items():
            if scene := source.get_scene():
                header = source.get_scene_header(scene)
                in_camera = self._tf_client.transform_point(
                    point, get_frame_id(click.header), get_frame_id(header), header
                )
                if in_camera is not None and (pixel := camera_geometry.project_point(scene, in_camera)):
                    return pixel, camera_name
        raise InputError(self._tf_client.error_message or "no camera sees that point")


def _log_selection(future: Future[Box]) -> None:
    if (error := future.exception()) is None:
        logger.info('"This" is now the box (%.0f, %.0f, %.0f, %.0f).', *future.result())
    elif not isinstance(error, CommandRejectedError):  # A flood of clicks would flood the log.
        logger.warning("Ignored a click: %s", error)
