"""Decoding an utterance again, as its lips may be late or another person's."""

from rtavsr.decoding.scoring.fusion import FusedScores
from rtavsr.decoding.scoring.scores import Scores
from rtavsr.decoding.search.graph import Phase
from rtavsr.decoding.utterance.decoding_pass import Candidate, DecodingPass
from rtavsr.effort import Effort


def second_pass(
    live: DecodingPass, scores: Scores, first: int, with_lips: bool, effort: Effort
) -> list[Candidate]:
    """Return the commands in `scores` from frame `first` on, or else the candidate at their end.

    It has a search of its own, and changes nothing. The `live` pass gives the task, the context
    and the last frame.
    """
    fused = FusedScores(live.task.model, scores, max(first - live.task.context, scores.first))
    while fused.count < first:  # Confidence also weighs what came before.
        fused.advance(with_lips)
    own, commands = DecodingPass(live.task, fused, live.task.second_search), []
    own.input_start, own.command_end = live.input_start, min(live.command_end_before(first), first)
    stop, frames = live.scores.count, scores.frames
    while not with_lips and stop > first and not frames.heard.item((stop - 1) % frames.size):
        stop -= 1  # The pictures have outlasted the sound.
    while fused.count < stop:
        fused.advance(with_lips)
        phase, quiet, _ = own.advance(effort)
        ended = phase >= Phase.EXTENDABLE and own.is_over(phase, quiet)
        if ended and (candidate := own.candidate()) and candidate.accepted:
            commands.append(candidate)
            own.command_end = fused.count
            own.search.restart()
    last = own.candidate(stop < live.scores.count) if own.search.frames else None
    return [*commands, last] if last and (last.accepted or not commands) else commands


def are_commands(candidates: list[Candidate]) -> bool:
    """A pass gives accepted commands alone, or else at most one candidate that is not accepted."""
    return bool(candidates) and candidates[0].accepted
