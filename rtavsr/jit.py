"""How hot loops are compiled."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets LLVM vectorise them. Infinities keep their meaning: -inf is a dead path.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and release the GIL while running.

    A kernel calls only kernels of its own file, as numba's cache misses edits to any other.
    """
    return _compiled(function)


def kernel_in_place(function: Function) -> Function:
    """A kernel that makes no array, and so need not count references to those that it is given."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    compile_it = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", **options)
    compiled: Any = compile_it(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache = _LeanCache(function)
    return cast(Function, compiled)


class _LeanCache(FunctionCache):
    """Loads machine code without first loading the compiler, which takes 0.3 s and 50 MB."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return super().load_overload(signature, _Unrefreshed(context))


class _Unrefreshed:
    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        """numba does this again if it has to compile."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def announcing_compilation() -> AbstractContextManager[object]:
    """Within this, say so on standard error if any kernel is not in the cache."""
    return event.install_listener("numba:compile", _Announcer())


class _Announcer(event.Listener):
    _announced = False

    def on_start(self, event: object) -> None:
        if not self._announced:
            self._announced = True
            print(
                "Compiling for this machine; this happens only once.", file=sys.stderr, flush=True
            )

    def on_end(self, event: object) -> None:
        pass
