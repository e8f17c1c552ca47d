"""The argument parser.

Each command sets `run` to its handler, given as "module:function" relative to `ctx_perception.cli.commands`.
"""

from __future__ import annotations

import argparse
import difflib
import re
import typing
from collections.abc import Callable, Sequence
from pathlib import Path

from ctx_perception.common import defaults
from ctx_perception.training import config


class _CommandParser(argparse.ArgumentParser):
    """Sets `command_parser` in the parsed arguments to the parser of the innermost subcommand."""

    def __init__(self, **options: typing.Any) -> None:
        super().__init__(**options)
        self.set_defaults(command_parser=self)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse `argv`, or exit with a usage error.

    Options are accepted between an image path and its sentence, which argparse does not support in a subcommand.
    """
    parser = build_parser()
    arguments, remaining = parser.parse_known_args(argv)
    if remaining and ("words" not in arguments or any(argument.startswith("-") for argument in remaining)):
        options = re.findall(r"--[\w-]+", arguments.command_parser.format_help())
        close_matches = difflib.get_close_matches(remaining[0], options, 1, 0.75)
        hint = "".join(f"; did you mean {option}?" for option in close_matches)
        parser.error(f"unrecognized arguments: {' '.join(remaining)}{hint}")
    if remaining:
        arguments.words += remaining
    return arguments


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of `ctx-perception` and all its subcommands."""
    parser = _CommandParser(prog="ctx-perception", description="Teach a robot to see by talking to it.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = subparsers.add_parser("demo", help="teach and find objects in sample images, with a temporary memory file")
    _add_output_directory_option(demo, "demo_output", "the overlay images")
    demo.add_argument("--no-ros", action="store_true", help="use the Python interface even where ROS is installed")
    _add_model_options(demo, "demo:run_demo")
    demo.set_defaults(detector=None, preset=None)  # None lets the demo fall back if the default model is unavailable.

    _add_dialogue_commands(subparsers.add_parser)
    _add_sensor_commands(subparsers.add_parser)
    _add_memory_actions(subparsers.add_parser("memory", help="list, inspect, edit, export and erase stored lessons"))

    search = subparsers.add_parser("search", help="rank the images in a directory by a description")
    search.add_argument("folder", type=Path, help="image directory, searched recursively")
    search.add_argument(
        "words", nargs="+", metavar="sentence", help='such as "a dog left of a cat and a person on a bench"'
    )
    search.add_argument("--top", type=int, default=12, metavar="N", help="number of images to show (default: 12)")
    _add_output_directory_option(search, "search_output", "the contact sheet")
    _add_memory_options(search, "search:search_directory")

    models = subparsers.add_parser("models", help="manage the models").add_subparsers(required=True, metavar="ACTION")
    download = models.add_parser("download", help="download and export the models for offline use")
    download.add_argument("--speech", action="store_true", help="also download Whisper and the Piper voice")
    _add_model_options(download, "models:download_models")

    train = subparsers.add_parser("train", help="train a few-shot head on images with bounding boxes")
    train.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="output file for the best model, in safetensors format"
    )
    train.add_argument("--resume", action="store_true", help="resume from the last validation of a run with this --out")
    _add_recipe_options(train, config.LIVE_MODEL, "train:train_head")

    evaluate = subparsers.add_parser("evaluate", help="run a paper's evaluation protocols")
    _add_evaluation_protocols(evaluate.add_subparsers(required=True, metavar="PROTOCOL").add_parser)
    return parser


def _add_dialogue_commands(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    teach = add_parser(
        "teach",
        help="learn from an image, or from a directory of images",
        usage="%(prog)s [options] IMAGE SENTENCE\n       %(prog)s [options] --folder DIR [WORD]",
    )
    teach.add_argument(
        "words", nargs="*", metavar="IMAGE SENTENCE", help='an image file and a sentence such as "this is a whisk"'
    )
    teach.add_argument(
        "--folder",
        type=Path,
        metavar="DIR",
        help="images that show an attribute at their center; without WORD, each image's directory name is its word",
    )
    _add_output_directory_option(teach, "teach_output", "the convergence plot of --folder")
    ask = add_parser("ask", help="ask about an image or a word", usage="%(prog)s [options] [IMAGE] SENTENCE")
    ask.add_argument(
        "words", nargs="+", metavar="[IMAGE] SENTENCE", help='an image file and a sentence such as "find the whisk"'
    )
    ask.add_argument("--plot", type=Path, metavar="FILE", help='save the reply to "what is dark?" as a bar chart')
    for name, parser in (("teach", teach), ("ask", ask)):
        parser.add_argument(
            "--box", type=float, nargs=4, metavar=("X1", "Y1", "X2", "Y2"), help='the box of "this", in pixels'
        )
        parser.add_argument("--overlay", type=Path, metavar="FILE", help="save the reply as a captioned image")
        _add_memory_options(parser, f"teach_ask:run_{name}")


def _add_sensor_commands(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    run = add_parser("run", help="process a webcam, a video or a ROS 2 bag, and read sentences from standard input")
    run.add_argument("source", help="a webcam index such as 0, a video file, or a bag directory or file")
    run.add_argument(
        "--script", type=Path, metavar="FILE", help='read timed lines such as "2.5 find the cup", not standard input'
    )
    run.add_argument("--record", type=Path, metavar="FILE", help="save the overlay as a video")
    run.add_argument(
        "--show",
        action=argparse.BooleanOptionalAction,
        help="open a window (default: if there is a display and no --record)",
    )
    _add_memory_options(run, "run:run_session")

    transcribe = add_parser("transcribe", help="print the sentences in an audio file, as speech_node transcribes them")
    transcribe.add_argument("file", type=Path, help="audio file of any format, sample rate and channel count")
    transcribe.add_argument("--addressed", action="store_true", help="omit sentences without the wake word")
    transcribe.add_argument("--wake-word", default=defaults.DEFAULT_WAKE_WORD, help="default: %(default)s")
    transcribe.add_argument("--memory", type=Path, metavar="FILE", help="memory file whose words bias the recognition")
    transcribe.add_argument("--model", default=defaults.DEFAULT_WHISPER_MODEL, help="default: %(default)s")
    transcribe.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    transcribe.add_argument("--json", action="store_true", help="print the result as JSON")
    transcribe.set_defaults(run="transcribe:transcribe_file")

    doctor = add_parser("doctor", help="check the device, models, microphone, network, DDS profile and camera")
    doctor.add_argument("--microphone", default="", metavar="NAME", help="device index, or a substring of its name")
    _add_model_options(doctor, "doctor:run_checks")
    for parser in (run, doctor):
        parser.add_argument("--image", metavar="TOPIC", help="color image topic, if there are several")
        parser.add_argument("--depth", metavar="TOPIC", help="depth topic, aligned with the color image")
        parser.add_argument("--camera-info", metavar="TOPIC", help="default: the sibling of the image topic")


def _add_memory_actions(memory_parser: argparse.ArgumentParser) -> None:
    """Add the actions of `memory`. The default action is `list`."""
    shared_options = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    for parser in (shared_options, memory_parser):
        parser.add_argument(
            "--memory", type=Path, metavar="FILE", help=f"default: {defaults.get_default_memory_path()}"
        )
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    memory_parser.set_defaults(run="memory:list_words")
    subparsers = memory_parser.add_subparsers(metavar="ACTION")

    def add_action(name: str, handler: str, description: str) -> argparse.ArgumentParser:
        action_parser = subparsers.add_parser(name, parents=[shared_options], help=description, description=description)
        action_parser.set_defaults(run=f"memory:{handler}")
        return action_parser

    add_action("list", "list_words", "list the taught words")
    show = add_action("show", "show_examples", "list a word's examples by number, and save them as a contact sheet")
    show.add_argument("word")
    show.add_argument("--out", type=Path, metavar="FILE", help="default: memory_output/WORD.jpg")
    rename = add_action("rename", "rename_word", "rename a word")
    rename.add_argument("word")
    rename.add_argument("new", help="the new name; if it already has lessons, the two words are merged")
    remove = add_action("remove", "remove_examples", "deactivate examples of a word")
    remove.add_argument("word")
    remove.add_argument("numbers", type=int, nargs="+", metavar="number", help="example number from `memory show`")
    restore = add_action(
        "restore", "restore_word", "restore a word's lessons that the latest forget, remove or undo deactivated"
    )
    restore.add_argument("word")
    add_action("undo", "undo_last_change", "revert the latest change")
    export = add_action("export", "export_lessons", "write the active lessons to a new memory file")
    export.add_argument("file", type=Path)
    export.add_argument("only", nargs="*", default=[], metavar="word", help="export only these words")
    merge = add_action("merge", "merge_lessons", "add the lessons of another memory file")
    merge.add_argument("file", type=Path)
    purge = add_action("purge", "purge_lessons", "permanently erase the forgotten, undone and removed lessons")
    purge.add_argument("also", nargs="*", default=[], metavar="word", help="also erase all lessons of these words")
    salvage = add_action(
        "salvage", "recover_lessons", "write the intact lessons of a corrupt memory file to a new file"
    )
    salvage.add_argument("file", type=Path)


def _add_evaluation_protocols(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    vrd = add_parser("vrd", help="evaluate the relation model on VRD predicate detection")
    vrd.add_argument("folder", type=Path, help="directory with VRD's annotations, objects.json and predicates.json")
    _add_output_directory_option(vrd, "vrd_output", "the results")
    vrd.add_argument(
        "--draws", type=int, default=5, metavar="N", help="random samples of the examples per result (default: 5)"
    )
    vrd.add_argument("--save", type=Path, metavar="FILE", help="write the learned words as a new memory file")
    vrd.add_argument("--json", action="store_true", help="print the result as JSON")
    vrd.set_defaults(run="evaluate_vrd:evaluate_vrd")

    fewshot = add_parser("fewshot", help="the few-shot paper's tables and figures, for its models and the live head")
    _add_output_directory_option(fewshot, "fewshot_output", "the results")
    fewshot.add_argument(
        "--checkpoint", type=Path, nargs="+", metavar="FILE", help="evaluate these checkpoints, and skip training"
    )
    fewshot.add_argument(
        "--test-episodes", type=int, default=1000, metavar="N", help="episodes per result (default: 1000)"
    )
    fewshot.add_argument("--word", nargs="+", default=[], help="list the context that these words attend to most")
    fewshot.add_argument("--detector", default=defaults.DEFAULT_DETECTOR, help="detector of the context labels")
    _add_recipe_options(fewshot, "frozen", "evaluate_fewshot:evaluate_fewshot")


def _add_output_directory_option(parser: argparse.ArgumentParser, default: str, contents: str) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path(default), metavar="DIR", help=f"output directory for {contents}"
    )


def _add_recipe_options(parser: argparse.ArgumentParser, default_recipe: str, handler: str) -> None:
    parser.add_argument(
        "data", type=Path, help="COCO's JSON, objects.json, an Open Images CSV file, or their directory"
    )
    parser.add_argument("--recipe", choices=config.RECIPES, default=default_recipe, help=f"default: {default_recipe}")
    group = parser.add_argument_group("recipe overrides (see docs/training.md)")
    choices = {"model": config.MODEL_NAMES, "preset": defaults.PRESETS, "backbone": config.BACKBONES}
    for name, field_type in typing.get_type_hints(config.TrainingConfig).items():
        metavar = None if name in choices else {str: "FILE", int: "N", float: "X"}[field_type]
        group.add_argument(f"--{name.replace('_', '-')}", type=field_type, choices=choices.get(name), metavar=metavar)
    _add_common_options(parser, handler)


def _add_memory_options(parser: argparse.ArgumentParser, handler: str) -> None:
    parser.add_argument("--memory", type=Path, metavar="FILE", help=f"default: {defaults.get_default_memory_path()}")
    parser.add_argument("--no-starter", dest="starter", action="store_false", help="do not load the starter vocabulary")
    parser.add_argument(
        "--grounding",
        choices=defaults.GROUNDING_METHODS,
        default=defaults.DEFAULT_GROUNDING,
        help="method for attributes and relations; paper is the published reference method, for comparison",
    )
    _add_model_options(parser, handler)


def _add_model_options(parser: argparse.ArgumentParser, handler: str) -> None:
    parser.add_argument(
        "--detector",
        default=defaults.DEFAULT_DETECTOR,
        help=f"a YOLO checkpoint or a Hugging Face model (default: {defaults.DEFAULT_DETECTOR})",
    )
    parser.add_argument(
        "--preset",
        choices=defaults.PRESETS,
        default=defaults.DEFAULT_PRESET,
        help="encoder preset; light needs less memory and compute",
    )
    _add_common_options(parser, handler)


def _add_common_options(parser: argparse.ArgumentParser, handler: str) -> None:
    parser.add_argument("--device", default=defaults.DEFAULT_DEVICE, help="auto (the default), cpu, cuda or cuda:N")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=handler)
