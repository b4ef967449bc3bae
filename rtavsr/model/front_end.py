"""The settings with which a model's audio features were learned, and must be computed."""

from dataclasses import dataclass, field

import numpy as np

ROW_SECONDS = 0.01  # between cepstra; offsets and frame steps count in these


@dataclass(frozen=True, eq=False)
class FrontEnd:
    bands: int = 32
    cepstra: int = 20
    low_hz: float = 60.0
    high_hz: float = 7600.0
    pre_emphasis: float = 0.97
    # A band counts as no weaker than this share of its frame's power. A floor in absolute terms
    # would make quiet recordings differ from loud ones.
    band_floor: float = 1e-8
    peak_decay_db: float = 10.0  # a second
    dynamic_range_db: float = 60.0  # below the peak; anything weaker counts as that weak
    # The share of the way that the noise estimate moves in a row: to a weaker row, to one just as
    # strong, less for each dB that a row is stronger, and the least.
    noise_rates: tuple[float, ...] = (0.15, 0.04, 0.006, 0.004)
    mean_seconds: float = 0.0  # the memory of a running mean of the cepstra; 0 for none
    # The mean of the low cepstra in clear speech, from c1. The input's mean is drawn to it.
    typical_voice: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    voice_rows: tuple[float, ...] = (300.0, 1500.0)  # of clear speech: that mean's prior and memory

    def spliced_size(self, offsets: np.ndarray) -> int:
        """The cepstra at each offset, the noise's, and the latest less their mean."""
        return (len(offsets) + 1 + (self.mean_seconds > 0)) * self.cepstra
