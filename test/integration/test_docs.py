"""Execution of the documentation's Python example."""

import re
import runpy

from helpers import REPOSITORY_ROOT


def test_python_example_finds_object(tmp_path, monkeypatch, capsys, detector, preset):
    (example,) = re.findall(r"```python\n(.*?)```", (REPOSITORY_ROOT / "docs/python.md").read_text(), re.DOTALL)
    memory_argument = 'memory="robot.db"'
    assert memory_argument in example
    (tmp_path / "example.py").write_text(
        example.replace(memory_argument, f'"robot.db", "{detector}", preset="{preset}"')
    )
    monkeypatch.chdir(tmp_path)
    runpy.run_path("example.py")
    assert capsys.readouterr().out.startswith("found (")
