"""A small lexicon, and sentences with their expected logical forms."""

from ctx_perception.language import lambda_terms
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import parse_sentence

NOUNS = ["cup", "laptop", "bowl", "spoon", "dining table", "book", "cat", "orange", "stop sign", "person", "couch"]
LEXICON = Lexicon([*NOUNS, "rex", "my book"], ["red", "green", "dark"], ["left", "on", "beside"])
THIS = "λx.this(x)"


def parse_to_logic(sentence, lexicon=LEXICON):
    """Return the sentence's logical form as text."""
    return lambda_terms.to_text(parse_sentence(sentence, lexicon))


def format_relation(relation, landmark):
    """Return the formula stating that x is the trajector of `relation` to some y that satisfies `landmark`."""
    return f"∃y.{landmark} ∧ (∃e.{' ∧ '.join(sorted([f'{relation}(e, y)', 'tr(e, x)']))})"


EXPECTED_LOGIC = {
    "this is a corkscrew": f"teach({THIS}, λx.corkscrew(x))",
    "these are pliers": f"teach({THIS}, λx.pliers(x))",
    "this is called Fido": f"teach({THIS}, λx.fido(x))",
    "this is a bottle of water": f"teach({THIS}, λx.bottle_of_water(x))",
    "this is your mug": f"teach({THIS}, λx.your_mug(x))",
    "this is a red cup": f"teach({THIS}, λx.cup(x) ∧ red(x))",
    "the thing left of the cup is an egg box": (
        f"teach(λx.thing(x) ∧ ({format_relation('left', 'cup(y)')}), λx.egg_box(x))"
    ),
    "the mug is zorp": "teach(λx.cup(x), λx.zorp(x))",
    "the spoon is beside the bowl": f"teach(λx.spoon(x), λx.{format_relation('beside', 'bowl(y)')})",
    "the cup is zorp of the laptop": f"teach(λx.cup(x), λx.{format_relation('zorp', 'laptop(y)')})",
    "the cup is in front of the laptop": f"teach(λx.cup(x), λx.{format_relation('in_front', 'laptop(y)')})",
    "this is not a corkscrew": f"teach({THIS}, λx.¬corkscrew(x))",
    "no, that's a whisk": f"correct({THIS}, λx.whisk(x))",
    "undo": "undo",
    "forget corkscrew": "forget(corkscrew)",
    "forget left of": "forget(left)",
    "find the red cup left of the laptop": f"find(λx.cup(x) ∧ red(x) ∧ ({format_relation('left', 'laptop(y)')}))",
    "find left bowl": "find(λx.bowl(x) ∧ left(x))",
    "find the cups": "find_all(λx.cup(x))",
    "find the cup or the bowl": "find(λx.bowl(x) ∨ cup(x))",
    "find the stop sign": "find(λx.stop_sign(x))",
    "bring me the book on the table": f"find(λx.book(x) ∧ ({format_relation('on', 'dining_table(y)')}))",
    "show me red": "show(λx.red(x) ∧ region(x))",
    "show left of the cat": f"show(λx.region(x) ∧ ({format_relation('left', 'cat(y)')}))",
    "show red left of green": f"show(λx.red(x) ∧ region(x) ∧ ({format_relation('left', 'green(y) ∧ region(y)')}))",
    "is this zorp?": f"ask({THIS}, λx.zorp(x))",
    "is the cup zorp of the laptop?": f"ask(λx.cup(x), λx.{format_relation('zorp', 'laptop(y)')})",
    "is the cup left of the laptop red": f"ask(λx.cup(x) ∧ ({format_relation('left', 'laptop(y)')}), λx.red(x))",
    "is the bowl on the left red": "ask(λx.bowl(x) ∧ left(x), λx.red(x))",
    "can you see a cup": "exists(λx.cup(x))",
    "how many people are there": "count(λx.person(x))",
    "what is this": f"identify({THIS})",
    "what do you see": "describe_scene",
    "what is dark?": "explain(dark)",
    "what words do you know": "list_words",
    "stop": "stop",
    "forget it": "stop",
    "forget that": "stop",
    "oh just forget about it": "stop",
    "this is a corkscrew?": f"ask({THIS}, λx.corkscrew(x))",
    "no, that's a whisk?": f"ask({THIS}, λx.whisk(x))",
    "can you forget the corkscrew?": "forget(corkscrew)",
}
