"""Publishes the application's events as the target, the known words and each camera's views."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping

from std_msgs.msg import Header

import ctx_perception.msg as msg
from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import DEFAULT_CLIENT_ID
from ctx_perception.application.events import QueryUpdated, ReplyReady, SceneUpdated, VocabularyChanged
from ctx_perception.reply import Reply
from ctx_perception.ros.adapters.remote_scene_source import RemoteSceneSource
from ctx_perception.ros.adapters.target_publisher import TargetPublisher
from ctx_perception.ros.adapters.tf_client import TfClient
from ctx_perception.ros.adapters.visualization_publisher import VisualizationPublisher
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import QOS_LATCHED
from ctx_perception.scene import Scene


class ResultPublisher:
    """Handles events on the application's thread. The target and the views follow the default client's query."""

    def __init__(
        self, node: ManagedNode, application: Application, sources: Mapping[str, RemoteSceneSource], tf_client: TfClient
    ) -> None:
        self._application, self._sources, self._tf_client = application, sources, tf_client
        self.target_publisher = TargetPublisher(node, tf_client)
        self._view_publishers = {name: VisualizationPublisher(node, name) for name in sources}
        self._words_publisher = node.create_publisher(msg.Words, "words", QOS_LATCHED)
        self._published_scenes: dict[str, tuple[Scene, float]] = {}
        application.events.add_handler(QueryUpdated, self._on_query_update)
        application.events.add_handler(ReplyReady, self._on_reply)
        application.events.add_handler(SceneUpdated, self._on_scene_update)
        application.events.add_handler(VocabularyChanged, self._on_vocabulary_change)

    @property
    def has_view_subscribers(self) -> bool:
        return any(publisher.has_subscribers for publisher in self._view_publishers.values())

    def get_reply_header(self, reply: Reply) -> Header:
        """Return the header of the reply's scene, or one with the current time if it has no scene."""
        source = self._sources.get(reply.camera) or next(iter(self._sources.values()))
        return source.get_scene_header(reply.scene)

    def clear_target(self) -> None:
        """Publish that no target is visible."""
        self.target_publisher.publish_target(None, Header())

    def _on_query_update(self, event: QueryUpdated) -> None:
        if event.client_id == DEFAULT_CLIENT_ID:
            header = self.get_reply_header(event.reply) if event.reply else Header()
            self.target_publisher.publish_target(event.reply, header)

    def _on_reply(self, event: ReplyReady) -> None:
        for reply in (event.reply, *event.reply.others):
            if reply.scene:
                self._publish_view(reply.camera, reply.scene, reply)

    def _on_scene_update(self, _: SceneUpdated) -> None:
        best = self._application.get_query_reply()
        replies = {reply.camera: reply for reply in (best, *best.others) if reply.scene} if best else {}
        for name, source in self._sources.items():
            scene = replies[name].scene if name in replies else source.get_scene()
            previous_scene, publish_time_s = self._published_scenes.get(name, (None, -math.inf))
            if scene is None:
                self._view_publishers[name].clear_markers()
            elif scene is not previous_scene or time.monotonic() - publish_time_s > ROS_CONFIG.view_republish_period_s:
                if previous_scene and (scene.stamp or 0) < (previous_scene.stamp or 0):
                    self._tf_client.clear_buffer()
                self._published_scenes[name] = scene, time.monotonic()
                self._publish_view(name, scene, replies.get(name))

    def _on_vocabulary_change(self, event: VocabularyChanged) -> None:
        lexicon = event.lexicon
        self._words_publisher.publish(
            msg.Words(
                names=sorted(lexicon.names),
                attributes=sorted(lexicon.attributes),
                relations=sorted(lexicon.relations),
                taught=event.taught_words,
            )
        )

    def _publish_view(self, camera_name: str, scene: Scene, reply: Reply | None) -> None:
        publisher = self._view_publishers[camera_name]
        if not publisher.has_subscribers or (reply and not reply.response_map.size):
            return  # A reply has no map if it was computed before the first subscriber came.
        header = self._sources[camera_name].get_scene_header(scene)
        first_camera = next((name for name, source in self._sources.items() if source.get_scene()), None)
        if camera_name == first_camera and publisher.has_3d_subscribers:
            self._tf_client.attach_view_frame(header)
        publisher.publish_view(self._application.build_view(scene, reply, camera_name), header)
