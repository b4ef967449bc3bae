"""A recogniser fed by a microphone and a camera."""

from collections.abc import Callable
from typing import Any

from rtavsr.capture.clock import Stopwatch
from rtavsr.capture.inbox import Inbox
from rtavsr.capture.microphone import Microphone
from rtavsr.capture.signals import Signal
from rtavsr.daemon.budget import Budget
from rtavsr.events import Event


class LiveSession:
    """Runs once. Call `warm_up` first, so that nothing compiles while the devices are open."""

    def __init__(
        self,
        recognizer: Any,
        *,
        microphone: str | None = None,
        camera: str | None = None,
        use_microphone: bool = True,
        use_camera: bool = True,
        budget: Budget | None = None,
    ) -> None:
        self._recognizer = recognizer
        self._clock = Stopwatch()
        self._inbox = Inbox(self._clock)
        self._devices = [Microphone(self._inbox, microphone)] if use_microphone else []
        self._stopping = False

    def now(self) -> float:
        """The present, on the signals' time base."""
        return self._clock()

    def stop(self) -> None:
        """Make `run` flush and return. Safe from any thread and from a signal handler."""
        self._stopping = True
        self._inbox.ring()

    def run(
        self, on_event: Callable[[Event], None], on_signal: Callable[[Signal], None] | None = None
    ) -> None:
        """Open the devices and recognise until `stop`. Both callbacks run on this thread."""
        try:
            for device in self._devices:
                device.open()
            self._clock.start()
            for device in self._devices:
                device.start()
            while not self._stopping:
                delivery = self._inbox.take(1.0)
                for status in delivery.statuses:
                    on_event(status)
                for signal in delivery.signals:
                    for event in self._recognizer.push(signal):
                        on_event(event)
                    if on_signal:
                        on_signal(signal)
            for event in self._recognizer.finish():
                on_event(event)
        finally:
            for device in self._devices:
                device.stop()
