"""Detection of misspelled names in the nodes' parameter files."""

import pytest

from ctx_perception.errors import InputError
from ctx_perception.ros.runtime import parameter_validation, parameters


@pytest.fixture
def validate_yaml(tmp_path, caplog):
    """Return a function that validates a parameter file for `scene_node` and returns the logged messages."""

    def validate_text(yaml_text, *override_names):
        path = tmp_path / "robot.yaml"
        path.write_text(yaml_text)
        parameter_validation.validate_parameter_names(
            "scene_node", parameters.SCENE_NODE, override_names, ["--ros-args", "--params-file", str(path)]
        )
        return caplog.messages

    return validate_text


@pytest.mark.parametrize(
    ("name", "expected_hint"),
    [("detecter", "the nearest is detector"), ("MaxRate", "the nearest is max_rate"), ("memory", "to grounding_node")],
)
def test_undeclared_parameter_raises_error_with_hint(validate_yaml, name, expected_hint):
    with pytest.raises(InputError, match=f"no parameter {name}; .*{expected_hint}"):
        validate_yaml(f"/**/scene_node: {{ros__parameters: {{{name}: 1}}}}", name)


def test_parameters_of_other_nodes_are_accepted_without_warning(validate_yaml):
    yaml_text = """
/**: {ros__parameters: {memory: a.db, wheels: {radius: 0.1}}}
/**: {ros__parameters: {robot_name: rex}}
robot: {scene_node: {ros__parameters: {device: cpu}}, scene_node2: {ros__parameters: {device: cuda}}}
"""
    override_names = ["memory", "wheels.radius", "robot_name", "device", "qos_overrides./image.depth"]
    assert validate_yaml(yaml_text, *override_names) == []


def test_probable_misspelling_in_wildcard_section_or_node_name_logs_warning(validate_yaml):
    yaml_text = "/**: {ros__parameters: {presett: light}}\nrobot: {scene_nod: {ros__parameters: {device: cpu}}}"
    parameter_warning, node_warning = validate_yaml(yaml_text, "presett")
    assert "presett" in parameter_warning
    assert parameter_warning.endswith("the nearest is preset")
    assert node_warning == "The parameters under scene_nod are ignored; this node is named scene_node"
