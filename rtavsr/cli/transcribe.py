"""`rtavsr transcribe`: recognise commands in media files."""

from collections.abc import Iterator
from pathlib import Path

import click

from rtavsr.capture.media import read_media
from rtavsr.capture.signals import Signal, VideoFrame
from rtavsr.cli import options
from rtavsr.cli.main import report_error
from rtavsr.cli.printing import EventPrinter
from rtavsr.errors import RtavsrError
from rtavsr.events import Event, Final, Rejected
from rtavsr.model.file import load_model
from rtavsr.recognizer import Recognizer, Streams, warm_up

READ_AHEAD_BYTES = 4_000_000


@click.command("transcribe")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.model_option
@options.grammar_option
@options.streams_option
@options.threshold_option
@options.json_option
def command(
    files: tuple[str, ...],
    model: Path | None,
    grammar: str | None,
    streams: Streams,
    threshold: float,
    as_json: bool,
) -> None:
    """Recognise the commands in audio or video files."""
    recognizer = Recognizer(load_model(model), grammar, streams=streams, threshold=threshold)
    warm_up(recognizer.model, streams)
    printer = EventPrinter(as_json, named=len(files) > 1)
    failed = False
    for file in files:
        heard = False
        try:
            for event in _recognise(recognizer, file, streams):
                printer.show(event, file)
                heard |= isinstance(event, Final | Rejected)
        except RtavsrError as error:
            printer.clear()
            report_error(error)
            failed = True
        else:
            printer.clear()
            if not heard and not as_json:
                printer.remark(f"{file}: no speech found")
    if failed:
        click.get_current_context().exit(1)


def _recognise(recognizer: Recognizer, file: str, streams: Streams) -> Iterator[Event]:
    recognizer.reset()
    for signal in _read_ahead(read_media(file, audio=streams != "video", video=streams != "audio")):
        try:
            yield from recognizer.push(signal)
        except RtavsrError as error:  # such as a sample rate out of range
            raise RtavsrError(f"{file}: {error}") from error
    yield from recognizer.finish()


def _read_ahead(signals: Iterator[Signal]) -> Iterator[Signal]:
    """Decode in batches, so that FFmpeg and the engine do not keep evicting each other's cache."""
    batch: list[Signal] = []
    size = 0
    try:
        for signal in signals:
            batch.append(signal)
            size += (signal.image if isinstance(signal, VideoFrame) else signal.samples).nbytes
            if size > READ_AHEAD_BYTES:
                yield from batch
                batch, size = [], 0
    except RtavsrError:
        yield from batch  # what came before the fault still counts
        raise
    yield from batch
