"""Formats replies as terminal text, and prints JSON."""

from __future__ import annotations

import json

from ctx_perception.common.text_normalization import replace_surrogates
from ctx_perception.dialogue.text_generation import add_indefinite_article
from ctx_perception.reply import Reply

MAX_BAR_WIDTH = 30


def format_reply(reply: Reply) -> str:
    """Return the sentence, its logical form, the reply text and a bar chart of any divergences, as terminal lines."""
    lines = [f"> {reply.sentence}", *([f"  {reply.logic}"] if reply.logic else []), f"  [{reply.status}] {reply.text}"]
    for kind, topic_divergences in reply.divergences.items():
        max_divergence, label_width = max(topic_divergences.values()), max(map(len, topic_divergences))
        lines.append(f"  Divergence from the environment, as {add_indefinite_article(kind)}:")
        lines += [
            f"    {topic:{label_width}} {divergence:5.2f} {'#' * round(MAX_BAR_WIDTH * divergence / max_divergence)}"
            for topic, divergence in topic_divergences.items()
        ]
    return replace_surrogates("\n".join(line.rstrip() for line in lines))


def print_json(data: object) -> None:
    """Print `data` as indented JSON."""
    print(json.dumps(data, indent=2))
