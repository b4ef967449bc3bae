"""Real sentences that the bundled model was not trained on, by voice alone, in trying conditions.

benchmarks/rejection.py counts the same over more clips.
"""

import numpy as np
import pytest

from benchmarks.measuring import read_rows
from benchmarks.rejection import BANG, COLOURS, VERBS, filtered, in_a_room, pause_of, word_starts
from rtavsr import Final, Recognizer, Rejected, Status, load_model
from rtavsr.capture.media import read_audio
from rtavsr.evaluation.noise_sweep import Condition
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import read_takes

RATE = 16_000


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def takes(corpus):
    return read_takes(load_clips([corpus / "grid/dev.tsv"])[:80:2])


def heard(model, samples, phrase=None, kind=Final, time=None):
    recognizer = Recognizer(model, [" ".join(phrase)] if phrase else "grid")
    events = recognizer.push_audio(samples, RATE, time) + recognizer.finish()
    return [event for event in events if isinstance(event, kind)]


def next_of(word, among):
    return among[among.index(word) - 1]


@pytest.mark.parametrize(
    "phrase",
    [
        lambda words: words[-2:],
        lambda words: words[1:],
        lambda words: words[:-1] if words[-1] in ("again", "soon") else words[:-2],
        lambda words: (next_of(words[0], VERBS), *words[1:]),
        lambda words: (words[0], next_of(words[1], COLOURS), *words[2:]),
    ],
    ids=["tail", "no first word", "no last word", "another verb", "another colour"],
)
def test_a_sentence_does_not_fire_a_phrase_that_is_nearly_it(model, takes, phrase):
    assert sum(len(heard(model, t.samples, phrase(t.clip.words))) for t in takes[:30]) <= 3


def test_but_it_fires_its_own(model, takes):
    assert sum(len(heard(model, take.samples, take.clip.words)) for take in takes[:30]) >= 28


def test_lay_is_not_place(model, corpus):
    samples, phrase = read_audio(corpus / "grid/s1/lrae2n.mp4"), ["place red at e two now"]
    assert not heard(model, samples, phrase)


def test_babble_does_not_finish_a_command_that_was_broken_off(model, corpus, takes):
    babble = Condition("babble", 10.0, read_audio(corpus / "noise/babble-dev.flac"))
    cut = [np.r_[take.samples[: word_starts(take)[-2]], pause_of(take, 2.5)] for take in takes]
    events = [heard(model, babble.apply(x, n), kind=Final | Rejected) for n, x in enumerate(cut)]
    reasons = [getattr(own[0], "reason", "final") for own in events]
    assert reasons.count("final") <= 4
    assert reasons.count("incomplete") >= 32


@pytest.mark.parametrize(
    ("change", "most_wrong", "least_right"),
    [
        (lambda take, n: in_a_room(take.samples, n), 6, 24),
        (lambda take, n: filtered(take, "volume=10"), 6, 24),
        (lambda take, n: filtered(take, BANG), 8, 32),
    ],
    ids=["room", "overdriven", "bang"],
)
def test_bad_sound_costs_few_commands(model, takes, change, most_wrong, least_right):
    texts = [[final.text for final in heard(model, change(t, n))] for n, t in enumerate(takes)]
    right = sum(own == [" ".join(take.clip.words)] for own, take in zip(texts, takes, strict=True))
    assert right >= least_right
    assert sum(map(bool, texts)) - right <= most_wrong


def test_an_overdriven_microphone_is_reported_once_and_a_loud_one_is_not(model, takes):
    overdriven = np.tile(filtered(takes[0], "volume=10"), 3)
    assert [status.code for status in heard(model, overdriven, kind=Status)] == ["audio_clipped"]
    assert not heard(model, takes[0].samples / np.abs(takes[0].samples).max(), kind=Status)


def test_the_clock_changes_no_result(model, corpus):
    for take in read_takes(load_clips([corpus / "digits/all.tsv"])[::100]):
        early, late = (
            [e.confidence for e in heard(model, take.samples, take.clip.words, Final | Rejected, t)]
            for t in (0.0, 1000.0)
        )
        assert early == late


def test_the_quiet_before_a_lone_word_is_not_taken_for_more_words(corpus):
    recognizer, takes = Recognizer(grammar=["light on", "light off"]), corpus / "words" / "dev.tsv"
    heard = []
    for clip in (clip for clip in load_clips([takes]) if clip.words[0] in ("on", "off")):
        recognizer.reset()
        heard += recognizer.push_audio(read_audio(clip.path), RATE) + recognizer.finish()
    assert heard and not [event for event in heard if isinstance(event, Final)]


def test_a_weak_negation_does_not_pass_for_an_article(model, corpus):
    recognizer = Recognizer(model, "home")
    rows = [row for row in read_rows(corpus / "sayings/all.tsv") if row["kind"] == "negated"]
    for row in rows:
        recognizer.reset()
        events = recognizer.push_audio(read_audio(row["path"]), RATE) + recognizer.finish()
        assert {type(event) for event in events} & {Final, Rejected} == {Rejected}, row["text"]
    assert len(rows) > 20
