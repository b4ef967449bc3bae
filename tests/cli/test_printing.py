import json
import sys

from rtavsr.cli.printing import EventPrinter
from rtavsr.events import Final, Partial, Rejected, Status

EVENTS = [
    Status(0.1, "face_found", "face found"),
    Partial(0.5, "lights"),
    Final(1.0, 0.2, 0.9, "lights on", 0.97, 0.8, (), "lights", {"state": "on"}),
    Partial(1.5, "lights off"),
    Rejected(2.0, 1.2, 1.9, "out_of_grammar", "lights off"),
]


def shown(capsys, printer, source="a.mp4"):
    for event in EVENTS:
        printer.show(event, source)
    return capsys.readouterr()


def test_json_is_one_event_a_line(capsys):
    out, err = shown(capsys, EventPrinter(True))
    events = [json.loads(line) for line in out.splitlines()]
    assert [(e["type"], e["source"]) for e in events] == [(e.type, "a.mp4") for e in EVENTS]
    assert not err


def test_a_pipe_gets_only_the_finals(capsys):
    out, err = shown(capsys, EventPrinter(False))
    assert out == "lights on\n"
    assert err == 'face found\nrejected (not a command; nearest: "lights off")\n'


def test_names_cannot_control_the_terminal(capsys):
    out, _ = shown(capsys, EventPrinter(False, named=True), "a\x1b[2J\n\udcff")
    assert out == "a\ufffd[2J\ufffd\ufffd: lights on\n"


def test_a_terminal_redraws_partials_in_place(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out, _ = shown(capsys, EventPrinter(False))
    assert "lights ..." in out
    visible = [line.rpartition("\r\x1b[K")[2] for line in out.split("\n")]
    assert visible == ["lights on\x1b[2m  97%  lights  state=on\x1b[0m", ""]
