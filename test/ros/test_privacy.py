"""Tests of the nodes' network traffic, stored data, logging and writer lock."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COFFEE_IMAGE, REPOSITORY_ROOT

from ctx_perception.cli.main import main
from ctx_perception.common import images

CONTROL_PORT = 9
ISOLATED_NETWORK_SCRIPT = (
    "ip link set lo up; ip link add wire type veth; ip addr add 10.77.0.1/24 dev wire; ip link set wire up; "
)
ISOLATED_NETWORK_SCRIPT += "ip link set veth0 up; ip route add default dev wire"


def test_nodes_use_only_dds_ports_spawn_no_other_programs_and_store_no_audio(tmp_path, detector):
    if (
        not all(map(shutil.which, ("strace", "ip")))
        or subprocess.run(["unshare", "-n", "true"], check=False).returncode
    ):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs strace, iproute2 and network namespaces")
    assert main(["models", "download", "--preset=light", f"--detector={detector}", "--speech"]) == 0
    trace_expression = "trace=connect,sendto,sendmsg,sendmmsg,execve,openat,creat"
    tracer = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", trace_expression, "-o", tmp_path / "calls"]
    scenario = [sys.executable, Path(__file__).with_name("isolated_nodes.py"), tmp_path, detector, str(CONTROL_PORT)]
    python_path = os.pathsep.join([os.environ["PYTHONPATH"], str(REPOSITORY_ROOT / "test")])
    # Remove the variables that disable these libraries' telemetry: a user's environment does not have them.
    user_variables = {
        name: value for name, value in os.environ.items() if not re.match("CI$|YOLO|ULTRALYTICS|ORT_|HF_HUB", name)
    }
    subprocess.run(
        ["unshare", "-n", "sh", "-ec", f'{ISOLATED_NETWORK_SCRIPT}; exec "$@"', "-", *tracer, *scenario],
        env=user_variables | {"PYTHONPATH": python_path, "ROS_LOG_DIR": str(tmp_path / "ros")},
        check=True,
    )
    calls, first_port = (tmp_path / "calls").read_text(), 7400 + 250 * int(os.environ["ROS_DOMAIN_ID"])
    ports = set(map(int, re.findall(r"sin6?_port=htons\((\d+)\)", calls)))
    assert ports - set(range(first_port, first_port + 250)) == {CONTROL_PORT} != ports
    programs = {Path(path).name for path in re.findall(r'execve\("([^"]+)"', calls)}
    assert programs - {"ldconfig", "lscpu", "uname"} == {Path(sys.executable).name}
    created_paths = set(re.findall(r'openat\(\w+, "([^"]+)", [A-Z_|]*O_(?:CREAT|TMPFILE)', calls))
    allowed_path_pattern = rf"/dev/(shm/|null)|.*/__pycache__/|{tmp_path}/(ros/|\w+\.log$|robot\.db|\w+/export\.db)"
    # Some versions of filelock probe the temporary directory on import.
    allowed_path_pattern += r"|/tmp/(\w{8}|\w+/probe-source)$"
    assert [path for path in created_paths if not re.match(allowed_path_pattern, path)] == []
    stored_bytes = b"".join(
        path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name != "calls"
    )
    assert (b"chalice" in stored_bytes, b"password" in stored_bytes) == (True, False)
    logs = "".join(path.read_text() for path in tmp_path.rglob("*.log"))
    assert ("status learned" in logs, "chalice" in logs) == (True, False)


def test_sentences_are_logged_when_log_sentences_is_true(harness):
    harness.launch_node("grounding_node", log_sentences=True)
    assert harness.client.hear("what is a chalice").status == "unknown_word"
    harness.wait_until(
        lambda: "'what is a chalice' -> unknown_word" in harness.read_log("grounding_node"), "the log line", 10
    )


def test_writer_lock_names_its_owner_and_is_released_when_owner_is_killed(harness, capsys):
    memory, image_path = harness.directory / "robot.db", harness.directory / "coffee.png"
    images.write_image(image_path, COFFEE_IMAGE)
    teach_arguments = [
        "teach",
        str(image_path),
        "the cup is zorp",
        f"--memory={memory}",
        "--preset=light",
        f"--detector={harness.detector}",
    ]
    harness.launch_node("grounding_node")
    assert harness.client.hear("forget red").status == "forgotten"
    assert main(teach_arguments) == 1
    assert (
        f"ROS_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']} ros2 service call /{harness.namespace}/hear"
        in capsys.readouterr().out
    )
    assert (main(["memory", f"--memory={memory}"]), "forgotten: red" in capsys.readouterr().out) == (0, True)

    harness.launch_node("grounding_node", "second_writer")
    assert (
        harness.processes.pop("second_writer").process.wait(60),
        "is held by the node" in harness.read_log("second_writer"),
    ) == (1, True)
    harness.stop_nodes("grounding_node", signal_number=signal.SIGKILL)
    assert main(teach_arguments) == 0
