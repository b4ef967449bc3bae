"""`rtavsr train`."""

from pathlib import Path

import click

from rtavsr.capture.media import read_audio
from rtavsr.cli.options import output_option, seed_option
from rtavsr.decoding.grammar import load_grammar
from rtavsr.errors import RtavsrError
from rtavsr.model.file import write_container
from rtavsr.model.flatten import flatten
from rtavsr.training.manifest import load_clips
from rtavsr.training.pipeline import Sources, train
from rtavsr.training.progress import note
from rtavsr.training.recipe import Recipe

FILE = click.Path(path_type=Path)


@click.command()
@click.argument("manifests", nargs=-1, required=True, type=FILE, metavar="MANIFEST...")
@output_option("CHECKPOINT")
@click.option("--grammar", metavar="NAME|FILE", help="The model's own. Default: its transcripts.")
@click.option(
    "--fusion",
    type=click.Choice(["chmm", "phmm", "ihmm", "hmm"]),
    default=Recipe.fusion,
    show_default=True,
    help="Coupled, product, independent or single HMM.",
)
@click.option(
    "--asynchrony",
    type=click.IntRange(0, 8),
    default=Recipe.asynchrony,
    show_default=True,
    help="States that voice and lips may drift apart.",
)
@click.option(
    "--learner",
    type=click.Choice(["vb", "em"]),
    default=Recipe.learner,
    show_default=True,
    help="Variational Bayes after EM, or EM alone.",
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
@seed_option
def command(
    manifests: tuple[Path, ...],
    output: Path,
    grammar: str | None,
    fusion: str,
    asynchrony: int,
    learner: str,
    noises: tuple[Path, ...],
    other_speech: tuple[Path, ...],
    synthetic: tuple[Path, ...],
    seed: int,
) -> None:
    """Train a model from recordings and their transcripts."""
    sources = Sources(
        clips=load_clips(manifests),
        synthetic=load_clips(synthetic) if synthetic else (),
        other_speech=load_clips(other_speech, transcripts=False) if other_speech else (),
        noises=[read_audio(path) for path in noises],
    )
    for path, noise in zip(noises, sources.noises, strict=True):
        if not noise.any():
            raise RtavsrError(f"{path} is silent")
    recipe = Recipe(seed=seed, fusion=fusion, asynchrony=asynchrony, learner=learner)
    model = train(sources, load_grammar(grammar) if grammar else None, recipe)
    write_container(output, "checkpoint", *flatten(model))
    note(f"Wrote {output}. Next: rtavsr export {output} -o MODEL.rtav")
