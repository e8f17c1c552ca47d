"""grounding_node's blocking calls to one scene_node, with retries and fault detection."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable
from typing import Any

from std_msgs.msg import String

from ctx_perception.errors import PerceptionError
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import QOS_LATCHED, join_namespace
from ctx_perception.srv import Recognize


class RecognitionError(PerceptionError):
    """scene_node refused or failed a request. `result_code` is a constant of `Recognize.Response`."""

    def __init__(self, result_code: int, message: str) -> None:
        super().__init__(message)
        self.result_code = result_code


class SceneNodeConnection:
    """Thread-safe. `call_service` and `wait_until` block, so they must not run on the executor's thread.

    Args:
        on_change: Called when `fault` changes.
        on_response: Called with the seconds that a call took, when scene_node has finished it.

    Attributes:
        fault: Why scene_node cannot process frames, as it reports on `scene_fault`, or "".
    """

    def __init__(
        self, node: ManagedNode, camera_name: str, on_change: Callable[[], None], on_response: Callable[[float], None]
    ) -> None:
        self.fault, self._on_response = "", on_response
        self._node, self._on_change, self._is_closed = node, on_change, False
        self._condition = threading.Condition()
        self._service_name = join_namespace(camera_name, "recognize")
        self._client = node.create_client(Recognize, self._service_name)
        fault_topic = join_namespace(camera_name, "scene_fault")
        self._fault_topic = node.create_subscription(String, fault_topic, self._on_fault, QOS_LATCHED).topic_name

    def close(self) -> None:
        """Make the current and all later waits fail."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def notify_waiters(self) -> None:
        """Make the callers of `wait_until` check their conditions again."""
        with self._condition:
            self._condition.notify_all()

    def wait_until(self, is_done: Callable[[], bool], deadline_s: float) -> bool:
        """Return True once `is_done()`, or False at the monotonic time `deadline_s`.

        Raises:
            PerceptionError: scene_node has failed or is not running, or the connection is closed.
        """
        self._node.watchdog.record_progress()
        with self._condition:
            while not self._condition.wait_for(is_done, ROS_CONFIG.worker_poll_period_s):
                self._node.watchdog.record_progress()
                if self.fault:
                    raise PerceptionError(f"scene_node has failed: {self.fault}")
                if self._is_closed or not self._node.count_publishers(self._fault_topic):
                    raise PerceptionError("scene_node does not answer")
                if time.monotonic() > deadline_s:
                    return False
        return True

    def call_service(self, request: Recognize.Request) -> Recognize.Response:
        """Send `request` under a new id, repeat it until it is finished, and return its OK response.

        Raises:
            RecognitionError: The result code is not OK.
            PerceptionError: scene_node has failed, or has not finished within `response_timeout_s`.
        """
        start_time_s, request.request_id = time.monotonic(), secrets.randbits(64)
        while (response := self._try_call(request)) is None or response.result_code == Recognize.Response.PENDING:
            if time.monotonic() - start_time_s > ROS_CONFIG.response_timeout_s:
                self._try_call(Recognize.Request(operation=Recognize.Request.CANCEL, request_id=request.request_id))
                raise PerceptionError("scene_node does not answer")
        self._on_response(time.monotonic() - start_time_s)
        if response.result_code != Recognize.Response.OK:
            raise RecognitionError(response.result_code, f"scene_node {response.error_message}")
        return response

    def _try_call(self, request: Recognize.Request) -> Recognize.Response | None:
        """Return the response, or None if it is lost.

        A DDS server drops its responses to a client whose reader it has not matched, so the client is then replaced.
        """
        with self._condition:
            client = self._client

        def is_replaced() -> bool:
            return self._client is not client

        timeout_s = ROS_CONFIG.lost_response_timeout_s
        if self.wait_until(lambda: is_replaced() or client.service_is_ready(), time.monotonic() + timeout_s):
            with self._condition:
                if is_replaced():
                    return None
                future = client.call_async(request)
            future.add_done_callback(lambda _: self.notify_waiters())
            try:
                self.wait_until(lambda: future.done() or is_replaced(), time.monotonic() + timeout_s)
            finally:
                client.remove_pending_request(future)
            if future.done():
                return future.result()
        self._replace_client(client)
        return None

    def _replace_client(self, client: Any) -> None:
        with self._condition:
            if self._client is client and not self._is_closed:
                self._client = self._node.create_client(Recognize, self._service_name)
                self._node.destroy_client(client)

    def _on_fault(self, message: String) -> None:
        self.fault = message.data
        self._on_change()
