"""MediaPipe's custom TFLite operators, in standard ONNX.

With them the landmark network crops its own feature map around the lips for a closer look. A
transform is a [1, 4, 4] matrix from the crop's coordinates to the map's.
"""

from typing import Any

import numpy as np

from exporters.onnx_graph import OnnxGraph, Value, floats


def transform_points(graph: OnnxGraph, points: Value, matrix: Value) -> str:
    """Points [1, n, 2] through a transform."""
    columns = graph("Transpose", graph.take(matrix, [0, 1], axis=1), perm=[0, 2, 1])
    turned = graph("MatMul", points, graph.take(columns, [0, 1], axis=1))
    return graph("Add", turned, graph.take(columns, [3], axis=1))


def crop_feature_map(
    graph: OnnxGraph, features: Value, matrix: Value, source: list[int], target: list[int]
) -> str:
    """Bilinear sampling. `source` and `target` are (height, width)."""
    height, width = target
    centres = np.mgrid[:height, :width][::-1].reshape(2, -1).T[None] + 0.5
    points = transform_points(graph, floats(centres), matrix)
    # GridSample wants the map to span -1 to 1.
    grid = graph("Sub", graph("Mul", points, floats(2 / np.array(source[::-1]))), floats(1))
    return graph("GridSample", features, graph.reshape(grid, [1, height, width, 2]))


def crop_transform(graph: OnnxGraph, landmarks: Value, options: dict[str, Any]) -> str:
    """The transform of the box around some of `landmarks` [1, n, 3], turned level with two."""
    if options["target_rotation_radians"]:
        raise NotImplementedError("a crop that is not level")
    points = graph.take(graph.take(landmarks, 0, axis=0), [0, 1], axis=1)
    left = graph.take(points, [options["left_rotation_idx"]], axis=0)
    right = graph.take(points, [options["right_rotation_idx"]], axis=0)
    level = graph("Sub", right, left)
    across = graph("Div", level, graph("ReduceL2", level))
    down = graph("MatMul", across, floats([[0, 1], [-1, 0]]))
    axes = graph("Concat", across, down, axis=0)  # a row each

    # The bounding box, measured along those axes.
    subset = graph.take(points, options["subset_idxs"], axis=0)
    along = graph("MatMul", subset, graph("Transpose", axes))
    low, high = graph("ReduceMin", along, axes=[0]), graph("ReduceMax", along, axes=[0])
    centre = graph("MatMul", graph("Mul", graph("Add", low, high), floats(0.5)), axes)

    # One pixel of the crop along each axis, and where the crop's corner then lies.
    size = np.array([[options["output_width"], options["output_height"]]])
    enlarged = floats([options["scale_x"], options["scale_y"]] / size)
    lengths = graph("Mul", graph("Sub", high, low), enlarged)
    steps = graph("Mul", axes, graph("Transpose", lengths))
    corner = graph("Sub", centre, graph("MatMul", floats(size / 2), steps))

    top_rows = graph("Transpose", graph("Concat", steps, floats([[0, 0]]), corner, axis=0))
    return graph.reshape(graph("Concat", top_rows, floats(np.eye(4)[2:]), axis=0), [1, 4, 4])
