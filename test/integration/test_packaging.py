"""The declared dependencies and their pins, and the sdist and wheel that are built without ROS."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution

import pytest
from helpers import REPOSITORY_ROOT
from requirement_files import read_requirement_lines, select_requirements

from ctx_perception.common.extras import EXTRAS

BUILD_SCRIPT = """
import sys
from setuptools import build_meta
sys.modules["rosidl_adapter"] = None
getattr(build_meta, sys.argv[1])(sys.argv[2])
"""
SOURCE_FILES = (
    "CMakeLists.txt",
    "MANIFEST.in",
    "README.md",
    "constraints.txt",
    "package.xml",
    "pyproject.toml",
    "requirements.txt",
    "setup.py",
)
SOURCE_DIRECTORIES = ("cmake", "config", "ctx_perception", "docs", "launch", "msg", "requirements", "srv", "test")


def list_relative_paths(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    """Contains checkout/ (the inputs of pip and colcon), sdist/ (its unpacked sdist) and the wheel built from that."""
    directory = tmp_path_factory.mktemp("build")
    checkout = directory / "checkout"
    for name in SOURCE_DIRECTORIES:
        shutil.copytree(REPOSITORY_ROOT / name, checkout / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for name in SOURCE_FILES:
        shutil.copy(REPOSITORY_ROOT / name, checkout)
    subprocess.run([sys.executable, "-c", BUILD_SCRIPT, "build_sdist", directory], cwd=checkout, check=True)
    subprocess.run(["tar", "xf", *directory.glob("*.tar.gz")], cwd=directory, check=True)
    sdist = next(directory.glob("*/PKG-INFO")).parent.rename(directory / "sdist")
    subprocess.run([sys.executable, "-c", BUILD_SCRIPT, "build_wheel", directory], cwd=sdist, check=True)
    return directory


@pytest.fixture(scope="module")
def wheel(build_directory):
    return next(build_directory.glob("*.whl"))


@pytest.fixture(scope="module")
def requirements(build_directory):
    return Distribution.at(build_directory / "sdist/ctx_perception.egg-info").requires


@pytest.fixture(scope="module")
def build_requirements(build_directory):
    code = "from setuptools import build_meta; print(*build_meta.get_requires_for_build_wheel(), sep='\\n')"
    return subprocess.check_output([sys.executable, "-c", code], cwd=build_directory / "sdist", text=True).splitlines()


def test_sdist_contains_all_source_files(build_directory):
    assert list_relative_paths(build_directory / "checkout") - list_relative_paths(build_directory / "sdist") == set()


def test_wheel_is_pure_python_and_contains_only_package_files(build_directory, wheel):
    assert wheel.name.endswith("-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        wheel_paths = {path for path in archive.namelist() if ".dist-info/" not in path}
    source_paths = list_relative_paths(build_directory / "checkout")
    assert wheel_paths == {path for path in source_paths if path.startswith("ctx_perception/")}


def test_wheel_entry_point_runs_outside_checkout(wheel, tmp_path, detector):
    site_directory = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", site_directory, wheel], check=True
    )
    output = subprocess.check_output(
        [site_directory / "bin/ctx-perception", "ask", "what is red?", "--detector", detector],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site_directory)},
        text=True,
    )
    assert "colour" in output


@pytest.mark.parametrize(
    ("system", "machine", "python_version", "has_wheels"),
    [
        ("linux", "x86_64", "3.10", True),
        ("linux", "x86_64", "3.13", True),
        ("linux", "x86_64", "3.14", True),
        ("linux", "x86_64", "3.15", False),
        ("linux", "aarch64", "3.10", False),
        ("darwin", "arm64", "3.12", False),
        ("darwin", "x86_64", "3.12", False),
    ],
)
def test_ros_is_required_only_on_platforms_with_wheels(
    requirements, build_requirements, system, machine, python_version, has_wheels
):
    def needs_ros(lines, extra=""):
        names = select_requirements(lines, python_version, extra, system, machine)
        return any(name.startswith("ros-") for name in names)

    assert needs_ros(build_requirements) == has_wheels
    expected_by_extra = {"": False, "all": False, "ros": has_wheels, "test": has_wheels}
    assert {extra: needs_ros(requirements, extra) for extra in expected_by_extra} == expected_by_extra


def test_core_requirements_exclude_optional_and_unavailable_packages_on_python_3_15(requirements):
    core_names = select_requirements(requirements, "3.15").keys()
    excluded_names = {"gensim", "matplotlib", "onnxruntime", "piper-tts", "rosbags-image", "scikit-image", "timm"}
    assert core_names >= {"openvino", "torch", "ultralytics"}
    assert not core_names & excluded_names


@pytest.mark.parametrize("extra", EXTRAS)
def test_extra_installs_distributions_named_in_its_error_message(requirements, extra):
    assert select_requirements(requirements, "3.12", extra).keys() >= set(EXTRAS[extra][1].values())


def test_requirements_txt_equals_all_extra_plus_setuptools_compatible_packaging(requirements):
    file_requirements = select_requirements(read_requirement_lines(REPOSITORY_ROOT / "requirements.txt"), "3.10")
    assert not file_requirements.pop("packaging").contains("21.3")
    assert file_requirements.keys() == select_requirements(requirements, "3.10", "all").keys()


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
@pytest.mark.parametrize("python_version", ["3.10", "3.12", "3.14"])
def test_constraints_pin_permitted_version_of_each_requirement(requirements, python_version, machine):
    pins = select_requirements(
        read_requirement_lines(REPOSITORY_ROOT / "constraints.txt"), python_version, machine=machine
    )
    assert {specifier.operator for pin in pins.values() for specifier in pin} == {"=="}
    assert pins["numpy"].contains("1.26.4") == (python_version != "3.14")
    for extra in ("all", "ros", "test"):
        for name, specifiers in select_requirements(requirements, python_version, extra, machine=machine).items():
            assert name == "ctx-perception" or specifiers.contains(next(iter(pins[name])).version), name


def test_find_python_skips_unsupported_version_and_prints_install_command(tmp_path):
    for program in ("cat", "dirname"):
        (tmp_path / program).symlink_to(shutil.which(program))

    def add_interpreter(name, minor_version):
        preamble = f"import sys, ensurepip; sys.version_info = (3, {minor_version}, 0); sys.executable = '{name}'"
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {sys.executable} -S -c "{preamble}; $2"\n')
        (tmp_path / name).chmod(0o755)

    def find_python():
        command = ["/bin/sh", REPOSITORY_ROOT / "tools/find_python.sh"]
        return subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=False)

    add_interpreter("python3", 15)
    process = find_python()
    assert (process.returncode, process.stdout) == (1, "")
    assert "apt install python3.14-venv" in process.stderr
    add_interpreter("python3.12", 12)
    assert find_python().stdout == "python3.12\n"
    add_interpreter("python3.14", 14)
    assert find_python().stdout == "python3.14\n"
