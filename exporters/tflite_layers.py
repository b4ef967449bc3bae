"""A TFLite network's operators, gathered into the layers of `rtavsr.vision.convolutions`."""

import json
from typing import Any

import numpy as np
import safetensors.numpy
import tflite

_DTYPES = {tflite.TensorType.FLOAT32: np.float32, tflite.TensorType.FLOAT16: np.float16}


def convert(flatbuffer: bytes, inputs: dict[int, str], outputs: dict[int, str]) -> bytes:
    """The layers between these tensors, which are given by their numbers and get these names."""
    reader, names = _Reader(flatbuffer), inputs | outputs
    tensors: dict[str, np.ndarray] = {}
    layers, waiting = {}, list(outputs)
    while waiting:
        number = waiting.pop()
        name = names.get(number, str(number))
        if number not in inputs and name not in layers:
            source, stride, residual, own = reader.layer(number)
            layers[name] = names.get(source, str(source)), stride, residual
            tensors |= {f"{name}.{part}": array.astype("f", "C") for part, array in own.items()}
            waiting.append(source)
    return safetensors.numpy.save(tensors, {"layers": json.dumps(layers)})


class _Reader:
    def __init__(self, flatbuffer: bytes) -> None:
        self._model = tflite.Model.GetRootAs(flatbuffer)
        self._graph = self._model.Subgraphs(0)
        operators = map(self._graph.Operators, range(self._graph.OperatorsLength()))
        self._maker = {operator.Outputs(0): operator for operator in operators}

    def layer(self, tensor: int) -> tuple[int, int, bool, dict[str, np.ndarray]]:
        """The one that ends in `tensor`: its input, stride, whether it adds that, and weights."""
        slopes = np.ones(self._shape(tensor)[-1])
        if kind := {"PRELU", "RELU"} & {self._kind(tensor)}:
            tensor, *rest = self._inputs(tensor)
            slopes = self._constant(rest[0]).ravel() if "PRELU" in kind else 0 * slopes
        if residual := self._kind(tensor) == "ADD":
            (tensor,) = (each for each in self._inputs(tensor) if self._kind(each) == "CONV_2D")
        source, weights, bias = self._inputs(tensor)
        own = {"weights": self._constant(weights), "bias": self._constant(bias), "slopes": slopes}
        if self._kind(source) == "DEPTHWISE_CONV_2D":
            source, taps, bias = self._inputs(source)
            own["taps"] = self._constant(taps)[0]
            own["bias"] = own["bias"] + own["weights"][:, 0, 0] @ self._constant(bias)
        return source, self._shape(source)[1] // self._shape(tensor)[1], residual, own

    def _kind(self, tensor: int) -> str:
        if tensor not in self._maker:
            return "INPUT"
        return tflite.opcode2name(
            self._model.OperatorCodes(self._maker[tensor].OpcodeIndex()).BuiltinCode()
        )

    def _inputs(self, tensor: int) -> list[int]:
        return self._maker[tensor].InputsAsNumpy().tolist()

    def _shape(self, tensor: int) -> list[int]:
        return self._graph.Tensors(tensor).ShapeAsNumpy().tolist()

    def _constant(self, tensor: int) -> np.ndarray:
        if tensor in self._maker:  # half-precision weights stand behind a DEQUANTIZE
            return self._constant(self._inputs(tensor)[0])
        entry: Any = self._graph.Tensors(tensor)
        raw = self._model.Buffers(entry.Buffer()).DataAsNumpy()
        return raw.view(_DTYPES[entry.Type()]).reshape(self._shape(tensor)).astype(np.float64)
