"""What is left undone while nobody speaks, and that no command is the worse for it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from rtavsr.capture.media import read_audio, read_media
from rtavsr.capture.signals import VideoFrame
from rtavsr.compiled.jit import LOADS_LEANLY
from rtavsr.decoding import decoder
from rtavsr.decoding.streams.frames import LIP_RELIABILITY
from rtavsr.events import Final
from rtavsr.recognizer import Recognizer
from rtavsr.vision import resting
from tests.test_recognizer import RATE, TEXT, only, run

CLIP = "grid/s1/bbaf2n.mp4"


def after_a_rest(corpus, count, snr):
    """The clip after `count` frames of its still start, all in steady noise."""
    voice, face = read_audio(corpus / CLIP), list(read_media(corpus / CLIP, audio=False))
    images = [face[abs(n % 8 - 4)].image for n in range(count)] + [f.image for f in face]
    samples = np.r_[np.zeros(count * RATE // 25), voice]
    samples += np.random.default_rng(0).normal(0, voice.std() * 10 ** (-snr / 20), len(samples))
    return samples.astype(np.float32), [VideoFrame(x, n / 25) for n, x in enumerate(images)]


def test_a_resting_face_is_seldom_tracked_and_its_silence_not_decoded(corpus, monkeypatch):
    samples, frames = after_a_rest(corpus, 250, snr=20)
    recognizer, tracked = Recognizer(grammar="grid"), []
    track = recognizer.lips.tracker.track
    monkeypatch.setattr(
        recognizer.lips.tracker, "track", lambda *a, **k: tracked.append(a[1]) or track(*a, **k)
    )
    run(recognizer, samples[: 10 * RATE], frames[:250])
    assert len([time for time in tracked if time > 3]) <= 7 * 5 + 1
    assert recognizer.decoder.frames.count < 3 * 50
    assert recognizer.snapshot().face == "tracking"


def test_the_quiet_after_a_bang_is_soon_skipped_again():
    samples = np.random.default_rng(0).normal(0, 1e-3, 10 * RATE).astype(np.float32)
    samples[2 * RATE : 2 * RATE + 800] *= 200
    recognizer = Recognizer(grammar="grid", streams="audio")
    assert not only(Final, run(recognizer, samples))
    frames = recognizer.decoder.frames
    assert np.isclose(frames.time, 2.02, atol=0.02).any() and frames.count < 2.5 * 50


@pytest.mark.parametrize("snr", [20, -15], ids=["woken by the voice", "woken by the lips"])
@pytest.mark.parametrize("count", [75, 77, 79])
def test_the_first_word_keeps_its_lips(corpus, monkeypatch, snr, count):
    signals, recognizer = after_a_rest(corpus, count, snr), Recognizer(grammar="grid", threshold=0)
    (rested,) = only(Final, run(recognizer, *signals))
    frames = recognizer.decoder.frames
    spoken = (frames.time > rested.start - 0.1) & (frames.time < rested.end)
    assert np.diff(frames.time[spoken]).max() < 0.021
    assert recognizer.decoder.scorer.scores.cues[spoken, LIP_RELIABILITY].min() > 0.9
    monkeypatch.setattr(resting, "STILL_SECONDS", np.inf)
    (awake,) = only(Final, run(Recognizer(grammar="grid", threshold=0), *signals))
    assert rested.words[0].word == awake.words[0].word == TEXT.split()[0]
    assert rested.start == pytest.approx(awake.start, abs=0.05)


def test_taking_frames_in_batches_does_not_delay_a_final(corpus, monkeypatch):
    voice = read_audio(corpus / CLIP)

    def finals():
        runs = (run(Recognizer(grammar="grid"), voice[320 * n :]) for n in range(4))
        return [[(f.at, f.confidence) for f in only(Final, events)] for events in runs]

    batched = finals()
    monkeypatch.setattr(decoder.Decoder, "slack", 1)
    assert batched == finals() and all(batched)


def test_the_noise_level_holds_through_speech_and_follows_the_room(corpus):
    samples, _ = after_a_rest(corpus, 50, snr=15)
    louder = np.random.default_rng(1).normal(0, 10 * samples[:RATE].std(), 5 * RATE)
    recognizer, levels = Recognizer(grammar="grid", streams="audio"), []
    for chunk in np.array_split(np.r_[samples, louder], 100):
        recognizer.push_audio(chunk, RATE)
        levels.append(recognizer.snapshot().noise_db)
    true = 20 * np.log10(samples[:RATE].std())
    assert levels[10:48] == pytest.approx([true] * 38, abs=1.5)
    assert levels[-1] == pytest.approx(true + 20, abs=1.5)


@pytest.mark.parametrize("streams", ["audio", "av"])
def test_a_warm_start_loads_only_what_it_needs(streams):
    code = f"""
import sys, rtavsr, rtavsr.cli.listen, rtavsr.daemon.live
rtavsr.warm_up(rtavsr.load_model(), {streams!r})
print(*sys.modules)"""
    for _ in range(2):  # the first may have to compile
        modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"cv2" in modules, "rtavsr.vision.face_networks" in modules} == {streams == "av"}
    # numba loads it for its compiler, and for any kernel that uses such as np.argmax or np.mean.
    assert "scipy.linalg" not in modules or not LOADS_LEANLY


@pytest.mark.parametrize("options", [{}, {"always": "soon"}, {"wake": "bin blue"}], ids=str)
@pytest.mark.parametrize("streams", ["audio", "av"])
def test_input_that_waits_as_long_as_patience_allows_delays_no_final(corpus, streams, options):
    samples, frames = after_a_rest(corpus, 100, snr=25)
    samples = np.r_[samples, samples[: 2 * RATE]]

    def listen(patient):
        grammar = ["at f two now"] if "wake" in options else "grid"
        recognizer = Recognizer(grammar=grammar, streams=streams, threshold=0, **options)
        start, finals, pushes = 0, [], 0
        while start < len(samples):
            end = start + 320 * max(round(50 * recognizer.patience) * patient, 1)
            due = [frame for frame in frames if start <= frame.time * RATE < end]
            events = [event for frame in due for event in recognizer.push(frame)]
            events += recognizer.push_audio(samples[start:end], RATE)
            finals += [(final.text, end / RATE) for final in only(Final, events)]
            start, pushes = end, pushes + 1
        return finals, pushes

    ((text, at),), pushes = listen(patient=False)
    ((same, then),), fewer = listen(patient=True)
    assert same == text and then <= at + 0.021
    assert fewer < pushes / 3


def test_reading_lips_sends_no_telemetry_and_starts_no_thread(tmp_path):
    code = """
import psutil
from rtavsr.vision.face_networks import cv2, load_networks
cv2.setNumThreads(1)
load_networks()
print(psutil.Process().num_threads())"""
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), str(tmp_path))
    environment = os.environ | homes | {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"1"
    # Telemetry would keep an identifier of the device, and a queue of events.
    assert not [path for path in tmp_path.rglob("*") if "onnxruntime" in str(path).lower()]


def test_after_warming_up_no_kernel_is_left_to_compile_or_load(corpus):
    code = f"""
import gc, numba, numpy as np, rtavsr
from rtavsr.capture.demo_clip import CLIP

def loaded():
    kernels = (k for k in gc.get_objects() if type(k) is numba.core.registry.CPUDispatcher)
    return {{(k.py_func.__name__, own) for k in kernels for own in k.signatures}}

rtavsr.warm_up(rtavsr.load_model())
before = loaded()
text = rtavsr.parse_grammar("public <a> = turn on <TEXT> {{thing}};", "text")
for grammar, clip, options in (
    ("home", CLIP, {{"always": "lights"}}),
    (text, CLIP, {{}}),
    ("home", CLIP, {{"wake": "turn on"}}),
    ("grid", {str(corpus / CLIP)!r}, {{}}),
    ("home", {str(corpus / CLIP)!r}, {{}}),
):
    recognizer = rtavsr.Recognizer(grammar=grammar, **options)
    for signal in rtavsr.read_media(clip):
        recognizer.push(signal)
    recognizer.push_audio(np.sin(np.arange(48_000.0) / 9).repeat(2).reshape(-1, 2).round(), 48_000)
    recognizer.finish()
print(*loaded() - before)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
