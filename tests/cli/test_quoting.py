from types import SimpleNamespace

import pytest

from rtavsr.cli import quoting


@pytest.mark.parametrize(
    ("platform", "line"),
    [
        ("linux", r"rtavsr -o 'me\takes.tsv' 'my model' 'a&b'"),
        ("win32", r'rtavsr -o me\takes.tsv "my model" "a&b"'),
    ],
)
def test_a_printed_command_suits_the_systems_shell(monkeypatch, platform, line):
    monkeypatch.setattr(quoting, "sys", SimpleNamespace(platform=platform))
    assert quoting.shell_command("rtavsr", "-o", r"me\takes.tsv", "my model", "a&b") == line
