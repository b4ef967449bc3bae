"""Opening the ports."""

import errno
import ipaddress
import os
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from rtavsr.errors import RtavsrError


class Address(NamedTuple):
    ip: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.ip).is_loopback

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if ":" in self.ip else f"{self.ip}:{self.port}"


def resolve(host: str, port: int) -> Address:
    """The one address to listen on: IPv4 where the name has both."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise RtavsrError(f"{host!r} is neither an IP address nor a known host name") from None
    return Address(str(min(found, key=lambda entry: entry[0])[4][0]), port)


def resolve_wyoming(uri: str) -> Address:
    try:
        parts = urlsplit(uri)
        if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
            return resolve(parts.hostname, parts.port)
    except ValueError:
        pass
    raise RtavsrError(f"--wyoming takes an address such as tcp://127.0.0.1:10300, not {uri!r}")


def listen(address: Address, option: str) -> socket.socket:
    """`option` is the one that chooses another port."""
    family = socket.AF_INET6 if ":" in address.ip else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = f"the port is in use; choose another with {option}"
        else:
            cause = os.strerror(error.errno or 0).lower()
        raise RtavsrError(f"cannot listen on {address}: {cause}") from error


def address_of(listener: socket.socket) -> Address:
    """With the port that the system chose, if it was asked to."""
    return Address(*listener.getsockname()[:2])
