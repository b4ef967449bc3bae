"""When an utterance is over."""

import math
from dataclasses import dataclass

from rtavsr.decoding.search.graph import Phase
from rtavsr.decoding.search.viterbi import Search

LONGEST_UTTERANCE_SECONDS = 15.0


@dataclass(frozen=True)
class Rule:
    """Met when the best path is in a silence of this phase, and all else holds too."""

    phase: Phase
    silence: float  # seconds of it
    length: float = 0.0  # seconds since the utterance began
    gain: float = -math.inf  # nats that the utterance has scored
    lead: float = 0.0  # nats ahead of every path that is still in mid-sentence


RULES = (
    # A long, well-matched sentence that can go no further is unmistakable. A short or doubtful
    # one may be the start of something else, and waits to see whether the speech goes on.
    Rule(Phase.COMPLETE, silence=0.04, length=0.8, gain=250.0, lead=3.0),
    Rule(Phase.COMPLETE, silence=0.22, gain=70.0, lead=3.0),
    Rule(Phase.COMPLETE, silence=0.5),
    Rule(Phase.EXTENDABLE, silence=0.7),
    Rule(Phase.INCOMPLETE, silence=1.0),
    Rule(Phase.IDLE, silence=0.4),
)


def is_endpoint(search: Search, phase: int, silence: float, length: float, gain: float) -> bool:
    return length >= LONGEST_UTTERANCE_SECONDS or any(
        phase == rule.phase
        and silence >= rule.silence - 1e-6
        and length >= rule.length
        and gain >= rule.gain
        and (not rule.lead or search.lead_over(Phase.WORD, Phase.INCOMPLETE) >= rule.lead)
        for rule in RULES
    )
