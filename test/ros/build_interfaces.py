"""Builds the standard message packages that the installed ROS lacks, only for the tests and their child processes."""

import ctypes
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from filelock import FileLock
from helpers import REPOSITORY_ROOT

SOURCE_DIRECTORY = Path(__file__).with_name("interfaces")
INSTALL_DIRECTORY = REPOSITORY_ROOT / "build" / f"build_interfaces-{zlib.crc32(sys.prefix.encode())}"
LIBRARIES = ("generator_c", "typesupport_c", "generator_py", "typesupport_fastrtps_c", "typesupport_introspection_c")


def ensure_interfaces():
    """Make each missing package importable, and rebuild it first if its definitions have changed."""
    INSTALL_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with FileLock(INSTALL_DIRECTORY / "lock"):  # Each pytest worker calls this.
        _build_and_load_packages()


def _build_and_load_packages():
    for source in sorted(SOURCE_DIRECTORY.glob("*_msgs")):
        if importlib.util.find_spec(source.name) is None:
            prefix = INSTALL_DIRECTORY / source.name
            stamp_file = prefix / "built"
            if not stamp_file.exists() or any(
                path.stat().st_mtime > stamp_file.stat().st_mtime for path in source.rglob("*.msg")
            ):
                _build_package(source, prefix)
                stamp_file.touch()
            _load_package(source.name, prefix)


def _build_package(source, prefix):
    ros_prefix = os.environ.get("AMENT_PREFIX_PATH", sys.prefix)
    environment = os.environ | {"AMENT_PREFIX_PATH": ros_prefix, "CMAKE_PREFIX_PATH": ros_prefix}
    environment["PATH"] = f"{sys.prefix}/bin{os.pathsep}{environment['PATH']}"
    options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
    options += [f"-DPACKAGE={source.name}", f"-DWHEEL_FIXES={REPOSITORY_ROOT}/cmake/ros_wheels.cmake"]
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(source, directory, dirs_exist_ok=True)
        shutil.copy(SOURCE_DIRECTORY / "CMakeLists.txt", directory)
        manifest = (REPOSITORY_ROOT / "package.xml").read_text().replace("<name>ctx_perception", f"<name>{source.name}")
        manifest_lines = (line for line in manifest.splitlines() if "exec_dep" not in line)
        Path(directory, "package.xml").write_text("\n".join(manifest_lines))
        for arguments in (["-S.", "-Bbuild", "-GNinja", *options], ["--build", "build", "--target", "install"]):
            subprocess.run(["cmake", *arguments], cwd=directory, env=environment, check=True)


def _load_package(name, prefix):
    site_packages = str(next(prefix.glob("**/*-packages")))
    sys.path.append(site_packages)
    for variable, directory in (("PYTHONPATH", site_packages), ("LD_LIBRARY_PATH", str(prefix / "lib"))):
        os.environ[variable] = os.pathsep.join(filter(None, [os.environ.get(variable), directory]))
    for library in LIBRARIES:  # This process has already read LD_LIBRARY_PATH.
        ctypes.CDLL(str(prefix / "lib" / f"lib{name}__rosidl_{library}.so"))
