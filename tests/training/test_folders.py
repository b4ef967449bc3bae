import pytest

from rtavsr.errors import RtavsrError
from rtavsr.training.corpus.manifest import load_clips

KALDI = {
    "audio/a 1.wav": "x",
    "data/train/b.wav": "x",
    "data/train/wav.scp": "u1 audio/a 1.wav\r\nu2\tb.wav\r\n",
    "data/train/text": "u2 LIGHTS OFF\n\nu1 Lights on\n",
    "data/train/utt2spk": "u1 s1\nu2 s2\n",
}


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def align(word):
    return f"0 10 sil\r\n10 20 {word}\r\n20 21 sp\r\n21 30 now\r\n30 40 sil\r\n"


def summary(folder, **options):
    return [(c.path.name, c.speaker, " ".join(c.words)) for c in load_clips([folder], **options)]


@pytest.mark.parametrize(
    ("video", "transcript"),
    [
        ("{}/x.mpg", "alignments/{}/x.align"),
        ("{}_processed/x.mpg", "{}_processed/align/x.align"),
        ("{}/video/mpg_6000/x.mpg", "{}/align/x.align"),
    ],
)
def test_grid_pairs_each_speakers_video_and_transcript(tmp_path, video, transcript):
    files = {"audio_25k/s1/x.wav": "x", "__MACOSX/s1/._x.mpg": "x", "s1/Thumbs.db": "x"}
    for speaker, word in ("s1", "bin"), ("s10", "lay"):
        files |= {video.format(speaker): "x", transcript.format(speaker): align(word)}
    assert set(summary(make(tmp_path, files))) == {
        ("x.mpg", "s1", "bin now"),
        ("x.mpg", "s10", "lay now"),
    }


def test_grid_says_what_it_leaves_out(tmp_path, capsys):
    make(tmp_path, {"s1/x.mpg": "x", "s1/bbaf2n.mpg": "x", "align/x.align": align("bin")})
    (tmp_path / "s1/loop").symlink_to(tmp_path)
    assert summary(tmp_path) == [("x.mpg", "s1", "bin now")]
    assert "bbaf2n.mpg" in capsys.readouterr().err


def test_a_folder_of_recordings_alone_has_no_transcripts(tmp_path):
    make(tmp_path, {"talk/bbaf2n.wav": "x"})
    assert summary(tmp_path, transcripts=False) == [("bbaf2n.wav", "talk", "")]
    with pytest.raises(RtavsrError, match=r"no GRID \.align files"):
        load_clips([tmp_path])


def test_a_broken_align_file_is_named(tmp_path):
    with pytest.raises(RtavsrError, match=r"x\.align:2: expected a start"):
        load_clips([make(tmp_path, {"x.mpg": "x", "x.align": "0 1 sil\nbin blue"})])


def test_grid_folder_agrees_with_the_manifest(corpus):
    found = {(c.path, c.speaker, c.words) for c in load_clips([corpus / "grid"])}
    listed = load_clips([corpus / "grid/train.tsv", corpus / "grid/others.tsv"])
    assert {(c.path, c.speaker, c.words) for c in listed} <= found


def test_kaldi_folder(tmp_path):
    clips = summary(make(tmp_path, KALDI) / "data/train")
    assert clips == [("a 1.wav", "s1", "lights on"), ("b.wav", "s2", "lights off")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wav.scp", "u1 b.wav\nu2 sox b.wav -t wav - |", "wav.scp:2: commands are never run"),
        ("wav.scp", "u1 b.ark:17\nu2 b.wav", "wav.scp:1: archives are not supported"),
        ("wav.scp", "u1 b.wav\nu2 c.wav", "wav.scp:2: no such file"),
        ("wav.scp", "u1 b.wav\nu1 b.wav", "wav.scp:2: 'u1' is listed twice"),
        ("wav.scp", "u1 b.wav", "text:1: 'u2' is not in wav.scp"),
        ("text", "u1 on", "wav.scp:2: 'u2' has no line in .*text"),
        ("text", "u1 on\nu2", "text:2: the transcript has no words"),
        ("utt2spk", "u1 s1", "wav.scp:2: 'u2' has no line in .*utt2spk"),
        ("segments", "u1 r1 0 1", "segments are not supported"),
    ],
)
def test_kaldi_refusals(tmp_path, name, text, message):
    make(tmp_path, KALDI | {f"data/train/{name}": text})
    with pytest.raises(RtavsrError, match=message):
        load_clips([tmp_path / "data/train"])
