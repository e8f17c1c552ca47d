"""Validation of VRD annotation files."""

import pytest
from synthetic_vrd import write_vrd_dataset

from ctx_perception.cli.main import main


@pytest.mark.parametrize(
    ("filename", "content", "expected_message"),
    [
        ("objects.json", "[", "not JSON"),
        ("objects.json", '["cup"]', "index"),
        ("annotations_test.json", '{"a.jpg": [{"predicate": 0}]}', "VRD's format"),
        ("annotations_test.json", "{}", "no relations"),
    ],
)
def test_invalid_file_error_names_file_and_cause(tmp_path, capsys, filename, content, expected_message):
    (write_vrd_dataset(tmp_path) / filename).write_text(content)
    assert main(["evaluate", "vrd", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    stderr = capsys.readouterr().err
    assert expected_message in stderr
    assert filename in stderr
