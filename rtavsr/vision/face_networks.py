"""MediaPipe's face detector and landmark network, on onnxruntime."""

import cmath
import functools
import os
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from rtavsr.compiled.jit import kernel_in_place
from rtavsr.errors import RtavsrError
from rtavsr.vision.jpeg import Picture
from rtavsr.vision.landmarks import NETWORK_POINTS, RIGHT_CORNER, as_points

FOLDER = Path(__file__).with_name("networks")
DETECTOR, LANDMARKER, LIP_REFINER = "face_detector.onnx", "face_mesh.onnx", "lip_mesh.onnx"

_DETECTOR_SIDE, _LANDMARKER_SIDE = 128, 192
_FACE_TO_WINDOW = 1.5  # the landmark network was trained with this much room around a face
_SAME_FACE_OVERLAP = 0.3  # intersection over union
_EYE_CORNERS = 33, 263
_MAP_STEP, _CROP_SIDE, _CROP_ROOM = 4, 16, 1.5  # pixels a cell; cells; times the lips' box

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

    def overlaps(self, other: "Window") -> bool:
        """Whether the two frame the same face."""
        return abs(self.centre - other.centre) < max(abs(self.side), abs(other.side)) / 3


class Landmarks(NamedTuple):
    mesh: np.ndarray  # complex [points], frame pixels
    depth: np.ndarray  # [points], away from the camera, in the same unit
    window: Window  # the one that frames this face best


def detect_faces(image: Picture, window: Window) -> list[Window]:
    """Return a window around each face in `window`, the largest first."""
    boxes, logits = run_detector(_look(image, window, _DETECTOR_SIDE, cv2.BORDER_CONSTANT))
    found, faces = np.flatnonzero(logits > 0), []
    while len(found):
        # Each row: centre, size, the two eyes, then points that are not used.
        rows = as_points(boxes[found].reshape(-1, 8, 2)) / _DETECTOR_SIDE
        centres, sizes = rows[:, 0] + _ANCHORS[found], np.abs(rows[:, 1].real)
        largest = sizes.argmax()
        reach, offset = (sizes + sizes[largest]) / 2, centres - centres[largest]
        shared = np.clip(reach - np.abs([offset.real, offset.imag]), 0, sizes).prod(axis=0)
        same = shared >= _SAME_FACE_OVERLAP * (sizes**2 + sizes[largest] ** 2 - shared)
        weights = same / (1 + np.exp(-logits[found]))
        weights /= weights.sum()
        roll = cmath.phase(weights @ (rows[:, 3] - rows[:, 2]))
        centre = window.centre + (weights @ centres - (0.5 + 0.5j)) * window.side
        side = cmath.rect(_FACE_TO_WINDOW * (weights @ sizes), roll) * window.side
        faces.append(Window(centre, side))
        found = found[~same]
    return faces


def find_landmarks(image: Picture, window: Window) -> Landmarks | None:
    """The mesh of the face that roughly fills `window`, if one does."""
    mesh, lips, logit = run_landmarker(_look(image, window, _LANDMARKER_SIDE, cv2.BORDER_REPLICATE))
    if logit < 0:
        return None
    points = as_points(mesh[:, :2])
    points[_REFINED_LIPS] = lips
    points = window.centre + (points / _LANDMARKER_SIDE - (0.5 + 0.5j)) * window.side
    eyes = points[_EYE_CORNERS[1]] - points[_EYE_CORNERS[0]]
    centre, extent = _box(points, roll := eyes / abs(eyes))
    side = _FACE_TO_WINDOW * max(extent.real, extent.imag)
    depth = mesh[NETWORK_POINTS, 2] * abs(window.side) / _LANDMARKER_SIDE
    return Landmarks(points[NETWORK_POINTS], depth, Window(centre, side * roll))


def run_detector(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[anchors, 16] boxes and [anchors] logits, from a BGR square of the network's size."""
    outputs = _network(DETECTOR).run(None, {"image": _as_input(pixels) * 2 - 1})
    boxes, logits = (np.concatenate(grids, axis=None) for grids in (outputs[:2], outputs[2:]))
    return boxes.reshape(len(logits), -1), logits


def run_landmarker(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The [468, 3] mesh; the lip rings, complex, from a closer look; the logit of a face."""
    mesh, logit, early = _network(LANDMARKER).run(None, {"image": _as_input(pixels)})
    mesh = mesh.reshape(-1, 3)
    # That look is at a crop of an early layer's map: the box around the lips, turned level.
    rings = as_points(mesh[_REFINED_LIPS, :2]) / _MAP_STEP
    level = rings[RIGHT_CORNER] - rings[0]
    centre, extent = _box(rings, level := level / (abs(level) + 1e-9))
    across, down = level * _CROP_ROOM / _CROP_SIDE * np.array([extent.real, 1j * extent.imag])
    corner = centre - (across + down) * _CROP_SIDE / 2
    crop = np.zeros((1, _CROP_SIDE, _CROP_SIDE, early.shape[-1]), np.float32)
    _sample(early[0], corner + (across + down - 1 - 1j) / 2, across, down, crop[0])
    x, y = _network(LIP_REFINER).run(None, {"crop": crop})[0].reshape(-1, 2).T
    return mesh, _MAP_STEP * corner + x * across + y * down, logit.item()


def load_networks() -> None:
    """Load the networks and run them once, so that the first frame pays for none of that."""
    blank, window = np.zeros((8, 8, 3), np.uint8), Window(4 + 4j, 8)
    detect_faces(blank, window)
    find_landmarks(blank, window)


def load_onnxruntime() -> Any:
    """Return the module, with its telemetry off. Call this before anything else imports it."""
    # Unless this is set before it starts, onnxruntime reports to Microsoft over the internet.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the program has imported it already
    return onnxruntime


@functools.cache
def _network(name: str) -> Any:
    onnxruntime, path = load_onnxruntime(), FOLDER / name
    if not path.is_file():
        raise RtavsrError(f"{path}: the face network is missing; reinstall rtavsr to build it")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would set aside a second copy of the working memory.
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _box(points: np.ndarray, level: complex) -> tuple[complex, complex]:
    """The centre and extent of the box around `points` whose top edge points along `level`."""
    upright = points / level
    low = complex(upright.real.min(), upright.imag.min())
    extent = complex(upright.real.max(), upright.imag.max()) - low
    return (low + extent / 2) * level, extent


def _look(image: Picture, window: Window, side: int, border: int) -> np.ndarray:
    step = window.side / side
    corner = window.centre - step * (side - 1) * (0.5 + 0.5j)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(np.asarray(image), matrix, (side, side), flags=flags, borderMode=border)


def _as_input(bgr: np.ndarray) -> np.ndarray:
    """Return [1, rows, columns, 3] RGB, from 0 to 1."""
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)[None] * np.float32(1 / 255)


@kernel_in_place
def _sample(
    picture: np.ndarray, first: complex, across: complex, down: complex, out: np.ndarray
) -> None:
    """Add bilinear samples to `out`. There is nothing beyond the picture."""
    for y in range(len(out)):
        for x in range(len(out)):
            at, target = first + x * across + y * down, out[y, x]
            top, left = int(np.floor(at.imag)), int(np.floor(at.real))
            for row in range(max(top, 0), min(top + 2, len(picture))):
                for column in range(max(left, 0), min(left + 2, len(picture))):
                    share = np.float32((1 - abs(at.imag - row)) * (1 - abs(at.real - column)))
                    for c in range(len(target)):
                        target[c] += share * picture[row, column, c]
