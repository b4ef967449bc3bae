"""`rtavsr record` through the virtual microphone and camera, with its keys piped in."""

import contextlib
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from rtavsr.capture.media import read_audio, read_media
from rtavsr.training.corpus.manifest import load_clips
from tests.conftest import need
from tests.virtual_devices import (
    PATIENCE,
    RATE,
    VirtualCamera,
    VirtualMicrophone,
    have_virtual_microphone,
    load_clip,
    play,
)


@pytest.fixture(scope="module")
def microphone():
    need(have_virtual_microphone(), "PulseAudio and PortAudio")
    with VirtualMicrophone() as microphone:
        yield microphone


@contextlib.contextmanager
def recording(microphone, folder, phrase, *options):
    grammar = folder.with_suffix(".txt")
    grammar.write_text(phrase, encoding="utf-8")
    command = [sys.executable, "-m", "rtavsr", "record", folder, "--grammar", grammar, *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8", "bufsize": 1}
    with subprocess.Popen(command, env=microphone.environment, **pipes) as process:
        watchdog = threading.Timer(2 * PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def press(process, key, then):
    """Returns the next line that has `then` in it."""
    process.stdin.write(f"{key}\n")
    return line_with(process, then)


def line_with(process, text):
    return next(line for line in process.stdout if text in line)


def test_a_take_with_the_camera_is_an_ordinary_media_file(corpus, microphone, tmp_path):
    clip, words = load_clip(corpus / "grid/s1/bbaf2n.mp4"), "bin blue at f two now"
    with VirtualCamera() as camera:
        camera.show(clip.jpegs[:1], 0.0)
        options = ["--camera", camera.url, "--takes", "1", "--speaker", "s1"]
        with recording(microphone, tmp_path / "takes", words, *options) as process:
            assert words in line_with(process, "Say:")
            press(process, "", "Speak now")
            play(clip, microphone, camera)
            assert "Saved" in line_with(process, "aved")
            assert "rtavsr adapt" in press(process, "", "recorded")
            assert process.wait() == 0
    [saved] = load_clips([tmp_path / "takes/manifest.tsv"])
    assert (saved.speaker, saved.words) == ("s1", tuple(words.split()))
    seconds = len(read_audio(saved.path)) / RATE
    assert list(read_media(saved.path, audio=False))[-1].time == pytest.approx(seconds, abs=0.3)


def test_refusal_keeping_redoing_and_resuming_with_new_words(microphone, tmp_path):
    folder, options = tmp_path / "takes", ["--no-camera", "--takes-per-word", "2"]
    tone = np.pad(np.sin(np.arange(RATE // 2) / 5), (RATE // 4, 0))

    def speak(process, samples):
        press(process, "", "Speak now")
        microphone.play(samples)
        return line_with(process, "aved")

    with recording(microphone, folder, "свет", *options) as process:
        assert "Not saved: clipped" in speak(process, tone)
        press(process, "k", "Saved take0001.wav")
        press(process, "r", "1/2  Say: свет")
        assert "Saved take0002.wav" in speak(process, tone / 4)
        line_with(process, "q: quit")
        process.send_signal(signal.SIGINT)
        assert "1 of 2 takes" in line_with(process, "resume")
    with recording(microphone, folder, "свет", *options) as process:
        assert "2/2" in line_with(process, "Say:")
        assert "Saved take0003.wav" in speak(process, tone / 4)
        process.stdin.close()
        assert process.wait() == 0
    listed = [clip.path.name for clip in load_clips([folder / "manifest.tsv"])]
    assert listed == ["take0002.wav", "take0003.wav"]
    assert (folder / "take0001.wav").exists()
