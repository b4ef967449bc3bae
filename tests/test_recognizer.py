"""The bundled model on real clips. They are training clips: this tests the engine, not accuracy."""

import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.bystanders import resting, side_by_side
from benchmarks.lips import joined
from benchmarks.strangers import takes_for
from rtavsr.capture.media import read_audio, read_media
from rtavsr.capture.signals import AudioChunk, VideoFrame, due_time
from rtavsr.decoding.grammar import parse_grammar
from rtavsr.effort import Effort
from rtavsr.errors import RtavsrError
from rtavsr.evaluation.noise_sweep import Condition
from rtavsr.events import Final, Partial, Rejected, Status
from rtavsr.model.file import load_model
from rtavsr.recognizer import Recognizer
from rtavsr.training.calibration.replay import replay
from rtavsr.training.corpus.manifest import load_clips

RATE = 16_000
TEXT = "bin blue at f two now"
WORD_STARTS, END = [0.95, 1.18, 1.36, 1.42, 1.64, 1.89], 2.12  # GRID's own times


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def voice(corpus):
    samples = read_audio(corpus / "grid/s1/bbaf2n.mp4")[: 3 * RATE]
    return np.pad(samples, (0, 3 * RATE - len(samples)), "reflect")  # PyAV may trim AAC's padding.


@pytest.fixture(scope="module")
def face(corpus):
    return list(read_media(corpus / "grid/s1/bbaf2n.mp4", audio=False))


def chunks(samples, size=320):
    return [AudioChunk(samples[n : n + size], RATE, n / RATE) for n in range(0, len(samples), size)]


def run(recognizer, samples, frames=(), chunk=320, delay=0.0):
    """`delay` holds the frames back, but leaves their time stamps true."""
    signals = sorted(
        [*chunks(samples, chunk), *frames],
        key=lambda s: due_time(s) + delay * isinstance(s, VideoFrame),
    )
    return [event for signal in signals for event in recognizer.push(signal)] + recognizer.finish()


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def texts(events):
    return [final.text for final in only(Final, events)]


def noisy(samples, snr):
    noise = np.random.default_rng(0).standard_normal(len(samples), np.float32)
    return samples + noise * samples.std() * 10 ** (-snr / 20)


def repeated(frames, times, lag=0.0):
    return [VideoFrame(f.image, f.time + 3 * n + lag) for n in range(times) for f in frames]


def test_partials_lead_to_a_prompt_final_with_word_times(model, voice, face):
    events = run(Recognizer(model, "grid"), voice, face)
    (final,) = only(Final, events)
    assert final.text == TEXT
    assert [word.start for word in final.words] == pytest.approx(WORD_STARTS, abs=0.1)
    assert final.end == pytest.approx(END, abs=0.15)
    assert final.end < final.at < END + 0.4
    assert only(Partial, events)[0].at < END
    assert [event.at for event in events] == sorted(event.at for event in events)


@pytest.mark.parametrize("chunk", [7, 1000, 3 * RATE])
def test_chunking_changes_nothing(model, voice, chunk):
    (expected,), (final,) = (
        only(Final, run(Recognizer(model, "grid"), voice, chunk=n)) for n in (320, chunk)
    )
    assert [(w.word, round(w.end, 6), w.confidence) for w in final.words] == [
        (w.word, round(w.end, 6), w.confidence) for w in expected.words
    ]


def test_the_weight_moves_to_the_lips_in_noise_and_leaves_them_without_a_face(model, voice, face):
    inputs = (voice, ()), (voice, face), (noisy(voice, -10), face)
    finals = [only(Final, run(Recognizer(model, "grid", threshold=0), *each))[0] for each in inputs]
    assert [final.text for final in finals] == [TEXT] * 3
    assert 1 == finals[0].audio_weight > finals[1].audio_weight > finals[2].audio_weight


def test_lips_alone_need_no_audio(model, face):
    for streams in ("video", "av"):  # Lips cannot tell b from p, so they are seldom confident.
        recognizer = Recognizer(model, "grid", streams=streams, threshold=0)
        assert texts(run(recognizer, np.zeros(0), face)) == [TEXT]


def test_frames_that_arrive_late_are_waited_for(model, voice, face):
    prompt, late = (
        only(Final, run(Recognizer(model, "grid", threshold=0), noisy(voice, -5), face, delay=d))[0]
        for d in (0, 0.2)
    )
    assert (late.text, late.audio_weight) == (TEXT, pytest.approx(prompt.audio_weight, abs=0.01))


def test_a_camera_s_hidden_lag_is_learned(model, voice, face):
    recognizer = Recognizer(model, "grid")
    assert texts(run(recognizer, np.tile(voice, 3), repeated(face, 3, lag=0.2))) == [TEXT] * 3
    assert recognizer.snapshot().camera_lag == pytest.approx(0.2, abs=0.041)


@pytest.mark.parametrize("lag", [-1.0, 1.5])
def test_lips_that_fill_every_pause_neither_lose_nor_repeat_a_command(model, corpus, lag):
    clips = [clip for clip in load_clips([corpus / "grid/others.tsv"]) if clip.speaker == "s5"]
    babble = Condition("babble", 10, read_audio(corpus / "noise/babble-train.flac"))
    stream = joined(takes_for(model, clips[:10]), babble, lag)
    heard, seen = (
        only(Final, replay(Recognizer(model, "grid", streams=streams), *stream))
        for streams in ("audio", "av")
    )
    assert len(seen) >= len(heard) > 4
    assert all(first.end < second.start for first, second in pairwise(seen))
    assert max(final.at - final.end for final in seen) < 5


@pytest.mark.parametrize("name", ["bbaz6a", "bbar8p"])
def test_late_lips_that_chance_to_fit_other_words_do_not_veto_the_voice(model, corpus, name):
    (clip,) = (clip for clip in load_clips([corpus / "grid/others.tsv"]) if clip.path.stem == name)
    babble = Condition("babble", 10, read_audio(corpus / "noise/babble-train.flac"))
    events = replay(Recognizer(model, "grid"), *joined(takes_for(model, [clip]), babble, 1.5))
    assert texts(events) == [" ".join(clip.words)]


def test_a_stream_longer_than_every_buffer_keeps_its_times(model, voice, face):
    finals = only(Final, run(Recognizer(model, "grid"), np.tile(voice, 10), repeated(face, 10)))
    assert [final.text for final in finals] == [TEXT] * 10
    assert [final.words[1].start for final in finals] == pytest.approx(
        WORD_STARTS[1] + 3 * np.arange(10), abs=0.1
    )


def test_a_gap_or_another_rate_starts_the_audio_afresh(model, voice):
    recognizer = Recognizer(model, "grid")
    events = recognizer.push_audio(voice[: RATE * 3 // 2], RATE, 0.0)
    events += recognizer.push_audio(np.repeat(voice, 3), 3 * RATE, 1e6)
    assert [event.reason for event in only(Rejected, events)] == ["incomplete"]
    assert [final.start - 1e6 for final in only(Final, events)] == pytest.approx(
        WORD_STARTS[:1], abs=0.1
    )


@pytest.mark.parametrize("streams", ["av", "audio", "video"])
@pytest.mark.parametrize("origin", [-100.0, -1.5, 1000.0])
def test_times_are_on_the_source_s_clock(model, voice, face, streams, origin):
    def times(origin):
        recognizer = Recognizer(model, "grid", streams=streams, threshold=0)
        signals = sorted([*chunks(voice), *face], key=due_time)
        events = [e for s in signals for e in recognizer.push(replace(s, time=s.time + origin))]
        (final,) = only(Final, events + recognizer.finish())
        return np.array([final.start, final.end, final.at, final.words[2].start]) - origin

    assert times(origin) == pytest.approx(times(0.0), abs=0.045)


def test_input_that_was_finished_gives_nothing_later(model, corpus):
    recognizer, signals = Recognizer(model, "grid"), read_media(corpus / "grid/s1/bbaf5a.mp4")
    events = [e for signal in signals if signal.time < 1.45 for e in recognizer.push(signal)]
    assert not only(Final, events + recognizer.finish())
    assert recognizer.push_audio(np.zeros(3 * RATE), RATE, 5.0) + recognizer.finish() == []


def test_the_voice_alone_does_not_overrule_lips_that_confirm_another_sentence(model, voice, face):
    # In this noise the voice hears "three" for "two".
    finals = only(Final, run(Recognizer(model, "grid"), noisy(voice, -5), face))
    assert [final.text for final in finals] in ([], [TEXT])


def test_lips_that_carry_a_sentence_through_babble_earn_it_no_let_off(model, corpus, voice, face):
    babble = read_audio(corpus / "noise/babble-train.flac")
    noises = (babble[n * RATE :][: len(voice)] for n in range(8))
    sounds = [voice + noise * voice.std() / noise.std() for noise in noises]
    finals = [only(Final, run(Recognizer(model, "grid"), sound, face)) for sound in sounds]
    assert any(finals) and all(final.confidence >= 0.5 for own in finals for final in own)


def test_every_clear_word_gives_a_final_or_a_rejection(model, corpus):
    recognizer = Recognizer(model, "home")
    for clip in load_clips([corpus / "words/dev.tsv"])[::2]:
        recognizer.reset()
        assert only(Final | Rejected, run(recognizer, read_audio(clip.path))), clip.path.name


def test_a_wide_beam_is_as_good_as_none(model, voice, face):
    efforts = Effort(), Effort(beam=1e9, max_active=10**6)
    usual, exact = (
        only(Final, run(Recognizer(model, "grid", effort=e, threshold=0), noisy(voice, 0), face))[0]
        for e in efforts
    )
    assert [(w.word, w.start) for w in usual.words] == [(w.word, w.start) for w in exact.words]


def test_half_a_command_is_not_completed(model, voice):
    events = run(
        Recognizer(model, "grid"),
        np.concatenate([voice[: int(1.89 * RATE)], np.tile(voice[-4000:], 6)]),
    )
    assert not only(Final, events)
    assert only(Rejected, events)


def test_other_speech_is_rejected(model, corpus):
    for n in range(5):
        events = run(Recognizer(model, "grid"), read_audio(corpus / f"offtopic/{n:03}.opus"))
        assert only(Rejected, events)
        assert not only(Final, events)


@pytest.mark.parametrize("level", [0.0, 1e-3, 0.2])
def test_noise_and_silent_lips_give_nothing(model, face, level):
    noise = level * np.random.default_rng(0).standard_normal(6 * RATE)
    events = run(Recognizer(model, "grid"), noise, face)
    assert events == only(Status, events)


def test_a_still_face_did_not_say_it_but_a_frozen_or_dark_one_may_have(model, voice, face):
    def showing(picture):
        return run(
            Recognizer(model, "grid"),
            voice,
            [VideoFrame(picture(n), f.time) for n, f in enumerate(face)],
        )

    still = showing(lambda n: face[abs(n % 14 - 7)].image)
    assert not only(Final, still)
    assert [event.reason for event in only(Rejected, still)] == ["still_face"]
    for picture, code in (
        (lambda n: face[0].image, "picture_frozen"),
        (lambda n: face[n].image // 64, "picture_dark"),
    ):
        events = showing(picture)
        assert texts(events) == [TEXT]
        assert only(Status, events)[-1].code == code


@pytest.mark.parametrize("wait", [0, 200], ids=["from the start", "later"])
def test_the_speaker_is_read_beside_a_larger_silent_face(model, corpus, voice, face, wait):
    bystander = resting(list(read_media(corpus / "grid/s34/bbac2a.mp4", audio=False)))
    # The command comes after `wait` frames, and the speaker is missing from the first 20 of those.
    far = [VideoFrame(face[abs(n % 14 - 7)].image * (n >= 20), 0) for n in range(wait)] + face
    frames = side_by_side(bystander[:70] * 5, far)
    sound = noisy(np.r_[np.zeros(wait * 640, "f"), voice], 5)
    events = run(Recognizer(model, "grid"), sound, frames)
    assert texts(events) == [TEXT] and only(Final, events)[0].audio_weight < 0.8
    assert only(Status, events)[-1].message == "reading face 2 of 2, from the picture's left"


STALLS = {
    "frozen from the start": lambda n: 0,
    "three pictures a second": lambda n: n - n % 8,
    "two stalls a second": lambda n: min(n, n - n % 12 + 4),
}


@pytest.mark.parametrize("repeats", [True, False])
@pytest.mark.parametrize("stall", STALLS)
@pytest.mark.parametrize("clip", ["bbaf2n", "bwag5s", "prwx7s"])
def test_a_camera_that_stalls_denies_nothing(model, corpus, clip, stall, repeats):
    path, shown = corpus / f"grid/s1/{clip}.mp4", STALLS[stall]
    voice, face = noisy(read_audio(path), 20), list(read_media(path, audio=False))
    stalling = [
        VideoFrame(face[shown(n)].image, frame.time)
        for n, frame in enumerate(face)
        if repeats or shown(n) == n
    ]
    by_voice = texts(run(Recognizer(model, "grid"), voice))
    assert by_voice and texts(run(Recognizer(model, "grid"), voice, stalling)) == by_voice


@pytest.mark.parametrize("clip", ["bbaf2n", "bwag5s", "prwx7s"])
def test_a_face_that_comes_into_view_in_mid_command_does_not_deny_it(model, corpus, clip):
    path = corpus / f"grid/s1/{clip}.mp4"
    voice, face = noisy(read_audio(path), 20), list(read_media(path, audio=False))
    wall = (
        np.random.default_rng(0).integers(60, 200, (9, 12, 3), np.uint8).repeat(32, 0).repeat(30, 1)
    )
    (heard,) = texts(run(Recognizer(model, "grid"), voice))
    # The search for a face has slowed down by then, so each wait has it found at another moment.
    for wait in range(50, 80, 5):
        images = [wall] * (wait + 30) + [frame.image for frame in face[30:]]
        frames = [VideoFrame(image, n / 25) for n, image in enumerate(images)]
        events = run(
            Recognizer(model, "grid"), np.r_[np.resize(voice[:4000], wait * 640), voice], frames
        )
        assert texts(events) == [heard]


@pytest.mark.parametrize("clip", ["s1/bbaf2n", "s5/bbar8p", "s31/bbap2p"])
def test_a_face_does_not_hold_back_the_first_partial(model, corpus, clip):
    path = corpus / f"grid/{clip}.mp4"
    by_voice, with_lips = (
        only(Partial, run(Recognizer(model, "grid"), read_audio(path), frames))[0].at
        for frames in ((), read_media(path, audio=False))
    )
    assert with_lips < by_voice + 0.2


def test_the_threshold_turns_a_final_into_a_rejection(model, voice):
    (rejected,) = only(Rejected, run(Recognizer(model, "grid", threshold=1.0), voice))
    assert (rejected.reason, rejected.guess) == ("low_confidence", TEXT)


def test_a_grammar_can_be_swapped_while_running_and_its_tags_come_out(model, voice):
    recognizer = Recognizer(model, "digit")
    events = recognizer.push_audio(voice, RATE)
    rules = "public <sort> = bin (blue | red) {colour} at f (one {n=1} | two {n=2}) now;"
    recognizer.set_grammar(parse_grammar(f"#JSGF V1.0; grammar g; {rules}", "g"))
    with pytest.raises(RtavsrError, match="斑马"):
        recognizer.set_grammar(parse_grammar("斑马", "other"))
    (final,) = only(Final, events + recognizer.push_audio(voice, RATE))
    assert (final.intent, final.slots, final.start > 3) == (
        "sort",
        {"colour": "blue", "n": "2"},
        True,
    )


def test_a_model_without_lips_ignores_the_camera(model, voice, face):
    blind = replace(model, video=None, face=None)
    assert texts(run(Recognizer(blind, "grid"), voice, face)) == [TEXT]
    with pytest.raises(RtavsrError, match="without video"):
        Recognizer(blind, "grid", streams="video")


def test_the_runtime_imports_no_training():
    code = "import sys; from rtavsr.cli import listen, serve, transcribe; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [
        m for m in modules if m.startswith(("rtavsr.training", "rtavsr.evaluation", "exporters"))
    ]
