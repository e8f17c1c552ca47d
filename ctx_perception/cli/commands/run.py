"""ctx-perception run: the application on a webcam, a video or a bag."""

from __future__ import annotations

import itertools
import json
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from ctx_perception.application.command_queue import ClickCommand, SentenceCommand
from ctx_perception.application.events import QueryUpdated, ReplyReady
from ctx_perception.application.local_application import LocalApplication
from ctx_perception.application.serialization import serialize_reply
from ctx_perception.cli import formatting, script_parser, video_sinks
from ctx_perception.cli.arguments import get_perceiver_kwargs
from ctx_perception.cli.terminal_reader import start_terminal_reader
from ctx_perception.errors import InputError
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Image, Scene
from ctx_perception.sensors import frame_sources
from ctx_perception.sensors.capture import CameraTopics, CapturedFrame

FRAME_REPEAT_INTERVAL_S = 0.1
MAX_FRAME_LAG_S = 0.1
"""In real-time playback, a frame that is later than this is dropped."""
PLAYBACK_PAUSE_LAG_S = 0.5
"""A longer lag, such as from a lesson, pauses the playback clock instead."""


def run_session(arguments: Namespace) -> int:
    """Run until the source ends or the window closes. Return 1 if a sentence gave an error, else 0."""
    script = script_parser.read_script(arguments.script) if arguments.script else []
    frames = _open_source(arguments)
    is_shown = video_sinks.has_display() and not arguments.record if arguments.show is None else arguments.show
    is_interactive = not arguments.script and sys.stdin.isatty()
    printer = _ReplyPrinter(arguments.json)

    with ExitStack() as cleanup:
        recorder = arguments.record and cleanup.enter_context(closing(video_sinks.VideoRecorder(arguments.record)))
        application = LocalApplication(**get_perceiver_kwargs(arguments), clock=lambda: printer.stream_time_s)
        cleanup.enter_context(closing(application))
        application.events.add_handler(ReplyReady, printer.on_reply)
        application.events.add_handler(QueryUpdated, printer.on_query_update)
        window = is_shown and cleanup.enter_context(
            closing(video_sinks.PreviewWindow(lambda x, y: _handle_click(application, x, y)))
        )
        reader_thread = None if arguments.script else start_terminal_reader(application.commands)
        if not frame_sources.is_webcam(arguments.source) and (window or is_interactive):
            frames = _play_in_real_time(frames)
        if reader_thread and is_interactive:
            frames = _repeat_last_frame(frames, reader_thread)

        def process_commands(until_s: float) -> None:
            while script and script[0].time_s <= until_s + 1e-6:
                command = script.pop(0)
                application.commands.submit_command(SentenceCommand(command.sentence, command.box))
            application.process_commands()

        for frame in frames:
            printer.stream_time_s = frame.elapsed_s
            scene = application.process_frame(frame.image, frame.elapsed_s, None, frame.depth, frame.intrinsics)
            process_commands(frame.elapsed_s)
            application.process_scenes()
            image = _render_view(application, scene) if recorder or window else scene.image
            if recorder:
                recorder.write_frame(image, frame.elapsed_s)
            if window and not window.show_frame(image):
                return 0
        process_commands(float("inf"))  # Commands that are due after the end apply to the last frame.
    return int(printer.has_printed_error)


class _ReplyPrinter:
    """Prints each reply, and each announced change of the continuous query, with the stream's time."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self.stream_time_s, self.has_printed_error = as_json, 0.0, False

    def on_reply(self, event: ReplyReady) -> None:
        self._print_reply(event.reply, is_update=False)
        self.has_printed_error |= event.reply.status is Status.ERROR

    def on_query_update(self, event: QueryUpdated) -> None:
        if event.reply and event.should_announce:
            self._print_reply(event.reply, is_update=True)

    def _print_reply(self, reply: Reply, is_update: bool) -> None:
        if self._as_json:
            record = {"time": round(self.stream_time_s, 3), "update": is_update, **serialize_reply(reply)}
            print(json.dumps(record), flush=True)
        else:
            text = f"  [{reply.status}] {reply.text}" if is_update else formatting.format_reply(reply)
            print(f"{self.stream_time_s:.1f} s\n{text}", flush=True)


def _open_source(arguments: Namespace) -> Iterator[CapturedFrame]:
    """Return the source's frames, having checked that there is one and that `--record` would not overwrite it."""
    topics = CameraTopics(arguments.image, arguments.depth, arguments.camera_info)
    frames = frame_sources.read_frames(arguments.source, topics)
    if (first_frame := next(frames, None)) is None:
        raise InputError(f"{arguments.source} has no usable frame")
    record_path, source_path = arguments.record, Path(arguments.source).expanduser()
    if record_path and record_path.exists() and source_path.exists() and record_path.samefile(source_path):
        raise InputError(f"{record_path.name} would replace the source; give it another name")
    return itertools.chain([first_frame], frames)


def _handle_click(application: LocalApplication, x: float, y: float) -> None:
    try:
        application.execute_click(ClickCommand(lambda: ((x, y), "")))
    except InputError as error:
        print(f"Ignored a click: {error}", file=sys.stderr)


def _render_view(application: LocalApplication, scene: Scene) -> Image:
    reply = application.get_query_reply()
    return application.build_view(reply.scene if reply and reply.scene else scene, reply).render_image()


def _play_in_real_time(frames: Iterator[CapturedFrame]) -> Iterator[CapturedFrame]:
    start_time_s = time.monotonic()
    for frame in frames:
        lag_s = time.monotonic() - start_time_s - frame.elapsed_s
        if lag_s > PLAYBACK_PAUSE_LAG_S:
            start_time_s += lag_s
        elif lag_s > MAX_FRAME_LAG_S:
            continue
        time.sleep(max(-lag_s, 0))
        yield frame


def _repeat_last_frame(frames: Iterator[CapturedFrame], reader_thread: threading.Thread) -> Iterator[CapturedFrame]:
    """Yield `frames`, and then the last one repeatedly until standard input ends."""
    frame = None
    for frame in frames:
        yield frame
    while frame and reader_thread.is_alive():
        time.sleep(FRAME_REPEAT_INTERVAL_S)
        yield (frame := frame._replace(elapsed_s=frame.elapsed_s + FRAME_REPEAT_INTERVAL_S))
