"""Extracts acts, nouns, relations and statements from reduced terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ctx_perception.language import lambda_terms, semantics
from ctx_perception.language.lambda_terms import Connective, Constant, Exists, Lambda, Role, Term
from ctx_perception.language.semantics import Act

LESSON_ACTS = (Act.TEACH, Act.CORRECT)
MEMORY_WRITE_ACTS = (*LESSON_ACTS, Act.FORGET, Act.RESET, Act.UNDO)


@dataclass(frozen=True)
class Statement:
    """One word that is asserted or negated of a subject. For a relation, `relation_formula` contains the landmark."""

    word: Constant
    positive: bool
    relation_formula: Exists | None = None


def unpack_act(term: Term) -> tuple[Act, list[Term]]:
    """Return the act of a sentence's `term` and the act's arguments."""
    head, arguments = lambda_terms.unpack_application(term)
    assert isinstance(head, Constant)
    return Act(head.name), arguments


def get_head_constant(formula: Term) -> Constant | None:
    """Return the constant that `formula` applies, or None if its head is not a constant."""
    head = lambda_terms.unpack_application(formula)[0]
    return head if isinstance(head, Constant) else None


def get_property_conjuncts(description: Term) -> tuple[Term, ...]:
    """Return the conjuncts of φ in the property λx.φ."""
    assert isinstance(description, Lambda)
    return lambda_terms.get_conjuncts(description.body)


def get_head_noun(description: Term) -> str:
    """Return the first noun among the conjuncts of `description`, or "thing" if there is none."""
    heads = map(get_head_constant, get_property_conjuncts(description))
    return next((head.name for head in heads if head and head.role is Role.NOUN), "thing")


def unpack_relation(formula: Exists) -> tuple[Constant, Lambda]:
    """Return the relation R and the landmark's description λy.φ(y) in ∃y.φ(y) ∧ ∃e.R(e, y) ∧ tr(e, x)."""
    *landmark_conjuncts, event = lambda_terms.get_conjuncts(formula.body)
    relation = next(constant for constant in lambda_terms.iter_constants(event) if constant.role is Role.RELATION)
    return relation, Lambda(formula.variable, Connective(lambda_terms.AND, tuple(landmark_conjuncts)))


def iter_statements(claim: Term) -> Iterator[Statement]:
    """Yield a statement for each word that the property `claim` asserts or negates."""
    assert isinstance(claim, Lambda)
    yield from _iter_formula_statements(claim.body, True)


def extract_prerequisite_term(term: Term) -> Term:
    """Return a term with the words of `term` that must already be known: all but those that it teaches."""
    act, arguments = unpack_act(term)
    if act not in LESSON_ACTS:
        return term
    statements = list(iter_statements(arguments[1]))
    landmarks = [
        unpack_relation(statement.relation_formula)[1] for statement in statements if statement.relation_formula
    ]
    return act.build_term(
        arguments[0], *landmarks, *(statement.word for statement in statements if not statement.positive)
    )


def refine_description(term: Term, description: Term, answer: Term) -> Term:
    """Return `term` with the property `answer` added to its subterm `description`, replacing an ambiguous "this"."""
    assert isinstance(description, Lambda)

    def add_answer(subterm: Term) -> Term:
        if not isinstance(subterm, Lambda | Exists) or subterm.variable != description.variable:
            return subterm
        conjuncts = [
            conjunct
            for conjunct in lambda_terms.get_conjuncts(subterm.body)
            if get_head_constant(conjunct) != semantics.THIS
        ]
        return type(subterm)(
            subterm.variable,
            Connective(lambda_terms.AND, (lambda_terms.apply_function(answer, subterm.variable), *conjuncts)),
        )

    return lambda_terms.reduce_term(lambda_terms.rewrite_term(term, add_answer))


def _iter_formula_statements(formula: Term, positive: bool) -> Iterator[Statement]:
    match formula:
        case Connective(symbol, parts):
            for part in parts:
                yield from _iter_formula_statements(part, positive != (symbol == lambda_terms.NOT))
        case Exists():
            yield Statement(unpack_relation(formula)[0], positive, formula)
        case _:
            yield Statement(next(lambda_terms.iter_constants(formula)), positive)
