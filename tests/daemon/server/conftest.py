import logging
from types import SimpleNamespace

import pytest

from rtavsr.model.file import load_model
from rtavsr.recognizer import warm_up
from tests.daemon.server.browsing import open_browser
from tests.daemon.server.serving import Daemon


@pytest.fixture(scope="session")
def model():
    model = load_model()
    warm_up(model)
    return model


@pytest.fixture
def start(model, caplog):
    """Starts servers. Whatever a client does, none of them may log an error."""
    daemons = []

    def start(**settings):
        daemons.append(Daemon(model, **settings))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop()
    records = caplog.get_records("call") + caplog.records
    ours = [r for r in records if r.name.startswith(("aiohttp", "asyncio"))]
    assert [r.getMessage() for r in ours if r.levelno >= logging.WARNING] == []


@pytest.fixture
def daemon(start):
    return start(wyoming="tcp://127.0.0.1:0")


@pytest.fixture(scope="session")
def clip(corpus):
    return SimpleNamespace(path=corpus / "grid/s1/bbaf2n.mp4", text="bin blue at f two now")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(chromium, start):
    chromium.get_log("browser")
    yield chromium
    chromium.get("about:blank")  # or it would go on calling a port that is no longer ours
