"""Parsing of the timed scripts of the run command."""

import pytest

from ctx_perception.cli import script_parser
from ctx_perception.errors import InputError


def test_parser_accepts_bom_crlf_and_decimal_comma_and_reports_invalid_line(tmp_path):
    path = tmp_path / "script.txt"
    path.write_bytes("\ufeff1:02.5\tthis is a café [1 2, 30.5,40]  \r\n  2,5s: 2 cups\r\n".encode())
    assert script_parser.read_script(path) == [(2.5, "2 cups", None), (62.5, "this is a café", [1, 2, 30.5, 40])]
    for invalid_line in ("find the cup", "3", "2.5", "1 this is a cup [1, 2, 3]"):
        path.write_text(f"0 stop\n{invalid_line}")
        with pytest.raises(InputError, match="line 2 of"):
            script_parser.read_script(path)


@pytest.mark.parametrize(
    "line",
    [
        "1:00:05 this is a whisk [1, 2, 30, 40]",
        "3605 this is a whisk (1, 2, 30, 40).",
        "60:05\tthis is a whisk [1; 2; 30; 40]  # the old one [rusty]",
    ],
)
def test_time_box_and_comment_are_separated_from_sentence(tmp_path, line):
    (path := tmp_path / "script.txt").write_text(line)
    assert script_parser.read_script(path) == [(3605, "this is a whisk", [1, 2, 30, 40])]
