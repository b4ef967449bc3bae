"""File size against word error rate, for pruning and for each precision."""

import tempfile
from pathlib import Path

import click
from matplotlib.figure import Figure

from benchmarks.measuring import print_heading, print_row
from exporters.rtav import PRECISIONS, export_model
from rtavsr.capture.media import read_audio
from rtavsr.evaluation.noise_sweep import Condition, score
from rtavsr.model.file import load_model, read_model
from rtavsr.training import progress
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import read_takes, with_lips

FILE = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("checkpoint", type=FILE)
@click.argument("manifest", type=FILE)
@click.argument("babble", type=FILE)
@click.option("--plot", type=click.Path(path_type=Path), default="size-against-wer.png")
def main(checkpoint: Path, manifest: Path, babble: Path, plot: Path) -> None:
    progress.console.quiet = True
    _, trained = read_model(checkpoint)
    takes, noise = read_takes(load_clips([manifest])), Condition("babble", 0.0, read_audio(babble))
    runs = {
        "clean": (Condition(), "av"),
        "babble at 0 dB": (noise, "av"),
        "lips alone": (Condition(), "video"),
    }
    figure = Figure(figsize=(7, 4), layout="constrained")
    panel = figure.subplots()
    print_heading("precision", "Gaussians", "MB", *runs)
    for prune in (False, True):
        points = []
        for precision in PRECISIONS:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.rtav")
                export_model(trained, path, precision, prune)
                model, size = load_model(path), path.stat().st_size / 1e6
            seen = with_lips(takes, model.face, 1)
            wers = [score(model, seen, *run).wer for run in runs.values()]
            points.append([size, *wers])
            print_row(
                [precision, model.component_count, f"{size:.2f}", *(f"{w:.1f}" for w in wers)]
            )
            if prune:
                panel.annotate(
                    precision, (size, max(wers)), (0, 8), textcoords="offset points", ha="center"
                )
        sizes, *columns = zip(*points, strict=True)
        for n, (name, wers) in enumerate(zip(runs, columns, strict=True)):
            style, label = ("o-", name) if prune else ("x:", None if n else "not pruned")
            panel.plot(sizes, wers, style, color=f"C{n}", label=label)
    panel.set(xlabel="file size, MB", ylabel="word error rate, %", xlim=(0, None), ylim=(0, 12))
    panel.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(plot, dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
