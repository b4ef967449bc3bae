"""`rtavsr record`"""

import re
import signal
from pathlib import Path

import click

from rtavsr.cli.live_options import (
    camera_option,
    check_camera_options,
    mic_option,
    no_camera_option,
)
from rtavsr.cli.options import grammar_option, model_option, seed_option
from rtavsr.cli.quoting import shell_command

USUAL_TAKES = 30
TAKES_OF_A_NEW_WORD = 10


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@grammar_option
@click.option(
    "--takes",
    type=click.IntRange(1, 2000),
    metavar="N",
    help=f"Stop at this many takes. Default: {USUAL_TAKES}, or more if the words need them.",
)
@click.option(
    "--takes-per-word",
    type=click.IntRange(1, 1000),
    metavar="N",
    help=f"Record every word this often; `train` needs {TAKES_OF_A_NEW_WORD}. Default: once, and"
    f" {TAKES_OF_A_NEW_WORD} times if its sound is not known.",
)
@click.option("--speaker", default="me", show_default=True, help="The name in the manifest.")
@model_option
@mic_option
@camera_option
@no_camera_option
@seed_option
def command(
    directory: Path,
    grammar: str | None,
    takes: int | None,
    takes_per_word: int | None,
    speaker: str,
    model: Path | None,
    mic: str | None,
    camera: str | None,
    no_camera: bool,
    seed: int,
) -> None:
    """Record prompted sentences into DIR, for `adapt` or `train`. Run it again to resume."""
    import numpy as np

    from rtavsr.decoding.grammar import load_grammar
    from rtavsr.enrolment.checks import ReadingCheck, words_to_learn
    from rtavsr.enrolment.dialogue import record_prompts
    from rtavsr.enrolment.folder import TakeFolder
    from rtavsr.enrolment.prompts import plan_prompts
    from rtavsr.enrolment.studio import Studio
    from rtavsr.enrolment.terminal import Terminal
    from rtavsr.model.file import load_model
    from rtavsr.recognizer import Recognizer, Streams, warm_up

    check_camera_options(camera, no_camera)
    if not re.fullmatch(r"\w[^\x00-\x1f]*", speaker := speaker.strip()):
        raise click.UsageError("--speaker must be one line that starts with a letter or digit")
    base = load_model(model)
    streams: Streams = "audio" if no_camera else "av"
    recognizer = Recognizer(base, streams=streams)
    language = recognizer.grammar if grammar is None else load_grammar(grammar)
    terminal, folder = Terminal(), TakeFolder(directory, speaker)
    for name in folder.forget_deleted():
        terminal.say(f"{name} is gone, and is no longer listed.", "yellow")

    recorded = [sentence for sentence in folder.sentences() if language.accepts(sentence)]
    new_words = words_to_learn(base, language)
    wanted = {
        word: takes_per_word or (TAKES_OF_A_NEW_WORD if word in new_words else 1)
        for word in language.words
    }
    least = takes or (0 if takes_per_word else USUAL_TAKES)
    rng = np.random.default_rng([seed, len(recorded)])
    prompts = plan_prompts(language, recorded, wanted, rng, least=least, most=takes)
    if prompts:
        terminal.say(f"{len(prompts)} takes to record; {len(recorded)} are there already.")
        warm_up(base, streams)
        reading = ReadingCheck(base, language, prompts)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so the terminal is restored
        with Studio(
            recognizer, mic, camera, not no_camera, terminal.show_level, terminal.show_status
        ) as studio:
            try:
                record_prompts(prompts, len(recorded), studio, reading, folder, terminal)
            except KeyboardInterrupt:
                terminal.say()

    saved = sum(map(language.accepts, folder.sentences()))
    if saved < len(recorded) + len(prompts):
        terminal.say(f"{saved} of {len(recorded) + len(prompts)} takes. Run this again to resume.")
        return
    options = [*(["--model", model] if model else []), *(["--grammar", grammar] if grammar else [])]
    output = f"{folder.manifest.resolve().parent.name}.rtav"
    adapt = shell_command("rtavsr", "adapt", folder.manifest, *options, "-o", output)
    terminal.say(f"All {saved} takes are recorded. Next: {adapt}")
