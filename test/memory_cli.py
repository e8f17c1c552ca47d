"""Runs `ctx-perception memory` in the test process, on a copy of a sample memory file."""

import json
import shutil

from memory_files import get_sample_path

from ctx_perception.cli.main import main

SAMPLE_PATH = get_sample_path(3)
SAMPLE_LESSON_COUNTS = {"engine": (1, 1, 0), "teal": (2, 0, 0), "wug": (1, 0, 0), "zorp": (1, 0, 1)}


class MemoryCli:
    """Copies the sample to `memory`, and confines the working directory and the cache to that file's directory."""

    def __init__(self, memory, capsys, monkeypatch):
        self._memory, self._capsys = memory, capsys
        shutil.copy(SAMPLE_PATH, memory)
        monkeypatch.chdir(memory.parent)
        cache_directory = memory.parent / "cache"
        monkeypatch.setattr("ctx_perception.folders.detection_cache.get_cache_directory", lambda: cache_directory)

    def run_command(self, *arguments, memory=None):
        """Return the subcommand's parsed JSON output, or its standard error if the exit code is nonzero."""
        exit_code = main(["memory", "--memory", str(memory or self._memory), *map(str, arguments), "--json"])
        output = self._capsys.readouterr()
        return output.err if exit_code else json.loads(output.out)

    def count_lessons(self, memory=None):
        """Return (examples, views, counterexamples) for each word that `memory list` reports."""
        rows = self.run_command("list", memory=memory)["words"]
        return {row["word"]: (row["examples"], row["views"], row["counterexamples"]) for row in rows}
