"""Selection of the DDS network scope from environment variables."""

import os
from unittest import mock

import pytest
from helpers import REPOSITORY_ROOT

from ctx_perception.errors import InputError
from ctx_perception.ros.runtime import network

CONFIG_DIRECTORY = REPOSITORY_ROOT / "config"
LOCAL_XML = str(CONFIG_DIRECTORY / "fastdds_local.xml")
NETWORK_XML = str(CONFIG_DIRECTORY / "fastdds.xml")

# The variables that each distribution's setup.bash exports.
HUMBLE = {"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0"}
JAZZY = {"ROS_DISTRO": "jazzy", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}


def resolve_and_apply_scope(variables, middleware="rmw_fastrtps_cpp"):
    """Return the scope for an environment of only `variables`, and that environment after the scope is applied."""
    with mock.patch.dict(os.environ, variables, clear=True):
        scope = network.resolve_scope(CONFIG_DIRECTORY)
        network.apply_scope(scope, middleware)
        return scope, dict(os.environ)


@pytest.mark.parametrize(
    ("variables", "expected_profile", "expected_reason"),
    [
        ({}, LOCAL_XML, "no ROS network setting"),
        (HUMBLE, LOCAL_XML, "no ROS network setting"),
        (JAZZY, LOCAL_XML, "no ROS network setting"),
        ({"ROS_DOMAIN_ID": "", "FASTDDS_DEFAULT_PROFILES_FILE": ""}, LOCAL_XML, "no ROS network setting"),
        (JAZZY | {"FASTRTPS_DEFAULT_PROFILES_FILE": NETWORK_XML}, LOCAL_XML, "no ROS network setting"),
        (HUMBLE | {"ROS_LOCALHOST_ONLY": "1", "ROS_DOMAIN_ID": "7"}, LOCAL_XML, "ROS_LOCALHOST_ONLY"),
        (
            HUMBLE | {"ROS_LOCALHOST_ONLY": "1", "FASTRTPS_DEFAULT_PROFILES_FILE": NETWORK_XML},
            LOCAL_XML,
            "ROS_LOCALHOST_ONLY",
        ),
        (
            {"FASTDDS_DEFAULT_PROFILES_FILE": LOCAL_XML, "CTX_PERCEPTION_NETWORK": "true"},
            LOCAL_XML,
            "fastdds_local.xml",
        ),
        ({"CTX_PERCEPTION_NETWORK": "False", "ROS_DOMAIN_ID": "7"}, LOCAL_XML, "network is false"),
        (
            {"CTX_PERCEPTION_NETWORK": "false", "FASTRTPS_DEFAULT_PROFILES_FILE": "/own.xml"},
            LOCAL_XML,
            "network is false",
        ),
        (JAZZY | {"CTX_PERCEPTION_NETWORK": "true"}, NETWORK_XML, "network:=true"),
        (JAZZY | {"ROS_DOMAIN_ID": "0"}, NETWORK_XML, "ROS_DOMAIN_ID"),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, NETWORK_XML, "ROS_AUTOMATIC_DISCOVERY_RANGE"),
        (JAZZY | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, NETWORK_XML, "ROS_AUTOMATIC_DISCOVERY_RANGE"),
        (JAZZY | {"ROS_STATIC_PEERS": "laptop"}, NETWORK_XML, "ROS_STATIC_PEERS"),
        (HUMBLE | {"ROS_DISCOVERY_SERVER": "server:11811"}, NETWORK_XML, "ROS_DISCOVERY_SERVER"),
        (HUMBLE | {"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}, NETWORK_XML, "RMW_IMPLEMENTATION"),
        (JAZZY | {"FASTRTPS_DEFAULT_PROFILES_FILE": "/own.xml"}, "/own.xml", "FASTRTPS_DEFAULT_PROFILES_FILE"),
    ],
)
def test_environment_selects_fastdds_profile(variables, expected_profile, expected_reason):
    scope, environment = resolve_and_apply_scope(variables)
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE" if "ROS_DISTRO" in variables else "FASTDDS_DEFAULT_PROFILES_FILE"
    assert {name: value for name, value in environment.items() if "PROFILES" in name} == {variable: expected_profile}
    assert scope.is_local == (expected_profile == LOCAL_XML)
    assert expected_reason in scope.description
    child_scope, _ = resolve_and_apply_scope(environment)
    assert child_scope.profile == scope.profile, "a child process must resolve the same profile"


def test_profile_in_working_directory_counts_as_network_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "DEFAULT_FASTDDS_PROFILES.xml").touch()
    scope, _ = resolve_and_apply_scope({})
    assert not scope.is_local


def test_other_middleware_is_restricted_through_ros_variables():
    assert resolve_and_apply_scope(JAZZY, "rmw_cyclonedds_cpp")[1]["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert resolve_and_apply_scope(HUMBLE, "rmw_cyclonedds_cpp")[1]["ROS_LOCALHOST_ONLY"] == "1"


def test_non_boolean_network_variable_is_rejected():
    with pytest.raises(InputError, match="must be true or false, not 'flase'"):
        resolve_and_apply_scope({"CTX_PERCEPTION_NETWORK": "flase"})
