"""Formats evaluation results as Markdown."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

TABLE_TITLES = {
    "accuracy": "Accuracy in percent, with 95% intervals over episodes (Tables 1 to 3)",
    "noise": "Accuracy by the share of context words that are wrong (Figure 4)",
    "context": "Points that context adds in 1-shot tasks, with 95% intervals over objects",
    "open_set": 'Percent of boxes, when "none of these" is allowed',
    "attended": "The context that a word attends to most (Table 4)",
}


def format_report(results: Mapping[str, Any]) -> str:
    """Return the few-shot `results` as a heading and one table for each nonempty key of `TABLE_TITLES`."""
    heading = f"{results['episodes']} episodes on the novel classes {', '.join(results['novel_classes'])}."
    return "\n\n".join(
        [heading, *(f"{TABLE_TITLES[key]}\n\n{format_table(results[key])}" for key in TABLE_TITLES if results.get(key))]
    )


def format_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return a Markdown table with one column for each key in `rows`, in order of first appearance.

    A value with the keys "mean" and "interval" is written as "mean ± interval". Cells are not padded.
    """
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[_format_cell(row.get(column, "")) for column in columns] for row in rows]
    return tabulate(cells, columns, tablefmt="github", stralign=None, disable_numparse=True)


def _format_cell(value: Any) -> str:
    return f"{value['mean']:.1f} ± {value['interval']:.1f}" if isinstance(value, dict) else str(value)
