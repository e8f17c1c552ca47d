"""Detects misspelled parameter and node names in parameter files, which ROS ignores silently."""

from __future__ import annotations

import difflib
import itertools
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import yaml

from ctx_perception.errors import InputError
from ctx_perception.ros.runtime import parameters

logger = logging.getLogger(__name__)

PARAMETERS_KEY = "ros__parameters"
PARAMETERS_BY_NODE = {
    "scene_node": parameters.SCENE_NODE,
    "grounding_node": parameters.GROUNDING_NODE,
    "speech_node": parameters.SPEECH_NODE,
}
BUILTIN_PARAMETER_PREFIXES = ("qos_overrides.", "start_type_description_service")
MIN_NAME_SIMILARITY = 0.8


def validate_parameter_names(
    node_name: str, declared_names: Collection[str], override_names: Iterable[str], argv: Sequence[str]
) -> None:
    """Check that the node declares each parameter that is overridden for it.

    A wildcard section, or a section for another node name, may be intended for another program. A probable misspelling
    in such a section is only logged.

    Args:
        argv: The command line, whose `--params-file` options name the files to inspect.

    Raises:
        InputError: An undeclared parameter is set specifically for this node.
    """
    paths = [Path(value) for option, value in itertools.pairwise(argv) if option == "--params-file"]
    # Parse with libyaml, as ROS does, and into YAML nodes, which preserve duplicate keys.
    documents = (document for path in paths for document in yaml.compose_all(path.read_bytes(), yaml.CBaseLoader))
    sections = [section for document in documents for section in _iter_sections(document)]
    wildcard_keys = {key for section_name, keys in sections if "*" in section_name for key in keys}
    for key in override_names:
        if key in declared_names or key.startswith(BUILTIN_PARAMETER_PREFIXES):
            continue
        owner_name = next((name for name, specs in PARAMETERS_BY_NODE.items() if key in specs), None)
        (nearest_name,) = difflib.get_close_matches(key.lower(), declared_names, 1, cutoff=0)
        if key.partition(".")[0] not in wildcard_keys:
            hint = f"it belongs to {owner_name}" if owner_name else f"the nearest is {nearest_name}"
            raise InputError(f"it has no parameter {key}; {hint}")
        if not owner_name and _is_similar_name(key, nearest_name):
            logger.warning("%s has no parameter %s, and ignores it; the nearest is %s", node_name, key, nearest_name)
    section_names = {section_name for section_name, _ in sections}
    for section_name in sorted(section_names.difference(PARAMETERS_BY_NODE)):
        if node_name not in section_names and _is_similar_name(section_name, node_name):
            logger.warning("The parameters under %s are ignored; this node is named %s", section_name, node_name)


def _iter_sections(yaml_node: yaml.Node, section_name: str = "") -> Iterator[tuple[str, list[str]]]:
    """Yield each section's node name, without its possibly nested namespaces, and its top-level parameter keys."""
    for key, value in _list_entries(yaml_node):
        if key == PARAMETERS_KEY:
            yield section_name, [parameter_key.partition(".")[0] for parameter_key, _ in _list_entries(value)]
        else:
            yield from _iter_sections(value, key.rpartition("/")[2])


def _list_entries(yaml_node: yaml.Node) -> list[tuple[str, yaml.Node]]:
    return [(key.value, value) for key, value in yaml_node.value] if isinstance(yaml_node, yaml.MappingNode) else []


def _is_similar_name(name: str, valid_name: str) -> bool:
    return difflib.SequenceMatcher(None, name.lower(), valid_name).ratio() >= MIN_NAME_SIMILARITY
