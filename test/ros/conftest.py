import os
import shutil
import subprocess
import uuid

import build_interfaces
import pytest

from ctx_perception.ros.runtime import environment

if not environment.has_ros() and not os.environ.get("CI"):
    pytest.skip("needs ROS 2 and the built messages", allow_module_level=True)
build_interfaces.ensure_interfaces()


@pytest.fixture
def harness(tmp_path, detector, preset):
    """A NodeHarness. The test fails if any node logs a traceback."""
    from node_harness import NodeHarness

    harness = NodeHarness(tmp_path, detector, preset)
    yield harness
    harness.close()
    for log_path in tmp_path.glob("*.log"):
        print(log_path.read_text())
        assert "Traceback" not in log_path.read_text()


@pytest.fixture
def preset(request, preset):
    """The light preset, which starts faster, except in test_nodes.py, whose tests depend on recognition accuracy."""
    return preset if request.path.name == "test_nodes.py" else "light"


@pytest.fixture
def two_hosts():
    """The names of two network namespaces that are connected only to each other, by a veth pair."""
    names = [f"ctx{uuid.uuid4().hex[:8]}" for _ in range(2)]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], check=False).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs iproute2, and permission to create network namespaces"
        )
    try:
        commands = [f"netns add {names[1]}", f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}"]
        for host_number, name in enumerate(names, 1):
            host_commands = (
                f"addr add 10.77.0.{host_number}/24 dev wire",
                "link set wire up",
                "link set lo up",
                "route add default dev wire",
            )
            commands += [f"-n {name} {command}" for command in host_commands]
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)
