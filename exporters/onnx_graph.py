"""Building an ONNX graph as nested calls."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSET, _IR_VERSION = 16, 8  # the oldest with GridSample

# A value in the graph: the name of a tensor, or a constant that has yet to be added.
Value = str | np.ndarray


def floats(values: Any) -> np.ndarray:
    return np.array(values, np.float32, order="C")


def integers(values: Any) -> np.ndarray:
    return np.array(values, np.int64, order="C")


class OnnxGraph:
    def __init__(self, input_name: str, input_shape: list[int]) -> None:
        self._input = helper.make_tensor_value_info(input_name, onnx.TensorProto.FLOAT, input_shape)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def __call__(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Add a node, and return the name of its result."""
        result = f"{operator}{len(self._nodes)}"
        names = [self._name(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def take(self, value: Value, indices: Any, axis: int) -> str:
        return self("Gather", value, integers(indices), axis=axis)

    def reshape(self, value: Value, shape: Any) -> str:
        return self("Reshape", value, integers(shape))

    def add_output(self, name: str, value: Value, shape: list[int]) -> None:
        self._nodes.append(helper.make_node("Identity", [self.reshape(value, shape)], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def serialise(self) -> bytes:
        graph = helper.make_graph(self._nodes, "net", [self._input], self._outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name
