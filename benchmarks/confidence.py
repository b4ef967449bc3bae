"""Whether a command's confidence is the probability that it is right, where it was not fitted."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from benchmarks.measuring import print_heading, print_row, read_rows
from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar import Grammar, load_grammar
from rtavsr.evaluation.noise_sweep import Condition, recognise
from rtavsr.events import Final
from rtavsr.model.file import load_model
from rtavsr.model.model import Model
from rtavsr.training import progress
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import Take, read_takes

BINS = 5


def outcomes(
    model: Model,
    takes: Sequence[Take],
    grammar: Grammar,
    conditions: Sequence[Condition],
    is_right: Callable[[int, Final], bool],
) -> np.ndarray:
    """[candidates, 2]: every whole sentence's confidence, and whether it was right."""
    found = []
    for first, condition in enumerate(conditions):  # which take turns
        numbers = range(first, len(takes), len(conditions))
        results = recognise(model, [takes[n] for n in numbers], condition, "audio", grammar, 0.0)
        for n, events in zip(numbers, results, strict=True):
            found += [(e.confidence, is_right(n, e)) for e in events if isinstance(e, Final)]
    return np.array(found, float)


def measured_sets(model: Model, corpus: Path) -> Iterator[tuple[str, np.ndarray]]:
    noises = [read_audio(corpus / "noise" / f"{name}.flac") for name in ("rain", "babble-dev")]
    conditions = [Condition(), *(Condition("", snr, each) for snr in (3, 10) for each in noises)]
    for name, manifests, grammar in (
        ("one word", ("words/dev", "words/other"), corpus / "words" / "words.txt"),
        ("digits", ("digits/all",), "digit"),
        ("GRID", ("grid/dev",) * 3 + ("offtopic/dev",), "grid"),
    ):
        clips = load_clips([corpus / f"{each}.tsv" for each in manifests], transcripts=False)
        takes = read_takes(clips[:: len(clips) // 400])
        said = [" ".join(take.clip.words) for take in takes]
        grammar = load_grammar(grammar)
        yield (
            name,
            outcomes(model, takes, grammar, conditions[:4], lambda n, f, s=said: f.text == s[n]),
        )
    manifest = corpus / "orders" / "dev.tsv"
    slots = [{k: v for k, v in row.items() if v and k != "path"} for row in read_rows(manifest)]
    takes = read_takes(load_clips([manifest], transcripts=False))
    grammar = load_grammar(corpus / "orders" / "orders.jsgf")
    yield "orders", outcomes(model, takes, grammar, conditions, lambda n, f: f.slots == slots[n])


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--model", type=click.Path(exists=True, path_type=Path))
@click.option("--plot", type=click.Path(path_type=Path), default="docs/images/confidence.png")
def main(corpus: Path, model: Path | None, plot: Path) -> None:
    progress.console.quiet = True
    figure = Figure(figsize=(5.5, 4.5), layout="constrained")
    panel = figure.subplots()
    panel.plot([0, 1], [0, 1], color="#999999", linewidth=1)
    print_heading("set", "candidates", "mean confidence", "share right", "calibration error")
    for name, table in measured_sets(load_model(model), corpus):
        bins = np.minimum(table[:, 0] * BINS, BINS - 1).astype(int)
        error = np.abs(np.bincount(bins, table[:, 0] - table[:, 1])).sum() / len(table)
        print_row([name, len(table), *(f"{x:.2f}" for x in (*table.mean(axis=0), error))])
        points = [table[bins == n].mean(axis=0) for n in range(BINS) if (bins == n).sum() >= 10]
        panel.plot(*np.transpose(points), "o-", label=name)
    panel.set(xlabel="a command's confidence", ylabel="share that is right")
    panel.legend(frameon=False)
    panel.grid(alpha=0.3)
    figure.savefig(plot, dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
