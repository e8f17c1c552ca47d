"""`ctx-perception transcribe` on speech, silence and an invalid file."""

import json

import numpy as np
from synthetic_speech import synthesize_speech, write_wav

from ctx_perception.cli.main import main
from ctx_perception.common import defaults


def test_transcribe_prints_text_or_json_and_rejects_non_audio_file(tmp_path, capsys):
    samples = synthesize_speech(0.5, "This is a disgrace.", 1.0, "Robot, find the red cup.", rate=44100)
    stereo_path = write_wav(tmp_path / "Voice memo é.WAV", np.column_stack([samples, 0 * samples]), 44100)
    assert main(["transcribe", stereo_path]) == 0
    assert capsys.readouterr().out == "This is a disgrace.\nFind the red cup.\n"
    assert main(["transcribe", stereo_path, "--addressed", "--json"]) == 0
    (sentence,) = json.loads(capsys.readouterr().out)
    assert sentence["text"] == "Find the red cup."
    assert "red" in sentence["logic"]
    assert sentence["start"] > 2

    assert main(["transcribe", write_wav(tmp_path / "silence.wav", np.zeros((8000, 1)), 8000)]) == 0
    assert capsys.readouterr().out == ""
    assert not defaults.get_default_memory_path().exists()

    (tmp_path / "notes.wav").write_text("no sound")
    assert main(["transcribe", str(tmp_path / "notes.wav")]) == 1
    assert "notes.wav is not a sound file" in capsys.readouterr().err
