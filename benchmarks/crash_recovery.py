"""Checks that confirmed lessons survive SIGKILL.

    python -m benchmarks.crash_recovery [--kills 200] [--without-models]

A worker process teaches and forgets words continuously, and is killed at a random time. The memory file must then open
and contain every confirmed change. The change in progress must be either complete or absent. The next worker continues
with the same file. With --without-models only attributes are taught, so a far larger fraction of time is spent writing.
"""

from __future__ import annotations

import argparse
import itertools
import multiprocessing
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import skimage.data

from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import SentenceCommand
from ctx_perception.common.lessons import LessonKind
from ctx_perception.common.ports import Camera
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import parse_sentence
from ctx_perception.perceiver import Perceiver
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Scene
from ctx_perception.storage.lesson_store import LessonStore

IMAGE, BOX = skimage.data.coffee()[..., ::-1], (170, 20, 410, 300)
KILLS_PER_FILE = 20

SentenceHandler = Callable[[str], Reply]


class RollingSceneSource:
    """Returns a different image each time, so that each lesson writes an image. It has no detector and no encoder."""

    classes, failure_reason, encoder_name = frozenset(), "", ""

    def get_scene(self, stamp: float | None = None) -> Scene:
        return Scene(np.roll(IMAGE, random.randrange(IMAGE.size)), [])

    def set_support_set(self, support_set: object) -> None:
        pass


def create_handler_without_models(memory_path: Path) -> SentenceHandler:
    """Return a handler that loads no model, and so can teach only attributes."""
    source = RollingSceneSource()
    application = Application(LessonStore(memory_path), {"": Camera(source, source)}, starter=False)
    return lambda sentence: application.execute_sentence(SentenceCommand(sentence, BOX))


def create_handler_with_models(memory_path: Path) -> SentenceHandler:
    """Return a handler that uses a Perceiver with the light preset."""
    perceiver = Perceiver(memory_path, preset="light")
    perceiver.observe(IMAGE, detections=[])
    return lambda sentence: perceiver.hear(sentence, BOX)


def generate_sentences(seed: int, known_words: set[str], teaches_objects: bool) -> Iterator[tuple[str, set[str]]]:
    """Yield random teach and forget sentences, each with the set of words that are active after it."""
    rng = random.Random(seed)
    while True:
        if known_words and rng.random() < 0.3:
            word = rng.choice(sorted(known_words))
            yield f"forget {word}", (known_words := known_words - {word})
        else:
            word = "".join(map(rng.choice, ["bdfgkmpvz", "aiou"] * 4)) + "k"
            yield (
                f"this is {'a ' * (teaches_objects and rng.random() < 0.3)}{word}",
                (known_words := known_words | {word}),
            )


def run_worker(
    memory_path: Path,
    plan: Iterator[tuple[str, set[str]]],
    create_handler: Callable[[Path], SentenceHandler],
    sender: Connection,
) -> None:
    """Execute each sentence of `plan`, and send its reply's status to `sender`."""
    handle_sentence = create_handler(memory_path)
    for sentence, _ in plan:
        sender.send(handle_sentence(sentence).status)


def run_kill_trial(
    memory_path: Path, known_words: set[str], seed: int, has_models: bool
) -> tuple[set[str], Counter[str]]:
    """Kill one worker and verify its memory file. Return the stored words and the trial's counts."""
    create_handler, window_s = (
        (create_handler_with_models, 1.0) if has_models else (create_handler_without_models, 0.04)
    )
    receiver, sender = multiprocessing.Pipe(duplex=False)
    plan = generate_sentences(seed, known_words, has_models)
    worker = multiprocessing.get_context("fork").Process(
        target=run_worker, args=(memory_path, plan, create_handler, sender)
    )
    worker.start()
    sender.close()
    statuses = [receiver.recv()]
    time.sleep(random.uniform(0, window_s))
    worker.kill()
    worker.join()
    with suppress(EOFError):
        while True:
            statuses.append(receiver.recv())
    was_writing = Path(f"{memory_path}-journal").exists()
    if not set(statuses) <= {Status.LEARNED, Status.FORGOTTEN}:
        raise SystemExit(f"kill {seed}: unexpected reply statuses {statuses}")
    with closing(LessonStore(memory_path)) as store:
        complete_lessons = (
            lesson
            for lesson in store.load_active_lessons()
            if store.load_image_jpeg(lesson.id) and (lesson.kind is not LessonKind.OBJECT or lesson.appearance)
        )
        stored_words = {lesson.word for lesson in complete_lessons}
    confirmed, in_progress = (words for _, words in itertools.islice(plan, len(statuses) - 1, len(statuses) + 1))
    if stored_words not in (confirmed, in_progress):
        raise SystemExit(
            f"kill {seed}: missing words {confirmed - stored_words}, unexpected words {stored_words - confirmed}"
        )
    return stored_words, Counter(kills=1, mid_write=was_writing, confirmed=len(statuses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--without-models", action="store_true")
    arguments, totals, known_words = parser.parse_args(), Counter[str](), set[str]()
    parse_sentence("stop", Lexicon())  # Each forked worker inherits the compiled grammar.
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(arguments.kills):
            file_index, trial_index = divmod(seed, KILLS_PER_FILE)
            memory_path = Path(directory, f"{file_index}.db")
            known_words, counts = run_kill_trial(
                memory_path, known_words if trial_index else set(), seed, not arguments.without_models
            )
            totals += counts
    print(
        f"{totals['kills']} kills, {totals['mid_write']} during a write; "
        f"all {totals['confirmed']} confirmed changes persisted"
    )


if __name__ == "__main__":
    main()
