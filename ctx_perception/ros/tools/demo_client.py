"""A client that sends images and sentences to a running scene_node and grounding_node."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

import ctx_perception.msg as msg
import ctx_perception.srv as srv
from ctx_perception.errors import PerceptionError
from ctx_perception.reply import Reply
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.conversions import images, interfaces
from ctx_perception.ros.runtime import environment
from ctx_perception.ros.runtime.qos import QOS_LATEST
from ctx_perception.ros.tools.node_process import NodeProcess
from ctx_perception.scene import Image


class DemoClient:
    """Provides `observe` and `hear`, as `Perceiver` does, over ROS. It spins its own node on a background thread.

    Attributes:
        monitored_processes: Node processes whose exit makes any wait fail.
        latest_scene: The last message received on `scene`.
    """

    def __init__(self, namespace: str, monitored_processes: Sequence[NodeProcess] = ()) -> None:
        environment.configure_environment()
        self.monitored_processes = monitored_processes
        self._context = Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("client", namespace=namespace, context=self._context)
        self.latest_scene: msg.Scene | None = None
        self._hear_client = self.node.create_client(srv.Hear, "hear")
        self._image_message: ImageMessage | None = None
        self._image_count, self._overlay_stamp_s = 0, -1
        self.node.create_subscription(msg.Scene, "scene", self._on_scene, QOS_LATEST)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._stop_event = threading.Event()
        self._executor_thread = threading.Thread(target=self._spin_executor, daemon=True)
        self._executor_thread.start()

    def close(self) -> None:
        """Stop the background thread and destroy the client's node."""
        self._stop_event.set()
        self._executor_thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.try_shutdown()

    def observe(self, image: Image) -> None:
        """Publish `image` periodically until the next call. Return once both nodes have processed it."""
        if self._image_message is None:
            publisher = self.node.create_publisher(ImageMessage, "image", QOS_LATEST)
            self.node.create_timer(
                ROS_CONFIG.client_image_period_s, lambda: self._image_message and publisher.publish(self._image_message)
            )
            self.node.create_subscription(ImageMessage, "overlay", self._on_overlay, QOS_LATEST)
        self._image_count += 1
        header = Header(frame_id="camera")
        header.stamp.sec = self._image_count * ROS_CONFIG.client_image_stamp_gap_s
        self._image_message = images.to_image_message(image, "bgr8", header)

        def is_processed() -> bool:
            return self._overlay_stamp_s == header.stamp.sec and getattr(self.latest_scene, "header", None) == header

        self.wait_until(is_processed, "the nodes to process the image")

    def hear(self, sentence: str, box: Sequence[float] | None = None, camera: str = "") -> Reply:
        """Call the `hear` service, and return its reply with the latest received scene attached."""
        self.wait_until(self._hear_client.service_is_ready, "the hear service")
        coordinates = [float(coordinate) for coordinate in box or ()]
        future = self._hear_client.call_async(srv.Hear.Request(sentence=sentence, box=coordinates, camera=camera))
        self.wait_until(future.done, f"a reply to {sentence!r}")
        scene = self.latest_scene and interfaces.from_scene_message(self.latest_scene, None)
        return replace(interfaces.from_reply_message(future.result().reply), scene=scene)

    def wait_until(
        self, condition: Callable[[], object], description: str, timeout_s: float = ROS_CONFIG.client_timeout_s
    ) -> None:
        """Poll `condition` until it is truthy.

        Args:
            description: Completes the message "timed out waiting for ...".

        Raises:
            PerceptionError: The timeout expired, or a monitored process exited.
        """
        deadline = time.monotonic() + timeout_s
        while not condition():
            for node in self.monitored_processes:
                if node.process.poll() is not None:
                    raise PerceptionError(f"{node.name} has stopped:\n{node.log_path.read_text(errors='replace')}")
            if time.monotonic() > deadline:
                raise PerceptionError(f"timed out waiting for {description} after {timeout_s:g} s")
            time.sleep(0.002)

    def _spin_executor(self) -> None:
        while not self._stop_event.is_set():
            self._executor.spin_once(0.05)

    def _on_scene(self, message: msg.Scene) -> None:
        self.latest_scene = message

    def _on_overlay(self, message: ImageMessage) -> None:
        self._overlay_stamp_s = message.header.stamp.sec
