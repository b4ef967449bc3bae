"""A recogniser fed by a microphone and a camera."""

import contextlib
import math
import signal as signals
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rtavsr.capture.clock import Stopwatch
from rtavsr.capture.device import Device, PermissionPending
from rtavsr.capture.inbox import Delivery, Inbox
from rtavsr.capture.microphone import Microphone
from rtavsr.capture.signals import AudioChunk, Signal
from rtavsr.daemon.budget import Budget
from rtavsr.daemon.governor import Governor
from rtavsr.errors import RtavsrError
from rtavsr.events import Event, Status

if TYPE_CHECKING:
    from rtavsr.capture.camera import Camera
    from rtavsr.recognizer import Recognizer

LONGEST_WAIT = 1.0  # s; waking this often when no device delivers tells a suspend from a lull
OVERFLOW_REPORTS = 5.0  # s between them, at least


class LiveSession:
    """Runs once. Call `warm_up` first, so that nothing compiles while the devices are open.

    The session sets the recogniser's effort, from the budget.
    """

    def __init__(
        self,
        recognizer: "Recognizer",
        *,
        microphone: str | None = None,
        camera: str | None = None,
        use_microphone: bool = True,
        use_camera: bool = True,
        budget: Budget | None = None,
    ) -> None:
        self._recognizer = recognizer
        self._budget = budget or Budget()
        self._clock = Stopwatch()
        self._inbox = Inbox(self._clock)
        self._microphone = Microphone(self._inbox, microphone) if use_microphone else None
        self._camera: Camera | None = None
        if use_camera and self._budget.effort.video_rate > 0:
            from rtavsr.capture.camera import make_camera  # OpenCV is slow to import

            self._camera = make_camera(self._inbox, camera)
        self._camera_was_named = camera is not None
        self._governor = Governor(self._budget, video=self._camera is not None)
        self._resumed_at = -math.inf
        self._overflow_reported_at = -math.inf
        self._stopping = False

    def now(self) -> float:
        """The present, on the signals' time base: seconds since the devices opened."""
        return self._clock()

    def stop(self) -> None:
        """Make `run` flush and return. Safe from any thread and from a signal handler."""
        self._stopping = True
        self._inbox.ring()

    def run(
        self, on_event: Callable[[Event], None], on_signal: Callable[[Signal], None] | None = None
    ) -> None:
        """Open the devices and recognise until `stop`. Both callbacks run on this thread.

        A microphone, or a named camera, that does not open raises RtavsrError. After that, faults
        are only Status events.
        """
        self._on_event, self._on_signal = on_event, on_signal
        self._apply_effort()
        with contextlib.ExitStack() as stack:
            devices = self._open_devices(stack)
            self._clock.start()
            for device in devices:
                device.start()
            while not self._stopping:
                self._handle(self._inbox.take(LONGEST_WAIT), devices)
            self._handle(self._inbox.take(0), devices)
            self._emit(self._recognizer.finish())

    def _open_devices(self, stack: contextlib.ExitStack) -> list[Device]:
        devices: list[Device] = []
        if self._microphone:
            self._microphone.open()
            devices.append(self._microphone)
            stack.callback(self._microphone.stop)
        if self._camera:
            stack.callback(self._camera.stop)
            try:
                self._camera.open()
            except PermissionPending as error:
                self._camera.note_loss("camera_absent", f"{error}; audio alone until you allow it")
            except RtavsrError as error:
                if self._camera_was_named:
                    raise
                self._camera.note_loss("camera_absent", f"{error}; going on with audio alone")
                if sys.platform != "linux":  # only there can one look for it without opening it
                    return devices
            devices.append(self._camera)
        return devices

    def _handle(self, delivery: Delivery, devices: list[Device]) -> None:
        if delivery.suspended:
            self._resume(delivery.suspended, devices)
        self._emit(delivery.statuses)
        now = self.now()
        if delivery.overflowed and now - self._overflow_reported_at > OVERFLOW_REPORTS:
            self._overflow_reported_at = now
            self._on_event(Status(now, "overflow", "some sound was lost: the machine is too busy"))

        busy, heard_until = 0.0, None
        for signal in delivery.signals:
            began = self.now()
            if signal.time < self._resumed_at:
                continue
            if isinstance(signal, AudioChunk):
                heard_until = signal.time + len(signal.samples) / signal.rate
            elif began - signal.time > self._budget.backlog:
                continue  # a stale frame would only hold up the audio behind it
            events = self._recognizer.push(signal)
            busy += self.now() - began
            self._emit(events)
            if self._on_signal:
                self._on_signal(signal)

        now = self.now()
        if self._inbox.was_suspended():  # in mid-push, which is no sign of load
            return
        backlog = 0.0 if heard_until is None else now - heard_until
        if change := self._governor.observe(now, busy, backlog):
            self._apply_effort()
            self._on_event(change)

    def _resume(self, suspended: float, devices: list[Device]) -> None:
        """Drivers often come back from a suspend dead, or with a backlog: start them afresh."""
        self._emit(self._recognizer.finish())
        self._resumed_at = self.now()
        self._governor.restart(self._resumed_at)
        self._on_event(Status(self._resumed_at, "resumed", f"resumed after {suspended:.0f} s"))
        for device in devices:
            device.reopen()

    def _apply_effort(self) -> None:
        self._recognizer.effort = self._governor.effort
        if self._camera:
            self._camera.limit_rate(self._governor.effort.video_rate)

    def _emit(self, events: list[Event] | list[Status]) -> None:
        for event in events:
            self._on_event(event)


@contextlib.contextmanager
def stopped_by_signals(session: LiveSession) -> Iterator[None]:
    """SIGINT and SIGTERM stop the session, which flushes. A second one ends the process."""
    numbers = (signals.SIGINT, signals.SIGTERM)

    def stop(_number: int, _frame: object) -> None:
        session.stop()
        for number in numbers:
            signals.signal(number, signals.SIG_DFL)

    previous = [signals.signal(number, stop) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signals.signal(number, handler)
