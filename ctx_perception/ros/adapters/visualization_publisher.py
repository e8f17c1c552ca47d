"""Publishes one camera's response map, overlay, point cloud and markers."""

from __future__ import annotations

import cv2
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ctx_perception.ros.adapters.tf_client import get_frame_id
from ctx_perception.ros.conversions import markers
from ctx_perception.ros.conversions.images import to_image_message
from ctx_perception.ros.runtime.qos import QOS_LATEST, join_namespace
from ctx_perception.visualization.view_state import ViewState


class VisualizationPublisher:
    """Renders each visualization topic in the namespace `camera` only while that topic has subscribers."""

    def __init__(self, node: Node, camera: str) -> None:
        self._map_publisher = node.create_publisher(Image, join_namespace(camera, "response_map"), QOS_LATEST)
        self._overlay_publisher = node.create_publisher(Image, join_namespace(camera, "overlay"), QOS_LATEST)
        self._cloud_publisher = node.create_publisher(PointCloud2, join_namespace(camera, "response_cloud"), QOS_LATEST)
        self._marker_publisher = node.create_publisher(MarkerArray, join_namespace(camera, "markers"), QOS_LATEST)
        self._last_marker_header: Header | None = None

    @property
    def has_3d_subscribers(self) -> bool:
        """Whether the point cloud or the markers have a subscriber."""
        return bool(self._cloud_publisher.get_subscription_count() or self._marker_publisher.get_subscription_count())

    @property
    def has_subscribers(self) -> bool:
        """Whether any of the topics has a subscriber."""
        return self.has_3d_subscribers or bool(
            self._map_publisher.get_subscription_count() or self._overlay_publisher.get_subscription_count()
        )

    def publish_view(self, view: ViewState, header: Header) -> None:
        """Publish `view`. If it has no reply, the overlay shows only boxes and no response map is published."""
        if view.reply and self._map_publisher.get_subscription_count():
            self._map_publisher.publish(to_image_message(view.reply.response_map, "32FC1", header))
        if self._overlay_publisher.get_subscription_count():
            self._overlay_publisher.publish(
                to_image_message(cv2.cvtColor(view.render_image(), cv2.COLOR_BGR2RGB), "rgb8", header)
            )
        rviz_header = Header(stamp=header.stamp, frame_id=get_frame_id(header))
        if self._cloud_publisher.get_subscription_count():
            self._cloud_publisher.publish(markers.build_point_cloud(view, rviz_header))
        if self._marker_publisher.get_subscription_count():
            self._marker_publisher.publish(markers.build_markers(view, rviz_header))
            self._last_marker_header = rviz_header

    def clear_markers(self) -> None:
        """Delete the published markers. Call when the camera stops, since their positions become stale."""
        if self._last_marker_header:
            self._marker_publisher.publish(markers.build_markers(None, self._last_marker_header))
            self._last_marker_header = None
