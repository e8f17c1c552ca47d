"""Generates English phrases for replies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import inflection

from ctx_perception.common import boxes
from ctx_perception.common.text_normalization import has_possessive_prefix
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.language.function_words import SIDE_WORDS
from ctx_perception.language.lambda_terms import Constant, Role
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.scene import Scene, SceneObject

DETECTOR_CLASS_DESCRIPTION = "an object that my detector knows"


def format_list(items: Sequence[str], conjunction: str = "and") -> str:
    """Return `items` as "a, b and c". A long list is truncated and ends with the number of omitted items."""
    max_count = DIALOGUE_CONFIG.max_listed_items
    if len(items) > max_count:
        items = [*items[:max_count], f"{len(items) - max_count} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_count(count: int, noun: str) -> str:
    """Return a quantity phrase such as "1 cup", "2 cups" or "2 like my mug"."""
    if has_possessive_prefix(noun):
        return f"{count} like {noun}"
    return f"{count} {noun if count == 1 else inflection.pluralize(noun)}"


def add_indefinite_article(name: str | None) -> str:
    """Return `name` with "a" or "an", unless it is possessive or plural. None denotes an unlabeled object."""
    if name is None:
        return "something that I have no name for"
    if has_possessive_prefix(name) or (inflection.singularize(name) != name and name.endswith("s")):
        return name
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def add_definite_article(name: str | None) -> str:
    """Return `name` with "the", unless it is possessive. None denotes an unlabeled object."""
    return name if name and has_possessive_prefix(name) else f"the {name or 'thing'}"


def format_object_counts(objects: Iterable[SceneObject]) -> str:
    """Return the number of objects with each label, as in "a cup and 2 bowls"."""
    label_counts = Counter(scene_object.label for scene_object in objects)
    return format_list(
        [
            add_indefinite_article(label) if count == 1 else format_count(count, label or "unnamed thing")
            for label, count in label_counts.items()
        ]
    )


def describe_location(scene_object: SceneObject, scene: Scene) -> str:
    """Return a phrase for the object's cell in a 3x3 grid over the image, with its depth if that is known."""
    column, row = (3 * boxes.compute_centers([scene_object.box])[0] / scene.size).astype(int).clip(0, 2)
    cell_name = " ".join(filter(None, [("top", "", "bottom")[row], ("left", "", "right")[column]]))
    location = f"at the {cell_name}" if cell_name else "in the middle"
    return location if scene_object.position is None else f"{location}, {scene_object.position[2]:.1f} metres away"


def format_unknown_word(word: str, close_matches: Sequence[str], instruction: str) -> str:
    """Return the reply text for an unknown word. `instruction` completes the clause "to teach it, ..."."""
    suggestions = f" (the nearest that I know: {format_list(close_matches)})" if close_matches else ""
    return f'I do not know "{word}" yet{suggestions}; to teach it, {instruction}.'


def format_teaching_hint(word: Constant, lexicon: Lexicon) -> str:
    """Return the reply text for an unknown word, with a teaching sentence that suits its grammatical role."""
    instruction = {
        Role.NOUN: f'show me one and say "this is {add_indefinite_article(word.name)}"',
        Role.ATTRIBUTE: f'show me an example and say "this is {word.name}"',
        Role.RELATION: f'describe two things in view with it, as in "the cup is {format_relation(word.name)} the bowl"',
    }[word.role]
    return format_unknown_word(word.name, lexicon.find_close_matches(word.name, word.role), instruction)


def format_relation(relation: str) -> str:
    """Return the form of `relation` that precedes its landmark, such as "left of" or "at the top of"."""
    if relation in SIDE_WORDS - {"left", "right"}:
        return f"{'in' if relation in ('middle', 'front') else 'at'} the {relation} of"
    return f"{relation} of" if relation in ("left", "right", "in front", "on top") else relation
