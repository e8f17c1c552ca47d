"""Splitting of transcripts into sentences, and wake word detection."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_perception.speech.sentence_splitting import WakeWord


@pytest.mark.parametrize(
    ("transcript", "expected"),
    [
        ("Hey, Robot! This is a cup.", [("This is a cup.", True)]),
        ("Robot, robot.", [("", True)]),
        ("Robot, stop. Robot, stop. Robot,", [("stop.", True)]),
        ("Robot, find the cup. Left of the bowl.", [("find the cup Left of the bowl.", True)]),
        ("Robot, no. That's a whisk.", [("no That's a whisk.", True)]),
        ("Robot, undo. This is absurd.", [("undo.", True), ("This is absurd.", False)]),
        ("Robots are odd. The robot is slow.", [("Robots are odd.", False), ("The robot is slow.", False)]),
        ("[Music] (water running)", []),
    ],
)
def test_transcript_splits_into_sentences_with_addressed_flag(transcript, expected):
    sentences = WakeWord("robot").split_sentences(transcript)
    assert [(sentence.text, sentence.is_addressed) for sentence in sentences] == expected


@given(st.text(), st.sampled_from(["", "robot", "R2 D2"]))
def test_arbitrary_transcript_gives_valid_sentences(transcript, wake_word):
    splitter = WakeWord(wake_word)
    # Arbitrary text may contain no sentence, so it is also split after a prefix that always gives one.
    sentences = [*splitter.split_sentences(transcript), *splitter.split_sentences(f"Find the cup. {transcript}")]
    assert sentences
    for sentence in sentences:
        assert 0 <= sentence.start_fraction <= 1
        assert wake_word or not sentence.is_addressed
