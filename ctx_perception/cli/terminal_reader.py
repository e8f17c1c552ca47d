"""Reads sentences from standard input into an application's command queue."""

from __future__ import annotations

import sys
import threading

from ctx_perception.application.command_queue import CommandQueue, SentenceCommand
from ctx_perception.cli import script_parser

PIPE_READ_TIMEOUT_S = 0.1
"""How long to wait for piped sentences, so that they are executed on the first frame."""


def start_terminal_reader(commands: CommandQueue) -> threading.Thread:
    """Start and return a daemon thread that submits each line to `commands`, and ends at end of input."""
    if sys.stdin.isatty():
        print("Type a sentence and press Enter. Ctrl-C ends.", file=sys.stderr)
    thread = threading.Thread(target=_read_lines, args=[commands], name="terminal", daemon=True)
    thread.start()
    thread.join(PIPE_READ_TIMEOUT_S)
    return thread


def _read_lines(commands: CommandQueue) -> None:
    # Unbuffered, since Python aborts at exit if a thread holds the lock of sys.stdin's buffer.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:
        for raw_line in stdin:
            if not (line := raw_line.decode("utf-8-sig", errors="replace").strip()):
                continue
            if command := script_parser.parse_command(0.0, line):
                commands.submit_command(SentenceCommand(command.sentence, command.box))
            else:
                print(f"Ignored a sentence whose box is not like: {script_parser.EXAMPLE_COMMAND}", file=sys.stderr)
