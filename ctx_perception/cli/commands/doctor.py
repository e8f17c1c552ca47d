"""The `doctor` command: checks the installation and hardware, and reports a fix for each problem."""

from __future__ import annotations

import os
import shutil
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ctx_perception.cli import formatting
from ctx_perception.common import defaults
from ctx_perception.common.extras import require_extra
from ctx_perception.detection.factory import resolve_detector_path
from ctx_perception.errors import MissingExtraError, ModelUnavailableError, PerceptionError
from ctx_perception.inference import devices, model_cache
from ctx_perception.ros.runtime import environment, network
from ctx_perception.scene import Array

OK, WARNING, FAILED = "ok", "warning", "failed"
CheckResult = tuple[str, str]
"""A status and a message. `WARNING` marks a problem in an optional component."""
MICROPHONE_TEST_DURATION_S = 1.0
SILENCE_THRESHOLD = 1e-4
SHARED_MEMORY_PATH, MIN_SHARED_MEMORY_BYTES = Path("/dev/shm"), 256 * 2**20
MIN_SEGMENT_BYTES = 8 * 2**20


def run_checks(arguments: Namespace) -> int:
    """Run and print all checks. Returns exit code 1 if any has failed."""
    checks: dict[str, Callable[[Namespace], CheckResult]] = {
        "device": _check_device,
        "models": _check_models,
        "speech model": _check_speech_model,
        "microphone": _check_microphone,
        "network": _check_network,
        "DDS profile": _check_dds_profile,
        "camera topic": _check_camera,
    }
    results = []
    for name, check in checks.items():
        try:
            status, message = check(arguments)
        except PerceptionError as error:
            status, message = FAILED, str(error)
        results.append({"check": name, "status": status, "text": message})
        if not arguments.json:
            print(f"{status:8}{name}: {message}", flush=True)
    if arguments.json:
        formatting.print_json(results)
    return int(any(result["status"] == FAILED for result in results))


def _check_device(arguments: Namespace) -> CheckResult:
    expects_gpu = arguments.device == "auto" and devices.has_gpu_driver()
    device = devices.select_device("cuda" if expects_gpu else arguments.device)
    return OK, "the CPU, in OpenVINO" if device == "cpu" else f"{device}, in half precision"


def _check_models(arguments: Namespace) -> CheckResult:
    encoders = defaults.PRESETS[arguments.preset]
    missing_models = _list_if_missing(arguments.detector, lambda name: resolve_detector_path(name, download=False))
    for encoder in encoders:
        missing_models += _list_if_missing(
            encoder, lambda name: model_cache.resolve_hub_model(name, (), download=False)
        )
    if missing_models:
        remedy = f"ctx-perception models download --detector {arguments.detector} --preset {arguments.preset}"
        return FAILED, f"{', '.join(missing_models)} not on this computer. While online, run `{remedy}`."
    return OK, f"{', '.join([arguments.detector, *encoders])} are on this computer"


def _check_speech_model(_: Namespace) -> CheckResult:
    try:
        require_extra("speech")
    except MissingExtraError as error:
        return WARNING, str(error)
    if _list_if_missing(
        defaults.DEFAULT_WHISPER_MODEL, lambda name: model_cache.resolve_hub_model(name, (), download=False)
    ):
        return WARNING, "Whisper is not on this computer. For speech, run `ctx-perception models download --speech`."
    return OK, f"{defaults.DEFAULT_WHISPER_MODEL} is on this computer"


def _list_if_missing(name: str, resolve_path: Callable[[str], Path]) -> list[str]:
    try:
        resolve_path(name)
    except ModelUnavailableError:
        return [name]
    return []


def _check_microphone(arguments: Namespace) -> CheckResult:
    sample_blocks: list[Array] = [np.zeros(1)]
    error_status = FAILED if arguments.microphone else WARNING
    try:
        from ctx_perception.speech.microphone import Microphone

        with closing(Microphone(arguments.microphone, sample_blocks.append)) as microphone:
            time.sleep(MICROPHONE_TEST_DURATION_S)
    except MissingExtraError as error:
        return error_status, str(error)
    except PerceptionError as error:
        return error_status, f"{error}. Plug one in, or choose one with --microphone. Typed sentences need none."
    if (peak := np.abs(np.concatenate(sample_blocks)).max()) < SILENCE_THRESHOLD:
        return error_status, f"{microphone.name} gives only silence. Unmute it in alsamixer or the sound settings."
    return OK, f"{microphone.name}, peaking at {20 * np.log10(peak):.0f} dB"


def _check_network(_: Namespace) -> CheckResult:
    if not environment.has_ros():
        return WARNING, "not checked, since there is no ROS 2"
    return OK, environment.get_network_scope().description


def _check_dds_profile(_: Namespace) -> CheckResult:
    if not environment.has_ros():
        return WARNING, "not checked, since there is no ROS 2"
    if "fastrtps" not in (middleware := os.environ.get("RMW_IMPLEMENTATION", "fastrtps")):
        return OK, f"{middleware} needs no profile of ours"
    if (
        SHARED_MEMORY_PATH.is_dir()
        and (free_bytes := shutil.disk_usage(SHARED_MEMORY_PATH).free) < MIN_SHARED_MEMORY_BYTES
    ):
        free_mib = free_bytes >> 20
        return FAILED, f"{SHARED_MEMORY_PATH} has only {free_mib} MiB free. Start a container with --shm-size=512m."
    recommended_profile_path = environment.get_profile_directory() / (
        network.LOCAL_PROFILE if environment.get_network_scope().is_local else network.NETWORK_PROFILE
    )
    remedy = f"In the camera driver's shell, run `export {network.get_profile_variable()}={recommended_profile_path}`."
    profile_path = next(filter(None, map(os.environ.get, network.PROFILE_VARIABLES)), None)
    if profile_path is None:
        message = "none is set here. Our nodes load theirs, but a driver without it may lose frames."
        return WARNING, f"{message} {remedy}"
    try:
        elements = ElementTree.parse(profile_path).iterfind(".//{*}segment_size")
        segment_sizes = [int(element.text or "") for element in elements]
    except (OSError, ElementTree.ParseError, ValueError) as error:
        return FAILED, f"{profile_path} cannot be read: {error}. {remedy}"
    if max(segment_sizes, default=0) < MIN_SEGMENT_BYTES:
        return WARNING, f"{profile_path} has no shared-memory segment that holds a frame. {remedy}"
    return OK, profile_path


def _check_camera(arguments: Namespace) -> CheckResult:
    if not environment.has_ros():
        message = (
            "there is no ROS 2 in this shell. Source your workspace, or use `ctx-perception run`, which needs none."
        )
        return FAILED if arguments.image else WARNING, message
    from ctx_perception.ros.tools.camera_probe import probe_camera

    return OK, probe_camera(arguments.image, arguments.depth, arguments.camera_info)
