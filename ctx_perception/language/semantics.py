"""The lambda term of each word category (the grounding paper's Eq. 3 to 6), and the speech acts of sentences."""

from __future__ import annotations

from enum import Enum

from ctx_perception.language.lambda_terms import (
    AND,
    ENTITY,
    EVENT,
    NOT,
    OR,
    PARTICIPANT,
    PROPERTY,
    TRUTH,
    Connective,
    Constant,
    FunctionType,
    Role,
    Term,
    Type,
    apply_function,
    build_existential,
    build_lambda,
)

THIS = Constant("this", PROPERTY)
"""True of the object that the user points at."""
IT = Constant("it", PROPERTY)
"""True of the most recent referent."""
ANY_OBJECT = Constant("thing", PROPERTY)
REGION = Constant("region", PROPERTY)
"""Marks an image region that is selected by attributes alone, as "green" in "red left of green"."""
TRAJECTOR = Constant("tr", PARTICIPANT)
WORD_TYPE = "w"
RANKED = Constant("nth", FunctionType(WORD_TYPE, FunctionType(PROPERTY, PROPERTY)))
"""nth(2, P, x): among the objects that satisfy the rest of the phrase, x ranks second in P."""
AT_LEAST = Constant("among", FunctionType(WORD_TYPE, PROPERTY))
"""among(2, x): at least two objects satisfy the rest of the phrase."""
EACH = Constant("each", PROPERTY)
"""Marks a plural subject: the claim or question applies to every match."""
PAIR = Constant("pair", FunctionType(PROPERTY, FunctionType(PROPERTY, PROPERTY)))
"""pair(P, Q, x): x is a pair of objects, of which the first satisfies P and the second Q."""


class Act(str, Enum):
    """A sentence's speech act. The sentence's term is this constant applied to properties, or to a word."""

    FIND = "find"
    FIND_ALL = "find_all"
    SHOW = "show"
    COUNT = "count"
    EXISTS = "exists"
    ASK = "ask"
    WHY = "why"
    IDENTIFY = "identify"
    NAME_COLOR = "name_colour"
    RELATE = "relate"
    DESCRIBE_SCENE = "describe_scene"
    TEACH = "teach"
    CORRECT = "correct"
    EXPLAIN = "explain"
    LIST_WORDS = "list_words"
    FORGET = "forget"
    RESET = "reset"
    UNDO = "undo"
    STOP = "stop"

    def build_term(self, *arguments: Term) -> Term:
        """Return this act's constant applied to `arguments`."""
        act_type: Type = TRUTH
        for argument in reversed(arguments):
            act_type = FunctionType(argument.type, act_type)
        return apply_function(Constant(self.value, act_type), *arguments)


def build_mention(word: str) -> Constant:
    """Return the constant for a word that is mentioned rather than used, as in "forget whisk"."""
    return Constant(word, WORD_TYPE)


def build_predicate(constant: Constant) -> Term:
    """Return λx.A(x) for the constant A (Eq. 5)."""
    return build_lambda(ENTITY, lambda x: apply_function(constant, x))


def build_noun(name: str) -> Term:
    """Return the predicate of the noun `name`."""
    return build_predicate(Constant(name, PROPERTY, Role.NOUN))


def build_attribute(word: str) -> Term:
    """Return the predicate of the attribute `word`."""
    return build_predicate(Constant(word, PROPERTY, Role.ATTRIBUTE))


def build_relation(word: str) -> Term:
    """Return λy.λx.∃e.R(e, y) ∧ tr(e, x): the trajector x is in relation R to the landmark y (Eq. 4 and 6)."""
    constant = Constant(word, PARTICIPANT, Role.RELATION)

    def build_event(landmark: Term, trajector: Term) -> Term:
        return build_existential(
            EVENT,
            lambda e: Connective(AND, (apply_function(constant, e, landmark), apply_function(TRAJECTOR, e, trajector))),
        )

    return build_lambda(ENTITY, lambda y: build_lambda(ENTITY, lambda x: build_event(y, x)))


def build_existential_quantifier(description: Term) -> Term:
    """Return λQ.∃z.O(z) ∧ Q(z), where O is `description` (Eq. 3)."""
    return build_lambda(
        PROPERTY,
        lambda scope: build_existential(
            ENTITY, lambda z: Connective(AND, (apply_function(description, z), apply_function(scope, z)))
        ),
    )


def build_relational_property(relation: Term, landmark: Term) -> Term:
    """Return the property of being in `relation` to the quantified `landmark`."""
    return build_lambda(
        ENTITY, lambda x: apply_function(landmark, build_lambda(ENTITY, lambda y: apply_function(relation, y, x)))
    )


def build_rank_property(rank: int, sort_property: Term) -> Term:
    """Return λx.nth(rank, sort_property, x). `rank` counts from 1."""
    return build_lambda(ENTITY, lambda x: apply_function(RANKED, build_mention(str(rank)), sort_property, x))


def require_min_count(min_count: int, description: Term) -> Term:
    """Return `description` with the constraint that at least `min_count` objects match. Zero adds no constraint."""
    count_constraint = build_lambda(ENTITY, lambda x: apply_function(AT_LEAST, build_mention(str(min_count)), x))
    return build_conjunction(description, count_constraint) if min_count else description


def build_pair(first: Term, second: Term) -> Term:
    """Return λx.pair(first, second, x)."""
    return build_lambda(ENTITY, lambda x: apply_function(PAIR, first, second, x))


def build_conjunction(*properties: Term) -> Term:
    """Return the property of having all of `properties`."""
    return _combine_properties(AND, properties)


def build_disjunction(*properties: Term) -> Term:
    """Return the property of having any of `properties`."""
    return _combine_properties(OR, properties)


def build_negation(description: Term) -> Term:
    """Return the property of not satisfying `description`."""
    return _combine_properties(NOT, (description,))


def _combine_properties(symbol: str, properties: tuple[Term, ...]) -> Term:
    if len(properties) == 1 and symbol != NOT:
        return properties[0]
    return build_lambda(
        ENTITY, lambda x: Connective(symbol, tuple(apply_function(operand, x) for operand in properties))
    )
