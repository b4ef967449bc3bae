"""A trained model to a `.rtav` file: pruned, and quantised if asked."""

from pathlib import Path
from typing import Any

import numpy as np

from rtavsr.model.file import RANGE_SUFFIX, all_widened, write_container
from rtavsr.model.flatten import Tensors, flatten, rebuild
from rtavsr.model.model import Model
from rtavsr.model.quantising import quantised

PRECISIONS = ("f32", "f16", "i8")
SMALL_TENSOR = 4096  # elements; quantising fewer saves little, and they tend to matter most


def export_model(model: Model, path: Path, precision: str = "f32", prune: bool = True) -> None:
    write_container(path, "model", *_stored(model.pruned() if prune else model, precision))


def as_stored(model: Model, precision: str) -> Model:
    """The model as it would be read back."""
    tensors, values = _stored(model, precision)
    return rebuild(Model, all_widened(tensors), values)


def _stored(model: Model, precision: str) -> tuple[Tensors, dict[str, Any]]:
    tensors, values = flatten(model)
    stored: Tensors = {}
    for name, tensor in tensors.items():
        stored |= _quantised(name, tensor, precision)
    return stored, values


def _quantised(name: str, tensor: np.ndarray, precision: str) -> Tensors:
    large = tensor.dtype == np.float32 and tensor.ndim >= 2 and tensor.size >= SMALL_TENSOR
    large &= ".enrolled." not in name  # a rounded scatter may not be positive definite
    if precision == "f32" or not large or not np.abs(tensor).max() < np.finfo(np.float16).max:
        return {name: tensor}
    if precision == "f16":
        return {name: tensor.astype(np.float16)}
    codes, ranges = quantised(tensor)
    return {name: codes, name + RANGE_SUFFIX: ranges}
