"""Loading kernels without numba's compiler, which takes 0.4 s and 60 MB.

This uses numba's internals. With a release that it was not tested on, `self_check` tries it first.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import nrtdynmod, rtsys
from numba.core.serialize import dumps

from rtavsr.compiled.store import Entry

_NO_BITCODE = binding.parse_assembly("").as_bitcode()


def leanly_cached(function: Callable[..., Any], allocates: bool, **options: Any) -> Any:
    """`numba.njit`. Unless the kernel `allocates` arrays, it counts no references."""
    if not allocates:
        options["_nrt"] = False
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = _LeanCache(function)
    return dispatcher


class _LeanCache(NullCache):
    """numba holds its compiler's lock around both methods."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._source = inspect.getfile(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compile_runtime = nrtdynmod.compile_nrt_functions
        nrtdynmod.compile_nrt_functions = _load_runtime
        try:
            rtsys.initialize(context)
        finally:
            nrtdynmod.compile_nrt_functions = compile_runtime
        if not (stored := self._entry(signature, context.codegen()).load()):
            return None
        symbols, (name, kind, (code, bitcode)), *rest = stored
        context.codegen()._engine._defined_symbols |= symbols
        result = CompileResult._rebuild(context, (name, kind, (code, _NO_BITCODE)), *rest)
        # Parsed bitcode is large, and only the compiling of a kernel that calls this one needs it.
        result.library._get_module_for_linking = lambda: binding.parse_bitcode(bitcode)
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # which are addresses in this process
            module = result.library._get_module_for_linking()
            values = *module.functions, *module.global_variables
            symbols = {value.name for value in values if not value.is_declaration}
            self._entry(signature, result.codegen).save((symbols, *result._reduce()), dumps)

    def _entry(self, signature: Any, codegen: Any) -> Entry:
        return Entry(self._name, (signature, codegen.magic_tuple()), self._source)


def _load_runtime(context: Any) -> Any:
    """The reference counting that all kernels share, which numba compiles in every process."""
    entry = Entry("runtime", context.codegen().magic_tuple(), __file__)
    if stored := entry.load():
        return context.codegen().unserialize_library(stored)
    module, library = nrtdynmod.create_nrt_module(context)
    library.enable_object_caching()
    library.add_ir_module(module)
    library.finalize()
    entry.save(library.serialize_using_object_code())
    return library
