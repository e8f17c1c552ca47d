"""A lifecycle node that provides parameters, diagnostics and a watchdog to a node implementation."""

from __future__ import annotations

import logging
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, Protocol

import rclpy.parameter
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_msgs.msg import Header

from ctx_perception.common.allocator import release_memory
from ctx_perception.errors import InputError, PerceptionError
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime import parameter_validation
from ctx_perception.ros.runtime.diagnostics import HealthReport
from ctx_perception.ros.runtime.environment import RESTART_EXIT_CODE
from ctx_perception.ros.runtime.parameters import ParameterSpec
from ctx_perception.ros.runtime.qos import create_steady_clock
from ctx_perception.ros.runtime.watchdog import Watchdog

logger = logging.getLogger(__name__)

_DESTROY_METHOD_BY_ENTITY_TYPE = {
    "timers": "destroy_timer",
    "subscriptions": "destroy_subscription",
    "services": "destroy_service",
    "clients": "destroy_client",
    "publishers": "destroy_publisher",
    "guards": "destroy_guard_condition",
}


class NodeImplementation(Protocol):
    """The behavior of an active node. The ROS entities that it creates are destroyed on deactivation."""

    PARAMETERS: ClassVar[Mapping[str, ParameterSpec]]
    worker_thread: threading.Thread

    @staticmethod
    def load_resources(node: ManagedNode, cleanup: ExitStack) -> Any:
        """Return the models or files that a configured node holds, and register their release with `cleanup`."""

    def __init__(self, node: ManagedNode, resources: Any) -> None: ...

    def get_health(self) -> HealthReport:
        """Return the state to publish on /diagnostics."""

    def close(self) -> None:
        """Stop the implementation's threads."""


@contextmanager
def terminate_on_timeout(timeout_s: float) -> Iterator[None]:
    """Exit with RESTART_EXIT_CODE if the block exceeds `timeout_s`. Only process exit can stop a hung thread."""
    timer = threading.Timer(timeout_s, os._exit, [RESTART_EXIT_CODE])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class ManagedNode(LifecycleNode):
    """Runs a `NodeImplementation` through the ROS 2 lifecycle.

    Attributes:
        transition_error: Why the last transition failed. Empty if it succeeded.

    Raises:
        InputError: A parameter has an unknown name or an invalid value.
    """

    def __init__(self, name: str, implementation_type: type[NodeImplementation]) -> None:
        super().__init__(name)
        self.transition_error, self.watchdog = "", Watchdog()
        self._implementation_type = implementation_type
        self._implementation: NodeImplementation | None = None
        self._resources: Any = None
        self._resource_cleanup = ExitStack()
        for parameter_name, spec in implementation_type.PARAMETERS.items():
            constraint_description = spec.constraint[1] if spec.constraint else ""
            # The spec checks types in place of rclpy, so that the integer 10 is valid for a float parameter.
            descriptor = ParameterDescriptor(
                description=spec.description, additional_constraints=constraint_description, dynamic_typing=True
            )
            value = self.declare_parameter(parameter_name, spec.default, descriptor).value
            if error_message := spec.get_validation_error(value):
                raise InputError(f"the parameter {parameter_name} {error_message}")
        parameter_validation.validate_parameter_names(
            self.get_name(), self.get_parameters_by_prefix(""), self._parameter_overrides, sys.argv
        )
        self.add_on_set_parameters_callback(self._validate_parameter_changes)
        self._diagnostics_publisher = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(ROS_CONFIG.diagnostics_period_s, self._publish_diagnostics, clock=create_steady_clock())
        self._permanent_entities = {
            entity_type: list(getattr(self, entity_type)) for entity_type in _DESTROY_METHOD_BY_ENTITY_TYPE
        }

    def get_parameter_value(self, name: str) -> Any:
        """Return the current value of a declared parameter."""
        return self.get_parameter(name).value

    def configure_and_activate(self) -> bool:
        """Trigger both transitions, and return whether they succeeded."""
        success = TransitionCallbackReturn.SUCCESS
        return self.trigger_configure() == success and self.trigger_activate() == success

    def deactivate_and_unload(self) -> None:
        """Stop the implementation and release its resources, in any lifecycle state."""
        self._stop_implementation()
        self._release_resources()

    def on_configure(self, _: object) -> TransitionCallbackReturn:
        """Load the implementation's resources."""

        def load_resources() -> None:
            self._resources = self._implementation_type.load_resources(self, self._resource_cleanup)

        return self._run_transition(load_resources, self._release_resources)

    def on_activate(self, _: object) -> TransitionCallbackReturn:
        """Create the implementation, with a new watchdog."""

        def start_implementation() -> None:
            self.watchdog = Watchdog()
            self._implementation = self._implementation_type(self, self._resources)

        return self._run_transition(start_implementation, self._stop_implementation)

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        """Stop the implementation, and keep its resources loaded."""
        self._stop_implementation()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _: object) -> TransitionCallbackReturn:
        """Release the resources, and return free memory to the operating system."""
        self.deactivate_and_unload()
        release_memory()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def _run_transition(self, action: Callable[[], None], rollback: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            action()
        except Exception as error:
            self.transition_error = str(error) or repr(error)
            logger.error("%s", self.transition_error, exc_info=not isinstance(error, PerceptionError))
            rollback()
            return TransitionCallbackReturn.FAILURE
        self.transition_error = ""
        return TransitionCallbackReturn.SUCCESS

    def _stop_implementation(self) -> None:
        implementation, self._implementation = self._implementation, None
        if implementation:
            with terminate_on_timeout(ROS_CONFIG.close_timeout_s):
                implementation.close()
        for entity_type, method_name in _DESTROY_METHOD_BY_ENTITY_TYPE.items():
            for entity in list(getattr(self, entity_type)):
                if entity not in self._permanent_entities[entity_type] and getattr(entity, "topic", "") != "/clock":
                    getattr(self, method_name)(entity)

    def _release_resources(self) -> None:
        self._resources = None
        with terminate_on_timeout(ROS_CONFIG.close_timeout_s):
            self._resource_cleanup.close()

    def _validate_parameter_changes(self, changes: list[rclpy.parameter.Parameter]) -> SetParametersResult:
        for change in changes:
            if spec := self._implementation_type.PARAMETERS.get(change.name):
                error_message = spec.get_validation_error(change.value)
                if not (
                    error_message
                    or spec.is_dynamic
                    or self._resources is None
                    or change.value == self.get_parameter_value(change.name)
                ):
                    error_message = "is read when the node is configured: deactivate it and clean it up first"
                if error_message:
                    return SetParametersResult(successful=False, reason=f"{change.name} {error_message}")
        return SetParametersResult(successful=True)

    def _publish_diagnostics(self) -> None:
        if self._implementation:
            if not self._implementation.worker_thread.is_alive():
                self.watchdog.request_restart(f"the {self._implementation.worker_thread.name} thread has died")
            health = self.watchdog.poll_health() | self._implementation.get_health()
        else:
            health = HealthReport(
                errors=[self.transition_error], warnings=["unconfigured" if self._resources is None else "inactive"]
            )
        status = health.to_message(f"{self.get_namespace()}/{self.get_name()}".lstrip("/"), socket.gethostname())
        self._diagnostics_publisher.publish(
            DiagnosticArray(header=Header(stamp=self.get_clock().now().to_msg()), status=[status])
        )
