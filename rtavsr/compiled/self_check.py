"""Whether the two modules that reach into numba work with the release that is installed."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
from numba.core import event

from rtavsr.compiled.store import Entry

TESTED = (0, 68)
PATIENCE = 120  # s for each run
# What a module's check prints when it is run with an empty cache, and then again.
EXPECTED = {"kernel_cache": [b"compiled", b"loaded"], "simd": [b"right"]}


def works(module: str) -> bool:
    """Another release is tried once, in child processes, as a mismatch may crash them."""
    if numba.version_info.short == TESTED:
        return True
    entry = Entry("self_check", module, Path(__file__).with_name(f"{module}.py"))
    if (verdict := entry.load()) is None:
        try:
            with tempfile.TemporaryDirectory() as folder:
                verdict = all(_run(module, folder) == line for line in EXPECTED[module])
        except (OSError, subprocess.TimeoutExpired):
            return False  # which says nothing of numba, so the next start tries again
        entry.save(verdict)
    return verdict


def _run(module: str, folder: str) -> bytes:
    environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": os.pathsep.join(sys.path)}
    environment.pop("NUMBA_DISABLE_JIT", None)
    command = [sys.executable, "-P", "-m", __name__, module]
    done = subprocess.run(command, env=environment, capture_output=True, timeout=PATIENCE)
    return b"" if done.returncode else done.stdout.strip()


def _powers(count: int) -> np.ndarray:
    return np.exp(np.arange(count))


def _last(values: np.ndarray) -> float:
    return values[-1]


def _check_kernel_cache() -> None:
    from rtavsr.compiled.kernel_cache import leanly_cached

    last, powers = leanly_cached(_last, False), leanly_cached(_powers, True)
    with event.install_recorder("numba:compile") as compilations:
        result = last(powers(3))
    # A kernel that was loaded can still be compiled into another.
    if np.allclose([result, numba.njit(lambda: last(powers(3)))()], np.exp(2)):
        print("compiled" if compilations.buffer else "loaded")


def _check_simd() -> None:
    from rtavsr.compiled import simd

    def every_operation(codes: np.ndarray, x: np.ndarray, out: np.ndarray) -> float:
        sums = simd.as_floats(simd.add_products(simd.no_sums(), simd.load_codes(codes, 0), x, 0))
        simd.store(out, 0, simd.less_square(sums, np.float32(2), sums, sums))
        return simd.largest(simd.maximum(sums, simd.load(out, 0)))

    codes = np.arange(simd.LANES * simd.GROUP, dtype=np.int8) - 9
    x, out = np.arange(3, 3 + simd.GROUP, dtype=np.int16), np.zeros(simd.LANES, np.float32)
    top, sums = numba.njit(every_operation)(codes, x, out), x @ codes[simd.PLACES]
    if top == sums.max() and np.array_equal(out, sums - sums**2.0):
        print("right")


if __name__ == "__main__":
    {"kernel_cache": _check_kernel_cache, "simd": _check_simd}[sys.argv[1]]()
