"""The `evaluate fewshot` command."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import fields

from ctx_perception.cli import formatting
from ctx_perception.cli.commands.train import apply_overrides, build_training_config
from ctx_perception.common.extras import require_extra
from ctx_perception.errors import InputError
from ctx_perception.inference.devices import select_device
from ctx_perception.training.splits import SplitConfig


def evaluate_fewshot(arguments: Namespace) -> int:
    """Run the few-shot protocols on `--checkpoint` or on newly trained models, and write the results to `--out`."""
    require_extra("evaluation")
    from ctx_perception.evaluation import report
    from ctx_perception.evaluation.fewshot import protocols

    if arguments.test_episodes < 2:
        raise InputError(f"--test-episodes must be 2 or more for a confidence interval, got {arguments.test_episodes}")
    training_config, device = build_training_config(arguments), select_device(arguments.device)
    arguments.out.mkdir(parents=True, exist_ok=True)
    checkpoint_paths = arguments.checkpoint or protocols.train_default_models(
        arguments.data, training_config, device, arguments.out
    )
    split_field_names = [field.name for field in fields(SplitConfig)]
    evaluation_config = apply_overrides(protocols.EVALUATION_CONFIG, arguments, split_field_names)
    models = protocols.load_models_under_test(
        arguments.data, checkpoint_paths, evaluation_config, arguments.detector, device
    )
    results = protocols.evaluate_models(models, arguments.test_episodes, arguments.word, arguments.out)
    (arguments.out / "results.json").write_text(json.dumps(results, indent=2))
    if arguments.json:
        formatting.print_json(results)
    else:
        print(report.format_report(results), f"\nThe figures and results.json are in {arguments.out}.", sep="\n")
    return 0
