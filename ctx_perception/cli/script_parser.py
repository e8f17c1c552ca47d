"""Parses scripts for `ctx-perception run`. Each line has a time, a sentence and an optional box."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ctx_perception.errors import InputError

EXAMPLE_COMMAND = "this is a whisk [120, 80, 210, 190]"
_NUMBER_PATTERN = r"-?\d*\.?\d+"
_LINE_PATTERN = re.compile(r"((?:\d+:){0,2}\d*[.,]?\d+) ?s?[\s:,;]+(\S.*)")
_BOX_PATTERN = re.compile(rf"[\[(]\s*({_NUMBER_PATTERN})" + rf"[\s,;]+({_NUMBER_PATTERN})" * 3 + r"\s*[\])]\W*$")
_COMMENT_PATTERN = re.compile(r"^\s*#.*|\s#\s.*")


class TimedCommand(NamedTuple):
    """A sentence to execute `time_s` after the first frame, with an optional box (x1, y1, x2, y2) in pixels."""

    time_s: float
    sentence: str
    box: list[float] | None = None


def read_script(path: Path) -> list[TimedCommand]:
    """Return the script's commands, sorted by time. A comment begins with #.

    Raises:
        InputError: The file is not UTF-8, or a line is malformed.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; convert it to UTF-8") from None
    commands = []
    for line_number, line in enumerate(lines, 1):
        if line := _COMMENT_PATTERN.sub("", line).strip():
            line_match = _LINE_PATTERN.fullmatch(line)
            command = line_match and parse_command(_parse_time(line_match[1]), line_match[2])
            if not command:
                raise InputError(f"line {line_number} of {path} does not match the format: 2.5 {EXAMPLE_COMMAND}")
            commands.append(command)
    return sorted(commands, key=lambda command: command.time_s)


def parse_command(time_s: float, text: str) -> TimedCommand | None:
    """Split `text` into a sentence and an optional trailing box.

    Returns None if the box is malformed, since its numbers would otherwise be learned as part of a name.
    """
    box_match = _BOX_PATTERN.search(text)
    command = (
        TimedCommand(time_s, text[: box_match.start()].rstrip(), list(map(float, box_match.groups())))
        if box_match
        else TimedCommand(time_s, text)
    )
    return None if "[" in command.sentence else command


def _parse_time(text: str) -> float:
    """Convert "[[hours:]minutes:]seconds", with a decimal point or comma, to seconds."""
    return sum(float(part) * 60**exponent for exponent, part in enumerate(reversed(text.replace(",", ".").split(":"))))
