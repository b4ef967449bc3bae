"""Where a broker is, as users write it."""

from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from rtavsr.errors import RtavsrError

DEFAULT_PREFIX = "rtavsr"
MAX_URL_LENGTH = 2000

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool = False
    prefix: str = DEFAULT_PREFIX  # of every topic
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def read_broker(url: str, password: str | None = None) -> Broker:
    """A password in the URL wins. No message repeats the URL, which may hold one."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _PORTS[parts.scheme]
        # A / ? or # in a password moves its rest, and the host, out of their places.
        if parts.scheme not in _PORTS or not parts.hostname or "@" in parts.path:
            raise ValueError
        if parts.query or "#" in url or len(url) > MAX_URL_LENGTH:
            raise ValueError
        parts.hostname.encode("idna")
        f"{url}{password}".encode()
    except (ValueError, KeyError):
        raise RtavsrError(
            "--mqtt takes mqtt://[USER@]HOST[:PORT][/PREFIX], or mqtts:// for TLS;"
            " put a password in RTAVSR_MQTT_PASSWORD"
        ) from None
    prefix = unquote(parts.path).strip("/") or DEFAULT_PREFIX
    if prefix[0] == "$" or not prefix.isprintable() or {"+", "#"} & set(prefix):
        raise RtavsrError("--mqtt: the topics' prefix must be plain text, without + # or a first $")
    user = unquote(parts.username) if parts.username else None
    password = unquote(parts.password) if parts.password else password
    if password and not user:
        raise RtavsrError("--mqtt: a password needs a user, as in mqtt://USER@HOST")
    return Broker(parts.hostname, port, parts.scheme == "mqtts", prefix, user, password)
