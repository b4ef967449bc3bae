"""The entry point: finds the subcommand, and turns users' errors into one line."""

import atexit
import gc
import importlib
import os
import sys
from collections import Counter

import click

from rtavsr.cli.standard_streams import prepare_standard_streams
from rtavsr.errors import RtavsrError
from rtavsr.installation import remedy_for

# With their lines for --help, which would take seconds if it imported them all.
COMMANDS = {
    "demo": "Recognise a short synthetic clip, clean and in noise.",
    "listen": "Recognise commands from the microphone and the camera.",
    "transcribe": "Recognise the commands in audio or video files.",
    "serve": "Listen, with a live page and Vosk and Wyoming servers.",
    "devices": "List the microphones and cameras, for --mic and --camera.",
    "check": "Check a grammar for guessed words and sound-alike commands.",
    "record": "Record prompted sentences, for `adapt` or `train`.",
    "adapt": "Make a personal model from about 30 takes.",
    "train": "Train a model from recordings and their transcripts.",
    "export": "Prune a checkpoint, and write it as one flat model file.",
    "inspect": "Check a model or checkpoint, and describe it.",
    "evaluate": "Count the commands and words heard right, clean and in noise.",
    "experiment": "Rerun a thesis's experiments.",
    "profile": "Time every stage against a latency budget.",
}
# These use every core. The others multiply small matrices, where BLAS threads only spin.
OFFLINE_COMMANDS = {"adapt", "train", "experiment"}


class LazyGroup(click.Group):
    """Imports only the subcommand that runs, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name not in OFFLINE_COMMANDS:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            # The engine's rings are large and often little used, which huge pages would waste.
            os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
        return importlib.import_module(f"rtavsr.cli.{cmd_name}").command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, arguments: list[str]) -> None:
    """Of an option that takes one value, click would keep the last and say nothing."""
    context = click.Context(command, resilient_parsing=True)  # other mistakes are found later
    given = command.make_parser(context).parse_args(list(arguments))[2]
    for option, times in Counter(given).items():
        if (
            times > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            raise click.UsageError(f"{max(option.opts, key=len)} can be given only once")


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rtavsr")
def cli() -> None:
    """Recognise spoken commands from voice and lips."""


def report_error(message: object) -> None:
    click.echo(f"rtavsr: {message}", err=True)


def main() -> None:
    # numba leaves so many objects that a full collection stalls for longer than a video frame.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    prepare_standard_streams()
    try:
        sys.exit(cli(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        report_error(error.format_message())
        sys.exit(error.exit_code)
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # click takes any for Ctrl-D at a prompt
            raise error.__cause__ from None
        sys.exit(130)
    except ModuleNotFoundError as error:
        if not (remedy := remedy_for(error)):
            raise
        report_error(remedy)
        sys.exit(1)
    except RtavsrError as error:
        report_error(error)
        sys.exit(error.exit_status)
