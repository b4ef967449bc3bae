"""rtavsr beside PocketSphinx 5: the same clips and grammar, one core, one run. Linux only.

    python -m benchmarks.peer ../shared/corpus/grid/dev.tsv

The grammar is the manifest's neighbour grid.jsgf. Starting to listen needs PulseAudio.
"""

import itertools
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
import cv2
import jiwer
import numpy as np
import pocketsphinx

from benchmarks import measuring
from benchmarks.measuring import (
    RTAVSR,
    as_delivered,
    as_pcm,
    process_cost,
    recognise,
    sphinx_words,
    timed,
)
from rtavsr.capture.signals import VideoFrame
from rtavsr.model.file import BUNDLED_MODEL, load_model
from rtavsr.recognizer import Recognizer, warm_up
from tests import virtual_devices as devices

PEER = Path(__file__).resolve().parents[2] / "shared/tools/pocketsphinx_peer.py"
CAMERAS = {"720p": (720, 1280), "1080p": (1080, 1920)}
CAMERA_EVERY = 5  # clips
ROOM_DB = -50  # dBFS
IDLE_SECONDS = 60
STARTS = 3


def show(figure: str, measured: str, value: float, unit: str, target: float | None) -> None:
    limit = (f"{target:g} {unit}", measuring.verdict(value <= target)) if target else ("", "")
    measuring.print_row([figure, measured, f"{value:.3g} {unit}", *limit])


def show_ratio(figure: str, ours: float, other: float, unit: str, target: float | None) -> None:
    show(figure, f"{ours:.3g} against {other:.3g} {unit}", ours / other, "x", target)


def enlarged(frame: VideoFrame, height: int, width: int) -> VideoFrame:
    """The same view through a finer and wider camera."""
    scale = height / frame.image.shape[0]
    image = cv2.resize(frame.image, None, fx=scale, fy=scale)
    margin = max(width - image.shape[1], 0) // 2
    image = cv2.copyMakeBorder(image, 0, 0, margin, margin, cv2.BORDER_REPLICATE)
    return VideoFrame(image, frame.time)


def compare_engines(rows: list[dict[str, str]], model_path: Path, grammar: Path) -> None:
    """Every system takes a clip before any takes the next, so that other load hits all alike."""
    model = load_model(model_path)
    warm_up(model)
    ours = {streams: Recognizer(model, grammar, streams=streams) for streams in ("av", "audio")}
    sphinx = pocketsphinx.Decoder(jsgf=str(grammar), bestpath=False, loglevel="FATAL")
    room = measuring.room_noise(IDLE_SECONDS, ROOM_DB)
    costs, words, delays = defaultdict(list), defaultdict(list), []  # costs: (CPU, input) seconds
    for index, row in enumerate(rows):
        clip = measuring.decode_clip(row)
        feeds = {"audio": as_delivered(clip.samples), "av": as_delivered(clip.samples, clip.frames)}
        cost, text = timed(sphinx_words, sphinx, as_pcm(feeds["audio"]))
        costs["PocketSphinx"].append((cost, clip.seconds))
        words["PocketSphinx"].append(text)
        for streams, signals in feeds.items():
            cost, finals = timed(recognise, ours[streams], signals)
            costs[streams].append((cost, clip.seconds))
            words[streams].append(" ".join(final.text for final in finals))
        if "end" in row:
            delays += [final.at - float(row["end"]) for final in finals[-1:]]
        if index % CAMERA_EVERY:
            continue
        costs["small"].append(costs["av"][-1])
        for name, size in CAMERAS.items():
            signals = as_delivered(clip.samples, [enlarged(f, *size) for f in clip.frames])
            costs[name].append((timed(recognise, ours["av"], signals)[0], clip.seconds))
        picture = measuring.empty_room(clip.frames[0].image.shape)
        times = np.arange(0, IDLE_SECONDS, 1 / measuring.FRAME_RATE).tolist()
        for streams, frames in (("av", [VideoFrame(picture, t) for t in times]), ("audio", [])):
            cost, _ = timed(recognise, ours[streams], as_delivered(room, frames))
            costs[f"idle {streams}"].append((cost, IDLE_SECONDS))

    load = {name: 1000 * np.divide(*np.sum(pairs, axis=0)) for name, pairs in costs.items()}
    for figure, name, base, target in (
        ("engine CPU, audio and lips", "av", "PocketSphinx", 1.0),
        ("engine CPU, audio alone", "audio", "PocketSphinx", 0.2),
        ("nobody speaking and no face, against speaking", "idle av", "av", 0.25),
        ("the same with no camera", "idle audio", "audio", None),
        *((f"{name} camera, against the clips' size", name, "small", 1.3) for name in CAMERAS),
    ):
        show_ratio(figure, load[name], load[base], "ms/s", target)
    if delays:
        figure = "end of speech to final in input time, p95 (live: benchmarks.throttle)"
        show(figure, f"{len(delays)} finals", 1000 * np.percentile(delays, 95), "ms", 300)
    for name, heard in words.items():
        wer = jiwer.wer([row["text"] for row in rows], heard)
        show(f"word errors in these runs, {name}", f"{len(rows)} clips", 100 * wer, "%", None)


def compare_processes(paths: list[str], options: list[object], grammar: Path, peer: Path) -> None:
    """PocketSphinx runs before and after, so that a drift in other load cancels."""
    before = process_cost(sys.executable, peer, grammar, *paths)
    av, audio = (
        process_cost(*RTAVSR, "transcribe", "--json", "--streams", streams, *options, *paths)
        for streams in ("av", "audio")
    )
    sphinx = (before.seconds + process_cost(sys.executable, peer, grammar, *paths).seconds) / 2
    show_ratio(f"whole process, {len(paths)} files, audio and lips", av.seconds, sphinx, "s", 1.5)
    show_ratio(f"whole process, {len(paths)} files, audio alone", audio.seconds, sphinx, "s", 0.4)
    others = f"audio alone {audio.megabytes:.0f} MB, PocketSphinx {before.megabytes:.0f} MB"
    show("peak memory, transcribing", others, av.megabytes, "MB", 300)


def measure_listening(path: str, options: list[object]) -> None:
    clip, starts = devices.load_clip(Path(path)), []
    with devices.VirtualMicrophone() as microphone, devices.VirtualCamera() as camera:
        camera.show(clip.jpegs[:1], 0.0)
        for attempt in range(STARTS):
            began = time.monotonic()
            with devices.Listener(microphone, "--camera", camera.url, *map(str, options)) as live:
                live.until("microphone_ready", "camera_ready")
                starts.append(time.monotonic() - began)
                if attempt == 0:
                    devices.play(clip, microphone, camera)
                    status = Path(f"/proc/{live.process.pid}/status").read_text()
                live.stop(signal.SIGTERM)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    show("peak memory, listening", "microphone and camera", peak, "MB", 300)
    method = f"wall clock, median of {STARTS}"
    show("warm start to listening", method, statistics.median(starts), "s", 1.5)


def measure_compiling(path: str, options: list[object]) -> None:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (
            process_cost(*RTAVSR, "transcribe", "--json", *options, path, NUMBA_CACHE_DIR=cache)
            for _ in range(2)
        )
    measured = f"CPU; peak memory {cold.megabytes:.0f} MB"
    show("compiling, once", measured, cold.seconds - warm.seconds, "s", None)


@click.command(help=__doc__)
@measuring.manifest_argument
@click.option("--model", type=click.Path(exists=True, path_type=Path), default=BUNDLED_MODEL)
@click.option("--peer", type=click.Path(exists=True, path_type=Path), default=PEER)
@click.option("--clips", type=click.IntRange(1), help="Use only so many. Default: all.")
@click.option("--minutes", default=10.0, show_default=True, help="Of files, for whole processes.")
@click.option("--compiling/--no-compiling", default=True, help="Time a start with no cache.")
def main(
    manifest: Path, model: Path, peer: Path, clips: int | None, minutes: float, compiling: bool
) -> None:
    measuring.use_one_core()
    rows, grammar = measuring.read_rows(manifest, clips), manifest.with_name("grid.jsgf")
    options: list[object] = ["--model", model, "--grammar", grammar]
    files = max(round(60 * minutes / measuring.decode_clip(rows[0]).seconds), 1)
    paths = [row["path"] for row in itertools.islice(itertools.cycle(rows), files)]

    measuring.print_heading("figure", "measured", "result", "at most", "")
    compare_engines(rows, model, grammar)
    compare_processes(paths, options, grammar, peer)
    measure_listening(paths[0], options)
    if compiling:
        measure_compiling(paths[0], options)
    show("model file", model.name, model.stat().st_size / 1e6, "MB", 2.5)


if __name__ == "__main__":
    main()
