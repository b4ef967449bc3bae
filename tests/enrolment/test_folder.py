import numpy as np
import pytest

from rtavsr.capture.media import read_audio, read_media
from rtavsr.enrolment.folder import TakeFolder
from rtavsr.errors import RtavsrError
from rtavsr.training.corpus.manifest import load_clips
from tests.enrolment.takes import RATE, cut_take, sound


@pytest.fixture(scope="module")
def take():
    return cut_take(sound((3, 4, 0.3)))


def test_voice_and_picture_stay_in_step_at_an_uneven_frame_rate(tmp_path):
    times = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.09, 150))
    take = cut_take(sound((3, 4, 0.3)), [(time, 200 * (time >= 3)) for time in times])
    path = tmp_path / TakeFolder(tmp_path, "me").add(take, ("go",))
    frames, samples = list(read_media(path, audio=False)), read_audio(path)
    assert np.abs(samples - take.samples).max() < 1e-4
    assert [f.time for f in frames] == pytest.approx([p.time for p in take.pictures], abs=0.001)
    light = next(frame.time for frame in frames if frame.image.mean() > 100)
    onset = np.argmax(samples > 0.1) / RATE
    assert light - onset == pytest.approx(times[times >= 3][0] - 3, abs=0.002)


def test_the_manifest_loads_for_training_and_holds_no_formula(tmp_path, take):
    folder = TakeFolder(tmp_path / "new/folder", "Zoë")
    sentences = [("свет", "電気"), ("=1+1",), ('a"b',)]
    for sentence in sentences:
        folder.add(take, sentence)
    clips = load_clips([folder.manifest])
    assert [clip.words for clip in clips] == folder.sentences() == sentences
    assert {clip.speaker for clip in clips} == {"Zoë"}
    assert "\t=" not in folder.manifest.read_text()


def test_no_file_is_overwritten_and_a_retake_only_unlists(tmp_path, take):
    (tmp_path / "take0001.wav").write_bytes(b"mine")
    folder = TakeFolder(tmp_path, "me")
    first = folder.add(take, ("go",))
    second = folder.add(take, ("go",), replacing=first)
    assert (tmp_path / "take0001.wav").read_bytes() == b"mine"
    assert (tmp_path / first).exists()
    assert [clip.path.name for clip in load_clips([folder.manifest])] == [second]


def test_resuming_keeps_edits_and_other_speakers_and_forgets_deleted_takes(tmp_path, take):
    for name in ("a.wav", "b.wav"):
        (tmp_path / name).touch()
    rows = [
        "Path\tSpeaker\tText\tNote",
        "a.wav\tme\tGo!\tloud",
        "",
        "b.wav\tyou\tgo",
        "c.wav\tme\tno",
    ]
    (tmp_path / "manifest.tsv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    folder = TakeFolder(tmp_path, "me")
    assert folder.forget_deleted() == ["c.wav"]
    folder.add(take, ("stop",))
    assert folder.sentences() == [("go",), ("stop",)]
    assert "a.wav\tme\tGo!\tloud\nb.wav\tyou\tgo\n" in folder.manifest.read_text()


def test_a_manifest_of_another_shape_is_left_alone(tmp_path, take):
    (tmp_path / "manifest.tsv").write_text("text;path\ngo;a.wav\n")
    with pytest.raises(RtavsrError, match=r"manifest\.tsv:1: cannot add"):
        TakeFolder(tmp_path, "me").add(take, ("go",))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["text;path\ngo;a.wav\n"]
