"""`rtavsr train`."""

from pathlib import Path
from typing import Any

import click

from rtavsr.capture.media import read_audio
from rtavsr.cli.options import output_option
from rtavsr.cli.quoting import shell_command
from rtavsr.cli.recipe_options import recipe_from, recipe_options
from rtavsr.decoding.grammar import load_grammar
from rtavsr.errors import RtavsrError
from rtavsr.model.file import write_container
from rtavsr.model.flatten import flatten
from rtavsr.training.corpus.lexicon import load_lexicon
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.pipeline import Sources, train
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
@click.option(
    "--noise",
    "noises",
    multiple=True,
    type=FILE,
    help="A recording of noise to train in, beside synthetic ones. Repeatable.",
)
@click.option(
    "--other-speech",
    multiple=True,
    type=FILE,
    metavar="MANIFEST",
    help="Speech that must be rejected; needs no transcripts.",
)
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
    sources = Sources(
        clips=load_clips(manifests),
        synthetic=load_clips(synthetic) if synthetic else (),
        other_speech=load_clips(other_speech, transcripts=False) if other_speech else (),
        noises=[read_audio(path) for path in noises],
        lexicon=load_lexicon(lexicon) if lexicon else None,
    )
    for path, noise in zip(noises, sources.noises, strict=True):
        if not noise.any():
            raise RtavsrError(f"{path} is silent")
    model = train(sources, load_grammar(grammar) if grammar else None, recipe)
    write_container(output, "checkpoint", *flatten(model))
    note(f"Wrote {output}. Next: rtavsr export {shell_command(output)} -o MODEL.rtav")
