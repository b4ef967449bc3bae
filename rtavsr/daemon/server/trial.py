"""Commands typed into one page, tried on the live devices by a recogniser of their own."""

import asyncio
import json
from collections import deque
from typing import Any

from rtavsr.daemon.server import limits
from rtavsr.daemon.server.channel import Channel
from rtavsr.daemon.server.clients import Clients
from rtavsr.daemon.server.feed import Tap, joined, page_message
from rtavsr.daemon.server.grammar_summary import describe_grammar
from rtavsr.decoding.grammar import parse_grammar
from rtavsr.errors import RtavsrError
from rtavsr.events import Event, Status
from rtavsr.recognizer import Recognizer

SOURCE = "trial"
TURN_PERIOD = 0.04  # s
WAITING_SIGNALS = 100  # over a second of sound and pictures


class Trial:
    """It takes turns on the clients' thread, so the live session never waits for it."""

    def __init__(self, clients: Clients, channel: Channel, quota: limits.Quota) -> None:
        self._clients, self._channel, self._quota = clients, channel, quota
        self._text = ""
        self._changed = asyncio.Event()

    def change(self, text: str) -> None:
        """An empty text ends the trial."""
        self._text = text
        self._changed.set()

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                if self._text.strip():
                    with self._quota.held():
                        await self._listen(self._text)
                else:
                    self._reply({})
            except RtavsrError as error:
                self._reply({"error": str(error)})

    async def _listen(self, text: str) -> None:
        clients, engine, feed = self._clients, self._clients.engine, self._clients.feed
        recognizer: Recognizer
        summary: dict[str, Any] = {}

        def build() -> None:
            nonlocal recognizer
            grammar = parse_grammar(text, "your commands")  # which reads no file
            recognizer = Recognizer(
                engine.model,
                grammar,
                streams=feed.streams,
                threshold=engine.threshold,
                pause=engine.pause,
                effort=engine.effort,
            )
            summary.update(describe_grammar(grammar))

        await clients.compile(build)
        self._reply({"commands": summary})
        tap: Tap = deque(maxlen=WAITING_SIGNALS)
        loop = asyncio.get_running_loop()
        with joined(feed.taps, tap):
            while not self._changed.is_set():
                for event in await loop.run_in_executor(clients.worker, _drain, tap, recognizer):
                    if not isinstance(event, Status):  # the live session reports the same
                        self._channel.send(page_message(event, SOURCE, feed.now()))
                await asyncio.sleep(TURN_PERIOD)

    def _reply(self, fields: dict[str, Any]) -> None:
        self._channel.send(json.dumps({"type": "trial", **fields}))


def _drain(tap: Tap, recognizer: Recognizer) -> list[Event]:
    events: list[Event] = []
    for _ in range(len(tap)):
        signal = tap.popleft()
        events += recognizer.finish() if signal is None else recognizer.push(signal)
    return events
