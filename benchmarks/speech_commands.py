"""Spoken commands for evaluating the recognizer. The two splits share templates, but no taught or new word."""

from __future__ import annotations

import random
from dataclasses import dataclass

COMMAND_TEMPLATES = (
    "this is a {new}",
    "this is a {new}",
    "no, that's a {new}",
    "the thing {relation} the {known} is a {new}",
    "this is not a {taught}",
    "this is {quality}",
    "the {known} is {quality}",
    "the {object} is {relation} the {known}",
    "find the {taught}",
    "find the {color} {object}",
    "find the {color} {known} {relation} the {object}",
    "where is the {object}?",
    "bring me the {object} {relation} the {known}",
    "find the {rank} {known}",
    "show me {color}",
    "show {relation} the {known}",
    "is this {color}?",
    "is the {object} {relation} the {known}?",
    "how many {plural} are there?",
    "what colour is the {object}?",
    "forget {taught}",
    "{fixed}",
    "{fixed}",
)
SHARED_WORDS = {
    "color": "red, green, blue, yellow, black, white, orange, pink, brown, purple, dark, grey",
    "relation": "left of, right of, beside, behind, in front of, on, under, above, near, next to",
    "rank": "biggest, smallest, left, right, middle, second",
    "fixed": "what is this?, what do you see?, undo, stop, what words do you know?, what is dark?, what colour is it?",
}
WORDS_BY_SPLIT = {
    "tune": {
        "known": "cup, bowl, laptop, book, bottle, chair, spoon, banana, cat, vase, sink, clock",
        "plural": "cups, bowls, books, chairs",
        "taught": "corkscrew, whisk, stapler, egg box, kettle, ladle",
        "new": "hammer, wallet, pencil, candle, sponge, lamp, plate, screwdriver, towel, basket, slipper, cap",
        "quality": "teal, shiny, striped, wooden, round, fluffy",
    },
    "report": {
        "known": "mug, keyboard, apple, mouse, knife, fork, table, dog, remote, couch, phone, bed, cup, bowl",
        "plural": "apples, bottles, forks, people",
        "taught": "spatula, thermos, charger, tape measure, colander, wrench",
        "new": "helmet, pillow, bucket, marker, brush, jar, notebook, battery, glove, magnet, tray, funnel",
        "quality": "beige, glossy, spotted, plastic, square, rusty",
    },
}
PSEUDOWORDS = {
    "tune": ("zorp", "blicket", "dax", "fendle", "toma", "glorp", "wug", "kiki", "sprock", "nuvel", "frell", "bosa"),
    "report": ("zib", "modi", "snarp", "tupa", "gazzer", "flurb", "koba", "plonket", "vimble", "chatten"),
}
PHONETIC_NEIGHBORS = {
    "tune": (("pen", "pan"), ("mug", "rug"), ("ladle", "label"), ("sock", "sack"), ("dax", "dix"), ("zorp", "glorp")),
    "report": (("pot", "pod"), ("cap", "cup"), ("bin", "pin"), ("wallet", "mallet"), ("zib", "zab"), ("koba", "toba")),
}
"""Pairs of a taught word and a different, phonetically similar word."""
NON_COMMAND_UTTERANCES = (
    "This is ridiculous.",
    "That's a disgrace.",
    "The weather is lovely.",
    "This is a nightmare.",
    "No, that's a bargain.",
    "The robot is slow.",
    "These are delicious.",
    "This is my sister.",
    "That robot is a genius.",
    "Robots are creepy.",
    "Robert, this is a scandal.",
    "The cup is filthy.",
    "Forget the meeting.",
    "Rabbit is tasty.",
)


@dataclass(frozen=True)
class CommandSplit:
    """A split's commands, and the words that they assume to be taught."""

    commands: list[str]
    taught_words: list[str]


def generate_split(name: str, rounds: int = 3) -> CommandSplit:
    """Return the split `name` ("tune" or "report"), with each template filled `rounds` times, deterministically."""
    words = {slot: word_list.split(", ") for slot, word_list in (SHARED_WORDS | WORDS_BY_SPLIT[name]).items()}
    words["object"] = words["known"] + words["taught"]
    rng = random.Random(name)

    def fill_template(template: str) -> str:
        slot_values = {slot: rng.choice(options) for slot, options in words.items()}
        return (
            fill_template(template) if slot_values["object"] == slot_values["known"] else template.format(**slot_values)
        )

    return CommandSplit(
        [fill_template(template) for _ in range(rounds) for template in COMMAND_TEMPLATES], words["taught"]
    )
