"""Entry point. A command's module is imported only when the command runs, which keeps --help fast."""

from __future__ import annotations

import logging
import pkgutil
import sys
from collections.abc import Sequence

from ctx_perception.cli.parser import parse_arguments
from ctx_perception.errors import PerceptionError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`) and return its exit code."""
    arguments = parse_arguments(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ctx_perception").setLevel(logging.INFO)
    try:
        return pkgutil.resolve_name(f"ctx_perception.cli.commands.{arguments.run}")(arguments)
    except (PerceptionError, OSError) as error:
        print(f"ctx-perception: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
