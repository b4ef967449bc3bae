"""Telling Home Assistant, by zeroconf, where Wyoming listens."""

import asyncio
import contextlib
import ipaddress
import re
import socket

from zeroconf import Error as ZeroconfError
from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf

from rtavsr.daemon.server.listening import Address

SERVICE = "_wyoming._tcp.local."
CHECK_SECONDS = 10  # between looks for a new address, as the network may come up after us

_GROUPS = {socket.AF_INET: "224.0.0.251", socket.AF_INET6: "ff02::fb"}


async def announce(address: Address) -> None:
    """Until cancelled, and only on the network that has this address."""
    while True:
        with contextlib.suppress(OSError, RuntimeError, ZeroconfError):  # no such network just now
            ip = _reachable_ip(address.ip)
            async with AsyncZeroconf(interfaces=[ip]) as zeroconf:  # which says goodbye at its end
                service = _describe(Address(ip, address.port))
                await zeroconf.async_register_service(service, allow_name_change=True)
                while _reachable_ip(address.ip) == ip:
                    await asyncio.sleep(CHECK_SECONDS)
        await asyncio.sleep(CHECK_SECONDS)


def _describe(address: Address) -> AsyncServiceInfo:
    """Home Assistant knows a service by its name, so that stays the same from run to run."""
    host = re.sub("[^a-z0-9]+", "-", socket.gethostname().lower().partition(".")[0])
    name = f"rtavsr-{host[:40]}-{address.port}"
    return AsyncServiceInfo(
        SERVICE,
        f"{name}.{SERVICE}",
        address.port,
        parsed_addresses=[address.ip],
        server=f"{name}.local.",
    )


def _reachable_ip(ip: str) -> str:
    """For 0.0.0.0, the address that multicast leaves from, and not that of a container bridge."""
    if not ipaddress.ip_address(ip).is_unspecified:
        return ip
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((_GROUPS[family], 5353))  # only looks up the route
        return probe.getsockname()[0]
