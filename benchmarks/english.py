"""Typed commands in strangers' voices, with the bundled model and default settings."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import click

from benchmarks.measuring import RTAVSR, print_heading, print_row
from rtavsr.decoding.grammar import load_grammar
from rtavsr.evaluation.noise_sweep import Condition, score
from rtavsr.model.file import load_model
from rtavsr.training import progress
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import read_takes


def orders(shared: Path, command: list[object], noise: str | None) -> dict[str, float]:
    corpus = shared / "corpus"
    scorer = [sys.executable, shared / "tools" / "score_orders.py", corpus / "orders" / "dev.tsv"]
    scorer += ["--noise", corpus / "noise" / f"{noise}.flac"] if noise else []
    arguments = [*map(str, scorer), "--command", shlex.join(map(str, command))]
    return json.loads(subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout)


@click.command()
@click.argument("shared", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "path", type=click.Path(exists=True, path_type=Path))
def main(shared: Path, path: Path | None) -> None:
    """SHARED is the folder that holds corpus/ and tools/."""
    progress.console.quiet = True
    corpus, model = shared / "corpus", load_model(path)
    command = [*RTAVSR, "transcribe", "--json", "--grammar", corpus / "orders" / "orders.jsgf"]
    print_heading("test", "result, %")
    for noise in (None, "rain", "babble-dev"):
        found = orders(shared, [*command, *(["--model", path] if path else [])], noise)
        result = "{understood} understood, {wrong} wrong, {no_final} without a final".format(
            **found
        )
        print_row([f"coffee orders, {noise or 'clean'}", result])
    words = load_grammar(corpus / "words" / "words.txt")
    for name, grammar in (("words/dev", words), ("words/other", words), ("digits/all", "digit")):
        takes = read_takes(load_clips([corpus / f"{name}.tsv"]))
        grammar = load_grammar(grammar) if isinstance(grammar, str) else grammar
        found = score(model, takes, Condition(), "audio", grammar)
        accepted = 100 - 100 * found.missed / len(takes)
        print_row([name, f"{found.wer:.1f} missed or wrong, {accepted:.1f} with a final"])


if __name__ == "__main__":
    main()
