"""Transforms points between coordinate frames. The ROS wheels lack tf2, so it is optional and imported lazily."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
from geometry_msgs.msg import Quaternion, TransformStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime.qos import QOS_LATCHED
from ctx_perception.scene import Array

logger = logging.getLogger(__name__)

VIEW_FRAME = "ctx_view"
VIEW_TO_OPTICAL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
"""Rotation from the view frame (x forward, y left, z up) to the optical frame (x right, y down, z forward)."""


def get_frame_id(header: Header) -> str:
    """Return the header's frame ID with no leading slash. An empty one, which rviz rejects, becomes "camera"."""
    return header.frame_id.lstrip("/") or "camera"


class TfClient:
    """Looks up transforms, and publishes the fixed frame for rviz.

    rviz shows nothing in 3D unless its fixed frame is connected to the camera frame, whose name a launch file cannot
    know. It therefore uses `view_frame` as its fixed frame.

    Attributes:
        view_frame: The ID of a child of the camera frame, with z up.
        error_message: Why the last call of `transform_point` failed. Empty if it succeeded.
    """

    def __init__(self, node: Node) -> None:
        self._node, self.error_message = node, ""
        self.view_frame = f"{node.get_namespace()}/{VIEW_FRAME}".lstrip("/")
        self._view_parent_frame = ""
        self._buffer: Any = None
        self._is_listening = False
        try:
            from tf2_msgs.msg import TFMessage

            self._static_publisher = node.create_publisher(TFMessage, "/tf_static", QOS_LATCHED)
        except ImportError:
            self._static_publisher = None

    def start_listener(self) -> None:
        """Subscribe to TF. Call on the executor's thread, and only if needed: a high-rate /tf is costly in Python."""
        if self._is_listening:
            return
        self._is_listening = True
        try:
            import tf2_ros
        except ImportError:
            logger.warning("tf2_ros is not installed, so all coordinates stay in the camera frame.")
            return
        from ctx_perception.ros.adapters.tf_buffer import StaticPreservingBuffer

        self._buffer = StaticPreservingBuffer()
        self._listener = tf2_ros.TransformListener(self._buffer, self._node)

    def clear_buffer(self) -> None:
        """Drop the dynamic transforms. Call after a backward clock jump: TF ignores data older than its buffer."""
        if self._buffer:
            self._buffer.clear()

    def attach_view_frame(self, header: Header) -> None:
        """Publish `view_frame` as a static child of the header's frame, unless it already is one."""
        if get_frame_id(header) == self._view_parent_frame:
            return
        self._view_parent_frame = get_frame_id(header)
        if self._static_publisher:
            message = TransformStamped(header=Header(stamp=header.stamp, frame_id=self._view_parent_frame))
            x, y, z, w = Rotation.from_matrix(VIEW_TO_OPTICAL).as_quat()
            message.child_frame_id, message.transform.rotation = self.view_frame, Quaternion(x=x, y=y, z=z, w=w)
            self._static_publisher.publish(self._static_publisher.msg_type(transforms=[message]))

    def transform_point(self, point: Array, source_frame: str, target_frame: str, header: Header) -> Array | None:
        """Return `point`, of shape (3,), in `target_frame` at the header's timestamp. None if there is no transform."""
        if source_frame == self.view_frame and self._view_parent_frame:
            point, source_frame = VIEW_TO_OPTICAL @ point, self._view_parent_frame
        self.error_message = ""
        if source_frame == target_frame:
            return point
        if self._buffer is None:
            self.error_message = (
                f"no transform from {source_frame} to {target_frame}: "
                "tf2_ros is not installed, or the listener has not started"
            )
            return None
        import tf2_ros

        try:
            # Do not wait for frames that are in disconnected trees.
            is_connected = self._buffer.can_transform(target_frame, source_frame, Time())
            timeout = Duration(seconds=ROS_CONFIG.tf_lookup_timeout_s) if is_connected else Duration()
            stamp = Time.from_msg(header.stamp)
            transform = self._buffer.lookup_transform(target_frame, source_frame, stamp, timeout).transform
        except tf2_ros.TransformException as error:
            self.error_message = f"no transform from {source_frame} to {target_frame}: {error}"
            return None
        quaternion, translation = transform.rotation, transform.translation
        rotation = Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
        return rotation.apply(point) + np.array([translation.x, translation.y, translation.z])
