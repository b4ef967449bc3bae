"""Whole-register arithmetic for kernels whose sums must stay in registers across a loop.

LLVM finds the dot-product instructions for these on x86 and ARM, and plain ones elsewhere.
No index is checked. With a release of numba that it was not tested on, `self_check` tries it first.
"""

import platform
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # callers leave out the first parameter

_FEATURES = getattr(config, "CPU_FEATURES", None)  # Kernels are cached for each set of these.
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# Four sums of this width fit in the registers, and are enough to hide each instruction's latency.
LANES = 32 if "+avx512bw" in _FEATURES else 16
# [inputs that a lane takes at once, LANES]: where each code lies in a tile. x86 adds the products
# of two neighbours in one instruction, and ARM multiplies a row by any of the four inputs it holds.
if platform.machine().lower() in ("x86_64", "amd64"):
    PLACES = np.arange(2 * LANES).reshape(LANES, 2).T
else:
    PLACES = np.arange(4 * LANES).reshape(4, LANES)
GROUP = len(PLACES)

_I8, _I16, _I32, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
_FUSED = ("contract",)


class _Vector(types.Type):
    def __init__(self, element: ir.Type, count: int) -> None:
        self.code = ir.VectorType(element, count)
        super().__init__(str(self.code))


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.code)


_FLOATS, _SUMS = _Vector(_F32, LANES), _Vector(_I32, LANES)
_CODES = _Vector(_I16, GROUP * LANES)


def _address(context: Any, builder: Any, kind: Any, place: Any, target: ir.Type) -> Any:
    array, at = place
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), target.as_pointer())


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return _pick(builder, single, [0] * LANES)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """LANES float32, from the flat index `at` of a contiguous array."""

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, _FLOATS.code), align=4)

    return _FLOATS(array, types.intp), code


@intrinsic
def store(_: Any, array: Any, at: Any, floats: Any) -> Any:
    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[:2], _FLOATS.code)
        builder.store(values[2], address, align=4)

    return types.void(array, types.intp, _FLOATS), code


@intrinsic
def less_square(_: Any, total: Any, x: Any, gains: Any, shifts: Any) -> Any:
    """total - (x * gains - shifts) ** 2, for one number x."""

    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        total, x, gains, shifts = values
        scaled = builder.fmul(_repeat(builder, x), gains, flags=_FUSED)
        deviation = builder.fsub(scaled, shifts, flags=_FUSED)
        return builder.fsub(total, builder.fmul(deviation, deviation, flags=_FUSED), flags=_FUSED)

    return _FLOATS(_FLOATS, types.float32, _FLOATS, _FLOATS), code


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return _FLOATS(_FLOATS, _FLOATS), code


@intrinsic
def largest(_: Any, floats: Any) -> Any:
    def code(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_F32, [_FLOATS.code]), f"llvm.vector.reduce.fmax.v{LANES}f32"
        return builder.call(builder.module.declare_intrinsic(name, fnty=kind), values)

    return types.float32(_FLOATS), code


@intrinsic
def no_sums(_: Any) -> Any:
    return _SUMS(), lambda *_: _SUMS.code(None)


@intrinsic
def load_codes(_: Any, codes: Any, at: Any) -> Any:
    """GROUP int8 for each lane."""

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, codes, values, ir.VectorType(_I8, GROUP * LANES))
        return builder.sext(builder.load(address, align=1), _CODES.code)

    return _CODES(codes, types.intp), code


@intrinsic
def add_products(_: Any, sums: Any, codes: Any, x: Any, at: Any) -> Any:
    """Add to each lane the dot product of its codes with the GROUP int16 at `at` in `x`."""

    def code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, x, values[2:], ir.VectorType(_I16, GROUP))
        rows = (PLACES.argsort(axis=None) // LANES).tolist()
        inputs = _pick(builder, builder.load(address, align=2), rows)
        wide = ir.VectorType(_I32, GROUP * LANES)
        products = builder.mul(builder.sext(values[1], wide), builder.sext(inputs, wide))
        parts = (_pick(builder, products, row) for row in PLACES.tolist())
        return builder.add(values[0], reduce(builder.add, parts))

    return _SUMS(_SUMS, _CODES, x, types.intp), code


@intrinsic
def as_floats(_: Any, sums: Any) -> Any:
    return _FLOATS(_SUMS), lambda _, builder, __, values: builder.sitofp(*values, _FLOATS.code)
