"""Measures the run time of the commands that process an image directory: python -m benchmarks.folders PHOTOS"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ctx_perception.folders.detection_cache import get_cache_path
from ctx_perception.folders.image_files import list_image_files
from ctx_perception.ros.runtime import environment
from ctx_perception.storage.lesson_store import LessonStore

SMALL_IMAGE_COUNT = 100
NESTED_QUERY = "a dog left of a cat and a person on a bench"
COMMANDS = {
    "first search": ["search", "photos", NESTED_QUERY],
    "repeated search": ["search", "photos", NESTED_QUERY],
    "color and noun": ["search", "photos", "a red bus"],
    "color without a noun to filter images": ["search", "photos", "something yellow"],
    "teach --folder": ["teach", "--folder", "photos", "zorp"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    image_paths = list_image_files(parser.parse_args().photos.resolve())
    program = environment.find_installed_file("bin/ctx-perception")
    for image_count in (min(SMALL_IMAGE_COUNT, len(image_paths)), len(image_paths)):
        with tempfile.TemporaryDirectory() as working_directory:
            (image_directory := Path(working_directory, "photos")).mkdir()
            for index, image_path in enumerate(image_paths[:image_count]):
                (image_directory / f"{index}{image_path.suffix}").symlink_to(image_path)
            LessonStore(memory_path := Path(working_directory, "memory.db")).close()
            for name, arguments in COMMANDS.items():
                start_time = time.perf_counter()
                command = [sys.executable, program, *arguments, "--memory", memory_path]
                subprocess.run(command, cwd=working_directory, check=True, capture_output=True)
                print(f"{image_count} images, {name}: {time.perf_counter() - start_time:.1f} s", flush=True)
            print(f"{image_count} images, cache size: {get_cache_path(image_directory).stat().st_size / 1e6:.0f} MB")
            get_cache_path(image_directory).unlink()


if __name__ == "__main__":
    main()
