"""The `demo` command: teaches words on one sample image and queries them on others."""

from __future__ import annotations

import logging
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple, Protocol

from ctx_perception.application import serialization
from ctx_perception.cli import formatting
from ctx_perception.cli.commands import models
from ctx_perception.common import defaults, images
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.errors import ModelUnavailableError, PerceptionError
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Reply, Status
from ctx_perception.ros.runtime import environment
from ctx_perception.sample_images import load_sample_image
from ctx_perception.scene import Box, Image
from ctx_perception.visualization.overlay import render_captioned_overlay

logger = logging.getLogger(__name__)

NAMESPACE = "ctx_perception_demo"
IMAGE_NAMES = ("garage_left", "garage_right", "coffee")
"""The sample image for each section of `DEMO_SCRIPT`."""


class DemoStep(NamedTuple):
    """A sentence, the expected status of its reply, and an optional box for "this"."""

    sentence: str
    expected_status: Status
    box: Box | None = None


DEMO_SCRIPT = {
    "the garage, from the left camera": [
        DemoStep("what do you see", Status.TOLD),
        DemoStep("find the zorp", Status.UNKNOWN_WORD),
        DemoStep("this is an engine", Status.LEARNED, (338, 262, 480, 385)),
        DemoStep("this is a wheel", Status.LEARNED, (505, 268, 692, 452)),
        DemoStep("this is another wheel", Status.LEARNED, (120, 238, 310, 410)),
        DemoStep("this is crimson", Status.LEARNED, (345, 170, 470, 228)),
        DemoStep("this is ahead of the engine", Status.LEARNED, (505, 268, 692, 452)),
    ],
    "the garage, from the right camera": [
        DemoStep("find the engine", Status.FOUND),
        DemoStep("why is this an engine?", Status.TOLD),
        DemoStep("find the wheel", Status.AMBIGUOUS),
        DemoStep("the left one", Status.FOUND),
        DemoStep("find the wheel ahead of the engine", Status.FOUND),
        DemoStep("show me crimson", Status.TOLD),
        DemoStep("show right of the engine", Status.TOLD),
        DemoStep("is the engine crimson?", Status.NO),
    ],
    "a cup of coffee": [
        DemoStep("find the engine", Status.NOT_FOUND),
    ],
}


class PerceptionClient(Protocol):
    """The interface that `Perceiver` and the ROS `DemoClient` share."""

    def observe(self, image: Image) -> object: ...

    def hear(self, sentence: str, box: Sequence[float] | None = None) -> Reply: ...


def run_demo(arguments: Namespace) -> int:
    """Run `DEMO_SCRIPT`, through the ROS nodes if ROS is available, and write an overlay image for each step.

    Raises:
        PerceptionError: A reply had an unexpected status.
    """
    arguments.out.mkdir(parents=True, exist_ok=True)
    detector, preset = _select_available_models(arguments.detector, arguments.preset, arguments.device)
    uses_ros = environment.has_ros() and not arguments.no_ros
    logger.info("Using %s through %s.", detector, "the ROS nodes over DDS" if uses_ros else "the Python interface")
    results: list[dict[str, object]] = []
    failures = []
    with ExitStack() as exit_stack:
        temporary_directory = Path(exit_stack.enter_context(tempfile.TemporaryDirectory()))
        client: PerceptionClient
        if uses_ros:
            client = _start_nodes(
                exit_stack, temporary_directory, detector=detector, device=arguments.device, preset=preset
            )
        else:
            client = exit_stack.enter_context(
                Perceiver(temporary_directory / "memory.db", detector, arguments.device, preset=preset)
            )
        for (title, steps), image_name in zip(DEMO_SCRIPT.items(), IMAGE_NAMES, strict=True):
            logger.info("\nImage: %s.", title)
            client.observe(load_sample_image(image_name))
            for sentence, expected_status, box in steps:
                reply = client.hear(sentence, box)
                image_path = arguments.out / f"{len(results) + 1:02}_{normalize_text(sentence).replace(' ', '_')}.png"
                if reply.scene:
                    images.write_image(image_path, render_captioned_overlay(reply.scene, reply))
                results.append(serialization.serialize_reply(reply) | {"picture": str(image_path)})
                if reply.status is not expected_status:
                    failures.append(f'"{sentence}" returned {reply.status}, expected {expected_status}')
                if not arguments.json:
                    print(formatting.format_reply(reply), flush=True)
    if arguments.json:
        formatting.print_json({"detector": detector, "preset": preset, "ros": uses_ros, "steps": results})
    logger.info("\nThe overlay images are in %s.", arguments.out)
    if failures:
        raise PerceptionError("the demo failed: " + "; ".join(failures))
    return 0


def _select_available_models(detector: str | None, preset: str | None, device: str) -> tuple[str, str]:
    """Return the detector and preset to use. None selects the default, or its fallback if that is unavailable."""
    selected_detector, selected_preset = detector or defaults.DEFAULT_DETECTOR, preset or defaults.DEFAULT_PRESET
    try:
        models.prepare_models(selected_detector, device, selected_preset)
    except ModelUnavailableError as error:
        if not detector and selected_detector in str(error):
            logger.warning(
                "%s\nTHE DEMO FALLS BACK TO %s, which is slower.", error, defaults.PERMISSIVE_LICENSE_DETECTOR
            )
            return _select_available_models(defaults.PERMISSIVE_LICENSE_DETECTOR, preset, device)
        if not preset and defaults.VISION_LANGUAGE_MODEL in str(error):
            logger.warning("%s\nTHE DEMO FALLS BACK TO THE LIGHT PRESET, which has no text encoder.", error)
            return _select_available_models(detector, defaults.LIGHT_PRESET, device)
        raise
    return selected_detector, selected_preset


def _start_nodes(exit_stack: ExitStack, temporary_directory: Path, **scene_parameters: str) -> PerceptionClient:
    from ctx_perception.ros.tools.demo_client import DemoClient
    from ctx_perception.ros.tools.node_process import NodeProcess

    environment.use_isolated_domain()
    scene_node = NodeProcess("scene_node", NAMESPACE, temporary_directory / "scene.log", None, **scene_parameters)
    exit_stack.callback(scene_node.stop_process)
    grounding_node = NodeProcess(
        "grounding_node", NAMESPACE, temporary_directory / "grounding.log", memory=temporary_directory / "memory.db"
    )
    exit_stack.callback(grounding_node.stop_process)
    return exit_stack.enter_context(closing(DemoClient(NAMESPACE, [scene_node, grounding_node])))
