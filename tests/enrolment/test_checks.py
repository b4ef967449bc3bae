import numpy as np
import pytest

from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar import grammar_from_phrases, load_grammar, parse_grammar
from rtavsr.enrolment.checks import ReadingCheck, signal_fault, words_to_learn
from rtavsr.model.file import load_model
from tests.enrolment.takes import RATE, cut_take, sound
from tests.model.test_format_1 import STORED
from tests.speech import recording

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


def test_only_words_whose_sound_is_not_known_are_to_be_learnt():
    text = "turn on the TV\nset 5 свет\ncall Zorblax\n音\npronounce 音 [oh toe]"
    assert words_to_learn(load_model(), parse_grammar(text, "g")) == {"свет", "zorblax"}
    whole_words = load_model(STORED / "chmm.rtav")
    assert words_to_learn(whole_words, grammar_from_phrases(["bin it"])) == {"it"}


@pytest.mark.parametrize("others", [[], ["включи свет"]])
def test_typed_words_are_checked_by_ear_and_may_be_spelled_either_way(others):
    phrases = ["turn right here", "turn write here", "open the garage", *others]
    prompts = [tuple(phrase.split()) for phrase in phrases]
    check = ReadingCheck(load_model(), grammar_from_phrases(phrases), prompts)
    take = cut_take(np.pad(recording("turn right here"), 2 * RATE))
    assert [check.fault(take, prompt) for prompt in prompts[:2]] == [None, None]
    assert check.fault(take, prompts[2]).startswith('misread? It sounded like "turn')
