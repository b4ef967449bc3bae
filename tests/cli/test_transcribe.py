"""The command itself, with the bundled model, on files as users bring them."""

import json
import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.io.wavfile

from rtavsr.training.corpus.manifest import load_clips
from tests.capture.ffmpeg import ffmpeg, set_display_matrix
from tests.speech import recording

SENTENCE = "bin blue at f two now"
FAST = "-preset ultrafast"
VARIANTS = {
    "phone.mp4": f"-vf scale=1080:864,pad=1080:1920:0:400,transpose=cclock {FAST} -ar 48000 -ac 2",
    "mirrored.mp4": f"-vf hflip {FAST}",
    "variable.webm": "-vf \"select='mod(n,7)*mod(n,4)'\" -fps_mode vfr -c:v libvpx -b:v 1M",
    "24-bit.wav": "-c:a pcm_s24le",
    "96 kHz.wav": "-ar 96000",
    "right only.mkv": "-c:v copy -af pan=stereo|c1=c0 -c:a flac",
    "quiet.mkv": "-c:v copy -af volume=-40dB -c:a pcm_s16le",
    "no video: 100%.m4a": "-vn -c:a copy",
}


def transcribe(*arguments):
    command = [sys.executable, "-m", "rtavsr", "transcribe", *map(str, arguments)]
    command += [] if "--grammar" in command else ["--grammar=grid"]
    return subprocess.run(command, capture_output=True, text=True)


def events_of(result, source, kind=None):
    events = map(json.loads, result.stdout.splitlines())
    return [e for e in events if e["source"] == str(source) and kind in (None, e["type"])]


def texts(result, source):
    return [event["text"] for event in events_of(result, source, "final")]


@pytest.fixture(scope="module")
def clip(corpus):
    return corpus / "grid/s1/bbaf2n.mp4"


@pytest.fixture(scope="module")
def variants(clip, tmp_path_factory):
    """Their folder, and one run over them all."""
    folder = tmp_path_factory.mktemp("variants")
    files = [ffmpeg(options, folder / name, clip) for name, options in VARIANTS.items()]
    set_display_matrix(folder / "phone.mp4", 0, 1, -1, 0)
    result = transcribe("--json", *files)
    assert result.returncode == 0, result.stderr
    return folder, result


@pytest.mark.parametrize("name", VARIANTS)
def test_ordinary_files_give_the_clean_result(variants, name):
    folder, result = variants
    assert texts(result, folder / name) == [SENTENCE]


@pytest.mark.parametrize("name", ["phone.mp4", "mirrored.mp4", "variable.webm"])
def test_the_lips_are_used_in_ordinary_video(variants, name):
    folder, result = variants
    assert events_of(result, folder / name, "final")[0]["audio_weight"] < 1


def test_grid_as_distributed(corpus):
    clips = load_clips([corpus / "grid/originals.tsv"])
    result = transcribe("--json", "--threshold=0", *(clip.path for clip in clips))
    assert [texts(result, clip.path) for clip in clips] == [[" ".join(c.words)] for c in clips]


def test_each_file_starts_afresh_and_keeps_its_name(clip, corpus):
    again = f"{clip.parent}/./{clip.name}"
    result = transcribe("--json", clip, corpus / "grid/s1/bbaf3s.mp4", again)
    assert events_of(result, clip, "partial")
    assert [e | {"source": again} for e in events_of(result, clip)] == events_of(result, again)


def test_an_unreadable_file_is_named_and_the_rest_still_run(clip, tmp_path):
    (tmp_path / "broken.mp4").write_text("not a video")
    slow = ffmpeg("-ar 1000", tmp_path / "slow.wav", clip)
    result = transcribe(tmp_path / "broken.mp4", tmp_path / "missing.wav", slow, clip)
    assert (result.returncode, result.stdout) == (1, f"{clip}: {SENTENCE}\n")
    assert "broken.mp4: not an audio" in result.stderr and "missing.wav: cannot" in result.stderr
    assert "slow.wav: a sample rate" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(("streams", "drop"), [("audio", "-an"), ("video", "-vn")])
def test_one_stream_alone_needs_that_stream(clip, tmp_path, streams, drop):
    without = ffmpeg(f"{drop} -c copy", tmp_path / "without.mp4", clip)
    result = transcribe("--json", "--threshold=0", "--streams", streams, without, clip)
    assert result.returncode == 1 and f"without.mp4: has no {streams} track" in result.stderr
    (final,) = events_of(result, clip, "final")
    assert final["text"].startswith("bin blue")
    assert final["audio_weight"] == (streams == "audio")


def test_tags_reach_the_final(clip, tmp_path):
    grammar = tmp_path / "g.jsgf"
    grammar.write_text("public <put> = bin (red | blue) {colour} at f (two {n=2} | six {n=6}) now;")
    (final,) = events_of(transcribe("--json", "--grammar", grammar, clip), clip, "final")
    assert (final["intent"], final["slots"]) == ("put", {"colour": "blue", "n": "2"})


def test_a_word_that_cannot_be_guessed_stops_the_run(tmp_path):
    (tmp_path / "phrases.txt").write_text("bin blue\nbin 紫色\n", encoding="utf-8")
    result = transcribe("--grammar", tmp_path / "phrases.txt", "unread.mp4")
    assert result.returncode == 1 and "unread" not in result.stderr
    assert "phrases.txt:2: cannot guess how to say the word '紫色'" in result.stderr


@pytest.mark.parametrize(
    ("name", "options", "flags"),
    [("a.mkv", "-c copy", []), ("a.raw", "-f s16le -ar 16000 -ac 1", ["--rate=16000"])],
)
def test_a_pipe_gives_its_final_before_it_ends(clip, tmp_path, name, options, flags):
    data = ffmpeg(options, tmp_path / name, clip).read_bytes()
    command = [
        sys.executable,
        "-m",
        "rtavsr",
        "transcribe",
        "-",
        "--json",
        "--grammar=grid",
        *flags,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        (watchdog := threading.Timer(120, process.kill)).start()
        process.stdin.write(data)
        process.stdin.flush()
        final = next(e for e in map(json.loads, process.stdout) if e["type"] == "final")
        watchdog.cancel()
        process.communicate()
    assert (final["source"], final["text"], process.returncode) == ("-", SENTENCE, 0)
    assert (final["audio_weight"] < 1) == (name == "a.mkv")


def test_a_typed_command_is_heard_after_the_wake_phrase(tmp_path):
    (tmp_path / "commands.txt").write_text("turn on the kitchen lights\n")
    command = "turn on the kitchen lights"
    samples = recording(command, 1, "hey computer", 0.5, "turn on the", 3, "kitchen lights")
    scipy.io.wavfile.write(tmp_path / "talk.wav", 16_000, samples)
    options = "--grammar", tmp_path / "commands.txt", "--wake", "hey computer", "--pause", 4
    result = transcribe("--json", *options, tmp_path / "talk.wav")
    kinds = [e["type"] for e in events_of(result, tmp_path / "talk.wav") if e["type"] != "partial"]
    assert (kinds, texts(result, tmp_path / "talk.wav")) == (["wake", "final"], [command])


def test_several_grammars_are_heard_on_the_first_or_the_chosen_channel(tmp_path):
    (mine := tmp_path / "mine.txt").write_text("feed the hungry cat")
    voice, playback = recording("feed the hungry cat"), recording("turn off the kitchen lights")
    channels = np.zeros((max(len(voice), len(playback)), 6), np.float32)
    channels[: len(voice), :5], channels[: len(playback), 5] = voice[:, None], playback
    scipy.io.wavfile.write(array := tmp_path / "array.wav", 16000, channels)
    options = array, "--json", "--grammar", mine, "--grammar", "home"
    assert texts(transcribe(*options), array) == ["feed the hungry cat"]
    assert texts(transcribe(*options, "--use-channel=5"), array) == ["turn off the kitchen lights"]
    refused = transcribe(*options, "--use-channel=6")
    assert refused.returncode == 1
    assert (
        refused.stderr == f"rtavsr: {array}: there is no channel 6 to use, only channels 0 to 5\n"
    )


@pytest.mark.parametrize(
    ("options", "count"), [((), 2), (("--follow-up",), 3), (("--awake=0.5",), 1)]
)
def test_each_of_several_wake_phrases_buys_one_command(tmp_path, options, count):
    order = "turn on the kitchen lights"
    parts = "hey computer", 1.5, order, 1.5, order, 1.5, "okay butler", 0.2, order
    sound = recording(*parts, voice="rms")
    scipy.io.wavfile.write(path := tmp_path / "a.wav", 16000, sound)
    phrases = "--wake=hey computer", "--wake=okay butler"
    result = transcribe(path, "--json", "--grammar=home", *phrases, *options)
    assert texts(result, path) == [order] * count


def test_always_phrases_count_asleep_and_keep_the_grammars_meaning(tmp_path):
    sound = recording("stop", 1, "pause the music", 1, "play some music", voice="rms")
    scipy.io.wavfile.write(path := tmp_path / "a.wav", 16000, sound)
    phrases = "--wake=hey computer", "--always=stop", "--always=Pause the music"
    events = events_of(transcribe(path, "--json", "--grammar", "home", *phrases), path)
    assert [(e["text"], e["intent"]) for e in events] == [
        ("stop", None),
        ("pause the music", "pause"),
    ]


def test_the_time_awake_means_nothing_without_a_wake_phrase():
    assert "need --wake" in transcribe("a.wav", "--awake=3").stderr
