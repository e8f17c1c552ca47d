"""Command-line argument parsing."""

import pytest

from ctx_perception.cli.main import main
from ctx_perception.cli.parser import parse_arguments


def test_unknown_option_error_suggests_closest_match(capsys):
    with pytest.raises(SystemExit):
        main(["train", "data", "--out", "head.safetensors", "--learning_rat", "0.1"])
    assert "--learning_rat 0.1; did you mean --learning-rate?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argv", "expected_hint"),
    [
        (["ask", "what is red", "--startr"], "did you mean --no-starter?"),
        (["memory", "list", "--jsno"], "did you mean --json?"),
        (["search", "images", "a cup", "--foldr"], "--foldr\n"),
    ],
)
def test_hint_for_unknown_option_names_an_option_of_that_command(argv, expected_hint, capsys):
    with pytest.raises(SystemExit):
        parse_arguments(argv)
    assert expected_hint in capsys.readouterr().err
