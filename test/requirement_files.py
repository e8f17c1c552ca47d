"""Parsing of pip requirement files."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def read_requirement_lines(path):
    """Yield the requirement lines of `path` and of the files that it includes with -r."""
    for line in path.read_text().splitlines():
        if line.startswith("-r "):
            yield from read_requirement_lines(path.parent / line.removeprefix("-r "))
        elif line and not line.startswith("#"):
            yield line


def select_requirements(lines, python_version, extra="", system="linux", machine="x86_64"):
    """Return the version specifiers, by distribution name, of the lines whose markers evaluate to true."""
    environment = {"sys_platform": system, "platform_machine": machine, "extra": extra}
    environment |= {"python_version": python_version, "python_full_version": f"{python_version}.0"}
    return {
        canonicalize_name(requirement.name): requirement.specifier
        for requirement in map(Requirement, lines)
        if not requirement.marker or requirement.marker.evaluate(environment)
    }
