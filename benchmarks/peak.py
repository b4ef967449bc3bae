"""How near each hot kernel comes to this core's limits, within a run on real clips. Linux only.

python -m benchmarks.peak ../shared/corpus/grid/dev.tsv
"""

import contextlib
import math
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np
import onnx

from benchmarks import measuring
from rtavsr.cli.options import model_option
from rtavsr.decoding.scoring import likelihoods, projector
from rtavsr.decoding.scoring.projector import BATCH
from rtavsr.model.file import load_model
from rtavsr.model.projection import Blocks, Projection
from rtavsr.model.quantising import quantised
from rtavsr.recognizer import Recognizer, warm_up
from rtavsr.vision import kernels, patch
from rtavsr.vision.face_networks import load_onnxruntime

CLIPS = 20
INTEGER_STAGE = "voice and lip networks"
Work = tuple[float, float]  # multiply-adds, and bytes of weights or pixels read


def best_time(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, timer=time.process_time, number=20, repeat=25)) / 20


def peaks() -> tuple[float, float, float]:
    """A second: multiply-adds in integers and in float32, and bytes from the last cache."""
    inputs, outputs = 640, 384  # they fit in the second cache
    x, y = np.ones((BATCH, inputs), np.int16), np.ones((BATCH, outputs), np.float32)
    codes, square = np.ones(inputs * outputs, np.int8), np.ones((256, 256), np.float32)
    stream = np.ones(1_000_000, np.float32)
    return (
        BATCH * codes.size / best_time(lambda: projector._products(x, codes, inputs, outputs, y)),
        len(square) ** 3 / best_time(lambda: square @ square),
        stream.nbytes / best_time(lambda: stream @ stream),
    )


def of_network(spliced: np.ndarray, *arguments: Any) -> Work:
    layers, _, floats, codes = arguments[5:9]
    weights = layers[:, projector.INPUTS] @ layers[:, projector.OUTPUTS]
    return len(spliced) * weights, math.ceil(len(spliced) / BATCH) * (codes.nbytes + floats.nbytes)


def of_mixtures(x: np.ndarray, _states: Any, _peaks: Any, terms: np.ndarray, *_: Any) -> Work:
    return len(x) * terms.size, math.ceil(len(x) / BATCH) * terms.nbytes


def of_aam(*arguments: Any) -> Work:
    """Counted as one iteration."""
    coupling, solver, _, appearance = arguments[9:13]
    size = coupling.size + solver.size + appearance.size
    return size, 4 * size


def of_patch(colour: np.ndarray, *_: Any) -> Work:
    return colour.size * 5, colour.size  # three to mix a pixel, and three in each of four passes


STAGES = {
    INTEGER_STAGE: (projector, "_project", of_network),
    "mixtures": (likelihoods, "_score_all", of_mixtures),
    "AAM fit": (kernels, "align", of_aam),
    "face patch": (patch, "_planes", of_patch),
}


def noting(function: Callable[..., Any], calls: list[tuple[float, tuple]]) -> Callable[..., Any]:
    def noted(*arguments: Any) -> Any:
        began = time.thread_time()
        result = function(*arguments)
        calls.append((time.thread_time() - began, arguments))
        return result

    return noted


def block_products(blocks: Blocks) -> bytes:
    """As an ONNX model, with 8-bit inputs too."""
    matrices = [quantised(matrix)[0] for _, *pair, _ in blocks.each() for matrix in pair]
    steps = "".join(
        f"q{n} = QuantizeLinear(x{n}, step, zero) s{n} = MatMulInteger(q{n}, w{n}, zero) "
        f"f{n} = Cast<to=1>(s{n}) x{n + 1} = Concat<axis=1>(f{n}, f{n}) "
        for n in range(len(matrices))
    )
    rows = f"float[{BATCH}, {len(matrices[0])}]"
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 16]> blocks ({rows} x0) => ({rows} x{len(matrices)})'
        f"<float step = {{0.1}}, uint8 zero = {{128}}> {{ {steps} }}"
    )
    for n, matrix in enumerate(matrices):
        model.graph.initializer.append(onnx.numpy_helper.from_array(matrix, f"w{n}"))
    return model.SerializeToString()


def beside_onnxruntime(projection: Projection) -> None:
    """onnxruntime is given only the blocks' products."""
    assert projection.blocks
    onnxruntime = load_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(block_products(projection.blocks), options)
    feed = {"x0": np.ones(session.get_inputs()[0].shape, np.float32)}
    ours = projector.Projector(projection)
    x = np.ones((BATCH, len(projection.weights[0])), np.float32)
    y = np.ones((BATCH, projection.size), np.float32)
    measuring.print_heading(
        f"the voice's network, {BATCH} frames at a time", "microseconds a frame"
    )
    for name, job in (
        ("numba", lambda: ours.apply(x, y)),
        ("onnxruntime", lambda: session.run(None, feed)),
    ):
        measuring.print_row([name, f"{1e6 * best_time(job) / BATCH:.0f}"])


@click.command(help=__doc__)
@measuring.manifest_argument
@model_option
def main(manifest: Path, model: Path | None) -> None:
    measuring.use_one_core()
    recognizer = Recognizer(load_model(model), "grid")
    warm_up(recognizer.model)
    totals, seconds, whole = defaultdict(lambda: np.zeros(3)), 0.0, 0.0
    for row in measuring.read_rows(manifest, CLIPS):
        clip, calls = measuring.decode_clip(row), defaultdict(list)
        signals = measuring.as_delivered(clip.samples, clip.frames)
        with contextlib.ExitStack() as stack:
            for stage, (owner, name, _) in STAGES.items():
                noted = noting(getattr(owner, name), calls[stage])
                stack.enter_context(mock.patch.object(owner, name, noted))
            whole += measuring.timed(measuring.recognise, recognizer, signals)[0]
        seconds += clip.seconds
        for stage, own in calls.items():
            totals[stage] += np.sum([(t, *STAGES[stage][2](*given)) for t, given in own], axis=0)

    integers, floats, bandwidth = peaks()
    print(f"Peaks: {integers / 1e9:.0f} G integer and {floats / 1e9:.0f} G float32 multiply-adds,")
    print(f"and {bandwidth / 1e9:.0f} GB, a second")
    measuring.print_heading(
        "a second of input", "M multiply-adds", "MB", "limit, ms", "ms", "of the limit"
    )
    for stage, total in totals.items():
        spent, products, size = total / seconds
        limit = max(products / (integers if stage == INTEGER_STAGE else floats), size / bandwidth)
        cells = (
            f"{products / 1e6:.0f}",
            f"{size / 1e6:.0f}",
            f"{1e3 * limit:.2f}",
            f"{1e3 * spent:.2f}",
        )
        measuring.print_row([stage, *cells, f"{limit / spent:.0%}"])
    rest = (whole - sum(total[0] for total in totals.values())) / seconds
    measuring.print_row(["all else", "", "", "", f"{1e3 * rest:.2f}", ""])
    if recognizer.model.audio.projection.blocks:
        beside_onnxruntime(recognizer.model.audio.projection)


if __name__ == "__main__":
    main()
