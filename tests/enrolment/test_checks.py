import numpy as np
import pytest

from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar import grammar_from_phrases, load_grammar
from rtavsr.enrolment.checks import ReadingCheck, signal_fault
from rtavsr.model.file import load_model
from tests.enrolment.takes import RATE, cut_take, sound

FRAMES = [(time, 128) for time in np.arange(0, 10, 0.04)]
SPEECH = sound((3, 4, 0.3))


def test_a_good_take_has_no_fault():
    assert signal_fault(cut_take(SPEECH)) is None
    assert signal_fault(cut_take(SPEECH, FRAMES)) is None


@pytest.mark.parametrize(
    ("samples", "options", "fault"),
    [
        (sound((3, 4, 1.5)), {}, "clipped"),
        (sound((3, 4, 0.002), noise=0), {}, "too quiet"),
        (sound((3, 4, 0.3), noise=0.05), {}, "too noisy"),
        (SPEECH, {"lost": (3.4, 3.5)}, "the sound broke off"),
        (SPEECH, {"frames": FRAMES, "face": "no_face"}, "no face"),
        (SPEECH, {"frames": FRAMES, "face": "dark"}, "the picture is too dark"),
        (SPEECH, {"frames": FRAMES[:85]}, "the camera missed"),
    ],
)
def test_faults_are_named(samples, options, fault):
    assert signal_fault(cut_take(samples, **options)).startswith(fault)


@pytest.mark.parametrize(
    ("prompt", "misread"),
    [
        ("bin blue at f two now", False),
        ("bin blue at s two now", False),
        ("bin red at f two now", True),
        ("place green with a nine soon", True),
    ],
)
def test_known_words_are_checked_by_ear_but_letters_may_be_confused(corpus, prompt, misread):
    take = cut_take(np.pad(read_audio(corpus / "grid/s1/bbaf2n.mp4"), 2 * RATE))
    words = tuple(prompt.split())
    fault = ReadingCheck(load_model(), load_grammar("grid"), [words]).fault(take, words)
    assert (fault or "").startswith("misread") == misread


def test_new_words_are_checked_by_length():
    prompt = ("включи", "свет")
    check = ReadingCheck(load_model(), grammar_from_phrases([" ".join(prompt)]), [prompt])
    blip, usual, triple = (cut_take(sound((3, 3 + length, 0.3))) for length in (0.14, 1, 3))
    assert check.fault(blip, prompt).startswith("too short")
    assert check.fault(triple, prompt) is None
    for _ in range(2):
        check.note_kept(usual, prompt)
    assert check.fault(usual, prompt) is None
    assert check.fault(triple, prompt).startswith("too long")
