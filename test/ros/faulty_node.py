"""Runs the node named by $NODE, with fault injection.

To inject a fault, write a mode (once, always, hang or die) to the file $FAULT_DIRECTORY/COMPONENT.
"""

import os
import sys
import threading
from pathlib import Path

from ctx_perception.detection.detr import DetrDetector
from ctx_perception.detection.yolo import YoloDetector
from ctx_perception.dialogue.dialogue_manager import DialogueManager
from ctx_perception.inference.feature_extractor import PretrainedFeatureExtractor
from ctx_perception.pipeline.search_job import SearchJob
from ctx_perception.ros import main
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.speech.whisper import Whisper


def set_config_values(**values):
    """Change the frozen ROS_CONFIG in place, since the node's modules already hold references to it."""
    for name, value in values.items():
        assert hasattr(ROS_CONFIG, name), f"RosConfig has no field {name}"
        object.__setattr__(ROS_CONFIG, name, value)


def install_fault_hook(owner_type, method_name, component, thread_name=""):
    """Wrap a method so that it fails on request, on threads whose name contains `thread_name`."""
    original_method, mode_file = getattr(owner_type, method_name), Path(os.environ["FAULT_DIRECTORY"], component)

    def call_with_fault(*arguments):
        mode = mode_file.read_text() if mode_file.exists() and thread_name in threading.current_thread().name else ""
        if mode == "once":
            mode_file.unlink()
        if mode in ("once", "always"):
            set_config_values(persistent_failure_duration_s=1.0)
            raise RuntimeError("CUDA error: an illegal memory access\nwas encountered")
        if mode == "hang":
            set_config_values(
                stall_timeout_s=0.3, restart_timeout_s=3, background_timeout_multiplier=1, shutdown_timeout_s=0.2
            )
            threading.Event().wait()
        if mode == "die":
            raise SystemExit
        return original_method(*arguments)

    setattr(owner_type, method_name, call_with_fault)


install_fault_hook(YoloDetector, "__call__", "detector")
install_fault_hook(DetrDetector, "__call__", "detector")
install_fault_hook(PretrainedFeatureExtractor, "embed_visual", "encoder", thread_name="requests")
install_fault_hook(SearchJob, "run_search", "search", thread_name="search")
install_fault_hook(Whisper, "decode_audio", "whisper")
install_fault_hook(DialogueManager, "process_sentence", "dialogue")
sys.exit(getattr(main, f"run_{os.environ['NODE']}")())
