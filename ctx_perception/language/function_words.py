"""Closed-class English words and synonym tables. The meaning of an attribute or a relation is always learned."""

from __future__ import annotations

from ctx_perception.common.text_normalization import POSSESSIVE_DETERMINERS


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _parse_synonyms(text: str) -> dict[str, str]:
    """Return the map from each synonym to its canonical word, given text such as "big: large, huge; small: little"."""
    groups = (group.split(":") for group in text.split(";"))
    return {synonym.strip(): word.strip() for word, synonyms in groups for synonym in synonyms.split(",")}


ARTICLES = _parse_word_set("the a an another")
GENERIC_NOUNS = _parse_word_set("thing things object objects item items one ones something anything")
PREPOSITIONS = _parse_word_set(
    "on in at under underneath beneath below above over beside by near behind inside outside with between"
)
SIDE_WORDS = _parse_word_set(
    "left right top bottom middle centre center front back upper lower rear foreground background"
)
SIDE_NOUNS = _parse_word_set("hand side corner edge end part half row")
NOUN_PHRASE_START_WORDS = POSSESSIVE_DETERMINERS | ARTICLES | _parse_word_set("this that these those it them any some")
FUNCTION_WORDS = (
    NOUN_PHRASE_START_WORDS
    | PREPOSITIONS
    | _parse_word_set(
        "is are was were be not no and or but of to into from for which what who where how why there here"
    )
    | _parse_word_set("i me us you we they all every do does called named than")
)
HEDGES = _parse_word_set(
    "very really quite rather also too just actually only directly exactly immediately slightly almost nearly extreme"
)
POSTURE_VERBS = _parse_word_set(
    "sitting standing lying laying resting placed located positioned situated sandwiched parked"
)
CARDINALS = {
    word: count
    for count, word in enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 2)
}
CARDINALS |= {str(count): count for count in CARDINALS.values()}
ORDINALS = {
    word: rank
    for words in (
        "first second third fourth fifth sixth seventh eighth ninth tenth",
        "1st 2nd 3rd 4th 5th 6th 7th 8th 9th 10th",
    )
    for rank, word in enumerate(words.split(), 1)
}

ROOM_NOUNS = _parse_word_set(
    "room kitchen bedroom bathroom livingroom restroom hall hallway corridor office studio house garage"
)
NON_COMMAND_WORDS = ROOM_NOUNS | _parse_word_set(
    """right wrong correct incorrect true false good bad great fine ok okay nice cool perfect awesome amazing excellent
    wonderful terrible awful horrible ridiculous stupid silly crazy weird strange funny fun boring annoying interesting
    enough all over done ready better worse useless hopeless impossible easy difficult important close late early
    raining snowing working happening time mess joke disaster problem shame pity idea mistake lie surprise"""
)
"""Words that describe a situation. Without a pointed box, "that is right" and "this is a mess" teach nothing."""

NOUN_SYNONYMS = {
    "airplane": "aeroplane, plane, jet, aircraft",
    "backpack": "bag, rucksack",
    "bicycle": "bike",
    "boat": "ship",
    "bowl": "dish",
    "cat": "kitten, kitty",
    "cell phone": "cellphone, mobile phone, mobile, smartphone, telephone",
    "chair": "seat, armchair",
    "couch": "sofa, settee",
    "cup": "mug, coffee cup, coffee mug, teacup, tea cup",
    "dining table": "desk, tabletop, table top, dinner table, kitchen table",
    "dog": "puppy",
    "donut": "doughnut",
    "hair drier": "hair dryer, hairdryer",
    "handbag": "bag, purse",
    "hot dog": "hotdog",
    "laptop": "computer, screen, laptop screen",
    "motorcycle": "motorbike, bike, scooter",
    "person": "man, woman, guy, lady, boy, girl, kid, child, human, someone, somebody, anyone, anybody",
    "refrigerator": "fridge",
    "remote": "remote control, remote controller, controller, tv remote",
    "suitcase": "luggage",
    "teddy bear": "teddy, teddybear",
    "truck": "lorry",
    "tv": "television, monitor, screen, telly",
    "wine glass": "wineglass",
}
"""Comma-separated synonyms of COCO's class names."""

ATTRIBUTE_SYNONYMS = _parse_synonyms(
    """big: large, huge, giant; small: little, tiny; grey: gray, silver; purple: violet; light: bright, pale;
    top: upper, high, above, up; bottom: lower, low, below, down; middle: centre, center, central;
    front: foreground, near, close, in front; back: rear, background, far, behind, distant; still: stationary"""
)
RELATION_SYNONYMS = _parse_synonyms(
    """beside: next to, alongside, adjacent to; near: near to, close to, by, nearby; on: on top, top, atop, upon;
    far from: far away from, away from; under: underneath, beneath; above: over; in: inside, within, bottom;
    in front: front; behind: back; with: at, touching, holding; bigger than: larger than; middle: centre, center"""
)
