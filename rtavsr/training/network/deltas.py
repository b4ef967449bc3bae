"""The theses' features: Savitzky-Golay deltas, then PCA, as a projection of one layer."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.polynomial import polyvander

from rtavsr.audio.front_end import clip_rows
from rtavsr.model.front_end import FrontEnd
from rtavsr.model.model import AUDIO
from rtavsr.model.projection import Projection
from rtavsr.training.augment.copies import Copy
from rtavsr.training.corpus.takes import Take

THESIS_CEPSTRA = 13
VOICE_OFFSETS, VOICE_SIZE = np.arange(-4, 5), 12
LIP_OFFSETS, LIP_SIZE = np.arange(-8, 9, 4), 26  # five pictures at 25 a second
PCA_COPIES = 1_000


def plain_copy(take: Take, frame_step: int, front_end: FrontEnd) -> Copy:
    """The take as it was recorded."""
    assert take.alignment
    rows, lips = clip_rows(take.samples, front_end), take.lips[0] if take.lips else None
    return Copy(take, take.clip.words, rows, take.alignment.states, frame_step, lips, front_end)


def savitzky_golay(offsets: np.ndarray, features: int, kept: int, orders: int) -> np.ndarray:
    """[len(offsets) * features, orders * kept]: the first `kept` features, then their derivatives.

    Those are a fitted parabola's, with half the window as the unit of time.
    """
    filters = np.linalg.pinv(polyvander(offsets / offsets.max(), 2)) * np.array([[1], [1], [2]])
    filters[0] = offsets == 0
    return np.kron(filters[:orders].T, np.eye(features, kept))


def cepstral_deltas(orders: int) -> np.ndarray:
    """Weights on the spliced audio, which ends with the noise's cepstra."""
    weights = savitzky_golay(VOICE_OFFSETS, FrontEnd.cepstra, THESIS_CEPSTRA, orders)
    return np.pad(weights, ((0, FrontEnd().spliced_size(VOICE_OFFSETS) - len(weights)), (0, 0)))


def delta_projection(copies: Sequence[Copy], stream: int) -> Projection:
    """Reikeras 4.2: the leading principal components, here scaled to unit variance."""
    copies = [copy for copy in copies if stream == AUDIO or copy.lips]
    copies = copies[:: len(copies) // PCA_COPIES + 1]
    if stream == AUDIO:
        offsets, size, deltas = VOICE_OFFSETS, VOICE_SIZE, cepstral_deltas(3)
        spliced = (c.spliced_audio(offsets, np.arange(len(c.labels))) for c in copies)
    else:
        assert copies[0].lips
        features = copies[0].lips.features.shape[1]
        offsets, size = LIP_OFFSETS, LIP_SIZE
        deltas = savitzky_golay(offsets, features, features, 3)
        spliced = (c.spliced_lips(offsets, np.flatnonzero(c.seen)) for c in copies)
    values = np.concatenate([frames @ deltas.astype(np.float32) for frames in spliced])
    variances, axes = np.linalg.eigh(np.cov(values.T))
    axes = (axes / np.sqrt(np.maximum(variances, 1e-9)))[:, ::-1][:, :size]
    weights, bias = deltas @ axes, -values.mean(axis=0) @ axes
    return Projection(offsets, (weights.astype(np.float32),), (bias.astype(np.float32),))
