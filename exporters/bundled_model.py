"""Rebuild the bundled model: `python -m exporters.bundled_model CORPUS`.

CORPUS is the folder that holds grid/, noise/ and offtopic/; docs/training.md describes them.
"""

from collections.abc import Collection
from pathlib import Path

import click

from exporters.rtav import export_model
from exporters.synthetic_voices import synthesise_corpus
from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar import load_grammar
from rtavsr.model.file import BUNDLED_MODEL, write_container
from rtavsr.model.flatten import flatten
from rtavsr.training.corpus.cache import cache_folder
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.pipeline import Sources, train
from rtavsr.training.recipe import Recipe

NOISES = ("babble-train", "city", "coffee-shop", "train")


def bundled_sources(corpus: Path, without: Collection[str] = ()) -> Sources:
    clips = load_clips([corpus / "grid" / "train.tsv", corpus / "grid" / "others.tsv"])
    return Sources(
        clips=[clip for clip in clips if clip.speaker not in without],
        synthetic=load_clips([synthesise_corpus(cache_folder() / "voices")]),
        other_speech=load_clips([corpus / "offtopic" / "train.tsv"], transcripts=False),
        noises=[read_audio(corpus / "noise" / f"{name}.flac") for name in NOISES],
    )


@click.command()
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--without", multiple=True, metavar="SPEAKER", help="Leave out, to test as a stranger."
)
@click.option(
    "--checkpoint", type=click.Path(path_type=Path), help="Also keep the checkpoint here."
)
@click.option("-o", "--output", type=click.Path(path_type=Path), default=BUNDLED_MODEL)
def main(corpus: Path, without: tuple[str, ...], checkpoint: Path | None, output: Path) -> None:
    if without and output == BUNDLED_MODEL:
        raise click.UsageError("--without makes another model; name it with -o")
    model = train(bundled_sources(corpus, without), load_grammar("grid"), Recipe())
    if checkpoint:
        write_container(checkpoint, "checkpoint", *flatten(model))
    export_model(model, output, "i8")


if __name__ == "__main__":
    main()
