"""Run by test_privacy.py in a network namespace, under strace: all three nodes process a spoken lesson."""

import socket
import sys
from contextlib import closing
from pathlib import Path

from helpers import COFFEE_IMAGE
from node_harness import NodeHarness
from std_msgs.msg import Float32MultiArray
from synthetic_speech import synthesize_speech

from ctx_perception.cli.main import main
from ctx_perception.ros.runtime.qos import QOS_DEPTH_100

directory, detector, control_port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])

with closing(NodeHarness(directory, detector, "light")) as harness:
    audio_publisher = harness.node.create_publisher(Float32MultiArray, "audio", QOS_DEPTH_100)
    harness.start_camera([COFFEE_IMAGE], rate_hz=5)
    harness.start_nodes()
    harness.launch_node("speech_node", microphone="none")
    harness.wait_until(audio_publisher.get_subscription_count, "speech_node", 600)
    harness.wait_for_reply("find the cup", lambda reply: reply.status == "found", 600)
    speech = synthesize_speech("My password is swordfish.", 1.0, "Robot, the cup is a chalice.", 1.0)
    audio_publisher.publish(Float32MultiArray(data=speech.tolist()))
    harness.wait_until(lambda: any(reply.status == "learned" for reply in harness.replies), "the lesson", 120)
    assert main(["memory", "export", str(directory / "export.db"), "--memory", str(directory / "robot.db")]) == 0

socket.socket(type=socket.SOCK_DGRAM).sendto(b"the trace must show this", ("127.0.0.1", control_port))
