"""Run by test_multi_camera.py on the first host, with the camera and grounding_node. scene_node runs on the second."""

import signal
import sys
import uuid
from contextlib import closing
from pathlib import Path

from helpers import ENGINE_BOX, GARAGE_IMAGE, TANK_BOX, compute_iou
from node_harness import NodeHarness

from ctx_perception.ros.runtime import environment

directory, detector, other_host = Path(sys.argv[1]), *sys.argv[2:]
(directory / "machine-id").write_text(uuid.uuid4().hex)
# The second host has its own shared memory and machine ID, so that only the network connects the hosts.
isolation_script = f"mount -t tmpfs tmpfs /dev/shm; mount --bind {directory}/machine-id /etc/machine-id"
command = [
    "ip",
    "netns",
    "exec",
    other_host,
    "sh",
    "-c",
    f'{isolation_script}; ROS_STATIC_PEERS=10.77.0.1 exec "$@"',
    "-",
]
command += [sys.executable, str(environment.find_installed_file("lib/ctx_perception/scene_node"))]
(remote_program := directory / "remote.py").write_text(f"import os, sys\nos.execvp('ip', {command!r} + sys.argv[1:])")

with closing(NodeHarness(directory, detector, "light")) as harness:

    def assert_object_found(name, expected_box):
        found_reply = harness.wait_for_reply(f"find the {name}", lambda reply: reply.status == "found", 90)
        assert compute_iou(found_reply.matches[0].box, expected_box) > 0.5

    harness.start_camera([GARAGE_IMAGE], topic="image/compressed", rate_hz=10)
    harness.start_nodes(program=remote_program)
    harness.wait_until_ready()
    assert harness.client.hear("this is an engine", ENGINE_BOX).status == "learned"
    assert harness.client.hear("this is a tank", TANK_BOX).status == "learned"

    harness.stop_nodes("scene_node", signal_number=signal.SIGKILL)
    harness.wait_for_reply("find the engine", lambda reply: reply.status == "no_image", 60)
    assert harness.client.hear("forget tank").status == "forgotten"
    harness.start_nodes("scene_node", program=remote_program)
    assert_object_found("engine", ENGINE_BOX)
    assert "tank" not in [match.label for match in harness.client.hear("what do you see").matches]

    harness.stop_nodes("grounding_node")
    harness.start_nodes("grounding_node")
    assert_object_found("engine", ENGINE_BOX)
    assert harness.client.hear("undo").status == "forgotten"
    assert_object_found("tank", TANK_BOX)
    received_bytes = int(Path("/sys/class/net/wire/statistics/rx_bytes").read_text())
    assert received_bytes > 10 * GARAGE_IMAGE.nbytes, "the scenes were not sent over the network"
