"""The simply typed lambda calculus that represents sentence meanings.

Types are e (entity), v (event), t (truth value) and functions between them. Each term checks its type on construction,
so an ill-typed term cannot exist.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

_variable_ids = itertools.count()


@dataclass(frozen=True)
class FunctionType:
    """The type of a function from `argument` to `result`."""

    argument: Type
    result: Type


Type = str | FunctionType
ENTITY, EVENT, TRUTH = "e", "v", "t"
PROPERTY = FunctionType(ENTITY, TRUTH)
PARTICIPANT = FunctionType(EVENT, PROPERTY)


class Role(Enum):
    """The lexical category of a constant, which determines where its meaning is looked up."""

    NOUN = "noun"
    ATTRIBUTE = "attribute"
    RELATION = "relation"
    BUILT_IN = "built in"


@dataclass(frozen=True)
class Variable:
    """A typed variable."""

    name: str
    type: Type


@dataclass(frozen=True)
class Constant:
    """A typed constant: a word, or a built-in symbol."""

    name: str
    type: Type
    role: Role = Role.BUILT_IN


@dataclass(frozen=True)
class Lambda:
    """The abstraction λvariable.body."""

    variable: Variable
    body: Term

    @property
    def type(self) -> Type:
        return FunctionType(self.variable.type, self.body.type)


@dataclass(frozen=True)
class Application:
    """The application function(argument). Construction raises TypeError if the types do not match."""

    function: Term
    argument: Term

    def __post_init__(self) -> None:
        function_type = self.function.type
        if not isinstance(function_type, FunctionType) or function_type.argument != self.argument.type:
            raise TypeError(f"cannot apply a term of type {function_type} to one of type {self.argument.type}")

    @property
    def type(self) -> Type:
        function_type = self.function.type
        assert isinstance(function_type, FunctionType)
        return function_type.result


@dataclass(frozen=True)
class Exists:
    """The formula ∃variable.body."""

    variable: Variable
    body: Term
    type = TRUTH

    def __post_init__(self) -> None:
        _require_truth_type(self.body)


@dataclass(frozen=True)
class Connective:
    """A conjunction, disjunction or negation of formulas. `symbol` is AND, OR or NOT."""

    symbol: str
    parts: tuple[Term, ...]
    type = TRUTH

    def __post_init__(self) -> None:
        _require_truth_type(*self.parts)


Term = Variable | Constant | Lambda | Application | Exists | Connective
AND, OR, NOT = "∧", "∨", "¬"


def _require_truth_type(*terms: Term) -> None:
    if any(term.type != TRUTH for term in terms):
        types = [term.type for term in terms]
        raise TypeError(f"the operands of a connective or quantifier must have type {TRUTH}, got {types}")


def build_lambda(variable_type: Type, build_body: Callable[[Variable], Term]) -> Lambda:
    """Return λx.build_body(x) for a fresh variable x of `variable_type`."""
    variable = _create_variable(variable_type)
    return Lambda(variable, build_body(variable))


def build_existential(variable_type: Type, build_body: Callable[[Variable], Term]) -> Exists:
    """Return ∃x.build_body(x) for a fresh variable x of `variable_type`."""
    variable = _create_variable(variable_type)
    return Exists(variable, build_body(variable))


def apply_function(function: Term, *arguments: Term) -> Term:
    """Return the curried application of `function` to `arguments`, unreduced."""
    for argument in arguments:
        function = Application(function, argument)
    return function


def unpack_application(term: Term) -> tuple[Term, list[Term]]:
    """Return (f, [a, b]) for the term f(a)(b)."""
    arguments: list[Term] = []
    while isinstance(term, Application):
        arguments.insert(0, term.argument)
        term = term.function
    return term, arguments


def get_conjuncts(term: Term) -> tuple[Term, ...]:
    """Return the operands of a conjunction, or `term` alone if it is not a conjunction."""
    return term.parts if isinstance(term, Connective) and term.symbol == AND else (term,)


def iter_constants(term: Term) -> Iterator[Constant]:
    """Yield each occurrence of a constant in `term`, from left to right."""
    match term:
        case Constant():
            yield term
        case Lambda(_, body) | Exists(_, body):
            yield from iter_constants(body)
        case Application(function, argument):
            yield from itertools.chain(iter_constants(function), iter_constants(argument))
        case Connective(_, parts):
            for part in parts:
                yield from iter_constants(part)


def rewrite_term(term: Term, transform: Callable[[Term], Term]) -> Term:
    """Return `term` with `transform` applied to each subterm, innermost first."""
    match term:
        case Lambda(variable, body) | Exists(variable, body):
            term = type(term)(variable, rewrite_term(body, transform))
        case Application(function, argument):
            term = Application(rewrite_term(function, transform), rewrite_term(argument, transform))
        case Connective(symbol, parts):
            term = Connective(symbol, tuple(rewrite_term(part, transform) for part in parts))
    return transform(term)


class _Thunk(NamedTuple):
    """An argument that is reduced only where it is used, so that no subterm is reduced twice."""

    term: Term
    bindings: dict[Variable, _Thunk]


def reduce_term(term: Term) -> Term:
    """Return the beta-normal form of `term`. Every binder gets a fresh variable, which prevents variable capture."""
    return _reduce_with_bindings(term, {}, ())


def _reduce_with_bindings(term: Term, bindings: dict[Variable, _Thunk], arguments: tuple[_Thunk, ...]) -> Term:
    """Return the normal form of `term` applied to `arguments`, by normal-order reduction."""
    match term:
        case Variable() if term in bindings:
            return _reduce_with_bindings(*bindings[term], arguments)
        case Application(function, argument):
            return _reduce_with_bindings(function, bindings, (_Thunk(argument, bindings), *arguments))
        case Lambda(variable, body) if arguments:
            return _reduce_with_bindings(body, {**bindings, variable: arguments[0]}, arguments[1:])
        case Lambda(variable, body) | Exists(variable, body):
            fresh_variable = _create_variable(variable.type)
            return type(term)(
                fresh_variable, _reduce_with_bindings(body, {**bindings, variable: _Thunk(fresh_variable, {})}, ())
            )
        case Connective(symbol, parts):
            return _build_flat_connective(symbol, [_reduce_with_bindings(part, bindings, ()) for part in parts])
    return apply_function(term, *(_reduce_with_bindings(*argument, ()) for argument in arguments))


def to_text(term: Term, names: dict[Variable, str] | None = None) -> str:
    """Return the canonical text of `term`, which does not depend on variable names or on the operand order of ∧ and ∨.

    Args:
        names: Display names of the variables that enclosing terms bind.
    """
    names = names or {}
    match term:
        case Variable():
            return names.get(term, term.name)
        case Constant():
            return term.name.replace(" ", "_")
        case Lambda(variable, body) | Exists(variable, body):
            name = _choose_display_name(variable, names)
            return f"{'λ' if isinstance(term, Lambda) else '∃'}{name}.{to_text(body, {**names, variable: name})}"
        case Application():
            function, arguments = unpack_application(term)
            head = f"({to_text(function, names)})" if isinstance(function, Lambda) else to_text(function, names)
            return f"{head}({', '.join(to_text(argument, names) for argument in arguments)})"
        case Connective(symbol, parts):
            texts = {(not isinstance(part, Application), to_text(part, names)) for part in parts}
            operands = [f"({text})" if is_compound else text for is_compound, text in sorted(texts)]
            return NOT + operands[0] if symbol == NOT else f" {symbol} ".join(operands)


def _create_variable(variable_type: Type) -> Variable:
    return Variable(f"_{next(_variable_ids)}", variable_type)


def _build_flat_connective(symbol: str, parts: list[Term]) -> Term:
    if symbol == NOT:
        return Connective(NOT, tuple(parts))
    operand_groups = (
        part.parts if isinstance(part, Connective) and part.symbol == symbol else [part] for part in parts
    )
    operands = tuple(dict.fromkeys(itertools.chain.from_iterable(operand_groups)))
    return operands[0] if len(operands) == 1 else Connective(symbol, operands)


def _choose_display_name(variable: Variable, names: dict[Variable, str]) -> str:
    letters = {ENTITY: "xyz", EVENT: "e"}.get(str(variable.type), "PQ")
    cycle_count, letter_index = divmod(sum(name[0] in letters for name in names.values()), len(letters))
    return letters[letter_index] + (str(cycle_count + 1) if cycle_count else "")
