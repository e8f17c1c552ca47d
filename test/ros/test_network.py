"""Tests of which hosts reach the nodes, in two network namespaces that are connected only to each other."""

import os
import re
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import REPOSITORY_ROOT

from ctx_perception.ros.runtime import environment, network

ROBOT_ADDRESS = "10.77.0.1"
STOCK_PEER = Path(__file__).with_name("stock_peer.py")
TIMEOUT_S = 120
DISCOVERY_PERIOD_S = 3
"""Fast DDS announces a participant this often."""


class Hosts:
    """Starts programs on the robot or on the laptop, with only the ROS network settings that a test gives."""

    def __init__(self, namespaces, directory, cleanup):
        self._namespaces = dict(zip(("robot", "laptop"), namespaces, strict=True))
        self._directory, self._cleanup, self._processes = directory, cleanup, {}
        (directory / "machine-id").write_text(uuid.uuid4().hex)

    def start_process(self, name, host, arguments, variables):
        settings = (*network.SETTING_VARIABLES, *network.PROFILE_VARIABLES, network.NETWORK_VARIABLE)
        inherited_variables = {key: value for key, value in os.environ.items() if key not in settings}
        inherited_variables["PYTHONPATH"] += f"{os.pathsep}{REPOSITORY_ROOT / 'test'}"
        inherited_variables.setdefault("AMENT_PREFIX_PATH", sys.prefix)
        # The laptop has its own shared memory and machine ID, so that only the network can connect the hosts.
        isolation_script = f"mount -t tmpfs tmpfs /dev/shm; mount --bind {self._directory}/machine-id /etc/machine-id"
        script = f'{isolation_script if host == "laptop" else "true"}; exec "$@"'
        command = ["ip", "netns", "exec", self._namespaces[host], "sh", "-ec", script, "-", sys.executable, *arguments]
        with (self._directory / name).open("w") as log:
            process = subprocess.Popen(command, env=inherited_variables | variables, stdout=log, stderr=log)
        self._cleanup.callback(self._cleanup.enter_context(process).terminate)
        self._processes[name] = process

    def start_node(self, executable, namespace, variables, **parameters):
        if executable == "grounding_node":
            parameters["memory"] = self._directory / f"{namespace}.db"
        arguments = [
            environment.find_installed_file(f"lib/ctx_perception/{executable}"),
            "--ros-args",
            "-r",
            f"__ns:=/{namespace}",
        ]
        for key, value in parameters.items():
            arguments += ["-p", f"{key}:={value}"]
        self.start_process(f"{namespace}_{executable}", "robot", arguments, variables)

    def read_output(self, name):
        return (self._directory / name).read_text()

    def wait_for_output(self, name, *texts):
        deadline = time.monotonic() + TIMEOUT_S
        while not all(text in self.read_output(name) for text in texts):
            assert time.monotonic() < deadline, f"{name} did not print {texts}: {self.read_output(name)}"
            time.sleep(0.1)

    def list_bound_addresses(self, name):
        sockets = subprocess.check_output(["ss", "-N", self._namespaces["robot"], "-tuanp"], text=True)
        return set(re.findall(rf"(\S+):\d+ .*pid={self._processes[name].pid},", sockets))


@pytest.fixture
def hosts(two_hosts, tmp_path):
    with ExitStack() as cleanup:
        yield Hosts(two_hosts, tmp_path, cleanup)


def test_default_scope_serves_local_peer_and_excludes_remote_host(hosts, detector):
    hosts.start_node("scene_node", "default", {}, detector=detector, preset="light")
    hosts.start_node("grounding_node", "default", {})
    hosts.start_node("grounding_node", "opened", {network.NETWORK_VARIABLE: "true"})
    hosts.start_process("driver", "robot", [STOCK_PEER, "default"], {})
    hosts.wait_for_output("driver", "default overlay", "default say")
    for name, variables in {"multicast": {}, "unicast": {"ROS_STATIC_PEERS": ROBOT_ADDRESS}}.items():
        hosts.start_process(name, "laptop", [STOCK_PEER, "default", "opened"], variables)
        hosts.wait_for_output(name, "opened say")
    time.sleep(2 * DISCOVERY_PERIOD_S)
    assert "default" not in hosts.read_output("multicast") + hosts.read_output("unicast")
    for name in ("default_scene_node", "default_grounding_node"):
        assert hosts.list_bound_addresses(name) == {"127.0.0.1", "239.255.0.1"}
        assert hosts.read_output(name).count("network:=true") == 1
    assert "0.0.0.0" in hosts.list_bound_addresses("opened_grounding_node")


def test_network_setting_exposes_nodes_unless_local_setting_overrides_it(hosts):
    domain, localhost = {"ROS_DOMAIN_ID": "7"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    reachable_cases = {"domain_id": {}, "localhost_range": localhost}
    unreachable_cases = {
        "localhost_only": {"ROS_LOCALHOST_ONLY": "1"},
        "network_false": localhost | {network.NETWORK_VARIABLE: "false"},
        "local_profile": localhost
        | {network.get_profile_variable(): str(REPOSITORY_ROOT / "config/fastdds_local.xml")},
    }
    for namespace, variables in (reachable_cases | unreachable_cases).items():
        hosts.start_node("grounding_node", namespace, domain | variables)
        hosts.wait_for_output(f"{namespace}_grounding_node", "Listening")
    # With the range LOCALHOST, a static peer is tried on the ports of 32 participants instead of 4.
    hosts.start_process(
        "laptop",
        "laptop",
        [STOCK_PEER, *reachable_cases, *unreachable_cases],
        domain | localhost | {"ROS_STATIC_PEERS": ROBOT_ADDRESS},
    )
    hosts.wait_for_output("laptop", *(f"{namespace} say" for namespace in reachable_cases))
    time.sleep(2 * DISCOVERY_PERIOD_S)
    assert set(re.findall(r"(\w+) say", hosts.read_output("laptop"))) == reachable_cases.keys()


@pytest.mark.parametrize(
    ("variables", "expected_texts"),
    [
        ({}, ["Only this computer", "/fastdds_local.xml"]),
        ({"ROS_DOMAIN_ID": "7"}, ["ROS_DOMAIN_ID is set", "/fastdds.xml"]),
    ],
)
def test_doctor_reports_network_scope_and_profile(hosts, variables, expected_texts):
    doctor_arguments = ["-c", "from ctx_perception.cli.main import main; main(['doctor', '--image=not a topic'])"]
    hosts.start_process("doctor", "robot", doctor_arguments, variables)
    hosts.wait_for_output("doctor", "camera topic:")
    findings = dict(re.findall(r"^\w+ +(network|DDS profile): (.*)", hosts.read_output("doctor"), re.MULTILINE))
    assert (expected_texts[0] in findings["network"], expected_texts[1] in findings["DDS profile"]) == (True, True)
