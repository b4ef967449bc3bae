"""The page, and what its WebSocket sends."""

import asyncio
import base64
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from aiohttp import web

from rtavsr.capture.signals import VideoFrame
from rtavsr.daemon.server.channel import Channel
from rtavsr.daemon.server.clients import Engine
from rtavsr.daemon.server.feed import Feed, joined
from rtavsr.decoding.grammar import Grammar
from rtavsr.recognizer import Snapshot

VIEW_PERIOD = 0.05  # s between views, at least
STALE = 1.0  # s after which a picture or a level is no longer shown
PICTURE_SIDE = 640  # pixels, at most
JPEG_QUALITY = 75
EXAMPLES = 12

_ASSETS = Path(__file__).with_name("assets")


class Page:
    """The page asks for each view when it has drawn the last, so a hidden tab costs nothing."""

    def __init__(self, feed: Feed, engine: Engine, *, microphone: bool, camera: bool) -> None:
        self._feed = feed
        style, script, html = (
            (_ASSETS / f"page.{kind}").read_text(encoding="utf-8") for kind in ("css", "js", "html")
        )
        self._html = html.replace("/*style*/", style).replace("/*script*/", script)
        self._policy = (
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
            "img-src data:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
        )
        settings = {"microphone": microphone, "camera": camera, "threshold": engine.threshold}
        self._hello = json.dumps({"type": "hello", **settings, **describe_grammar(engine.grammar)})

    def document(self) -> web.Response:
        headers = {"Content-Security-Policy": self._policy}
        return web.Response(text=self._html, content_type="text/html", headers=headers)

    async def watch(self, channel: Channel) -> None:
        channel.send(self._hello)
        for status in self._feed.statuses.values():
            channel.send(status)
        shown = None  # the time of the last picture sent
        with joined(self._feed.pages, channel):
            while await channel.receive() is not None:
                await asyncio.sleep(VIEW_PERIOD)
                await channel.sent()
                now, sight = self._feed.now(), self._feed.sight
                view = {"type": "view", **_meters(self._feed.snapshot, now)}
                if sight is None or now - sight[0].time > STALE:
                    view["picture"] = None
                elif sight[0].time != shown:
                    shown = sight[0].time
                    view["picture"] = await asyncio.to_thread(_picture, *sight)
                channel.send(json.dumps(view))


def describe_grammar(grammar: Grammar) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    drawn = dict.fromkeys(" ".join(grammar.sample(rng)) for _ in range(10 * EXAMPLES))
    return {
        "grammar": Path(grammar.name).name,
        "columns": _columns(grammar),
        "examples": list(drawn)[:EXAMPLES],
        "words": sorted(grammar.words),
    }


def _columns(grammar: Grammar) -> list[list[str]] | None:
    """The choices at each place, if every sentence is one word from each."""
    steps: dict[int, dict[int, list[str]]] = {}
    for arc in grammar.arcs:
        steps.setdefault(arc.source, {}).setdefault(arc.target, []).append(arc.word)
    columns, node = [], 0
    while node not in grammar.finals and len(steps.get(node, ())) == 1:
        node, words = steps.pop(node).popitem()
        columns.append(words)
    return None if steps else columns


def _meters(snapshot: Snapshot | None, now: float) -> dict[str, Any]:
    if snapshot is None or now - snapshot.time > STALE:
        return {"meters": None}
    numbers = {
        "level_db": max(snapshot.level_db, -120.0),  # JSON has no infinity
        "audio_weight": snapshot.audio_weight,
        "camera_lag": snapshot.camera_lag,
        "behind": max(0.0, now - snapshot.time),
    }
    rounded = {name: round(float(value), 3) for name, value in numbers.items()}
    return {"meters": {"face": snapshot.face, **rounded}}


def _picture(frame: VideoFrame, snapshot: Snapshot) -> dict[str, Any]:
    import cv2  # slow to import, and not needed without a camera

    image = frame.image
    scale = min(1.0, PICTURE_SIDE / max(image.shape[:2]))
    if scale < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale)
    jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
    picture: dict[str, Any] = {"jpeg": base64.b64encode(jpeg.tobytes()).decode()}
    if snapshot.mesh is not None and snapshot.triangles is not None:
        picture["mesh"] = (snapshot.mesh.astype(float) * scale).round(1).tolist()
        picture["triangles"] = snapshot.triangles.tolist()
    return picture


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
