"""The options of `rtavsr train` that choose the model and how it is learned."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from rtavsr.cli.options import seed_option, streams_option
from rtavsr.model.buried import MAX_LAG
from rtavsr.training.buried.design import CONTROLS, RULES, Burial
from rtavsr.training.hmm.mmi import Mmi
from rtavsr.training.recipe import PRESETS, Recipe

PRIORS = {
    "weights": "each component's weight; far below 1 prunes",
    "means": "each mean",
    "variances": "each variance",
    "moves": "each transition",
}


def _option(name: str, kind: click.ParamType, default: object, text: str) -> Callable[..., Any]:
    """Its value is None unless it is given."""
    return click.option(name, type=kind, help=f"{text}  [default: {default}]")


_OPTIONS = [
    click.option(
        "--preset",
        type=click.Choice(list(PRESETS)),
        default="default",
        help="reikeras: deltas and PCA, 8 states of 8 Gaussians, no noise.",
    ),
    streams_option,
    _option(
        "--fusion",
        click.Choice(["chmm", "phmm", "ihmm", "hmm"]),
        Recipe.fusion,
        "Coupled, product or independent HMM, or one on concatenated features.",
    ),
    _option(
        "--asynchrony",
        click.IntRange(0, 8),
        Recipe.asynchrony,
        "States that voice and lips may drift apart.",
    ),
    _option("--states", click.IntRange(1, 30), "by duration", "States of each word or phone."),
    _option("--learner", click.Choice(["vb", "em"]), Recipe.learner, "EM then VB, or EM alone."),
    *(
        _option(
            f"--prior-{name}",
            click.FloatRange(1e-6, 1e6),
            getattr(Recipe().priors, name),
            f"VB's prior, in frames, on {what}.",
        )
        for name, what in PRIORS.items()
    ),
    click.option("--mmi", is_flag=True, help="Refine the Gaussians discriminatively."),
    click.option("--bmm", is_flag=True, help="A buried Markov model. Each --bmm-... implies it."),
    _option("--bmm-rule", click.Choice([*RULES, *CONTROLS]), Burial.rule, "Chooses the links."),
    _option("--bmm-links", click.IntRange(1, 8), Burial.links, "Most links into a feature."),
    _option("--bmm-past", click.IntRange(0, MAX_LAG), Burial.past, "Frames that links reach back."),
    click.option("--bmm-same-frame", is_flag=True, help="Allow links within a frame."),
    click.option(
        "--bmm-side", is_flag=True, help="Allow links from the other stream and the noise."
    ),
    _option("--bmm-switches", click.IntRange(1, 8), Burial.switches, "Mixtures to switch among."),
    seed_option,
]


def recipe_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def recipe_from(preset: str, bmm: bool, mmi: bool, **settings: Any) -> Recipe:
    """The preset, with the options that were given."""
    given = {name: v for name, v in settings.items() if v is not None and v is not False}

    def take(prefix: str) -> dict[str, Any]:
        return {n.removeprefix(prefix): given.pop(n) for n in list(given) if n.startswith(prefix)}

    priors, burial = take("prior_"), take("bmm_")
    if priors and given.get("learner") == "em":
        raise click.UsageError("EM has no priors; they are for --learner vb")
    if given.get("asynchrony") and given.get("fusion") == "hmm":
        raise click.UsageError("--fusion hmm has one chain of states, and so no --asynchrony")
    if burial.get("past") == 0 and not burial.keys() & {"same_frame", "side", "switches"}:
        raise click.UsageError("--bmm-past 0 leaves nothing to link to")
    recipe = replace(PRESETS[preset], **given)
    return replace(
        recipe,
        priors=replace(recipe.priors, **priors),
        bmm=Burial(**burial) if bmm or burial else recipe.bmm,
        mmi=Mmi() if mmi else recipe.mmi,
    )
