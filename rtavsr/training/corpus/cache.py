"""Arrays that are slow to compute, kept on disk between runs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs
import safetensors.numpy

from rtavsr.files import write_atomically

Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    return Path(os.environ.get("RTAVSR_CACHE") or platformdirs.user_cache_dir("rtavsr"))


def file_identity(path: Path) -> tuple[str, int, int]:
    """A key part that changes when the file does."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def cached(kind: str, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, stored under `repr(key)`, which must name all that the result depends on."""
    path = cache_folder() / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    if path.exists():
        return safetensors.numpy.load(path.read_bytes())
    arrays = {name: np.ascontiguousarray(array) for name, array in compute().items()}
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # it holds users' faces
    write_atomically(path, safetensors.numpy.save(arrays))
    return arrays
