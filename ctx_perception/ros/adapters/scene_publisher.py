"""scene_node's outputs."""

from __future__ import annotations

import logging

from std_msgs.msg import Header, String

import ctx_perception.msg as msg
from ctx_perception.ros.adapters.image_cache import ImageCache
from ctx_perception.ros.conversions import interfaces, vision_msgs
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import QOS_LATCHED, QOS_LATEST
from ctx_perception.scene import Scene

logger = logging.getLogger(__name__)


class ScenePublisher:
    """Publishes `scene`, `detections` and `scene_fault`.

    Attributes:
        images: The recent frames, by the `image_id` that their scenes were published with.
    """

    def __init__(self, node: ManagedNode, encoder_name: str) -> None:
        self.images, self._encoder_name = ImageCache(), encoder_name
        self._header, self._image_id, self._fault = Header(), 0, ""
        self._scene_publisher = node.create_publisher(msg.Scene, "scene", QOS_LATEST)
        detections_type = vision_msgs.import_detection_array_type()
        self._detections_publisher = detections_type and node.create_publisher(
            detections_type, "detections", QOS_LATEST
        )
        if not detections_type:
            logger.info("vision_msgs is not installed, so there is no detections topic.")
        self._fault_publisher = node.create_publisher(String, "scene_fault", QOS_LATCHED)
        self._fault_publisher.publish(String())

    @property
    def has_detections_topic(self) -> bool:
        return bool(self._detections_publisher)

    def publish_new_frame(self, scene: Scene, header: Header) -> None:
        """Publish the scene of a new frame, which becomes the latest frame."""
        self._header, self._image_id = header, self.images.add_image(scene.image)
        self.publish_scene(scene, 0.0)

    def publish_scene(self, scene: Scene, silence_s: float) -> None:
        """Publish a scene of the latest frame, which arrived `silence_s` seconds ago."""
        if self._scene_publisher.get_subscription_count():
            self._scene_publisher.publish(self.build_message(scene, silence_s))
        if self._detections_publisher and self._detections_publisher.get_subscription_count():
            self._detections_publisher.publish(vision_msgs.to_detection_array(scene, self._header))

    def build_message(self, scene: Scene, silence_s: float) -> msg.Scene:
        """Return the message that `publish_scene` would publish."""
        return interfaces.to_scene_message(scene, self._header, silence_s, self._encoder_name, self._image_id)

    def publish_fault(self, fault: str) -> None:
        """Publish why no scene is produced, or "", if that has changed."""
        if fault != self._fault:
            self._fault = fault
            self._fault_publisher.publish(String(data=fault))
