"""The settings of a buried Markov model."""

from dataclasses import dataclass

RULES = ("posterior", "utility", "likelihood")  # Bilmes's selection rules 4.5, 4.3 and 4.2
CONTROLS = ("autoregressive", "random")  # his table 6.14


@dataclass(frozen=True)
class Burial:
    rule: str = "posterior"
    links: int = 2  # at most, for each feature in each state
    # What a feature may depend on.
    past: int = 4  # its stream's last frames
    same_frame: bool = False  # the features before it: a sparse inverse covariance
    side: bool = False  # the other stream, and the noise level
    # Each state has a mixture for each value of a switch, which follows the noise level with
    # `side`, and otherwise the frame before.
    switches: int = 1
    passes: int = 2
    # The thresholds of figure 4.11. The percentiles are among a feature's candidates.
    min_utility: float = 60.0  # tau_u
    min_information: float = 80.0  # tau_q
    max_rival_information: float = 40.0  # tau_c
    max_redundancy: float = 0.75  # tau_g, a share
