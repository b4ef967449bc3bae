"""How long work reports itself, and how it uses every core."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

console = Console(stderr=True, highlight=False, markup=False)


def note(message: str) -> None:
    console.print(message, soft_wrap=True)


def steps(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Iterate under a progress bar on standard error. An empty description shows none."""
    hidden = console.quiet or not description
    yield from track(items, description, total=total, console=console, disable=hidden)


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], description: str = ""
) -> list[Result]:
    """Map on a thread a core, in order. numba, BLAS, OpenCV and FFmpeg all release the GIL."""
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(steps(pool.map(function, items), description, len(items)))
