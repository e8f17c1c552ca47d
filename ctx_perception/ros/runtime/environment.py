"""Locates installed files, and sets the environment variables that ROS reads at startup. Importable without ROS."""

from __future__ import annotations

import importlib.util
import os
import platform
import random
import sys
from pathlib import Path

from ctx_perception.errors import PerceptionError
from ctx_perception.ros.runtime import network

RESTART_EXIT_CODE = 75
"""The exit code after a failure that a new process may recover from. The launch file then respawns the node."""


def has_ros() -> bool:
    """Return whether rclpy and this package's generated messages are installed."""
    return all(importlib.util.find_spec(name) for name in ("rclpy", "ctx_perception.msg"))


def find_installed_file(path: str) -> Path:
    """Resolve `path`, such as lib/ctx_perception/scene_node, against the install prefixes.

    Raises:
        PerceptionError: No prefix contains `path`.
    """
    for prefix in [*filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)), sys.prefix]:
        if Path(prefix, path).exists():
            return Path(prefix, path)
    raise PerceptionError(f"{path} is not installed: source the colcon workspace, or run `make install`")


def get_profile_directory() -> Path:
    """Return the directory of the installed Fast DDS profiles."""
    return find_installed_file(f"share/ctx_perception/config/{network.NETWORK_PROFILE}").parent


def get_network_scope() -> network.NetworkScope:
    """Return the network scope that the environment selects, without applying it."""
    return network.resolve_scope(get_profile_directory())


def configure_environment() -> network.NetworkScope:
    """Apply and return the network scope. Call before rclpy.init."""
    from rclpy.utilities import get_rmw_implementation_identifier

    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)  # The ROS wheels have no setup.bash to set it.
    scope = get_network_scope()
    network.apply_scope(scope, get_rmw_implementation_identifier())
    return scope


def describe_lock_owner(node_name: str, service_name: str) -> str:
    """Return the text that another process shows when it finds that this node holds the memory's writer lock."""
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    command = f'ros2 service call {service_name} ctx_perception/srv/Hear "{{sentence: ...}}"'
    process = f"process {os.getpid()} on {platform.node()}"
    return f"the node {node_name} ({process}); stop it, or tell it the sentence with: ROS_DOMAIN_ID={domain} {command}"


def use_isolated_domain() -> None:
    """Move this process and its children to a random, localhost-only ROS domain other than the current one."""
    current_domain = os.environ.get("ROS_DOMAIN_ID")
    other_domains = [str(domain_id) for domain_id in range(20, 101) if str(domain_id) != current_domain]
    os.environ["ROS_DOMAIN_ID"] = random.SystemRandom().choice(other_domains)
    network.restrict_discovery_to_localhost()
