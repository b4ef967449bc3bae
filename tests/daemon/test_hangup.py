"""SIGHUP, sent to real processes."""

import os
import pty
import signal
import subprocess
import sys

from tests.conftest import need
from tests.virtual_devices import (
    PATIENCE,
    Listener,
    VirtualMicrophone,
    have_virtual_microphone,
    load_clip,
)

TEXT = "bin blue at f two now"
IN_A_TERMINAL = """
import os, sys
os.login_tty(int(sys.argv[1]))
os.execv(sys.executable, [sys.executable, "-m", "rtavsr", *sys.argv[2:]])
"""


def test_listen_takes_up_a_changed_grammar_and_outlasts_a_broken_one(corpus, tmp_path):
    need(have_virtual_microphone(), "PulseAudio and PortAudio")
    (grammar := tmp_path / "mine.jsgf").write_text("public <a> = set red;")
    with (
        VirtualMicrophone() as microphone,
        Listener(microphone, "--no-camera", "--grammar", grammar) as listener,
    ):
        listener.until("microphone_ready")
        grammar.write_text(f"public <a> = {TEXT};")
        listener.process.send_signal(signal.SIGHUP)
        listener.until("grammar_changed")
        grammar.write_text("public <a> = (set;")
        listener.process.send_signal(signal.SIGHUP)
        assert "mine.jsgf" in listener.until("grammar_refused")["message"]
        microphone.play(load_clip(corpus / "grid/s1/bbaf2n.mp4").samples)
        assert listener.until("final")["text"] == TEXT


def test_closing_its_terminal_still_ends_it():
    window, terminal = pty.openpty()
    options = ["serve", "--port=0", "--no-mic", "--no-camera"]
    command = [sys.executable, "-c", IN_A_TERMINAL, str(terminal), *options]
    with subprocess.Popen(command, pass_fds=[terminal]) as process:
        try:
            os.close(terminal)
            with os.fdopen(window, "rb") as screen:
                assert any(line.startswith(b"Vosk") for line in screen)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
