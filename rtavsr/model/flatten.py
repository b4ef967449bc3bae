"""Nested dataclasses to named tensors and JSON values, and back."""

import dataclasses
import types
import typing
from typing import Any

import numpy as np

from rtavsr.model.quantising import Coded

Tensors = dict[str, np.ndarray]


def flatten(value: Any, prefix: str = "") -> tuple[Tensors, dict[str, Any]]:
    """Names are dotted paths, such as `audio.projection.weights.0`."""
    tensors: Tensors = {}
    values: dict[str, Any] = {}

    def visit(item: Any, name: str) -> None:
        if isinstance(item, np.ndarray | Coded):
            tensors[name] = np.ascontiguousarray(item)
        elif dataclasses.is_dataclass(item):
            for field in dataclasses.fields(item):
                visit(getattr(item, field.name), f"{name}.{field.name}".lstrip("."))
        elif isinstance(item, tuple) and item and isinstance(item[0], np.ndarray):
            for index, element in enumerate(item):
                visit(element, f"{name}.{index}")
        else:
            values[name] = item.item() if isinstance(item, np.generic) else item

    visit(value, prefix)
    return tensors, values


def rebuild(kind: Any, tensors: Tensors, values: dict[str, Any], name: str = "") -> Any:
    """The inverse of `flatten`, led by the annotations of `kind`.

    A part that is missing takes its field's default, so that fields can be added. KeyError if it
    has none.
    """
    if name in values:
        return tuple(values[name]) if typing.get_origin(kind) is tuple else values[name]
    if name in tensors:
        return tensors[name]
    if isinstance(kind, types.UnionType):  # X | None, and it is not None
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is tuple:
        count = sum(key.rpartition(".")[0] == name for key in tensors)
        return tuple(tensors[f"{name}.{index}"] for index in range(max(count, 1)))
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise KeyError(name)
    hints = typing.get_type_hints(kind)
    parts = {}
    for field in dataclasses.fields(kind):
        own = f"{name}.{field.name}".lstrip(".")
        required = field.default is field.default_factory is dataclasses.MISSING
        if required or any(f"{key}.".startswith(f"{own}.") for key in (*tensors, *values)):
            parts[field.name] = rebuild(hints[field.name], tensors, values, own)
    return kind(**parts)
