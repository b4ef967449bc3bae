import subprocess
import sys

import pytest

import rtavsr


def test_every_public_name_is_the_thing_that_its_module_defines():
    assert {"Recognizer", "Final", "load_grammar"} <= set(rtavsr.__all__) <= set(dir(rtavsr))
    for name in set(rtavsr.__all__) - {"Event"}:
        thing = getattr(rtavsr, name)
        assert getattr(sys.modules[thing.__module__], name) is thing
    assert isinstance(rtavsr.Partial(0, "bin"), rtavsr.Event)
    with pytest.raises(ImportError):
        from rtavsr import Recogniser  # noqa: F401


def test_help_lists_the_commands_and_imports_none_of_them():
    command = [sys.executable, "-X", "importtime", "-m", "rtavsr", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"numpy", "numba", "cv2", "av", "aiohttp"})
    assert "transcribe  Recognise the commands in audio or video files." in done.stdout
