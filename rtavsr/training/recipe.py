"""The settings of a training run."""

from dataclasses import dataclass, field

from rtavsr.model.model import AUDIO, VIDEO
from rtavsr.training.buried.design import Burial
from rtavsr.training.hmm.embedded import Components
from rtavsr.training.hmm.gaussians import Priors
from rtavsr.training.hmm.mmi import Mmi
from rtavsr.training.network.projections import Design

VOICE = Design(
    stream=AUDIO,
    offsets=(-16, -12, -9, -6, -4, -2, -1, 0, 1, 2, 4, 6, 9, 12),
    hidden=(320, 256, 256),
    size=40,
    steps=11_000,
    epochs=25,
    dropout=0.0,
    input_noise=0.05,
)
# Left as it is, the voice's network learns a few takes by heart, and fails on the next day's.
FEW_TAKES_DROPOUT, FEW_TAKES_INPUT_NOISE = 0.2, 0.5
LIPS = Design(
    stream=VIDEO,
    offsets=(-24, -18, -12, -8, -4, 0, 4, 8, 12),
    hidden=(384, 192),
    size=32,
    steps=6_000,
    epochs=20,
    dropout=0.25,
    input_noise=0.4,
    decay=0.25,
)


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    fusion: str = "chmm"
    asynchrony: int = 1
    learner: str = "vb"
    frame_step: int = 2  # the HMM takes a frame every so many 10 ms
    voice: Design = VOICE
    lips: Design = LIPS
    components: Components = field(default_factory=lambda: Components(word=8, silence=32))
    priors: Priors = field(default_factory=lambda: Priors(variances=20.0))
    em_passes: int = 2
    vb_passes: int = 3
    picture_variations: int = 4
    held_out: float = 0.07  # the share of takes kept for calibration
    # The next three bound the time and memory that a large corpus takes.
    copies: int = 13_000  # of all real takes together; at most `copies_a_take` of each
    mixture_copies: int = 4_000  # made afresh, as the networks fit their own copies too well
    trials: int = 1_100
    copies_a_take: int = 40
    streams: str = "av"  # or audio, or video: the voice then gives only the first alignment
    states: int | None = None  # of each word or phone; None suits them to its duration
    clean: bool = False  # train on the takes as they are, not on noisy copies
    deltas: bool = False  # Savitzky-Golay deltas and PCA, in place of `voice` and `lips`
    bmm: Burial | None = None
    mmi: Mmi | None = None


PRESETS = {
    "default": Recipe(),
    # Reikeras 4.2 and 5, with the priors of his fourth experiment.
    "reikeras": Recipe(
        frame_step=1,
        components=Components(word=8),
        priors=Priors(weights=1e-3, means=1.0, variances=20.0, moves=1e-3),
        picture_variations=1,
        states=8,
        clean=True,
        deltas=True,
    ),
}
