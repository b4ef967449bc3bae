"""What the person being recorded sees and presses."""

import math
import re
import shutil
import sys
import threading
import time

import click

from rtavsr.enrolment.checks import QUIETEST
from rtavsr.events import Status

REDRAW = 0.1  # s
HOLD = 1.5  # s for which the verdict on a level outlasts it
LOUDEST = -6.0  # dBFS of a block; the peaks of speech this loud reach full scale
SPEECH = QUIETEST + 10
BAR = 20  # characters for 60 dB
FACES = {
    "tracking": ("face good", "green"),
    "no_face": ("no face", "red"),
    "dark": ("too dark", "red"),
    "frozen": ("picture frozen", "red"),
    "off": ("no camera", "yellow"),
}
CLEAR_LINE = "\r\x1b[K"


class Terminal:
    """Lines of text above a meter. When piped, plain lines go out and each line in is a key."""

    def __init__(self) -> None:
        self._has_meter = sys.stdout.isatty()
        self._lock = threading.Lock()
        self._drawn_at = self._loud_at = self._heard_at = -math.inf
        self._level = -math.inf  # the highest since the meter was drawn

    def say(self, text: str = "", colour: str | None = None, bold: bool = False) -> None:
        line = click.style(re.sub("[\x00-\x1f\x7f-\x9f]", "?", text), fg=colour, bold=bold)
        with self._lock:
            # While a key is awaited the terminal is raw, and a newline alone would not return.
            click.echo(f"{CLEAR_LINE}{line}\r" if self._has_meter else line)

    def read_key(self) -> str:
        """A lower-case letter, "" for Enter or the space bar, and "q" at the end of input."""
        if not sys.stdin.isatty():
            return (sys.stdin.readline() or "q").strip().lower()
        try:
            return click.getchar().strip().lower()
        except EOFError:
            return "q"

    def show_status(self, status: Status) -> None:
        self.say(status.message, None if status.code.endswith("_ready") else "yellow")

    def show_level(self, level_db: float, face: str) -> None:
        now = time.monotonic()
        self._level = max(self._level, level_db)
        if not self._has_meter or now - self._drawn_at < REDRAW:
            return
        level, self._level, self._drawn_at = self._level, -math.inf, now
        if level > LOUDEST:
            self._loud_at = now
        if level > SPEECH:
            self._heard_at = now
        if now - self._loud_at < HOLD:
            verdict = ("too loud", "red")
        else:
            verdict = (
                ("level good", "green") if now - self._heard_at < HOLD else ("quiet", "yellow")
            )
        filled = min(BAR, max(0, round(BAR * (1 + level / 60))))
        parts = [click.style(f"{text:<14}", colour) for text, colour in (verdict, FACES[face])]
        if shutil.get_terminal_size().columns > 60:  # a line that wraps cannot be redrawn
            parts.insert(0, f"[{'#' * filled:<{BAR}}]")
        with self._lock:
            click.echo(f"{CLEAR_LINE}  {' '.join(parts)}", nl=False)
