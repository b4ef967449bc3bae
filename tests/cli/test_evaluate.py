import json
import shutil

import pytest
from click.testing import CliRunner

from rtavsr.cli.evaluate import command
from tests.capture.ffmpeg import ffmpeg


@pytest.fixture(scope="module")
def evaluate(corpus, tmp_path_factory):
    """One recording three times: rightly labelled, wrongly labelled, and as no command."""
    folder = tmp_path_factory.mktemp("evaluate")
    sound = ffmpeg("-vn", folder / "a.wav", corpus / "grid/s1/bbaf2n.mp4")
    (folder / "takes.csv").write_text(
        "path,text\na.wav,bin blue at f two now\na.wav,bin red at f two now\n"
    )
    (folder / "g.jsgf").write_text("public <a> = bin (red | blue) {colour} at f (0..9) {n} now;")
    (folder / "talk").mkdir()
    shutil.copy(corpus / "offtopic/300.opus", folder / "talk")
    arguments = [folder / "takes.csv", "--grammar", folder / "g.jsgf", "--snr", 40]
    arguments += ["--must-not-fire", sound, "--must-not-fire", folder / "talk"]

    def evaluate(*flags):
        return CliRunner().invoke(command, [*map(str, arguments), *flags], catch_exceptions=False)

    return evaluate


def test_json_has_the_counts_and_every_mistake(evaluate):
    clean, noisy = map(json.loads, evaluate("--json").stdout.splitlines())
    assert (clean["wer"], clean["missed"], noisy["snr"]) == (8.33, 0, 40)
    assert clean["commands"] == clean["meanings"] == {"right": 1, "wrong": 1, "rejected": 0}
    assert clean["slots"] == {"right": 3, "wrong": 1, "rejected": 0}
    assert clean["confusions"] == [{"said": "red", "heard": "blue", "count": 1}]
    (fired,) = clean["must_not_fire"]["fired"]
    assert clean["must_not_fire"]["recordings"] == 2 and fired["path"].endswith("a.wav")


def test_people_get_tables_and_lists(evaluate):
    printed = evaluate().stdout
    assert "3/1/0" in printed and '1 x "red" as "blue"' in printed
    assert 'a.wav: "bin blue at f two now"' in printed.partition("False alarms in the")[2]
