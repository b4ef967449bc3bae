"""Zeroconf, on the loopback interface alone."""

import asyncio

import pytest
from zeroconf import ServiceStateChange
from zeroconf.asyncio import AsyncServiceBrowser, AsyncZeroconf

from rtavsr.daemon.server import announcing
from rtavsr.daemon.server.listening import Address
from tests.daemon.server.serving import PATIENCE, wait_until


def test_a_browser_finds_the_address_and_sees_it_go():
    async def browse():
        changes = asyncio.Queue()

        def note(name, state_change, **_):
            if name.endswith(f"-10987.{announcing.SERVICE}"):
                changes.put_nowait((name, state_change))

        async with (
            asyncio.timeout(PATIENCE),
            AsyncZeroconf(interfaces=["127.0.0.1"]) as zeroconf,
            AsyncServiceBrowser(zeroconf.zeroconf, "_wyoming._tcp.local.", handlers=[note]),
        ):
            announcer = asyncio.create_task(announcing.announce(Address("127.0.0.1", 10987)))
            name, _ = await changes.get()
            service = await zeroconf.async_get_service_info(announcing.SERVICE, name)
            assert (service.parsed_addresses(), service.port) == (["127.0.0.1"], 10987)
            announcer.cancel()
            while (await changes.get())[1] != ServiceStateChange.Removed:
                pass

    asyncio.run(browse())


@pytest.mark.parametrize(
    ("is_loopback", "zeroconf", "announced"),
    [(True, True, False), (False, True, True), (False, False, False)],
)
def test_only_an_address_beyond_loopback_is_announced(
    start, monkeypatch, is_loopback, zeroconf, announced
):
    calls = []

    async def announce(address):
        calls.append(address)
        try:
            await asyncio.Future()
        finally:
            calls.append("ended")

    monkeypatch.setattr(announcing, "announce", announce)
    monkeypatch.setattr(Address, "is_loopback", is_loopback)
    daemon = start(wyoming="tcp://127.0.0.1:0", zeroconf=zeroconf, token="0123456789abcdef")
    wait_until(lambda: calls or not announced)
    daemon.stop()
    assert calls == ([daemon.wyoming, "ended"] if announced else [])
