"""Submits the sentences of `voice`, `utterance` and `hear` to the application, and publishes one reply to each."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import Header, String

import ctx_perception.msg as msg
import ctx_perception.srv as srv
from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import SentenceCommand
from ctx_perception.application.events import QueryUpdated
from ctx_perception.reply import Reply, Status
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import interfaces
from ctx_perception.ros.runtime.diagnostics import HealthReport
from ctx_perception.ros.runtime.executor_futures import FutureCompleter
from ctx_perception.ros.runtime.lifecycle_node import ManagedNode
from ctx_perception.ros.runtime.qos import MAX_TEXT_LENGTH, QOS_DEPTH_100, QOS_DEPTH_2000
from ctx_perception.sensors.image_decoding import get_stamp_seconds

logger = logging.getLogger(__name__)

MAX_BOX_VALUE_COUNT = 8
"""A longer box is truncated to this many values, which is still enough to reject it."""


class CommandSubscriber:
    """Publishes `reply` and `say`, on whichever thread resolves a command.

    Args:
        get_reply_header: Returns the header of a reply's scene, or the current time if it has none.
    """

    def __init__(
        self, node: ManagedNode, application: Application, get_reply_header: Callable[[Reply], Header]
    ) -> None:
        self._node, self._commands, self._get_reply_header = node, application.commands, get_reply_header
        self._rejected_count, self._rejection_report_time_s = 0, -math.inf
        self._latest_error = "", -math.inf
        self._reply_publisher = node.create_publisher(msg.Reply, "reply", QOS_DEPTH_2000)
        self._speech_publisher = node.create_publisher(String, "say", QOS_DEPTH_100)
        self._completer = FutureCompleter(node)
        application.events.add_handler(QueryUpdated, self._on_query_update)
        node.create_subscription(String, "voice", self._on_voice, QOS_DEPTH_2000)
        node.create_subscription(msg.Utterance, "utterance", self._on_utterance, QOS_DEPTH_2000)
        node.create_service(
            srv.Hear, "hear", self._serve_hear, qos_profile=QOS_DEPTH_2000, callback_group=ReentrantCallbackGroup()
        )

    def get_health(self) -> HealthReport:
        """Return the queue's counters, and a warning after a sentence has failed."""
        text, time_s = self._latest_error
        warnings = (
            [f"a sentence failed: {text}"] if time.monotonic() - time_s < ROS_CONFIG.error_report_duration_s else []
        )
        values: dict[str, object] = {
            "sentences waiting": self._commands.size,
            "sentences dropped": self._rejected_count,
        }
        return HealthReport(values, [], warnings)

    def _on_voice(self, message: String) -> None:
        self._submit_sentence(SentenceCommand(message.data[:MAX_TEXT_LENGTH]))

    def _on_utterance(self, message: msg.Utterance) -> None:
        self._submit_sentence(SentenceCommand(message.data[:MAX_TEXT_LENGTH], stamp=get_stamp_seconds(message.header)))

    async def _serve_hear(self, request: srv.Hear.Request, response: srv.Hear.Response) -> srv.Hear.Response:
        # rclpy keeps the request until it is answered, so it is truncated in place.
        request.sentence, request.camera = request.sentence[:MAX_TEXT_LENGTH], request.camera[:MAX_TEXT_LENGTH]
        request.box, waiter = request.box[:MAX_BOX_VALUE_COUNT], Future()
        self._submit_sentence(
            SentenceCommand(request.sentence, list(request.box) or None, None, request.camera), waiter
        )
        response.reply = await waiter
        return response

    def _submit_sentence(self, command: SentenceCommand, waiter: Future | None = None) -> None:
        command.future.add_done_callback(lambda _: self._send_reply(command, waiter))
        self._commands.submit_command(command)

    def _send_reply(self, command: SentenceCommand, waiter: Future | None) -> None:
        rejection = command.future.exception()
        reply = Reply(Status.ERROR, str(rejection), command.sentence) if rejection else command.future.result()
        try:
            message = interfaces.to_reply_message(reply, self._get_reply_header(reply))
        except Exception as error:
            reply = Reply(Status.ERROR, f"I {self._node.watchdog.record_failure('send a reply', error)}.")
            message = interfaces.to_reply_message(reply, self._get_reply_header(reply))
        if reply.status is Status.ERROR:
            self._latest_error = reply.text, time.monotonic()
        try:
            self._reply_publisher.publish(message)
        finally:
            if waiter is not None:
                self._completer.complete_future(waiter, message)
        if rejection:
            self._rejected_count += 1
            if time.monotonic() - self._rejection_report_time_s <= ROS_CONFIG.log_throttle_period_s:
                return
            self._rejection_report_time_s = time.monotonic()
        self._report_reply(reply)

    def _report_reply(self, reply: Reply) -> None:
        self._speech_publisher.publish(String(data=reply.text))
        # ROS's log files are world-readable, and a reply's text repeats the sentence's words.
        if self._node.get_parameter_value("log_sentences"):
            logger.info("%.200r -> %s: %s", reply.sentence, reply.status, reply.text)
        else:
            logger.info("Replied with status %s.", reply.status)

    def _on_query_update(self, event: QueryUpdated) -> None:
        if event.reply and event.should_announce:
            self._speech_publisher.publish(String(data=event.reply.text))
