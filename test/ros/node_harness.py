"""A test harness that runs the nodes as processes, with simulated cameras and a sentence publisher."""

import array
import itertools
import os
import random
import signal
import threading
import time

import ctx_perception.msg as msg
import cv2
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header, String

from ctx_perception.ros.conversions import images, interfaces
from ctx_perception.ros.runtime.qos import QOS_DEPTH_100
from ctx_perception.ros.tools.demo_client import DemoClient
from ctx_perception.ros.tools.node_process import NodeProcess
from ctx_perception.sensors import image_decoding

_namespace_counter = itertools.count()


class NodeHarness:
    """Starts nodes in a unique namespace, with their logs and memory file in `directory`."""

    def __init__(self, directory, detector, preset):
        self.directory, self.detector, self.preset = directory, detector, preset
        self.namespace = f"test_{os.getpid()}_{next(_namespace_counter)}"
        self.client = DemoClient(self.namespace)
        self.node, self.wait_until = self.client.node, self.client.wait_until
        self.processes = {}
        self.replies = self.record_topic(msg.Reply, "reply")
        self.voice_publisher = self.node.create_publisher(String, "voice", QOS_DEPTH_100)
        self.camera, self._cameras = None, []
        self._diagnostics = None

    def start_nodes(self, *names, program=None):
        """Launch the named nodes, by default scene_node and grounding_node. `program` replaces scene_node."""
        for name in names or ("scene_node", "grounding_node"):
            self.launch_node(name, program=program if name == "scene_node" else None)

    def launch_node(self, executable, camera="", program=None, **parameters):
        """Launch one node. A `camera` is both its sub-namespace and its key in `processes`."""
        default_parameters = {
            "scene_node": {"detector": self.detector, "preset": self.preset},
            "grounding_node": {"memory": self.directory / "robot.db"},
        }
        name, namespace = camera or executable, f"{self.namespace}/{camera}".rstrip("/")
        parameters = default_parameters.get(executable, {}) | parameters
        self.processes[name] = NodeProcess(executable, namespace, self.directory / f"{name}.log", program, **parameters)
        self.client.monitored_processes = list(self.processes.values())

    def stop_nodes(self, *names, signal_number=signal.SIGINT):
        """Stop the named nodes, by default all, and return their exit codes."""
        exit_codes = [self.processes.pop(name).stop_process(signal_number) for name in names or list(self.processes)]
        self.client.monitored_processes = list(self.processes.values())
        return exit_codes

    def close(self):
        for camera in self._cameras:
            camera.stop_publishing()
        self.stop_nodes()
        self.client.close()

    def read_log(self, name):
        return (self.directory / f"{name}.log").read_text()

    def record_topic(self, message_type, topic, qos_profile=QOS_DEPTH_100):
        """Return a list to which the topic's messages are appended as they arrive."""
        messages = []
        self.node.create_subscription(message_type, topic, lambda message: messages.append(message), qos_profile)
        return messages

    def start_camera(self, frames, **options):
        self.camera = SimulatedCamera(self.node, frames, **options)
        self._cameras.append(self.camera)
        return self.camera

    def call_service(self, service_type, service_name, **fields):
        client = self.node.create_client(service_type, service_name)
        self.wait_until(client.service_is_ready, service_name)
        future = client.call_async(service_type.Request(**fields))
        self.wait_until(future.done, f"a response from {service_name}")
        return future.result()

    def wait_for_diagnostics(self, node_name, condition, timeout_s=30):
        """Return the node's next report that satisfies `condition`: a dict of its values, "level" and "message"."""
        if self._diagnostics is None:
            self._diagnostics = self.record_topic(DiagnosticArray, "/diagnostics")
        self._diagnostics.clear()

        def find_report():
            statuses = (message.status[0] for message in self._diagnostics)
            reports = (
                {"level": status.level[0], "message": status.message} | {item.key: item.value for item in status.values}
                for status in statuses
                if status.name == f"{self.namespace}/{node_name}"
            )
            return next(filter(condition, reports), None)

        self.wait_until(find_report, f"the diagnostics of {node_name}", timeout_s)
        return find_report()

    def wait_for_reply(self, sentence, condition, timeout_s=30):
        """Resend `sentence` until its reply satisfies `condition`, and return that reply."""
        replies = []

        def is_satisfied():
            time.sleep(0.1)
            replies.append(self.client.hear(sentence))
            return condition(replies[-1])

        self.wait_until(is_satisfied, f"the expected reply to {sentence!r}", timeout_s)
        return replies[-1]

    def wait_until_ready(self):
        """Wait until grounding_node has a scene, and the harness's topics are connected."""

        def has_scene():
            time.sleep(0.1)
            return self.client.hear("how many cups are there").status == "told"

        self.wait_until(has_scene, "the first scene")
        self.wait_until(lambda: self.voice_publisher.get_subscription_count() and self.client.latest_scene, "discovery")

    def publish_sentences(self, *sentences):
        """Publish the sentences on `voice` with no delay between them, and return their replies."""
        start_index = len(self.replies)
        for sentence in sentences:
            self.voice_publisher.publish(String(data=sentence))

        def get_latest_replies():
            return self.replies[start_index:][-len(sentences) :]  # Replies to earlier service calls may arrive first.

        self.wait_until(
            lambda: tuple(reply.sentence for reply in get_latest_replies()) == sentences,
            "one reply per sentence, in order",
            60,
        )
        return list(map(interfaces.from_reply_message, get_latest_replies()))


class SimulatedCamera:
    """Publishes `frames` in a loop. `frames`, `depth`, `depth_frame` and `clock` may be reassigned while it runs."""

    def __init__(
        self, node, frames, drop_probability=0.0, zero_stamps=False, best_effort=False, topic="image", rate_hz=30
    ):
        reliability = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        self._node, self._message_type = node, CompressedImage if topic.endswith("compressed") else Image
        self.publisher = node.create_publisher(self._message_type, topic, QoSProfile(depth=5, reliability=reliability))
        self.frames, self.stamps, self.rate_hz = frames, [], rate_hz
        self.clock = (lambda: Header().stamp) if zero_stamps else (lambda: node.get_clock().now().to_msg())
        self.depth, self.depth_frame = None, "camera"
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, args=[drop_probability], daemon=True)
        self._thread.start()

    def enable_depth(self, depth_mm, intrinsics):
        self._depth_publisher = self._node.create_publisher(Image, "depth", 5)
        self._info_publisher = self._node.create_publisher(CameraInfo, "camera_info", 5)
        self._intrinsics, self.depth = intrinsics, depth_mm

    def stop_publishing(self):
        self._stop_event.set()
        self._thread.join()

    def disconnect_publisher(self):
        self.stop_publishing()
        self._node.destroy_publisher(self.publisher)

    def _run_loop(self, drop_probability):
        rng, next_frame_time_s = random.Random(0), time.monotonic()
        for index in itertools.count():
            next_frame_time_s = max(next_frame_time_s + 1 / self.rate_hz, time.monotonic())
            if self._stop_event.wait(next_frame_time_s - time.monotonic()):
                return
            frames, header = self.frames, Header(stamp=self.clock(), frame_id="camera")
            if frames and rng.random() >= drop_probability:
                self.stamps.append(image_decoding.get_stamp_seconds(header))
                self._publish_frame(frames[index % len(frames)], header)

    def _publish_frame(self, frame, header):
        if self._message_type is Image:
            self.publisher.publish(images.to_image_message(frame, "bgr8", header))
        else:
            data = array.array("B", cv2.imencode(".jpg", frame)[1].tobytes())
            self.publisher.publish(CompressedImage(header=header, format="rgb8; jpeg compressed bgr8", data=data))
        if (depth := self.depth) is not None:
            self._info_publisher.publish(CameraInfo(header=header, k=self._intrinsics.ravel()))
            depth_header = Header(stamp=header.stamp, frame_id=self.depth_frame)
            self._depth_publisher.publish(images.to_image_message(depth, "16UC1", depth_header))
