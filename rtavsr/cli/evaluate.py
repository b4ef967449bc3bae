"""`rtavsr evaluate`."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import click

from rtavsr.capture.media import read_audio
from rtavsr.cli.evaluation_tables import print_scores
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
from rtavsr.training.corpus.clip import UNKNOWN_SPEAKER, Clip, find_recording
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import read_takes, with_lips
from rtavsr.training.progress import note, steps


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
@click.option(
    "--must-not-fire",
    "others",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="MANIFEST|FOLDER|FILE",
    help="Recordings without any command, which need no transcripts. Repeatable.",
)
@output_file_option("--plot", metavar="FILE.png", help="Draw WER against SNR.")
@json_option
def command(
    manifests: tuple[Path, ...],
    model: Path | None,
    grammar: str | None,
    threshold: float | None,
    noises: tuple[str, ...],
    snrs: tuple[float, ...],
    others: tuple[Path, ...],
    plot: Path | None,
    as_json: bool,
) -> None:
    """Count the commands and words heard right, clean and in noise."""
    if plot and plot.suffix.lower() != ".png":
        raise click.BadParameter("the name must end in .png", param_hint="--plot")
    recognizer = Recognizer(model, grammar)
    recordings = {name: None if name == "white" else read_audio(Path(name)) for name in noises}
    clips = load_clips(manifests)
    takes = read_takes([*clips, *(clip for path in others for clip in _untranscribed(path))])
    if recognizer.model.face:
        takes = with_lips(takes, recognizer.model.face, variations=1)
    takes, silent = takes[: len(clips)], takes[len(clips) :]
    if outside := [clip for clip in clips if not recognizer.grammar.accepts(clip.words)]:
        note(
            f"{len(outside)} of {len(clips)} transcripts are no sentence of the grammar, such as"
            f" {outside[0].origin}. For recordings without a command, use --must-not-fire."
        )
    sees = any(take.lips for take in takes)
    noisy = [Condition(Path(name).stem, snr, r) for name, r in recordings.items() for snr in snrs]
    streams: list[Streams] = ["audio", "av"] if sees else ["audio"]
    runs = [(condition, stream) for condition in [Condition(), *noisy] for stream in streams]
    if sees:
        runs.append((Condition(), "video"))  # noise does not reach the lips
    scores = [
        score(recognizer.model, takes, *run, recognizer.grammar, threshold, silent)
        for run in steps(runs, "Recognising")
    ]
    if as_json:
        click.echo("\n".join(json.dumps(_fields(each)) for each in scores))
    else:
        print_scores(scores)
    if plot:
        plot_wer_against_snr(scores, plot)


def _untranscribed(path: Path) -> list[Clip]:
    if path.is_dir() or path.suffix.lower() in (".tsv", ".csv", ".txt"):
        return [replace(clip, words=()) for clip in load_clips([path], transcripts=False)]
    origin = "--must-not-fire"
    return [Clip(find_recording(str(path), [Path()], origin), UNKNOWN_SPEAKER, (), origin)]


def _fields(result: Score) -> dict[str, object]:
    fields = asdict(result)
    outcomes = fields.pop("outcomes")
    return fields | outcomes
