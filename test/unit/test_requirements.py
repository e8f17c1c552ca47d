"""The contents of requirements.txt and constraints.txt."""

import re

import pytest
from helpers import REPOSITORY_ROOT
from requirement_files import read_requirement_lines, select_requirements


@pytest.mark.parametrize(
    ("name", "version"),
    [("contourpy", "1.0.7"), ("matplotlib", "3.6.3"), ("scikit-learn", "1.4.1"), ("scipy", "1.11.4")],
)
def test_requirements_exclude_numpy_1_builds_of_ubuntu_24_04(name, version):
    assert not select_requirements(read_requirement_lines(REPOSITORY_ROOT / "requirements.txt"), "3.12")[name].contains(
        version
    )


def test_constraints_contain_no_url_or_path():
    assert not re.search(r"[/@]|^-", (REPOSITORY_ROOT / "constraints.txt").read_text(), re.MULTILINE)
