"""Commands that are printed for the user to paste."""

import re
import shlex
import sys


def shell_command(*arguments: object) -> str:
    """Quoted for this system's shell."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(argument)) for argument in arguments)


def _quote_for_windows(argument: str) -> str:
    """Both cmd and PowerShell take double quotes, which no file name there can hold."""
    return argument if re.fullmatch(r"[\w.:/\\-]+", argument) else f'"{argument}"'
