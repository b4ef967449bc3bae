"""That a model's parts fit each other: compiled loops do not check their indices."""

import numpy as np

from rtavsr.audio.front_end import VOICE_CEPSTRA, spliced_size
from rtavsr.decoding.judging.confidence import MEASURES, WORD_MEASURES
from rtavsr.decoding.scoring.weights import REGRESSORS
from rtavsr.model.buried import MAX_LAG, Buried
from rtavsr.model.mixtures import NO_PARENT, Mixtures
from rtavsr.model.model import Model, Stream
from rtavsr.model.topology import FILLER_UNITS

MAX_OFFSET = 50  # steps of 10 ms


def check_model(model: Model) -> None:
    """Raise ValueError with the name of the first part that does not fit."""
    topology = model.topology
    units = range(len(topology.units))
    _require(1 <= model.frame_step <= 4, "frame_step")
    _require(len(model.typical_voice) <= VOICE_CEPSTRA, "typical_voice")
    _require(topology.units[:2] == FILLER_UNITS, "topology.units")
    _require(len(topology.lengths) == len(units) and topology.lengths.min() > 0, "topology.lengths")
    _require(topology.log_moves.shape == (topology.first_joint_state[-1], 4), "topology.log_moves")
    spellings = topology.lexicon.values()
    _require(all(word and all(u in units for u in word) for word in spellings), "topology.lexicon")
    shapes = [array.shape for array in vars(model.calibration).values()]
    _require(shapes == [(2, REGRESSORS), (2, 2 * MEASURES), (WORD_MEASURES,)], "calibration")
    _check_stream(model, model.audio, spliced_size(model.audio.projection.offsets), "audio")
    if model.video is not None:
        inputs = model.face.feature_size * len(model.video.projection.offsets) if model.face else 0
        _check_stream(model, model.video, inputs, "video")
        tied = np.array_equal(model.audio.mixtures.first, model.video.mixtures.first)
        _require(topology.fusion != "hmm" or (tied and not topology.asynchrony), "topology.fusion")


def _check_stream(model: Model, stream: Stream, inputs: int, name: str) -> None:
    projection, mixtures = stream.projection, stream.mixtures
    offsets = projection.offsets
    in_order = bool(np.all(np.diff(offsets) > 0)) and np.abs(offsets).max() <= MAX_OFFSET
    _require(in_order, f"{name}.projection.offsets")
    for weights, bias in zip(projection.weights, projection.biases, strict=True):
        _require(weights.shape == (inputs, len(bias)), f"{name}.projection")
        inputs = len(bias)
    _require(mixtures.links is None, f"{name}.mixtures.links")
    _check_mixtures(model, mixtures, projection.size, name)
    if stream.buried:
        side = sum(other.projection.size for other in model.streams if other is not stream)
        _check_mixtures(model, stream.buried.mixtures, projection.size, f"{name}.buried")
        _check_buried(stream.buried, projection.size, side, f"{name}.buried")


def _check_buried(buried: Buried, size: int, side_size: int, name: str) -> None:
    context, mixtures, links = buried.context, buried.mixtures, buried.mixtures.links
    lags = np.concatenate([context.lags, context.side_lags])
    columns = (1 + len(context.lags)) * size + len(context.side_lags) * side_size + 1
    _require(
        np.all((lags >= 0) & (lags <= MAX_LAG))
        and (side_size or not len(context.side_lags))
        and context.switch_weights.shape == (len(context.switch_bias), columns),
        f"{name}.context",
    )
    _require(
        links
        and links.parents.shape == (mixtures.state_count, links.slopes.shape[1], size)
        and links.slopes.shape == (len(mixtures.means), *links.parents.shape[1:])
        and links.gates.shape == mixtures.counts.shape
        and np.all((links.parents >= NO_PARENT) & (links.parents < columns))
        and np.all((links.gates >= columns) & (links.gates < context.width)),
        f"{name}.mixtures.links",
    )


def _check_mixtures(model: Model, mixtures: Mixtures, size: int, name: str) -> None:
    first, count = mixtures.first, len(mixtures.means)
    _require(
        mixtures.state_count == model.topology.state_count
        and (first[0], first[-1]) == (0, count)
        and np.diff(first).min() > 0
        and mixtures.log_weights.shape == mixtures.counts.shape == (count,)
        and mixtures.means.shape == mixtures.log_deviations.shape == (count, size),
        f"{name}.mixtures",
    )


def _require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(part)
