"""`rtavsr serve` as a child process."""

import contextlib
import re
import subprocess
import sys

SERVE = [sys.executable, "-m", "rtavsr", "serve"]
NO_DEVICES = ["--no-mic", "--no-camera"]


@contextlib.contextmanager
def serving(*options, **popen):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*SERVE, "--port=0", *options], **pipes, **popen) as process:
        try:
            printed = ""
            for line in process.stdout:
                printed += line
                if line.startswith("Vosk"):
                    break
            yield process, re.search(r"ws://[^/]+", printed)[0], printed
        finally:
            process.kill()
