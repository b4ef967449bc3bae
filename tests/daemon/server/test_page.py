"""The page in a real browser."""

import dataclasses
import functools
import os
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from selenium import webdriver

from rtavsr.capture.media import read_media
from rtavsr.daemon.server.page import describe_grammar
from rtavsr.decoding.grammar import grammar_from_phrases, load_grammar
from rtavsr.events import Final, Partial, Rejected, Status, Word
from tests.conftest import need
from tests.daemon.server.serving import wait_until

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,1000",
)
MESH_PIXELS = """
const canvas = document.getElementById("picture");
const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
return data.filter((green, i) => i % 4 == 1 && green > 80 + Math.max(data[i-1], data[i+1])).length;
"""
OPENS = """
const [url, done] = arguments;
Object.assign(new WebSocket(url), {onopen: () => done(true), onerror: () => done(false)});
"""


def open_browser(profile):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    need(chromium and driver, "chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS, f"--user-data-dir={profile}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(chromium, start):
    chromium.get_log("browser")
    yield chromium
    chromium.get("about:blank")  # or it would go on calling a port that is no longer ours


def text(browser, selector):
    return browser.find_element("css selector", selector).text


def visit(browser, daemon):
    browser.get(f"http://{daemon.address}/{daemon.query}")
    wait_until(lambda: text(browser, "#connection") == "Connected")


def test_it_shows_the_face_the_meters_and_the_command(browser, daemon, clip):
    visit(browser, daemon)
    assert "One word from each group" in text(browser, "#advice")
    assert {"bin", "white", "nine", "please"} <= set(text(browser, "#choices").split())
    wait_until(lambda: text(browser, "#face") == "No picture arrives")

    signals = read_media(clip.path)
    while daemon.time < 1.9:
        daemon.push(next(signals))
    wait_until(lambda: text(browser, "#face") == "Tracking the face")
    wait_until(lambda: text(browser, "#partial").startswith("bin blue"))
    assert browser.execute_script(MESH_PIXELS) > 500
    assert -60 < int(text(browser, "#level-text").removesuffix(" dB")) < 0
    share = 100 * daemon.live.snapshot().audio_weight
    wait_until(lambda: abs(int(text(browser, "#voice-share")[:-1]) - share) < 1)
    assert int(text(browser, "#lips-share")[:-1]) == pytest.approx(100 - share, abs=1)

    daemon.play(signals)
    wait_until(lambda: text(browser, "#latency").endswith(" ms"))
    assert text(browser, ".final .text") == clip.text
    assert text(browser, "#partial") == ""
    assert browser.get_log("browser") == []

    daemon.stop()
    wait_until(lambda: text(browser, "#connection").startswith("Not connected"))
    assert not browser.find_element("id", "picture").is_displayed()


def test_it_says_why_a_command_was_missed(browser, start):
    daemon = start(token="0123456789abcdef", camera=False)
    visit(browser, daemon)
    daemon.time = 2.25
    daemon.feed.on_event(Rejected(2.2, 1.0, 2.0, "still_face"))
    daemon.feed.on_event(Rejected(2.2, 1.0, 2.0, "low_confidence", "set red", 0.31))
    wait_until(lambda: "Not sure enough" in text(browser, "#log"))
    assert text(browser, "#log").splitlines() == [
        "Not sure enough",
        "nearest: “set red” · 31% sure, 50% needed · after 250 ms",
        "The face was not speaking",
        "after 250 ms",
    ]
    wait_until(lambda: text(browser, "#face") == "The camera is not in use")


def test_without_the_token_it_shows_nothing_and_says_what_to_do(browser, daemon):
    browser.get(f"http://{daemon.address}/")
    wait_until(lambda: "with its token" in text(browser, "#connection"))
    assert daemon.feed.pages == []


def test_users_text_stays_text(browser, start):
    markup = "<img src=x onerror=alert(1)>"
    grammar = dataclasses.replace(grammar_from_phrases(["set red", "bin"]), name=markup)
    daemon = start(grammar=grammar)
    visit(browser, daemon)
    for event in (
        Status(0, "camera_lost", markup),
        Final(0, 0, 0, markup, 1, 1, (Word(markup, 0, 0, 1),), markup, {markup: markup}),
        Rejected(0, 0, 0, "incomplete", markup),
        Partial(0, markup),
    ):
        daemon.feed.on_event(event)
    wait_until(lambda: text(browser, "#partial") == markup)
    assert text(browser, "body").count(markup) == 8
    assert browser.find_elements("tag name", "img") == []


def test_a_site_on_another_local_port_gets_nothing(browser, daemon, tmp_path):
    (tmp_path / "index.html").write_text(f'<iframe src="http://{daemon.address}/"></iframe>')
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        browser.get(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    urls = [f"ws://{daemon.address}{path}{daemon.query}" for path in ("/", "/events", "/watch")]
    assert [browser.execute_async_script(OPENS, url) for url in urls] == [False] * 3
    browser.switch_to.frame(0)
    assert browser.find_elements("id", "picture") == []

    visit(browser, daemon)
    assert [browser.execute_async_script(OPENS, url) for url in urls] == [True] * 3


def test_columns_are_offered_only_where_any_mixture_is_a_command():
    assert [len(words) for words in describe_grammar(load_grammar("grid"))["columns"]] == [
        *(4, 4, 4, 25, 10, 4)
    ]
    assert describe_grammar(load_grammar("digits"))["columns"] is None
    phrases = describe_grammar(grammar_from_phrases(["set red", "lay blue"]))
    assert phrases["columns"] is None and set(phrases["examples"]) == {"set red", "lay blue"}
