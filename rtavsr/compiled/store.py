"""Compiled code on disk. Whatever is wrong with a file, it is only a miss."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba

_HERE = Path(__file__).parent
_DIGEST_BYTES = hashlib.sha256().digest_size


class Entry:
    """A file that starts with a digest of its content and of all that the content was made from.

    So one check finds what is stale, cut short or zeroed, and a write need not be atomic.
    """

    def __init__(self, name: str, variant: object, source: str | Path) -> None:
        """Each `variant`, such as a signature, has a file. `source` is the kernel's module."""
        variant = variant, sys.implementation.cache_tag, platform.machine()
        self._name = f"{name}.{_short_hash(variant)}.kernel"
        self._stamp = _stamp(Path(source))

    def load(self) -> Any:
        """None if no folder has a sound copy."""
        for folder in _folders():
            with contextlib.suppress(OSError):
                stored = (folder / self._name).read_bytes()
                digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
                if digest == self._digest(content):
                    with contextlib.suppress(ImportError, AttributeError):  # a class has moved
                        return pickle.loads(content)
        return None

    def save(self, value: object, dumps: Callable[[object], bytes] = pickle.dumps) -> None:
        """In the first folder that takes it, if any does."""
        content = dumps(value)
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / self._name).write_bytes(self._digest(content) + content)
                return
        _say_that_nothing_is_kept()

    def _digest(self, content: bytes) -> bytes:
        return hashlib.sha256(self._stamp + content).digest()


def _folders() -> Iterator[Path]:
    """One that is read-only still serves for loading."""
    installation = f"kernels-{_short_hash(str(_HERE))}"
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(named, installation)
        return
    yield _HERE / "__pycache__"
    import platformdirs  # which most starts can do without

    yield platformdirs.user_cache_path("rtavsr") / installation


@functools.cache
def _stamp(source: Path) -> bytes:
    stamp = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode())
    modules = "jit", "kernel_cache", "simd", "plain_simd"
    for path in (source, *(_HERE / f"{name}.py" for name in modules)):
        stamp.update(path.read_bytes())
    return stamp.digest()


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@functools.cache  # once a run
def _say_that_nothing_is_kept() -> None:
    logging.getLogger(__name__).warning(
        "The compiled code cannot be saved, so the next start compiles it again. "
        "Set NUMBA_CACHE_DIR to a writable folder with free space."
    )
