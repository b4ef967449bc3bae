"""MediaPipe's face detector and landmark network, on onnxruntime."""

import cmath
import functools
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from rtavsr.errors import RtavsrError
from rtavsr.jit import kernel_in_place
from rtavsr.vision.landmarks import NETWORK_POINTS, as_points

FOLDER = Path(__file__).with_name("networks")
DETECTOR, LANDMARKER = "blazeface_short.onnx", "facemesh_lips.onnx"

_DETECTOR_SIDE, _LANDMARKER_SIDE = 128, 192
_FACE_TO_WINDOW = 1.5  # the landmark network was trained with this much room around a face
_SAME_FACE_OVERLAP = 0.3  # intersection over union
_EYE_CORNERS = 33, 263

# The mesh points that the network's second, finer output replaces: four rings around the mouth.
_LIP_RINGS = """
    61 146 91 181 84 17 314 405 321 375 291 185 40 39 37 0 267 269 270 409
    78 95 88 178 87 14 317 402 318 324 308 191 80 81 82 13 312 311 310 415
    76 77 90 180 85 16 315 404 320 307 306 184 74 73 72 11 302 303 304 408
    62 96 89 179 86 15 316 403 319 325 292 183 42 41 38 12 268 271 272 407
"""
_REFINED_LIPS = np.array(_LIP_RINGS.split(), dtype=int)
# The detector predicts offsets from the cells of two grids, with 2 and 6 predictions a cell.
_ANCHORS = np.concatenate(
    [
        np.repeat((np.arange(cells) + 1j * np.arange(cells)[:, None] + 0.5 + 0.5j) / cells, count)
        for cells, count in ((16, 2), (8, 6))
    ]
)


class Window(NamedTuple):
    """A square of the frame that a network looks at."""

    centre: complex
    side: complex  # its top edge, as a vector: length in pixels, and roll


class Landmarks(NamedTuple):
    mesh: np.ndarray  # complex [points], frame pixels
    depth: np.ndarray  # [points], away from the camera, in the same unit
    window: Window  # the one that frames this face best


def detect_face(image: np.ndarray, window: Window) -> Window | None:
    """The window around the largest face in `window`."""
    pixels = _look(image, window, _DETECTOR_SIDE, cv2.BORDER_CONSTANT) * 2 - 1
    boxes, logits = _session(DETECTOR).run(["boxes", "logits"], {"image": pixels})
    found = np.flatnonzero(logits[0] > 0)
    if not len(found):
        return None
    # Each row: centre, size, the two eyes, then points that are not used.
    rows = as_points(boxes[0, found].reshape(-1, 8, 2)) / _DETECTOR_SIDE
    centres, sizes = rows[:, 0] + _ANCHORS[found], np.abs(rows[:, 1].real)
    largest = sizes.argmax()
    reach, offset = (sizes + sizes[largest]) / 2, centres - centres[largest]
    shared = np.clip(reach - np.abs([offset.real, offset.imag]), 0, sizes).prod(axis=0)
    same = shared >= _SAME_FACE_OVERLAP * (sizes**2 + sizes[largest] ** 2 - shared)
    weights = same / (1 + np.exp(-logits[0, found]))
    weights /= weights.sum()
    roll = cmath.phase(weights @ (rows[:, 3] - rows[:, 2]))
    return Window(
        window.centre + (weights @ centres - (0.5 + 0.5j)) * window.side,
        cmath.rect(_FACE_TO_WINDOW * (weights @ sizes), roll) * window.side,
    )


def find_landmarks(image: np.ndarray, window: Window) -> Landmarks | None:
    """The mesh of the face that roughly fills `window`, if one does."""
    pixels = _look(image, window, _LANDMARKER_SIDE, cv2.BORDER_REPLICATE)
    mesh, lips, logit = _session(LANDMARKER).run(["mesh", "lips", "logit"], {"image": pixels})
    if logit[0] < 0:
        return None
    points = as_points(mesh[0, :, :2])
    points[_REFINED_LIPS] = as_points(lips[0])
    points = window.centre + (points / _LANDMARKER_SIDE - (0.5 + 0.5j)) * window.side
    eyes = points[_EYE_CORNERS[1]] - points[_EYE_CORNERS[0]]
    roll = eyes / abs(eyes)
    upright = points / roll
    low = complex(upright.real.min(), upright.imag.min())
    extent = complex(upright.real.max(), upright.imag.max()) - low
    side = _FACE_TO_WINDOW * max(extent.real, extent.imag)
    depth = mesh[0, NETWORK_POINTS, 2] * abs(window.side) / _LANDMARKER_SIDE
    return Landmarks(points[NETWORK_POINTS], depth, Window((low + extent / 2) * roll, side * roll))


def _look(image: np.ndarray, window: Window, side: int, border: int) -> np.ndarray:
    """The window as a network's input: [1, 3, side, side], RGB in [0, 1]."""
    step = window.side / side
    corner = window.centre - step * (side - 1) * (0.5 + 0.5j)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=border)
    planes = np.empty((1, 3, side, side), np.float32)
    _as_planes(crop.reshape(-1), planes.reshape(3, -1))
    return planes


@kernel_in_place
def _as_planes(bgr: np.ndarray, planes: np.ndarray) -> None:
    red, green, blue, unit = planes[0], planes[1], planes[2], np.float32(1 / 255)
    for i in range(len(red)):
        blue[i], green[i] = np.float32(bgr[3 * i]) * unit, np.float32(bgr[3 * i + 1]) * unit
        red[i] = np.float32(bgr[3 * i + 2]) * unit


@functools.cache
def _session(name: str) -> Any:
    import onnxruntime  # a tenth of a second that audio-only runs need not pay

    path = FOLDER / name
    if not path.is_file():
        raise RtavsrError(f"{path}: the face network is missing; reinstall rtavsr to build it")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def load_networks() -> None:
    """Load both networks and run them once, so that the first frame pays for neither."""
    blank, window = np.zeros((8, 8, 3), np.uint8), Window(4 + 4j, 8)
    detect_face(blank, window)
    find_landmarks(blank, window)
