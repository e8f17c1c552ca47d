"""Declares each node's parameters, with their defaults, descriptions and constraints."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctx_perception.common import defaults
from ctx_perception.common.text_normalization import normalize_text

Constraint = tuple[Callable[[Any], object], str]
"""A predicate, and a description of the valid values that completes "must be ..."."""
_TYPE_DESCRIPTIONS = {
    str: "a quoted string",
    bool: "true or false",
    int: "an integer",
    float: "a number",
    list: "a list of strings",
}


@dataclass(frozen=True)
class ParameterSpec:
    """The declaration of a ROS parameter, whose type is that of `default`.

    Attributes:
        is_dynamic: Whether the value may change at any time. Otherwise it is fixed from configuration until cleanup.
    """

    default: str | bool | int | float | list[str]
    description: str
    constraint: Constraint | None = None
    is_dynamic: bool = False

    def get_validation_error(self, value: Any) -> str | None:
        """Return why `value` is invalid, as a phrase that follows the parameter's name. None if it is valid."""
        valid_types = (int, float) if type(self.default) is float else (type(self.default),)
        if type(value) not in valid_types or (type(value) is list and not all(type(item) is str for item in value)):
            return f"must be {_TYPE_DESCRIPTIONS[type(self.default)]}, not {value!r}"
        if self.constraint and not self.constraint[0](value):
            return f"must be {self.constraint[1]}, not {value!r}"
        return None


def _require_choice(*choices: str) -> Constraint:
    return choices.__contains__, " or ".join(choices)


def _require_range(minimum: float, maximum: float = math.inf) -> Constraint:
    description = f"{minimum:g} or more" if maximum == math.inf else f"{minimum:g} to {maximum:g}"
    return (lambda value: minimum <= value <= maximum), description


def _is_namespace_list(names: list[str]) -> bool:
    are_valid = all(re.fullmatch(r"(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", name, re.ASCII) for name in names)
    return are_valid and 0 < len(names) == len(set(names))


_AUTOSTART = {"autostart": ParameterSpec(True, "Whether the node configures and activates itself")}

SCENE_NODE = _AUTOSTART | {
    "detector": ParameterSpec(
        defaults.DEFAULT_DETECTOR, "A YOLO checkpoint or a Hugging Face model", (bool, "a non-empty string")
    ),
    "device": ParameterSpec(
        defaults.DEFAULT_DEVICE,
        "The inference device",
        (re.compile(r"auto|cpu|cuda(:\d+)?").fullmatch, "auto, cpu, cuda or cuda:N"),
    ),
    "confidence": ParameterSpec(
        0.0, "The detector's score threshold; 0.0 selects the model's default", _require_range(0, 0.99)
    ),
    "preset": ParameterSpec(defaults.DEFAULT_PRESET, "The set of encoders", _require_choice(*defaults.PRESETS)),
    "head": ParameterSpec("", "A head from `ctx-perception train --recipe live`; empty selects the bundled one"),
    "external_detector": ParameterSpec(False, "Whether known objects come from the external_detections topic"),
    "class_names": ParameterSpec([""], "Labels for an external detector's numeric class IDs; empty selects COCO's 80"),
    "prefer_compressed": ParameterSpec(
        False, "Whether to subscribe to compressed images even if raw ones are published", is_dynamic=True
    ),
    "check_frames": ParameterSpec(
        True, "Whether depth and camera_info must have the image's frame_id", is_dynamic=True
    ),
    "max_rate": ParameterSpec(
        0.0,
        "The maximum scene rate in Hz",
        (lambda rate_hz: rate_hz == 0 or rate_hz >= 1, "1 or more, or 0 for no limit"),
        is_dynamic=True,
    ),
}

GROUNDING_NODE = _AUTOSTART | {
    "memory": ParameterSpec("", "The SQLite file that stores the lessons; empty selects the user's data directory"),
    "starter": ParameterSpec(True, "Whether to load the bundled starter vocabulary"),
    "grounding": ParameterSpec(
        defaults.DEFAULT_GROUNDING, "The method of learning words", _require_choice(*defaults.GROUNDING_METHODS)
    ),
    "cameras": ParameterSpec(
        [""],
        "The namespaces of the scene nodes; empty selects this node's namespace",
        (_is_namespace_list, "distinct namespaces"),
    ),
    "target_frame": ParameterSpec(
        "",
        "The frame of target_pose; empty selects the camera frame",
        (re.compile(r"([^/\s]\S*)?").fullmatch, "a frame ID with no leading slash"),
        is_dynamic=True,
    ),
    "click_lifetime": ParameterSpec(
        defaults.DEFAULT_CLICK_LIFETIME_S,
        'The time in seconds for which a click selects the referent of "this"',
        _require_range(0.1),
        is_dynamic=True,
    ),
    "log_sentences": ParameterSpec(False, "Whether sentences and replies are written to the ROS log", is_dynamic=True),
}

SPEECH_NODE = _AUTOSTART | {
    "microphone": ParameterSpec(
        "", "An input device's index or a substring of its name; empty selects the default, none the audio topic"
    ),
    "sample_rate": ParameterSpec(
        16000,
        "The audio topic's sample rate in Hz, unless its messages specify one",
        _require_range(4000, 384000),
        is_dynamic=True,
    ),
    "channels": ParameterSpec(
        1, "The audio topic's channel count, unless its messages specify one", _require_range(1, 64), is_dynamic=True
    ),
    "wake_word": ParameterSpec(
        defaults.DEFAULT_WAKE_WORD,
        "The word that must begin a sentence; empty accepts all speech",
        (lambda word: not word or normalize_text(word), "a word, or empty"),
        is_dynamic=True,
    ),
    "model": ParameterSpec(
        defaults.DEFAULT_WHISPER_MODEL,
        "A Whisper model on Hugging Face, or its local directory",
        (bool, "a non-empty string"),
    ),
    "device": ParameterSpec("cpu", "The inference device for Whisper", _require_choice("cpu", "cuda")),
    "speak": ParameterSpec(False, "Whether to synthesize and play the say topic"),
    "speaker": ParameterSpec("", "An output device's index or a substring of its name; empty selects the default"),
    "voice": ParameterSpec(defaults.DEFAULT_VOICE, "A Piper voice's name, or its .onnx file"),
}
