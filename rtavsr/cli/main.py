"""The entry point: finds the subcommand, and turns users' errors into one line."""

import atexit
import gc
import importlib
import os
import sys

import click

from rtavsr.errors import RtavsrError

COMMANDS = (
    "demo",
    "listen",
    "transcribe",
    "serve",
    "devices",
    "check",
    "record",
    "adapt",
    "train",
    "export",
    "inspect",
    "evaluate",
    "experiment",
    "profile",
)
# These use every core. The others multiply small matrices, where BLAS threads only spin.
OFFLINE_COMMANDS = {"adapt", "train", "experiment"}


class LazyGroup(click.Group):
    """Imports only the subcommand that runs, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name not in OFFLINE_COMMANDS:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return importlib.import_module(f"rtavsr.cli.{cmd_name}").command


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
    try:
        sys.exit(cli(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        report_error(error.format_message())
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except RtavsrError as error:
        report_error(error)
        sys.exit(1)
