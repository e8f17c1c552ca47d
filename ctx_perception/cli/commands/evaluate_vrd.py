"""The `evaluate vrd` command."""

from __future__ import annotations

import json
from argparse import Namespace
from contextlib import closing
from typing import Any

from ctx_perception.cli import formatting
from ctx_perception.common.extras import require_extra
from ctx_perception.common.lessons import Changeset
from ctx_perception.errors import InputError
from ctx_perception.evaluation import report
from ctx_perception.evaluation.vrd import dataset, protocols, scorers
from ctx_perception.storage.lesson_store import LessonStore


def evaluate_vrd(arguments: Namespace) -> int:
    """Run the predicate detection protocols on VRD, and write the results and recall curves to `--out`."""
    require_extra("evaluation")
    from ctx_perception.visualization import plots

    if arguments.draws < 1:
        raise InputError(f"--draws must be 1 or more, got {arguments.draws}")
    if arguments.save and arguments.save.expanduser().exists():
        raise InputError(f"{arguments.save} exists; --save requires the path of a new memory file")
    vrd_dataset = dataset.load_dataset(arguments.folder)
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.save:
        lessons = tuple(scorers.build_lessons(vrd_dataset, vrd_dataset.train))
        with closing(LessonStore(arguments.save)) as store, store.open_transaction():
            store.add_changeset(Changeset("learn the relations of VRD", lessons))
    results = protocols.evaluate_predicate_detection(vrd_dataset, arguments.draws)
    (arguments.out / "results.json").write_text(json.dumps(results, indent=2))
    plots.plot_recall_curves(results, arguments.out / "recall.png")
    if arguments.json:
        formatting.print_json(results)
    else:
        table = _format_recall_table(results)
        print("R@50 in percent: all relations / zero-shot ones / the mean over predicates\n", table, sep="\n")
        print(f"\nThe curves and results.json are in {arguments.out}.")
    return 0


def _format_recall_table(results: dict[str, Any]) -> str:
    row_sources = {
        f"{protocols.PAPER_SHOT_COUNT} examples": (results, f"_{protocols.PAPER_SHOT_COUNT}_shot"),
        "all examples": (results, "_all"),
    }
    row_sources |= {name.replace("_", " "): (metrics, "") for name, metrics in results["baselines"].items()}
    metric_suffixes = ("", "_zero_shot", "_mean_recall")
    return report.format_table(
        [
            {"scorer": scorer_name}
            | {
                protocol: " / ".join(str(metrics[protocol + shot_suffix + suffix]) for suffix in metric_suffixes)
                for protocol in protocols.PROTOCOLS
            }
            for scorer_name, (metrics, shot_suffix) in row_sources.items()
        ]
    )
