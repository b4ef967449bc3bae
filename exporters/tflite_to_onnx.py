"""TFLite to ONNX, for just the operators that MediaPipe's two face networks use.

TFLite lays pictures out as NHWC and ONNX as NCHW, so every tensor of rank 4 is transposed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers

from exporters import mediapipe_operators as mediapipe
from exporters.onnx_graph import OnnxGraph, Value, floats, integers

INPUT = "image"

_TO_NCHW, _TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]
_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}


def convert(flatbuffer: bytes, outputs: dict[str, tuple[str, list[int]]]) -> bytes:
    """`outputs` maps a TFLite output's name to its ONNX name and shape. The rest is left out."""
    converter = _Converter(tflite.Model.GetRootAs(flatbuffer))
    for source, (name, shape) in outputs.items():
        converter.graph.add_output(name, converter.output(source), shape)
    return converter.graph.serialise()


def _options(operator: Any, kind: type) -> Any:
    table, options = operator.BuiltinOptions(), kind()
    options.Init(table.Bytes, table.Pos)
    return options


class _Converter:
    """Works back from the outputs. Tensors are TFLite's indices; each operator makes one."""

    def __init__(self, model: Any) -> None:
        self._model, self._source = model, model.Subgraphs(0)
        operators = map(self._source.Operators, range(self._source.OperatorsLength()))
        self._maker = {operator.Outputs(0): operator for operator in operators}
        image = self._source.Inputs(0)
        self.graph = OnnxGraph(INPUT, [self._shape(image)[axis] for axis in _TO_NCHW])
        self._values: dict[int, Value] = {image: INPUT}
        self._handlers: dict[str, Callable[..., Value]] = {
            "ADD": self._add,
            "CONCATENATION": self._concatenation,
            "CONV_2D": self._convolution,
            "DEPTHWISE_CONV_2D": self._depthwise_convolution,
            "DEQUANTIZE": lambda _, x: floats(self._constant(x)),
            "MAX_POOL_2D": self._max_pool,
            "MUL": lambda _, x, y: self.graph("Mul", self._value(x), self._value(y)),
            "PAD": self._pad,
            "PRELU": self._prelu,
            "RELU": lambda _, x: self.graph("Relu", self._value(x)),
            "RESHAPE": self._reshape,
            "STRIDED_SLICE": self._whole_slice,
            "Landmarks2TransformMatrix": self._crop_transform,
            "TransformLandmarks": self._transform_points,
            "TransformTensorBilinear": self._crop_feature_map,
        }

    def output(self, name: str) -> Value:
        tensors = self._source.OutputsAsNumpy().tolist()
        by_name = {self._source.Tensors(tensor).Name().decode(): tensor for tensor in tensors}
        return self._in_tflite_layout(by_name[name])

    def _value(self, tensor: int) -> Value:
        if tensor not in self._values:
            operator = self._maker[tensor]
            code = self._model.OperatorCodes(operator.OpcodeIndex())
            custom = code.CustomCode()
            kind = custom.decode() if custom else tflite.opcode2name(code.BuiltinCode())
            self._values[tensor] = self._handlers[kind](
                operator, *operator.InputsAsNumpy().tolist()
            )
        return self._values[tensor]

    def _in_tflite_layout(self, tensor: int) -> Value:
        value = self._value(tensor)
        is_picture = len(self._shape(tensor)) == 4
        return self.graph("Transpose", value, perm=_TO_NHWC) if is_picture else value

    def _shape(self, tensor: int) -> list[int]:
        return self._source.Tensors(tensor).ShapeAsNumpy().tolist()

    def _constant(self, tensor: int) -> np.ndarray:
        if tensor in self._maker:  # half-precision weights stand behind a DEQUANTIZE
            return self._constant(self._maker[tensor].Inputs(0))
        entry = self._source.Tensors(tensor)
        raw = self._model.Buffers(entry.Buffer()).DataAsNumpy()
        return raw.view(_DTYPES[entry.Type()]).reshape(self._shape(tensor))

    def _activated(self, value: str, options: Any) -> str:
        activation = options.FusedActivationFunction()
        if activation == tflite.ActivationFunctionType.NONE:
            return value
        return self.graph({tflite.ActivationFunctionType.RELU: "Relu"}[activation], value)

    def _window(self, options: Any, x: int, kernel: Any) -> dict[str, list[int]]:
        """The attributes of a sliding window. TFLite puts an odd pixel of padding at the end."""
        strides = np.array([options.StrideH(), options.StrideW()])
        size = np.array(self._shape(x)[1:3])
        padding = np.maximum((size - 1) // strides * strides + kernel - size, 0)
        padding *= options.Padding() == tflite.Padding.SAME
        pads = np.r_[padding // 2, padding - padding // 2]
        return {"kernel_shape": list(kernel), "strides": strides.tolist(), "pads": pads.tolist()}

    def _convolution(self, operator: Any, x: int, weights: int, bias: int) -> str:
        options = _options(operator, tflite.Conv2DOptions)
        return self._convolve(options, x, self._constant(weights), bias, groups=1)

    def _depthwise_convolution(self, operator: Any, x: int, weights: int, bias: int) -> str:
        options = _options(operator, tflite.DepthwiseConv2DOptions)
        filters = self._constant(weights).swapaxes(0, 3)
        return self._convolve(options, x, filters, bias, groups=self._shape(x)[3])

    def _convolve(self, options: Any, x: int, filters: np.ndarray, bias: int, groups: int) -> str:
        """`filters` is [outputs, height, width, inputs a group]."""
        if options.DilationHFactor() != 1 or options.DilationWFactor() != 1:
            raise NotImplementedError("a dilated convolution")
        inputs = self._value(x), floats(filters.transpose(_TO_NCHW)), floats(self._constant(bias))
        window = self._window(options, x, filters.shape[1:3])
        return self._activated(self.graph("Conv", *inputs, group=groups, **window), options)

    def _max_pool(self, operator: Any, x: int) -> str:
        options = _options(operator, tflite.Pool2DOptions)
        window = self._window(options, x, (options.FilterHeight(), options.FilterWidth()))
        return self._activated(self.graph("MaxPool", self._value(x), **window), options)

    def _prelu(self, _: Any, x: int, slopes: int) -> str:
        """As a x + (1 - a) relu(x), by convolutions, which onnxruntime runs faster than PRelu."""
        slope, value = floats(self._constant(slopes)).reshape(-1, 1, 1, 1), self._value(x)
        linear = self.graph("Conv", value, slope, group=len(slope))
        rest = self.graph("Conv", self.graph("Relu", value), 1 - slope, group=len(slope))
        return self.graph("Add", linear, rest)

    def _add(self, operator: Any, x: int, y: int) -> str:
        total = self.graph("Add", self._value(x), self._value(y))
        return self._activated(total, _options(operator, tflite.AddOptions))

    def _pad(self, _: Any, x: int, amounts: int) -> str:
        starts_then_ends = self._constant(amounts)[_TO_NCHW].T.ravel()
        return self.graph("Pad", self._value(x), integers(starts_then_ends))

    def _concatenation(self, operator: Any, *parts: int) -> str:
        axis = _options(operator, tflite.ConcatenationOptions).Axis()
        joined = self.graph("Concat", *map(self._in_tflite_layout, parts), axis=axis)
        return self._in_onnx_layout(joined, operator)

    def _reshape(self, operator: Any, x: int, *_: int) -> str:
        shape = self._shape(operator.Outputs(0))
        return self._in_onnx_layout(self.graph.reshape(self._in_tflite_layout(x), shape), operator)

    def _in_onnx_layout(self, result: str, operator: Any) -> str:
        is_picture = len(self._shape(operator.Outputs(0))) == 4
        return self.graph("Transpose", result, perm=_TO_NCHW) if is_picture else result

    def _whole_slice(self, operator: Any, x: int, *_: int) -> Value:
        if self._shape(operator.Outputs(0)) != self._shape(x):
            raise NotImplementedError("a slice that leaves something out")
        return self._value(x)

    def _crop_transform(self, operator: Any, landmarks: int) -> str:
        options = flexbuffers.Loads(operator.CustomOptionsAsNumpy().tobytes())
        return mediapipe.crop_transform(self.graph, self._value(landmarks), options)

    def _transform_points(self, _: Any, points: int, matrix: int) -> str:
        return mediapipe.transform_points(self.graph, self._value(points), self._value(matrix))

    def _crop_feature_map(self, operator: Any, x: int, matrix: int) -> str:
        sizes = self._shape(x)[1:3], self._shape(operator.Outputs(0))[1:3]
        return mediapipe.crop_feature_map(self.graph, self._value(x), self._value(matrix), *sizes)
