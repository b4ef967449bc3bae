"""What clients may ask for. docs/serve.md states the same figures."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

from rtavsr.errors import RtavsrError

MESSAGE_BYTES = 4 * 2**20  # two minutes of 16 kHz audio
TEXT_BYTES = 64 * 2**10  # a JSON message, or a WAV header
JSON_DEPTH = 32  # of brackets within each other; the protocols need 6
GRAMMAR_WORDS = 2000  # in one phrase list, repeats counted
CONNECTIONS = 256  # on each port
AUDIO_CLIENTS = 64  # Vosk and Wyoming together
PAIRED_CLIENTS = 4  # of those; each runs a lip tracker of its own
SUBSCRIBERS = 64
PAGES = 8
TRIALS = 4  # of those, trying commands; each runs a recogniser and a lip tracker of its own
CONTROLS_A_SECOND = 50  # from one connection; more wait
UNSENT_MESSAGES = 1000  # to one client; one more and it is dropped
UTTERANCE_SECONDS = 600  # of Wyoming audio before its audio-stop
REQUEST_SECONDS = 10  # to send an HTTP request
IDLE_SECONDS = 60  # without a Wyoming event, or a sign of life on a WebSocket
CLOSING_SECONDS = 2  # to take the last messages


class Busy(RtavsrError):
    """A limit on connections has been reached."""


class Quota:
    """Admits so many tasks at a time, and knows them, so that a shutdown can reach them."""

    def __init__(self, size: int, what: str) -> None:
        self._size, self._what = size, what
        self.tasks: set[asyncio.Task[Any]] = set()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        if len(self.tasks) >= self._size:
            raise Busy(f"the limit of {self._size} {self._what} has been reached")
        task = asyncio.current_task()
        assert task is not None
        self.tasks.add(task)
        try:
            yield
        finally:
            self.tasks.discard(task)
