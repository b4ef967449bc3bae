"""`rtavsr evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table

from rtavsr.capture.media import read_audio
from rtavsr.cli.options import (
    grammar_option,
    json_option,
    model_option,
    output_file_option,
    threshold_option,
)
from rtavsr.evaluation.noise_sweep import Condition, Score, score
from rtavsr.evaluation.plots import plot_wer_against_snr
from rtavsr.recognizer import Recognizer, Streams
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import read_takes, with_lips
from rtavsr.training.progress import steps


@click.command()
@click.argument(
    "manifests", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="MANIFEST..."
)
@model_option
@grammar_option
@threshold_option
@click.option(
    "--noise",
    "noises",
    multiple=True,
    default=["white"],
    show_default=True,
    metavar="white|FILE",
    help="Repeatable.",
)
@click.option(
    "--snr",
    "snrs",
    multiple=True,
    type=click.FloatRange(-60, 100),
    default=[-5, 0, 10],
    show_default=True,
    help="dB. Repeatable.",
)
@output_file_option("--plot", metavar="FILE.png", help="Draw WER against SNR.")
@json_option
def command(
    manifests: tuple[Path, ...],
    model: Path | None,
    grammar: str | None,
    threshold: float,
    noises: tuple[str, ...],
    snrs: tuple[float, ...],
    plot: Path | None,
    as_json: bool,
) -> None:
    """Measure the word error rate, clean and with noise mixed in."""
    if plot and plot.suffix.lower() != ".png":
        raise click.BadParameter("the name must end in .png", param_hint="--plot")
    recognizer = Recognizer(model, grammar)
    recordings = {name: None if name == "white" else read_audio(Path(name)) for name in noises}
    takes = read_takes(load_clips(manifests))
    if recognizer.model.face:
        takes = with_lips(takes, recognizer.model.face, variations=1)
    sees = any(take.lips for take in takes)
    noisy = [Condition(Path(name).stem, snr, r) for name, r in recordings.items() for snr in snrs]
    streams: list[Streams] = ["audio", "av"] if sees else ["audio"]
    runs = [(condition, stream) for condition in [Condition(), *noisy] for stream in streams]
    if sees:
        runs.append((Condition(), "video"))  # noise does not reach the lips
    scores = [
        score(recognizer.model, takes, *run, recognizer.grammar, threshold)
        for run in steps(runs, "Recognising")
    ]
    if as_json:
        click.echo("\n".join(json.dumps(asdict(each)) for each in scores))
    else:
        Console(markup=False, emoji=False).print(_table(scores))
    if plot:
        plot_wer_against_snr(scores, plot)


def _table(scores: list[Score]) -> Table:
    streams = list(dict.fromkeys(each.streams for each in scores))
    table = Table("noise", "SNR, dB", *streams, title="Word error rate, %")
    cells = {(s.noise, s.snr, s.streams): f"{s.wer:.1f}" for s in scores}
    for noise, snr in dict.fromkeys((s.noise, s.snr) for s in scores):
        row = (cells.get((noise, snr, stream), "") for stream in streams)
        table.add_row(noise, "" if snr is None else f"{snr:g}", *row)
    return table
