"""Run by test_network.py: a ROS program with stock DDS settings, as a camera driver, rviz or a laptop has.

    stock_peer.py NAMESPACE...

It publishes a camera in each namespace, and sends it sentences. It prints the namespace and topic of each overlay and
reply that it receives, until it is terminated.
"""

import sys

import rclpy
from helpers import COFFEE_IMAGE
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String

from ctx_perception.ros.conversions import images


def connect_namespace(node, namespace):
    image_publisher = node.create_publisher(Image, f"/{namespace}/image", 1)
    voice_publisher = node.create_publisher(String, f"/{namespace}/voice", 1)

    def publish_inputs():
        header = Header(stamp=node.get_clock().now().to_msg(), frame_id="camera")
        image_publisher.publish(images.to_image_message(COFFEE_IMAGE[::2, ::2], "bgr8", header))
        voice_publisher.publish(String(data="what words do you know"))

    def print_arrivals(message_type, topic):
        node.create_subscription(
            message_type, f"/{namespace}/{topic}", lambda _: print(namespace, topic, flush=True), 1
        )

    node.create_timer(0.5, publish_inputs)
    print_arrivals(Image, "overlay")
    print_arrivals(String, "say")


rclpy.init(args=[])
peer = rclpy.create_node("stock_peer")
for name in sys.argv[1:]:
    connect_namespace(peer, name)
rclpy.spin(peer)
