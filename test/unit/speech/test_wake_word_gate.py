"""Filtering of utterances that are not addressed to the robot."""

from ctx_perception.speech.language_prior import LanguagePrior
from ctx_perception.speech.speech_pipeline import RecognizedUtterance
from ctx_perception.speech.wake_word_gate import WakeWordGate


def test_gate_accepts_only_addressed_utterances_and_timely_answers():
    gate, prior = WakeWordGate(), LanguagePrior.from_starter_vocabulary()

    def submit_utterance(text, start_s, is_addressed=False, requires_wake_word=True):
        utterance = RecognizedUtterance(text, is_addressed, start_s, start_s + 1)
        return gate.accept_utterance(utterance, prior, requires_wake_word)

    assert not submit_utterance("This is a nightmare.", 0)
    assert not submit_utterance("The red one.", 2)
    assert submit_utterance("Undo.", 4, is_addressed=True)

    # The wake word alone opens the gate for one utterance, until a timeout.
    assert not submit_utterance("", 10, is_addressed=True)
    assert submit_utterance("This is a whisk.", 13)
    assert not submit_utterance("This is a farce.", 15)
    assert not submit_utterance("", 20, is_addressed=True)
    assert not submit_utterance("This is a whisk.", 30)

    # A question opens the gate for one answer, until a timeout. Its own echo is not an answer.
    question = "I see 2 cups that fit; can you say which, the red one or the blue one?"
    gate.record_robot_speech(question, 40)
    assert not submit_utterance("The red one or the blue one.", 43)
    assert not submit_utterance("This is hopeless nonsense.", 50)
    assert submit_utterance("The red one.", 52)
    assert not submit_utterance("The blue one.", 54)
    gate.record_robot_speech(question, 100)
    assert not submit_utterance("The red one.", 160)

    # An echo is rejected even if no wake word is required.
    gate.record_robot_speech('I do not know "zorp" yet; to teach it, show me one and say "this is a zorp".', 200)
    assert not submit_utterance("This is a zorp.", 205, requires_wake_word=False)
    assert submit_utterance("This is a zorp.", 220, requires_wake_word=False)
