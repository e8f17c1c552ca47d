"""Runs the installed nodes as child processes, for the demo and the tests."""

from __future__ import annotations

import json
import signal
import subprocess
import sys
from pathlib import Path

from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime import environment


class NodeProcess:
    """A node in a child process, started with the launch file's default parameter file.

    Args:
        log_path: The file to which stdout and stderr are appended.
        program: A Python script to run instead of the installed executable.
        **parameters: Overrides of ROS parameters.
    """

    def __init__(
        self, executable: str, namespace: str, log_path: Path, program: Path | None = None, **parameters: object
    ) -> None:
        self.name, self.log_path = executable, log_path
        program = program or environment.find_installed_file(f"lib/ctx_perception/{executable}")
        parameter_file = environment.find_installed_file("share/ctx_perception/config/perception.yaml")
        command = [sys.executable, str(program), "--ros-args", "--params-file", str(parameter_file)]
        command += ["-r", f"__ns:=/{namespace}"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str)}"]
        with log_path.open("ab") as log_file:
            self.process = subprocess.Popen(command, stdout=log_file, stderr=log_file)

    def stop_process(self, signal_number: signal.Signals = signal.SIGINT) -> int:
        """Send the signal, kill the process if it does not exit in time, and return its exit code."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(ROS_CONFIG.process_stop_timeout_s)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
