"""Tests of message conversions, message definitions and parameter documentation."""

import numpy as np
import pytest
import yaml
from helpers import COFFEE_IMAGE, REPOSITORY_ROOT
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from std_msgs.msg import Header

from ctx_perception.ros.conversions import interfaces, vision_msgs
from ctx_perception.ros.runtime import parameters
from ctx_perception.scene import Scene, SceneObject

CUP = SceneObject(
    (1.0, 2.0, 30.0, 40.0),
    "my mug",
    "cup",
    0.75,
    0,
    True,
    (0.1, 0.2, 1.5),
    [("my mug", 0.75)],
    np.eye(3) > 0,
    (0.1, 0.2, 0.05),
)


def test_scene_round_trips_through_serialization():
    depth, intrinsics = np.full((400, 600), 1.5, np.float32), np.arange(9.0).reshape(3, 3)
    sent = Scene(
        COFFEE_IMAGE,
        [CUP],
        [SceneObject((5.0, 5.0, 9.0, 9.0))],
        2.0,
        "abc",
        False,
        frozenset({"cup"}),
        depth,
        intrinsics,
    )
    message = interfaces.to_scene_message(sent, Header())
    received = interfaces.from_scene_message(deserialize_message(serialize_message(message), type(message)), 2.0)
    np.testing.assert_equal(vars(received), vars(sent))
    np.testing.assert_equal(received.objects[0].mask, CUP.mask)


def test_scene_converts_to_detection_array():
    (detection,) = vision_msgs.to_detection_array(Scene(COFFEE_IMAGE, [CUP]), Header()).detections
    assert serialize_message(detection)
    assert (detection.id, detection.results[0].hypothesis.class_id) == ("0", "my mug")
    assert (detection.bbox.center.position.x, detection.bbox.size_y) == (15.5, 38)


def test_vendored_detection_array_has_upstream_type_hash():
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in (REPOSITORY_ROOT / "test/ros/interfaces/vision_msgs/msg").iterdir():
        store.register(get_types_from_msg(path.read_text(), f"vision_msgs/msg/{path.stem}"))
    upstream_hash = "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    assert store.hash_rihs01(vision_msgs.DETECTION_ARRAY_TYPE_NAME) == upstream_hash


@pytest.mark.parametrize("node_name", ["scene_node", "grounding_node", "speech_node"])
def test_parameter_file_and_docs_list_all_declared_parameters(node_name):
    declared_defaults = {name: spec.default for name, spec in getattr(parameters, node_name.upper()).items()}
    assert (
        yaml.safe_load((REPOSITORY_ROOT / "config/perception.yaml").read_text())[f"/**/{node_name}"]["ros__parameters"]
        == declared_defaults
    )
    section = (REPOSITORY_ROOT / "docs/nodes.md").read_text().partition(f"\n## {node_name}")[2].partition("\n## ")[0]
    assert [name for name in declared_defaults if f"`{name}`" not in section.partition("### Parameters")[2]] == []
