import pytest

from rtavsr.errors import RtavsrError
from rtavsr.training.corpus.manifest import Clip, load_clips


@pytest.fixture
def save(tmp_path):
    """Saves a manifest beside two recordings."""
    (tmp_path / "takes").mkdir()
    for name in ("a.mp4", "e\u0301 b.wav"):
        (tmp_path / "takes" / name).write_bytes(b"x")

    def write(text):
        path = tmp_path / "manifest.csv"
        path.write_bytes(text.replace("HERE", str(tmp_path)).encode())
        return path

    return write


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("path\tspeaker\ttext\ntakes/a.mp4\ts1\tlights on\n", 2),
        ('\ufeffpath,speaker,text\r\n"takes/a.mp4", s1, "Lights, on!"\r\n', 2),
        ("sep=;\r Text ;Notes;PATH;Speaker ID;\r;;;\r\rlights on;a,b,c;takes\\a.mp4;s1;\r", 5),
        (
            "File\nTakes, day one\n\nfile name|transcript|speaker\nHERE/takes/a.mp4|lights on|s1",
            5,
        ),
        ('path,text,speaker,notes\n# later\n./takes/a.mp4,"lights\non",s1,"two\nlines"\n', 3),
        ('path\ttext\tspeaker\nPath\tText\tSpeaker\ntakes/a.mp4\t"Lights" on\ts1\n', 3),
        ("file,path,sentence,text,speaker\n1,takes/a.mp4,2,lights on,s1", 2),
    ],
)
def test_manifests_as_saved(save, text, line):
    path = save(text)
    expected = Clip(path.parent / "takes/a.mp4", "s1", ("lights", "on"), f"{path}:{line}")
    assert load_clips([path]) == load_clips([path.parent]) == [expected]


def test_only_the_path_is_needed_without_transcripts(save):
    (clip,) = load_clips([save("path\ntakes/é b.wav")], transcripts=False)
    assert clip.path.exists() and (clip.speaker, clip.words) == ("unknown", ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,text\ntakes/a.mp4,on\n\ntakes/c.mp4,off", ":4: no such file: .*c.mp4"),
        ("path,text\ntakes,on", ":2: no such file"),
        ("path,text\n" + "x" * 999 + ",on", ":2: no such file"),
        ("path,text\n,on", ":2: the path is empty"),
        ("path,text\ntakes/a.mp4,?", ":2: the transcript has no words"),
        ("path,text\ntakes/a.mp4", ":2: the transcript has no words"),
        ("path,text\ntakes/a.mp4,on [cough]", r":2: the transcript has '\[cough\]'"),
        ("path,text\ntakes/a.mp4,lights, on", ":2: more cells than the header"),
        ('path,text\ntakes/a.mp4,"on\ntakes/a.mp4,off\n', ":2: a quotation mark is not closed"),
        ("path,speaker\ntakes/a.mp4,s1", ":1: the header has no column named 'text'"),
        ("audio,video,text\na,b,on", ":1: 'audio' and 'video' could each be the path"),
        ("takes/a.mp4,on", ": no header row"),
        ("", ": no header row"),
        ("path,text\n", ": lists no recordings"),
    ],
)
def test_mistakes_are_named_with_their_line(save, text, message):
    with pytest.raises(RtavsrError, match=f"manifest.csv{message}"):
        load_clips([save(text)])


def test_a_missing_manifest_and_an_empty_recording(save, tmp_path):
    with pytest.raises(RtavsrError, match=r"none\.tsv: cannot read"):
        load_clips([tmp_path / "none.tsv"])
    (tmp_path / "empty.wav").touch()
    with pytest.raises(RtavsrError, match=":2: the file is empty"):
        load_clips([save("path,text\nempty.wav,on")])
