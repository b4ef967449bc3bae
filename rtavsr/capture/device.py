"""What microphones and cameras have in common: a thread that outlasts their faults."""

import threading
from abc import ABC, abstractmethod

from rtavsr.capture.inbox import Inbox
from rtavsr.errors import RtavsrError

FIRST_RETRY = 0.5  # s; doubles with each failure
LAST_RETRY = 4.0  # s
CLOSING_TIME = 6.0  # s, above a camera's own timeouts; a driver that hangs is left behind


class PermissionPending(RtavsrError):
    """The system is asking the user, so the device is worth trying again."""


class Device(ABC):
    """Feeds an inbox. Reports `<kind>_lost` once when it fails and `<kind>_ready` when it works."""

    kind: str

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self.name = ""  # for people; never holds a password
        self._flowing = False
        self._loss_reported = False
        self._enabled = True
        self._stopping = False
        self._interrupt = threading.Event()
        self._retry = FIRST_RETRY
        self._thread = threading.Thread(target=self._supervise, name=self.kind, daemon=True)
        self._is_open = False

    @abstractmethod
    def _open(self) -> None:
        """Raise RtavsrError, with the remedy, if the device cannot be had."""

    @abstractmethod
    def _pump(self) -> None:
        """Deliver signals until `_interrupt` is set. Raise RtavsrError if the device fails."""

    @abstractmethod
    def _close(self) -> None: ...

    def open(self) -> None:
        """The first opening, on the caller's thread, so that its failure reaches the user."""
        self._open()
        self._is_open = True

    def start(self) -> None:
        self._thread.start()

    def reopen(self) -> None:
        self._interrupt.set()

    def enable(self, enabled: bool) -> None:
        """A disabled device is closed, and costs nothing."""
        if enabled != self._enabled:
            self._enabled = enabled
            self._interrupt.set()

    def stop(self) -> None:
        self._stopping = True
        self._interrupt.set()
        if self._thread.ident is not None:
            self._thread.join(CLOSING_TIME)
        elif self._is_open:
            self._close()

    def _note_signal(self) -> None:
        if not self._flowing:
            self._flowing, self._loss_reported, self._retry = True, False, FIRST_RETRY
            self._inbox.report(f"{self.kind}_ready", f"{self.kind} ready: {self.name}")

    def note_loss(self, code: str, message: str) -> None:
        """Report that nothing comes, unless that has been said since something last did."""
        if not self._loss_reported:
            self._loss_reported = True
            self._inbox.report(code, message)

    def _supervise(self) -> None:
        while True:
            self._interrupt.clear()
            if self._stopping:
                break
            if not self._enabled:
                self._release()
                self._interrupt.wait()
                continue
            try:
                if not self._is_open:
                    self.open()
                self._pump()
                self._release()
            except RtavsrError as error:
                self.note_loss(f"{self.kind}_lost", f"{error}; waiting for it to return")
                self._release()
                self._interrupt.wait(self._retry)
                self._retry = min(2 * self._retry, LAST_RETRY)
        self._release()

    def _release(self) -> None:
        if self._is_open:
            self._is_open = self._flowing = False
            self._close()
