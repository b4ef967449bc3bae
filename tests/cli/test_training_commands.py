"""train, export, inspect, evaluate and adapt, as a user runs them."""

import json
import subprocess
import sys

import pytest

# The takes are English digits, but the product is told nothing of that.
NAMES = {"zero": "ноль", "one": "一", "two": "दो"}


def rtavsr(*arguments, ok=True):
    done = subprocess.run(
        [sys.executable, "-m", "rtavsr", *map(str, arguments)], capture_output=True, text=True
    )
    assert (done.returncode == 0) == ok, done.stderr
    return done


@pytest.fixture(scope="module")
def folder(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own-words")
    for name, takes in (("train", range(0, 40, 4)), ("test", range(2, 42, 4))):
        rows = [
            f"{corpus}/digits/{n}_jackson_{take}.wav,{word}"
            for n, word in enumerate(NAMES.values())
            for take in takes
        ]
        (folder / f"{name}.csv").write_text("\n".join(["path,text", *rows]), encoding="utf-8")
    (folder / "words.txt").write_text("\n".join(NAMES.values()), encoding="utf-8")
    return folder


def clean_wer(folder, model):
    lines = rtavsr(
        "evaluate",
        folder / "test.csv",
        "--model",
        model,
        "--snr",
        20,
        "--json",
        "--plot",
        folder / "wer.png",
    ).stdout
    assert (folder / "wer.png").read_bytes().startswith(b"\x89PNG")
    return json.loads(lines.splitlines()[0])["wer"]


def test_words_are_learned_from_nothing_and_the_seed_fixes_the_model(folder):
    for name in "ab":
        done = rtavsr("train", folder / "train.csv", "-o", folder / f"{name}.checkpoint")
    assert "Pruning leaves" in done.stderr
    assert (folder / "a.checkpoint").read_bytes() == (folder / "b.checkpoint").read_bytes()
    rtavsr("export", folder / "a.checkpoint", "--precision", "i8", "-o", folder / "a.rtav")
    facts = json.loads(rtavsr("inspect", folder / "a.rtav", "--json").stdout)
    assert (sorted(facts["words"]), facts["video"]) == (sorted(NAMES.values()), None)
    assert facts["training"]["lower_bounds"] == sorted(facts["training"]["lower_bounds"])
    assert clean_wer(folder, folder / "a.rtav") <= 10


def test_adapt_adds_words_that_the_base_lacks(folder):
    refusal = rtavsr("adapt", folder / "train.csv", "-o", folder / "new.rtav", ok=False).stderr
    assert "train.csv:2" in refusal
    assert "--grammar" in refusal
    rtavsr(
        "adapt", folder / "train.csv", "--grammar", folder / "words.txt", "-o", folder / "new.rtav"
    )
    assert clean_wer(folder, folder / "new.rtav") <= 10


def test_adapt_to_a_face_reports_before_and_after(corpus, tmp_path):
    lines = (corpus / "grid/train.tsv").read_text().splitlines()
    (tmp_path / "me.tsv").write_text(
        "\n".join([lines[0], *(f"{corpus}/grid/{line}" for line in lines[1::120])])
    )
    done = rtavsr("adapt", tmp_path / "me.tsv", "-o", tmp_path / "me.rtav")
    assert all(word in done.stdout for word in ("before", "after", "lips alone"))
    heard = rtavsr(
        "transcribe", "--model", tmp_path / "me.rtav", corpus / "grid/s1/bbaf3s.mp4"
    ).stdout
    assert "bin blue at f three soon" in heard


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("train", "train.csv", "--grammar", "digit", "-o", "x"), "no take says"),
        (("train", "train.csv", "-o", "absent/x"), "cannot write"),
        (("export", "words.txt", "-o", "x"), "not an rtavsr model"),
        (("inspect", "absent.rtav"), "No such file"),
    ],
)
def test_bad_input_gets_one_line(folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder)
    (line,) = rtavsr(*arguments, ok=False).stderr.splitlines()
    assert cause in line
    assert not (folder / "x").exists()
