"""Validation and conversion of the parsed arguments that several commands share."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from ctx_perception.errors import InputError


def check_memory_exists(arguments: Namespace) -> None:
    """Raise InputError if `--memory` names a missing file, which a read-only command would treat as empty."""
    if arguments.memory and not arguments.memory.expanduser().exists():
        raise InputError(f"there is no memory file at {arguments.memory}")


def get_perceiver_kwargs(arguments: Namespace) -> dict[str, Any]:
    """Return the options that `Perceiver` takes as keyword arguments."""
    return {name: vars(arguments)[name] for name in ("memory", "detector", "device", "preset", "starter", "grounding")}
