"""Reduction and type checking of lambda terms."""

import pytest

from ctx_perception.language import semantics
from ctx_perception.language.lambda_terms import ENTITY, Lambda, apply_function, build_lambda, reduce_term, to_text


def test_beta_reduction_avoids_variable_capture():
    k_combinator = build_lambda(ENTITY, lambda x: build_lambda(ENTITY, lambda _: x))
    inner_variable = k_combinator.body.variable
    term = Lambda(inner_variable, apply_function(k_combinator, inner_variable))
    assert to_text(reduce_term(term)) == "λx.λy.x"


def test_ill_typed_application_raises_type_error():
    with pytest.raises(TypeError):
        apply_function(semantics.build_noun("cup"), semantics.build_noun("bowl"))
