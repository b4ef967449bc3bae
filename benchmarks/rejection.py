"""What is not a command, and how far the confidences can be believed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from benchmarks.measuring import RATE, print_heading, print_row, room_noise
from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar import load_grammar
from rtavsr.evaluation.noise_sweep import Condition, recognise
from rtavsr.events import Event, Final, Status
from rtavsr.model.file import load_model
from rtavsr.model.model import Model
from rtavsr.recognizer import Recognizer
from rtavsr.training import progress
from rtavsr.training.calibration.fitting import words_right
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import Take, read_takes, with_lips

PAUSE = RATE // 4  # samples at the end of a GRID clip that hold no speech


def finals(events: Sequence[Event]) -> list[Final]:
    return [event for event in events if isinstance(event, Final)]


def best_confidences(results: Sequence[Sequence[Event]]) -> np.ndarray:
    return np.array([max((f.confidence for f in finals(e)), default=0.0) for e in results])


def broken_off(take: Take) -> Take:
    """Cut before its last word, by GRID's word times, and followed by its own pause."""
    lines = [line.split() for line in take.clip.path.with_suffix(".align").read_text().splitlines()]
    last = [int(start) for start, _, word in lines if word not in ("sil", "sp")][-1]
    pause = np.resize(take.samples[-PAUSE:], 3 * RATE // 2)
    return Take(take.clip, np.concatenate([take.samples[: last * RATE // 25_000], pause]))


def an_hour_of(noise: np.ndarray) -> Iterator[np.ndarray]:
    """Each pass at another speed and from another start, so that no two are alike."""
    rng, left = np.random.default_rng(0), 3600 * RATE
    while left > 0:
        moments = np.arange(rng.integers(RATE), len(noise) - 1, rng.uniform(0.9, 1.1))[:left]
        left -= len(moments)
        yield np.interp(moments, np.arange(len(noise)), noise).astype(np.float32)


def plot(words: np.ndarray, commands: dict, others: dict, path: Path) -> None:
    """`words` is [words, 2]: confidence, and whether it was right."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    reliability, trade = figure.subplots(1, 2)
    bins = np.minimum(words[:, 0] * 10, 9).astype(int)
    points = np.array([[*words[bins == n].mean(axis=0), (bins == n).sum()] for n in set(bins)])
    reliability.plot([0, 1], [0, 1], color="#999999", linewidth=1)
    reliability.plot(*points[:, :2].T, "o-", color="#0072B2")
    for x, y, count in points:
        reliability.annotate(f"{count:.0f}", (x, y), (-4, -14), textcoords="offset points", size=8)
    reliability.set(xlabel="word confidence", ylabel="share that is right", title="Reliability")
    thresholds = np.linspace(0.01, 0.99, 99)[:, None]
    for name, confidences in commands.items():
        accepted = 100 * (others["grid"] >= thresholds).mean(axis=1)
        rejected = 100 * (confidences < thresholds).mean(axis=1)
        (line,) = trade.plot(accepted, rejected, label=name)
        trade.plot(accepted[49], rejected[49], "o", color=line.get_color(), clip_on=False)
    trade.set(xlabel="off-topic clips accepted, %", ylabel="commands rejected, %", ylim=(-1, 50))
    trade.set(title="By threshold; the dots are 0.5", xlim=(-0.2, None))
    trade.legend(frameon=False)
    for panel in (reliability, trade):
        panel.grid(alpha=0.3)
    figure.savefig(path, dpi=100, metadata={"Software": None})


def report_noise(model: Model, noises: dict[str, np.ndarray]) -> None:
    for name, noise in noises.items():
        recognizer = Recognizer(model)
        events = [e for chunk in an_hour_of(noise) for e in recognizer.push_audio(chunk, RATE)]
        print_row(
            [f"an hour of {name}", f"{len(finals(events))} finals, {len(events)} events in all"]
        )


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--plot", "path", type=click.Path(path_type=Path), default="docs/images/confidence.png"
)
def main(corpus: Path, path: Path) -> None:
    progress.console.quiet = True
    model = load_model()
    takes = with_lips(read_takes(load_clips([corpus / "grid" / "dev.tsv"])), model.face, 1)
    off_topic = read_takes(load_clips([corpus / "offtopic" / "dev.tsv"], transcripts=False))
    noises = {
        name: read_audio(corpus / "noise" / f"{name}.flac") for name in ("babble-dev", "rain")
    }
    clean, babble = Condition(), Condition("babble", 0.0, noises["babble-dev"])

    print_heading("input", "result")
    others, words = {}, []
    for name in ("grid", "digit"):
        results = recognise(model, off_topic, clean, "av", load_grammar(name), threshold=0.0)
        others[name] = best_confidences(results)
        words += [(w.confidence, 0) for e in results for f in finals(e) for w in f.words]
        results = recognise(model, off_topic, clean, "av", load_grammar(name))
        print_row(
            [
                f"off-topic speech, `{name}`",
                f"{sum(map(bool, map(finals, results)))} of {len(results)} give a final",
            ]
        )
    for name, condition in (
        ("quiet", clean),
        ("white noise at 10 dB", Condition("white", 10.0)),
        ("babble at 10 dB", replace(babble, snr=10.0)),
    ):
        results = recognise(model, list(map(broken_off, takes)), condition)
        print_row(
            [
                f"last word missing, no camera, {name}",
                f"{sum(map(bool, map(finals, results)))} of {len(results)} give a final",
            ]
        )
    for name, sound in (
        ("silence", np.zeros(3 * RATE, np.float32)),
        ("room noise", room_noise(3, -55)),
    ):
        results = recognise(model, [replace(take, samples=sound) for take in takes], clean)
        events = sum(not isinstance(event, Status) for own in results for event in own)
        print_row([f"lips moving in {name}", f"{events} events from {len(results)} clips"])
    report_noise(model, noises | {"pink noise": room_noise(60, -30)})

    commands = {}
    for name, condition, streams in (
        ("clean", clean, "av"),
        ("babble at -5 dB", replace(babble, snr=-5.0), "av"),
        ("white noise at 0 dB, voice alone", Condition("white", 0.0), "audio"),
        ("babble at 0 dB, voice alone", babble, "audio"),
    ):
        results = recognise(model, takes, condition, streams, threshold=0.0)
        commands[name] = best_confidences(results)
        for take, events in zip(takes, results, strict=True):
            for final in finals(events):
                right = words_right(" ".join(take.clip.words), final.text)
                words += zip((word.confidence for word in final.words), right, strict=True)
    table = np.array(words, float)
    bins = np.minimum(table[:, 0] * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, table[:, 0] - table[:, 1])).sum() / len(table)
    print(f"\nExpected calibration error over {len(table)} words: {error:.3f}")
    plot(table, commands, others, path)


if __name__ == "__main__":
    main()
