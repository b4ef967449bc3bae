"""A trained model to a `.rtav` file: pruned, and quantised if asked."""

from pathlib import Path

import numpy as np

from rtavsr.model.file import RANGE_SUFFIX, write_container
from rtavsr.model.flatten import Tensors, flatten
from rtavsr.model.model import Model

PRECISIONS = ("f32", "f16", "i8")
SMALL_TENSOR = 4096  # elements; quantising fewer saves little, and they tend to matter most


def export_model(model: Model, path: Path, precision: str = "f32", prune: bool = True) -> None:
    tensors, values = flatten(model.pruned() if prune else model)
    stored: Tensors = {}
    for name, tensor in tensors.items():
        stored |= _quantised(name, tensor, precision)
    write_container(path, "model", stored, values)


def _quantised(name: str, tensor: np.ndarray, precision: str) -> Tensors:
    large = tensor.dtype == np.float32 and tensor.ndim >= 2 and tensor.size >= SMALL_TENSOR
    if precision == "f32" or not large or not np.abs(tensor).max() < np.finfo(np.float16).max:
        return {name: tensor}
    if precision == "f16":
        return {name: tensor.astype(np.float16)}
    rows = tensor.reshape(len(tensor), -1)
    low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    centre, step = (high + low) / 2, np.maximum((high - low) / 254, np.finfo(np.float32).tiny)
    codes = np.rint((rows - centre) / step).clip(-127, 127).astype(np.int8)
    return {name: codes.reshape(tensor.shape), name + RANGE_SUFFIX: np.hstack([centre, step])}
