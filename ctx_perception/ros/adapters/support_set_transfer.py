"""Transfers the support set from grounding_node to a scene_node, sending each example once.

The latched `taught_objects` message lists every example's id, and carries only the new examples. A scene_node that
started late or missed a message requests the others from the `get_examples` service, a batch at a time.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Any

import ctx_perception.msg as msg
from ctx_perception.common.support_set import Example, SupportSet
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import interfaces
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import QOS_LATCHED, create_steady_clock, join_namespace
from ctx_perception.srv import GetExamples

TOPIC_NAME, SERVICE_NAME = "taught_objects", "get_examples"


class SupportSetPublisher:
    """grounding_node's side, for the camera in the namespace `camera_name`."""

    def __init__(self, node: ManagedNode, camera_name: str) -> None:
        self._examples: dict[int, Example] = {}
        self._publisher = node.create_publisher(msg.TaughtObjects, join_namespace(camera_name, TOPIC_NAME), QOS_LATCHED)
        node.create_service(GetExamples, join_namespace(camera_name, SERVICE_NAME), self._serve_examples)

    def publish_support_set(self, support_set: SupportSet) -> None:
        """Publish the revision. May be called from one thread other than the executor's."""
        added_ids = [example.id for example in support_set.examples if example.id not in self._examples]
        self._examples = {example.id: example for example in support_set.examples}
        examples = self._build_batch(added_ids)
        self._publisher.publish(
            msg.TaughtObjects(revision=support_set.revision, example_ids=list(self._examples), examples=examples)
        )

    def _serve_examples(self, request: GetExamples.Request, response: GetExamples.Response) -> GetExamples.Response:
        response.examples = self._build_batch(request.example_ids)
        return response

    def _build_batch(self, example_ids: Iterable[int]) -> list[msg.Example]:
        examples = list(filter(None, map(self._examples.get, example_ids)))
        return list(map(interfaces.to_example_message, examples[: ROS_CONFIG.example_batch_size]))


class SupportSetSubscriber:
    """scene_node's side. Runs only on the executor's thread.

    Args:
        on_support_set: Called with the latest revision once all of its examples have arrived.
    """

    def __init__(self, node: ManagedNode, on_support_set: Callable[[SupportSet], None]) -> None:
        self._node, self._on_support_set = node, on_support_set
        self._examples: dict[int, Example | None] = {}
        self._incomplete_revision: str | None = None
        self._request_time_s: float | None = None
        self._client = node.create_client(GetExamples, SERVICE_NAME)
        self._topic = node.create_subscription(msg.TaughtObjects, TOPIC_NAME, self._on_revision, QOS_LATCHED).topic_name
        node.create_timer(ROS_CONFIG.graph_poll_period_s, self._retry_request, clock=create_steady_clock())

    @property
    def has_publisher(self) -> bool:
        return bool(self._node.count_publishers(self._topic))

    @property
    def missing_ids(self) -> list[int]:
        """The examples of the latest revision that have not arrived."""
        return [example_id for example_id, example in self._examples.items() if example is None]

    def _on_revision(self, message: msg.TaughtObjects) -> None:
        with self._node.watchdog.suppress_read_errors("the support set"):
            examples = list(map(interfaces.from_example_message, message.examples))
            self._examples = {example_id: self._examples.get(example_id) for example_id in message.example_ids}
            self._incomplete_revision = message.revision
            self._add_examples(examples)

    def _on_response(self, future: Any) -> None:
        with self._node.watchdog.suppress_read_errors("the support set"):
            # After an empty batch, the revision is outdated. Its successor or the retry timer continues the transfer.
            if examples := list(map(interfaces.from_example_message, future.result().examples)):
                self._request_time_s = None
                self._add_examples(examples)

    def _add_examples(self, examples: list[Example]) -> None:
        self._examples |= {example.id: example for example in examples if example.id in self._examples}
        if self._incomplete_revision is None:
            return
        if self.missing_ids:
            self._send_request()
        else:
            revision, self._incomplete_revision, self._request_time_s = self._incomplete_revision, None, None
            self._on_support_set(SupportSet(revision, tuple(filter(None, self._examples.values()))))

    def _send_request(self) -> None:
        if self._request_time_s is None and self._client.service_is_ready():
            request = GetExamples.Request(example_ids=self.missing_ids[: ROS_CONFIG.example_batch_size])
            self._request_time_s = time.monotonic()
            self._client.call_async(request).add_done_callback(self._on_response)

    def _retry_request(self) -> None:
        if self._incomplete_revision is None:
            return
        if self._request_time_s and time.monotonic() - self._request_time_s > ROS_CONFIG.lost_response_timeout_s:
            # A DDS server drops its responses to a client whose reader it has not matched.
            self._node.destroy_client(self._client)
            self._client, self._request_time_s = self._node.create_client(GetExamples, SERVICE_NAME), None
        self._send_request()
