"""Entry points of the node executables: start a node, spin it on one thread, and stop cleanly on SIGINT or SIGTERM."""

from __future__ import annotations

import logging
import os
import pkgutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from ctx_perception.common import allocator
from ctx_perception.errors import PerceptionError
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime import environment

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _StopSignalHandler:
    """Interrupts startup, which may include a long download. After startup, a signal only sets `is_stop_requested`."""

    def __init__(self) -> None:
        self.is_stop_requested, self.should_interrupt = False, True
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        # Ctrl-C arrives twice, from the terminal and from the launcher. The second must not interrupt the cleanup.
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        self.is_stop_requested = True
        if self.should_interrupt:
            raise KeyboardInterrupt


def run_scene_node() -> int:
    """Run scene_node until it stops, and return its exit code."""
    return _run_node("scene_node", "ctx_perception.ros.nodes.scene_node:SceneNode")


def run_grounding_node() -> int:
    """Run grounding_node until it stops, and return its exit code."""
    return _run_node("grounding_node", "ctx_perception.ros.nodes.grounding_node:GroundingNode")


def run_speech_node() -> int:
    """Run speech_node until it stops, and return its exit code."""
    return _run_node("speech_node", "ctx_perception.ros.nodes.speech_node:SpeechNode")


def _run_node(node_name: str, implementation_path: str) -> int:
    signal_handler = _StopSignalHandler()
    # Reserve the cores for model inference. This must be set before NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    allocator.configure_allocator()
    if not environment.has_ros():
        sys.exit(f"{node_name} needs ROS 2: source your workspace, or install ctx_perception with its `ros` extra.")
    try:
        return _spin_node(node_name, implementation_path, signal_handler)
    except BaseException:
        # A KeyboardInterrupt inside a C extension can surface as any exception type.
        if not signal_handler.is_stop_requested:
            raise
    return 0


def _spin_node(node_name: str, implementation_path: str, signal_handler: _StopSignalHandler) -> int:
    import cv2
    import rclpy
    from rclpy.exceptions import InvalidHandle
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from ctx_perception.ros.runtime.lifecycle_node import ManagedNode, terminate_on_timeout
    from ctx_perception.ros.runtime.log_handler import RosLogHandler

    cv2.setNumThreads(1)
    with ExitStack() as cleanup:
        try:
            network_scope = environment.configure_environment()
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except (RuntimeError, PerceptionError) as error:
            sys.exit(f"{node_name} cannot start: {error}")
        cleanup.callback(rclpy.try_shutdown)
        try:
            node = ManagedNode(node_name, pkgutil.resolve_name(implementation_path))
        except PerceptionError as error:
            sys.exit(f"{node_name} cannot start: {error}")
        cleanup.callback(node.destroy_node)
        cleanup.callback(node.deactivate_and_unload)
        logger = logging.getLogger("ctx_perception")
        logger.handlers, logger.propagate = [RosLogHandler(node)], False
        logger.setLevel(logging.INFO)
        logger.info("%s", network_scope.description)
        if node.get_parameter_value("autostart") and not node.configure_and_activate():
            return 0 if signal_handler.is_stop_requested else 1
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        signal_handler.should_interrupt = False

        def spin_while(condition: Callable[[], bool]) -> None:
            while rclpy.ok() and not signal_handler.is_stop_requested and condition():
                try:
                    executor.spin_once(ROS_CONFIG.spin_timeout_s)
                except InvalidHandle:
                    pass  # A callback destroyed another entity that was ready in the same wait set.
                except Exception as error:  # rclpy may never schedule that callback group again.
                    node.watchdog.request_restart(node.watchdog.record_failure("process a message", error))

        spin_while(lambda: not node.watchdog.fatal_error)
        if not node.watchdog.fatal_error:
            return 0
        deadline = time.monotonic() + ROS_CONFIG.shutdown_grace_period_s
        spin_while(lambda: time.monotonic() < deadline)
        with terminate_on_timeout(ROS_CONFIG.shutdown_timeout_s):
            cleanup.close()
    return environment.RESTART_EXIT_CODE
