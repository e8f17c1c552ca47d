"""Runs every benchmark of docs/performance.md in sequence. The machine must otherwise be idle.

python -m benchmarks DATA
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "data", type=Path, help="the directory that contains videos/, home_robot/, coco_scenes/ and speech_orders/"
    )
    data_directory = parser.parse_args().data
    clips = [data_directory / "videos" / f"{name}.mp4" for name in ("bottles", "cups", "blocks", "kitchen_handheld")]
    home_robot_directory, coco_directory, handheld_clip = (
        data_directory / "home_robot",
        data_directory / "coco_scenes",
        clips[-1],
    )
    for name, *arguments in [
        ("frame_rate", *clips),
        ("streams", data_directory),
        ("taught_objects", home_robot_directory, "--shots", "3"),
        ("taught_objects", home_robot_directory, "--shots", "3", "--held"),
        ("interfaces", handheld_clip),
        ("interfaces", handheld_clip, "--small-ros-only", "--preset", "light"),
        ("scale", coco_directory, handheld_clip),
        ("lesson_cost", coco_directory, handheld_clip),
        ("growth", data_directory),
        ("folders", coco_directory / "images"),
        ("speech_node", clips[1]),
        ("crash_recovery",),
        ("soak", handheld_clip),
    ]:
        print(f"\n== {name}", *arguments, flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)], check=True)


if __name__ == "__main__":
    main()
