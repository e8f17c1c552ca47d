"""Publishes the pose and visibility of the continuous query's match, for a motion planner."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Bool, Header

from ctx_perception.reply import Reply, Status
from ctx_perception.ros.adapters.tf_client import TfClient, get_frame_id
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import QOS_LATCHED, QOS_LATEST
from ctx_perception.scene import Scene, SceneObject


def select_target(reply: Reply | None) -> SceneObject | None:
    """Return the reply's unique match, if it is one of the objects detected in the reply's scene.

    A low-confidence candidate or a user-supplied box is not a target.
    """
    if reply is None or reply.status is not Status.FOUND or len(reply.matches) != 1 or reply.scene is None:
        return None
    return reply.matches[0] if reply.matches[0] in reply.scene.objects else None


class TargetPublisher:
    """Publishes `target_pose` and `target_visible`.

    Attributes:
        error_message: Why a match has no pose, or no pose in `target_frame`. Empty otherwise.
    """

    def __init__(self, node: ManagedNode, tf_client: TfClient) -> None:
        self._node, self._tf_client, self.error_message = node, tf_client, ""
        self._pose_publisher = node.create_publisher(PoseStamped, "target_pose", QOS_LATEST)
        self._visibility_publisher = node.create_publisher(Bool, "target_visible", QOS_LATCHED)
        self._visibility_publisher.publish(Bool(data=False))
        self._last_target: tuple[Scene | None, SceneObject] | None = None

    def publish_target(self, reply: Reply | None, header: Header) -> None:
        """Publish the target's pose once per scene, and its visibility when that changes.

        Args:
            reply: The continuous query's latest reply, or None if no query is active.
            header: The header of the reply's scene.
        """
        target, was_visible = select_target(reply), self._last_target is not None
        if reply is None or target is None or target.position is None:
            self._last_target = None
            self.error_message = (
                "target_pose is not published: the match has no depth" if target and self._is_pose_requested() else ""
            )
        elif self._last_target != (reply.scene, target):
            self._last_target = reply.scene, target
            self._publish_pose(np.array(target.position), header)
        if was_visible != (self._last_target is not None):
            self._visibility_publisher.publish(Bool(data=not was_visible))

    def _is_pose_requested(self) -> bool:
        return bool(self._node.get_parameter_value("target_frame") or self._pose_publisher.get_subscription_count())

    def _publish_pose(self, position: np.ndarray, header: Header) -> None:
        camera_frame = get_frame_id(header)
        target_frame = self._node.get_parameter_value("target_frame") or camera_frame
        transformed = self._tf_client.transform_point(position, camera_frame, target_frame, header)
        self.error_message = (
            f"target_pose stays in the camera frame: {self._tf_client.error_message}" if transformed is None else ""
        )
        frame_id = camera_frame if transformed is None else target_frame
        message = PoseStamped(header=Header(stamp=header.stamp, frame_id=frame_id))
        point = message.pose.position
        point.x, point.y, point.z = map(float, position if transformed is None else transformed)
        self._pose_publisher.publish(message)
