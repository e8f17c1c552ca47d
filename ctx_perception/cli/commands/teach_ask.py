"""The `teach` and `ask` commands."""

from __future__ import annotations

from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ctx_perception.application import serialization
from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import SentenceCommand
from ctx_perception.cli import formatting
from ctx_perception.cli.arguments import check_memory_exists, get_perceiver_kwargs
from ctx_perception.cli.commands import search
from ctx_perception.common import defaults, images
from ctx_perception.common.extras import require_extra
from ctx_perception.detection.factory import load_detector
from ctx_perception.errors import InputError
from ctx_perception.inference.devices import select_device
from ctx_perception.reply import Reply, Status
from ctx_perception.storage.lesson_store import LessonStore
from ctx_perception.visualization.overlay import render_captioned_overlay


def run_teach(arguments: Namespace) -> int:
    """Learn from one image or from `--folder`. Returns exit code 1 if the sentence does not change the memory."""
    if arguments.folder:
        return search.teach_from_directory(arguments)
    return 0 if _execute_sentence(arguments, read_only=False).status in (Status.LEARNED, Status.FORGOTTEN) else 1


def run_ask(arguments: Namespace) -> int:
    """Answer a query with the memory file read-only. Returns exit code 1 if the query cannot be evaluated."""
    check_memory_exists(arguments)
    if arguments.plot:
        require_extra("evaluation")
    reply = _execute_sentence(arguments, read_only=True)
    if arguments.plot:
        from ctx_perception.visualization import plots

        if not reply.divergences:
            raise InputError('--plot requires a question about an attribute or a relation, such as "what is dark?"')
        plots.plot_divergences(reply.sentence, reply.divergences, arguments.plot)
    return 1 if reply.status in (Status.UNKNOWN_WORD, Status.NOT_UNDERSTOOD, Status.NO_IMAGE, Status.ERROR) else 0


def _execute_sentence(arguments: Namespace, read_only: bool) -> Reply:
    """Execute the sentence in `arguments.words`, and print and return the reply.

    The first word is an image path if it has an image suffix, or if it names a file and more words follow.
    """
    first_word, *remaining_words = arguments.words or [""]
    has_image = first_word.lower().endswith(images.SUFFIXES) or (bool(remaining_words) and Path(first_word).is_file())
    sentence = " ".join(remaining_words if has_image else arguments.words)
    if not sentence:
        raise InputError('a sentence is required, such as "this is a whisk" or "what is dark?"')
    for output_path in filter(None, (arguments.overlay, vars(arguments).get("plot"))):
        images.check_writable(output_path)
        if has_image and output_path.exists() and output_path.samefile(first_word):
            raise InputError(f"{output_path.name} would overwrite the input image; choose another output path")
    if has_image:
        reply = _execute_with_image(Path(first_word), sentence, arguments, read_only)
    else:
        reply = _execute_without_image(sentence, arguments, read_only)
    if arguments.json:
        formatting.print_json(serialization.serialize_reply(reply))
    else:
        print(formatting.format_reply(reply))
    if arguments.overlay and reply.scene:
        images.write_image(arguments.overlay, render_captioned_overlay(reply.scene, reply))
    return reply


def _execute_with_image(image_path: Path, sentence: str, arguments: Namespace, read_only: bool) -> Reply:
    from ctx_perception.perceiver import Perceiver

    image = images.read_image(image_path)
    with Perceiver(read_only=read_only, **get_perceiver_kwargs(arguments)) as perceiver:
        perceiver.observe(image)
        return perceiver.hear(sentence, arguments.box)


def _execute_without_image(sentence: str, arguments: Namespace, read_only: bool) -> Reply:
    """Execute a sentence about the vocabulary. Only the detector is loaded, for its class names."""
    classes = load_detector(arguments.detector, select_device(arguments.device)).classes
    with closing(LessonStore(arguments.memory or defaults.get_default_memory_path(), read_only)) as store:
        application = Application(store, {}, arguments.grounding, arguments.starter, detector_classes=classes)
        reply = application.execute_sentence(SentenceCommand(sentence))
    if reply.status is Status.NO_IMAGE:
        return replace(reply, text="That needs a photo; give its file before the sentence.")
    return reply
