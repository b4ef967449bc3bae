"""The ports, served by an event loop on a thread of its own."""

import asyncio
import contextlib
import socket
import threading
from dataclasses import dataclass
from typing import Self, cast

from aiohttp import web

from rtavsr.daemon.live import LiveSession
from rtavsr.daemon.server import limits
from rtavsr.daemon.server.access import Guard
from rtavsr.daemon.server.clients import Clients, Engine
from rtavsr.daemon.server.feed import Feed
from rtavsr.daemon.server.listening import address_of, listen, resolve, resolve_wyoming
from rtavsr.daemon.server.page import Page
from rtavsr.daemon.server.web_app import WebApp
from rtavsr.daemon.server.wyoming import WyomingService
from rtavsr.recognizer import Recognizer


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 2700  # 0 takes any free one
    token: str | None = None
    origins: tuple[str, ...] = ()  # other web sites that may use /events and Vosk
    wyoming: str | None = None  # tcp://host:port
    wyoming_camera: bool = False
    wyoming_language: str = "en"
    zeroconf: bool = True  # announce Wyoming, unless it is on loopback
    microphone: bool = True  # whether the live session uses one
    camera: bool = True


class Ports:
    """Bound at once, so that a port in use is reported before any slow start-up."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        address = resolve(settings.host, settings.port)
        self.guard = Guard(address, settings.token, settings.origins)
        self.wyoming: socket.socket | None = None
        with contextlib.ExitStack() as stack:
            self.web = stack.enter_context(listen(address, "--port"))
            if settings.wyoming is not None:
                self.wyoming = listen(resolve_wyoming(settings.wyoming), "--wyoming")
            stack.pop_all()
        self.web_address = address_of(self.web)
        self.wyoming_address = address_of(self.wyoming) if self.wyoming else None


class Server:
    """Serves within a `with` block. Give `feed`'s callbacks to the session that runs `live`."""

    def __init__(
        self, ports: Ports, engine: Engine, live: Recognizer, session: LiveSession
    ) -> None:
        settings = ports.settings
        self._ports = ports
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="server", daemon=True)
        self.feed = Feed(self._loop, live, session)
        self._clients = Clients(engine, self.feed)
        page = Page(
            self._clients,
            microphone=settings.microphone,
            camera=settings.camera,
            wyoming=ports.wyoming_address,
        )
        self._web = WebApp(ports.guard, self._clients, page, settings.camera)
        self._wyoming = WyomingService(
            self._clients, settings.wyoming_language, settings.wyoming_camera
        )

    def __enter__(self) -> Self:
        self._loop.run_until_complete(self._start())
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._clients.worker.shutdown()
        self._loop.run_until_complete(self._loop.shutdown_default_executor())
        self._loop.close()

    async def _start(self) -> None:
        self._runner = self._web.runner()
        await self._runner.setup()
        http = cast(web.Server, self._runner.server)
        self._listeners = [
            await self._loop.create_server(lambda: _Gate(http), sock=self._ports.web)
        ]
        self._announcer: asyncio.Task[None] | None = None
        address = self._ports.wyoming_address
        if address and not address.is_loopback and self._ports.settings.zeroconf:
            from rtavsr.daemon.server.announcing import announce  # slow to import

            self._announcer = asyncio.create_task(announce(address))
        if self._ports.wyoming:
            self._listeners.append(
                await asyncio.start_server(
                    self._wyoming.serve, sock=self._ports.wyoming, limit=limits.TEXT_BYTES
                )
            )

    async def _stop(self) -> None:
        """A cancelled handler sends its client's last result, and closes."""
        for listener in self._listeners:
            listener.close()
        quotas = (self._clients.quota, self._wyoming.quota, *self._web.quotas)
        handlers = {task for quota in quotas for task in quota.tasks}
        if self._announcer:
            handlers.add(self._announcer)
        if handlers:
            for handler in handlers:
                handler.cancel()
            await asyncio.wait(handlers, timeout=2 * limits.CLOSING_SECONDS)
        await self._runner.cleanup()


class _Gate(asyncio.Protocol):
    """Hands a connection to aiohttp, which has no limit of its own, or drops it."""

    def __init__(self, http: web.Server) -> None:
        self._http = http

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if len(self._http.connections) >= limits.CONNECTIONS:
            transport.close()
            return
        protocol = self._http()
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
