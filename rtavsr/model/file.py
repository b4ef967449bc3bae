"""The safetensors container of models and checkpoints, as docs/format.md specifies it."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rtavsr.errors import RtavsrError
from rtavsr.files.writing import write_atomically
from rtavsr.model.calibration import Judge
from rtavsr.model.checks import check_model
from rtavsr.model.flatten import Tensors, rebuild
from rtavsr.model.format1 import converted
from rtavsr.model.model import Model
from rtavsr.model.quantising import Coded, widened

BUNDLED_MODEL = Path(__file__).parents[1] / "data" / "english.rtav"
WORD_JUDGE = BUNDLED_MODEL.with_name("word-judge.rtav")
FORMAT_VERSION = 3
MAX_FILE_BYTES = 1 << 30
RANGE_SUFFIX = ":range"  # beside an int8 tensor: [rows, 2], each row's centre and step

_METADATA_KEY = "rtavsr"  # only one: safetensors writes several in random order
_BLANK_CHECKSUM = "0" * 64


def write_container(path: Path, kind: str, tensors: Tensors, values: dict[str, Any]) -> None:
    header = {"sha256": _BLANK_CHECKSUM, "kind": kind, "version": FORMAT_VERSION, "values": values}
    content = safetensors.numpy.save(tensors, {_METADATA_KEY: json.dumps(header)})
    checksum = hashlib.sha256(content).hexdigest()
    write_atomically(path, content.replace(_BLANK_CHECKSUM.encode(), checksum.encode(), 1))


def read_container(path: Path) -> tuple[str, int, Tensors, dict[str, Any]]:
    """The file's kind, its version, its tensors as stored, and its other values."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise RtavsrError(f"{path}: over {MAX_FILE_BYTES >> 20} MB, so not an rtavsr model")
        content = path.read_bytes()
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[_METADATA_KEY])
        checksum, version = header["sha256"].encode(), header["version"]
        blanked = content.replace(checksum, _BLANK_CHECKSUM.encode(), 1)
        if hashlib.sha256(blanked).hexdigest().encode() != checksum:
            raise RtavsrError(f"{path}: damaged: its checksum does not match")
        if version > FORMAT_VERSION:
            raise RtavsrError(
                f"{path}: format version {version} is newer than this rtavsr reads"
                f" ({FORMAT_VERSION}); upgrade rtavsr"
            )
        return header["kind"], version, safetensors.numpy.load(content), header["values"]
    except OSError as error:
        raise RtavsrError(f"{path}: {error.strerror or error}") from error
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise RtavsrError(f"{path}: truncated, damaged or not an rtavsr model") from error


def read_model(path: Path) -> tuple[str, Model]:
    """The file's kind, `model` or `checkpoint`, and what it holds."""
    kind, version, tensors, values = read_container(path)
    if version == 1:
        tensors, values = converted(tensors, values, word_judge())
    try:
        model = rebuild(Model, all_widened(tensors), values)
        check_model(model)
    except (KeyError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise RtavsrError(f"{path}: not a usable model: {error} is missing or wrong") from error
    return kind, model


def load_model(path: Path | str | None = None) -> Model:
    """Read a `.rtav` file; None is the bundled model."""
    kind, model = read_model(Path(path or BUNDLED_MODEL))
    if kind != "model":
        raise RtavsrError(f"{path}: a {kind}; make a model of it with `rtavsr export`")
    return model


@cache
def word_judge() -> Judge:
    """The judge that suits any model of `rtavsr train`, before it is fitted to one of them."""
    return rebuild(Judge, *read_container(WORD_JUDGE)[2:])


def all_widened(tensors: Tensors) -> Tensors:
    """Quantised tensors back in float32, but for the blocks' matrices, which are most of a file."""
    floats: dict[str, Any] = {}
    for name, tensor in tensors.items():
        if (ranges := tensors.get(name + RANGE_SUFFIX)) is not None:
            stays = name.endswith((".blocks.squeeze", ".blocks.expand"))
            floats[name] = Coded(tensor, ranges) if stays else widened(tensor, ranges)
        elif not name.endswith(RANGE_SUFFIX):
            floats[name] = tensor.astype(np.float32 if tensor.dtype == np.float16 else tensor.dtype)
    return floats
