"""Declares the dependencies for pip, and builds the messages and executables with colcon's CMakeLists.txt."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROSIDL_ADAPTER_SPEC = importlib.util.find_spec("rosidl_adapter")
ROS_WHEEL_MARKER = "sys_platform == 'linux' and platform_machine == 'x86_64' and python_version < '3.15'"
"""The platforms for which PyPI has ROS wheels. Elsewhere pip installs the library without the messages."""


def read_requirements(*names: str) -> list[str]:
    """Return the requirements in requirements/NAME.txt, for each of `names`."""
    lines = (line for name in names for line in Path("requirements", f"{name}.txt").read_text().splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_ros_requirements(name: str) -> list[str]:
    """Return the requirements in requirements/NAME.txt, limited to the platforms that have ROS wheels."""
    return [f"{requirement}; {ROS_WHEEL_MARKER}" for requirement in read_requirements(name)]


class BuildInterfaces(build_ext):
    """Replaces the extension build step with the CMake build of the ROS interfaces."""

    def run(self) -> None:
        """Install into a staging prefix, and add its Python modules and data files to the distribution."""
        staging_prefix = Path(self.build_temp).resolve() / "prefix"
        shutil.rmtree(staging_prefix, ignore_errors=True)
        self._run_cmake(staging_prefix)

        site_packages = next(staging_prefix.glob("**/*-packages"))
        ignore_build_files = shutil.ignore_patterns("__pycache__", "*.c")
        shutil.copytree(
            site_packages / "ctx_perception",
            Path(self.build_lib, "ctx_perception"),
            dirs_exist_ok=True,
            ignore=ignore_build_files,
        )
        excluded_directories = {site_packages, staging_prefix / "include", staging_prefix / "bin"}
        files = [
            file
            for file in staging_prefix.rglob("*")
            if file.is_file() and excluded_directories.isdisjoint(file.parents)
        ]
        self.distribution.data_files[:] = [
            (str(file.parent.relative_to(staging_prefix)), [str(file)]) for file in files
        ]

    @staticmethod
    def _run_cmake(prefix: Path) -> None:
        # Under pip's build isolation, ROS is not in sys.prefix.
        ros_prefix = str(Path(ROSIDL_ADAPTER_SPEC.origin).parents[4])
        environment = {**os.environ, "AMENT_PREFIX_PATH": ros_prefix, "CMAKE_PREFIX_PATH": ros_prefix}
        options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
        options.append("-DPYTHON_ONLY=ON")
        with tempfile.TemporaryDirectory() as build_directory:
            subprocess.run(["cmake", "-S.", f"-B{build_directory}", "-GNinja", *options], env=environment, check=True)
            subprocess.run(["cmake", "--build", build_directory, "--target", "install"], env=environment, check=True)


DEPENDENCIES = {
    "setup_requires": read_ros_requirements("ros_build"),
    "install_requires": read_requirements("core"),
    "extras_require": {
        **{extra: read_requirements(extra) for extra in ("bags", "detr", "evaluation", "speech", "word2vec")},
        "tts": read_requirements("speech", "tts"),
        "all": read_requirements("bags", "detr", "evaluation", "speech", "tts"),
        "ros": read_ros_requirements("ros"),
        "test": ["ctx_perception[all]", *read_requirements("test"), *read_ros_requirements("ros_build")],
    },
}

if ROSIDL_ADAPTER_SPEC is None:
    setup(**DEPENDENCIES)
else:
    setup(
        **DEPENDENCIES,
        # Placeholders that make setuptools run build_ext and install_data; BuildInterfaces supplies the real files.
        ext_modules=[Extension("interfaces", [])],
        data_files=[("share/ctx_perception", ["package.xml"])],
        cmdclass={"build_ext": BuildInterfaces},
    )
