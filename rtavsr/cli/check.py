"""`rtavsr check`."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click

from rtavsr.cli.options import json_option
from rtavsr.decoding.grammar import load_grammar
from rtavsr.decoding.grammar.dictionary import PHONES
from rtavsr.decoding.grammar.sound_alikes import sound_alikes

MAX_WARNINGS = 50

_RESPELT = {phone: phone.lower() for phone in PHONES} | {
    **{"AA": "ah", "AE": "a", "AH": "u", "AO": "aw", "AW": "ow", "AX": "uh", "AY": "eye"},
    **{"EH": "e", "EY": "ay", "IH": "i", "IY": "ee", "OW": "oh", "UH": "uu", "UW": "oo"},
    **{"HH": "h", "JH": "j"},
}


@click.command()
@click.argument("name", metavar="GRAMMAR")
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    metavar="MODEL.rtav",
    help="Check against this model, which may have learnt words from recordings.",
)
@json_option
def command(name: str, model: Path | None, as_json: bool) -> None:
    """Check a grammar: show the guessed pronunciations, and commands that sound alike."""
    grammar = load_grammar(name)
    known: tuple[str, ...] = ()
    spells = True
    if model:
        from rtavsr.model.file import load_model

        loaded = load_model(model)
        known, spells = loaded.words, loaded.spells
    grammar.require_words(known, spells)
    guessed = sorted(filter(grammar.is_guessed, grammar.words.difference(known)))
    pairs = list(islice(sound_alikes(grammar), MAX_WARNINGS + 1))
    facts = {
        "grammar": grammar.name,
        "words": len(grammar.words),
        "guessed": {word: list(map(" ".join, grammar.pronunciations(word))) for word in guessed},
        "sound_alike": [list(map(" ".join, pair)) for pair in pairs[:MAX_WARNINGS]],
        "more_sound_alike": len(pairs) > MAX_WARNINGS,
        "left_out": list(grammar.left_out),
        "unused_pronunciations": sorted(grammar.own_pronunciations.keys() - grammar.words),
    }
    click.echo(json.dumps(facts) if as_json else "\n".join(_lines(facts)))


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    yield f"{facts['grammar']}: {facts['words']} words, {len(facts['guessed'])} of them guessed."
    for word, ways in facts["guessed"].items():
        yield f"\n{word} will be heard as"
        for way in ways:
            yield f"  {'-'.join(_RESPELT[phone] for phone in way.split()):<28} /{way}/"
    if facts["guessed"]:
        yield "\nTo correct one, add a line such as: pronounce Siobhan [shiv awn]"
    if facts["sound_alike"]:
        yield "\nThese commands sound nearly alike, and may be taken for each other:"
        yield from (f'  "{one}" and "{other}"' for one, other in facts["sound_alike"])
    if facts["more_sound_alike"]:
        yield f"  and more; only the first {MAX_WARNINGS} are shown"
    if facts["left_out"]:
        yield "\nThese templates are left out:"
        yield from (f"  {note}" for note in facts["left_out"])
    for word in facts["unused_pronunciations"]:
        yield f"\n{word!r} has a pronunciation, but is in no command."
