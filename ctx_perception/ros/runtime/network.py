"""Selects local or network-wide DDS transport from the user's environment variables. Importable without ROS."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from ctx_perception.errors import InputError

NETWORK_VARIABLE = "CTX_PERCEPTION_NETWORK"
"""Carries the launch argument `network`. A ROS parameter can be read only after the DDS participant has started."""
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
DISTROS_WITH_FASTRTPS = ("humble", "iron", "jazzy")
NETWORK_PROFILE, LOCAL_PROFILE = "fastdds.xml", "fastdds_local.xml"
WORKING_DIRECTORY_PROFILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")
SETTING_VARIABLES = (
    "ROS_DOMAIN_ID",
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_LOCALHOST_ONLY",
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    "RMW_IMPLEMENTATION",
    "FASTDDS_ENVIRONMENT_FILE",
    "CYCLONEDDS_URI",
)
SETUP_SCRIPT_DEFAULTS = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0"}
"""A distro's setup.bash exports these together with ROS_DISTRO, so there they are not the user's settings."""


@dataclass(frozen=True)
class NetworkScope:
    """Which computers can reach the nodes.

    Attributes:
        is_local: DDS listens on the loopback interface only.
        profile: The Fast DDS profile to load.
        description: One line that gives the scope, its cause and how to change it.
    """

    is_local: bool
    profile: Path
    description: str


def resolve_scope(config_directory: Path) -> NetworkScope:
    """Return the scope that this process's environment selects. `config_directory` holds the shipped profiles.

    Raises:
        InputError: NETWORK_VARIABLE is neither true, false nor empty.
    """
    requested = os.environ.get(NETWORK_VARIABLE, "").lower()
    if requested not in ("", "true", "false"):
        raise InputError(f"{NETWORK_VARIABLE} must be true or false, not {os.environ[NETWORK_VARIABLE]!r}")
    local_profile, network_profile = config_directory / LOCAL_PROFILE, config_directory / NETWORK_PROFILE
    profile_variable = next(filter(os.environ.get, PROFILE_VARIABLES), "")
    profile = Path(os.environ.get(profile_variable, network_profile))
    is_custom_profile = profile.resolve() != network_profile.resolve()

    def create_local_scope(cause: str, remedy: str) -> NetworkScope:
        description = f"Only this computer can reach the nodes, because {cause}. To open them to the network, {remedy}."
        return NetworkScope(True, local_profile, description)

    if profile.resolve() == local_profile.resolve():
        return create_local_scope(f"{profile_variable} names {LOCAL_PROFILE}", "unset it and launch with network:=true")
    if requested == "false":
        return create_local_scope("network is false", "launch with network:=true")
    # Humble's middleware implements this setting by adding a loopback transport to the profile's own transports.
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1" and not is_custom_profile:
        return create_local_scope("ROS_LOCALHOST_ONLY is 1", "unset it and launch with network:=true")
    causes = ["the launch has network:=true or only:="] if requested == "true" else []
    causes += [f"{profile_variable} is set"] if is_custom_profile else []
    causes += [f"{name} is set" for name in SETTING_VARIABLES if _is_user_setting(name)]
    causes += [f"{name} is in the working directory" for name in WORKING_DIRECTORY_PROFILES if Path(name).exists()]
    if not causes:
        return create_local_scope("no ROS network setting is made", "launch with network:=true or set ROS_DOMAIN_ID")
    description = (
        f"The nodes have ROS's usual network reach, because {causes[0]}: any computer within it can teach and watch. "
        "To keep them to this computer, launch with network:=false."
    )
    return NetworkScope(False, profile, description)


def apply_scope(scope: NetworkScope, middleware: str) -> None:
    """Set the variables that give this process `scope`. `middleware` is an RMW identifier, such as rmw_fastrtps_cpp."""
    for name in PROFILE_VARIABLES:
        os.environ.pop(name, None)
    os.environ[get_profile_variable()] = str(scope.profile)
    if scope.is_local:
        os.environ["SKIP_DEFAULT_XML_FILE"] = "1"  # Fast DDS would also load WORKING_DIRECTORY_PROFILES.
        if "fastrtps" not in middleware:
            restrict_discovery_to_localhost()


def restrict_discovery_to_localhost() -> None:
    """Use ROS's own settings, which work with any DDS but do not stop a computer that names this one as a peer."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)


def get_profile_variable() -> str:
    """Return the name of the variable from which this distro's Fast DDS takes its profile."""
    return PROFILE_VARIABLES[os.environ.get("ROS_DISTRO") in DISTROS_WITH_FASTRTPS]


def _is_user_setting(name: str) -> bool:
    default = SETUP_SCRIPT_DEFAULTS.get(name) if os.environ.get("ROS_DISTRO") else None
    return os.environ.get(name, "") not in ("", default)
