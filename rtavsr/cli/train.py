"""`rtavsr train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from rtavsr.cli.options import output_option
from rtavsr.cli.quoting import shell_command
from rtavsr.cli.recipe_options import recipe_from, recipe_options
from rtavsr.cli.source_options import load_sources, noise_option, other_speech_option
from rtavsr.decoding.grammar import load_grammar
from rtavsr.model.file import write_container
from rtavsr.model.flatten import flatten
from rtavsr.training.corpus.lexicon import load_lexicon
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.pipeline import train
from rtavsr.training.progress import note

FILE = click.Path(path_type=Path)


@click.command()
@click.argument("manifests", nargs=-1, required=True, type=FILE, metavar="MANIFEST...")
@output_option("CHECKPOINT")
@click.option("--grammar", metavar="NAME|FILE", help="The model's own. Default: its transcripts.")
@click.option(
    "--lexicon",
    type=FILE,
    help="Pronunciations, as in CMUdict: trains phones, so the grammar may have unrecorded words.",
)
@noise_option
@other_speech_option
@click.option(
    "--synthetic",
    multiple=True,
    type=FILE,
    metavar="MANIFEST",
    help="Text-to-speech takes: trained on, but never calibrated on.",
)
@recipe_options
def command(
    manifests: tuple[Path, ...],
    output: Path,
    grammar: str | None,
    lexicon: Path | None,
    noises: tuple[Path, ...],
    other_speech: tuple[Path, ...],
    synthetic: tuple[Path, ...],
    **settings: Any,
) -> None:
    """Train a model from recordings and their transcripts."""
    recipe = recipe_from(**settings)
    sources = replace(
        load_sources(manifests, other_speech, noises),
        synthetic=load_clips(synthetic) if synthetic else (),
        lexicon=load_lexicon(lexicon) if lexicon else None,
    )
    model = train(sources, load_grammar(grammar) if grammar else None, recipe)
    write_container(output, "checkpoint", *flatten(model))
    note(f"Wrote {output}. Next: rtavsr export {shell_command(output)} -o MODEL.rtav")
