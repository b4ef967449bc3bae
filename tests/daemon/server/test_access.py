import contextlib
import http.client
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from rtavsr.daemon.server import limits
from rtavsr.daemon.server.access import Guard
from rtavsr.daemon.server.listening import Address
from rtavsr.errors import RtavsrError
from tests.daemon.server.serving import PATIENCE

TOKEN = "0123456789abcdef"
SOCKETS = ("/", "/events", "/watch")
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def status(daemon, path, **headers):
    with contextlib.closing(http.client.HTTPConnection(*daemon.address)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def handshakes(daemon, query="", **headers):
    return [status(daemon, path + query, **UPGRADE, **headers) for path in SOCKETS]


def test_programs_and_the_own_page_are_let_in(daemon):
    assert daemon.address.ip == "127.0.0.1"
    assert status(daemon, "/") == 200
    assert handshakes(daemon, daemon.query) == [101] * 3
    for host in (str(daemon.address), "LocalHost:9000", "[::1]:2700", "localhost"):
        assert handshakes(daemon, daemon.query, Host=host, Origin=f"http://{host}") == [101] * 3


def test_by_default_only_pictures_need_a_token_and_each_start_has_its_own(start):
    daemon, other = start(), start()
    for query in ("", "?token=", "?token=None", daemon.query[:-1], other.query):
        assert handshakes(daemon, query) == [101, 101, 401]
    assert status(daemon, "/%77atch", **UPGRADE) == 401


@pytest.mark.parametrize(
    "origin", ["https://site.example", "http://127.0.0.1:1", "http://127.0.0.1", "null", ""]
)
def test_other_sites_are_refused(daemon, origin):
    assert handshakes(daemon, daemon.query, Origin=origin) == [403] * 3


@pytest.mark.parametrize(
    "name", ["site.example", "localhost.site.example", "127.0.0.1.site.example", "a@localhost", ""]
)
def test_a_site_that_rebinds_its_name_is_refused(daemon, name):
    host = f"{name}:{daemon.address.port}"
    assert status(daemon, "/", Host=host) == 403
    assert handshakes(daemon, Host=host, Origin=f"http://{host}") == [403] * 3


def test_an_allowed_site_gets_words_but_no_pictures(start):
    daemon = start(origins=("HTTPS://App.example:443/",))
    assert handshakes(daemon, daemon.query, Origin="https://app.example") == [101, 101, 403]
    assert handshakes(daemon, daemon.query, Origin="http://app.example") == [403] * 3


def test_a_token_guards_every_route(start):
    daemon = start(token=TOKEN)
    for query in ("", "?token=", f"?token={TOKEN[:-1]}", "?token=%C3%A9"):
        assert status(daemon, "/" + query) == 401
        assert handshakes(daemon, query) == [401] * 3
    assert handshakes(daemon, f"?token={TOKEN}", Host="board.example") == [101] * 3
    assert handshakes(daemon, Authorization=f"Bearer {TOKEN}") == [101] * 3
    assert handshakes(daemon, f"?token={TOKEN}", Origin="https://site.example") == [403] * 3


@pytest.mark.parametrize("ip", ["0.0.0.0", "::", "192.0.2.7"])
def test_any_other_address_needs_a_token(ip):
    with pytest.raises(RtavsrError, match="needs a token"):
        Guard(Address(ip, 2700), None)
    request = make_mocked_request("GET", "/", {"Host": "localhost:2700"})
    with pytest.raises(web.HTTPUnauthorized):
        Guard(Address(ip, 2700), TOKEN).check(request, pictures=False)


@pytest.mark.parametrize(
    ("token", "origins"), [("", []), ("short", []), (None, ["*"]), (None, ["null"])]
)
def test_settings_that_would_guard_nothing_are_refused(token, origins):
    with pytest.raises(RtavsrError):
        Guard(Address("127.0.0.1", 2700), token, origins)


def test_connections_are_limited_and_silent_ones_dropped(start, monkeypatch):
    monkeypatch.setattr(limits, "CONNECTIONS", 2)
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 1)
    daemon = start()
    with socket.create_connection(daemon.address, PATIENCE) as silent, daemon.connect():
        with pytest.raises(ConnectionError):
            status(daemon, "/")
        assert silent.recv(100) == b""


def test_a_malformed_request_is_answered_and_not_logged(daemon):
    with socket.create_connection(daemon.address, PATIENCE) as client:
        client.sendall(b"GET / HTTP/1.1\r\nno colon here\r\n\r\n")
        assert b" 400 " in client.recv(100)
