"""Who may use the web port."""

import hmac
import ipaddress
import re
import secrets
from collections.abc import Iterable

from aiohttp import web

from rtavsr.daemon.server.listening import Address
from rtavsr.errors import RtavsrError

_TOKEN = re.compile(r"[A-Za-z0-9._~-]{16,256}")  # the same in a URL as in a header
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/\s*?#@]+")
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:]+)\]|(?P<name>[a-z0-9.-]+))(?::\d+)?")
_MAKE_ONE = "python3 -c 'import secrets; print(secrets.token_urlsafe())' makes one"


class Guard:
    """There are no cookies: a browser would send them to every other port of the host too."""

    def __init__(self, address: Address, token: str | None, origins: Iterable[str] = ()) -> None:
        if token is None and not address.is_loopback:
            raise RtavsrError(
                f"other machines can reach {address.ip}, so it needs a token in RTAVSR_TOKEN "
                f"or --token; {_MAKE_ONE}"
            )
        if token is not None and not _TOKEN.fullmatch(token):
            raise RtavsrError(f"a token is 16 to 256 letters, digits or - . _ ~; {_MAKE_ONE}")
        # Without one of the user's, other users of the machine must still not see the camera.
        self.token = token or secrets.token_urlsafe()
        self._guards_all = token is not None
        self._origins = frozenset(map(_plain_origin, origins))

    def check(self, request: web.BaseRequest, *, pictures: bool) -> None:
        """Raise the HTTP error that refuses the request, if it is to be refused."""
        host = request.headers.get("Host", "").lower()
        # A site that points its own name at this machine (DNS rebinding) passes for same-origin.
        # It cannot hide that name, and does not know the token.
        if not self._guards_all and not _names_loopback(host):
            raise web.HTTPForbidden(text="connect to localhost or 127.0.0.1, or set RTAVSR_TOKEN")
        if (self._guards_all or pictures) and not self.has_token(request):
            raise web.HTTPUnauthorized(
                text=self._explain_token(request), headers={"WWW-Authenticate": "Bearer"}
            )
        # Browsers always name the page behind a WebSocket. Other programs need not.
        origin = request.headers.get("Origin")
        if origin is None or origin.lower() in (f"http://{host}", f"https://{host}"):
            return
        if pictures or origin.lower() not in self._origins:
            raise web.HTTPForbidden(text="this web site is not allowed; see --allow-origin")

    def has_token(self, request: web.BaseRequest) -> bool:
        offered = _offered_token(request)
        return offered.isascii() and hmac.compare_digest(offered, self.token)

    def _explain_token(self, request: web.BaseRequest) -> str:
        cause = "the token is wrong" if _offered_token(request) else "the token is missing"
        if self._guards_all:
            return (
                f"{cause}: add ?token=... to the address, with the one that rtavsr serve was given,"
                " or send Authorization: Bearer ..."
            )
        return f"{cause}: open the address that rtavsr serve prints, which is new at each start"


def _plain_origin(written: str) -> str:
    """As a browser sends it."""
    origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", written.lower().rstrip("/"))
    if not _ORIGIN.fullmatch(origin):
        raise RtavsrError(
            f"--allow-origin takes one site, such as http://localhost:8080, not {written!r}"
        )
    return origin


def _names_loopback(host: str) -> bool:
    """On any port, as a tunnel may change it."""
    match = _HOST.fullmatch(host)
    name = (match["six"] or match["name"]) if match else ""
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _offered_token(request: web.BaseRequest) -> str:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    return credentials if scheme.lower() == "bearer" else request.query.get("token", "")
