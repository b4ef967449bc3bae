"""One search forwards through stored scores, and the candidate command on its best path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.scoring.fusion import FusedScores
from rtavsr.decoding.search.building import search_for
from rtavsr.decoding.search.english import hear
from rtavsr.decoding.search.viterbi import Search
from rtavsr.decoding.streams.frames import LEVEL
from rtavsr.decoding.utterance.confidence import Confidence, confidence_in
from rtavsr.decoding.utterance.endpoint import LONGEST_COMMAND_SECONDS, Endpointer
from rtavsr.decoding.utterance.examiner import CONTEXT_SECONDS, Examiner, context_seconds
from rtavsr.decoding.utterance.hypothesis import Hypothesis
from rtavsr.effort import Effort
from rtavsr.events import Final, Word
from rtavsr.model.model import Model

MEMORY_SECONDS = LONGEST_COMMAND_SECONDS + CONTEXT_SECONDS
# A command follows talk if, of the seconds before it, so many held speech within so many dB of it.
TALK_SECONDS, LEAST_TALK_SECONDS, AS_LOUD_DB = 4.0, 0.48, 3.0

LEAD_IN_FRAMES = 10  # A path leaves silence a little after the speech begins.


@dataclass(frozen=True, eq=False)
class Candidate:
    hypothesis: Hypothesis
    confidence: Confidence
    accepted: bool  # whether it is a whole sentence, and its confidence reaches the threshold

    def later_start(self, grammar: Grammar) -> int | None:
        """Return the frame after an opening that may be the end of someone else's talk.

        It has a rival, it stays below the command's level, and the rest is a sentence too.
        """
        hypothesis = self.hypothesis
        for rival in hypothesis.rehearing.rivals if hypothesis.rehearing else ():
            if rival.replaced and rival.frames.start <= hypothesis.words[0].frames.start:
                end = rival.replaced[-1].frames.stop
                weak = hypothesis.cues[rival.frames.start : end, LEVEL].max() < hypothesis.level
                rest = [word for word, own in hypothesis.words if own.start >= end]
                if weak and grammar.accepts(rest):
                    return hypothesis.first + end
        return None

    def final(self, at: float) -> Final:
        hypothesis = self.hypothesis
        pairs = zip(hypothesis.words, self.confidence.words, strict=True)
        return Final(
            at,
            *hypothesis.interval(),
            hypothesis.text,
            self.confidence.command,
            hypothesis.audio_weight,
            tuple(Word(word, *hypothesis.interval(own), sure) for (word, own), sure in pairs),
            hypothesis.intent,
            hypothesis.slots,
        )


class Task:
    """What all the passes under one grammar share."""

    def __init__(self, model: Model, grammar: Grammar, threshold: float, pause: float) -> None:
        self.model, self.grammar, self.threshold = model, grammar, threshold
        self.context = round(context_seconds(grammar) / model.frame_seconds)  # frames
        self.search = search_for(model, grammar, MEMORY_SECONDS)  # the live pass's
        self.examiner, self.endpointer = Examiner(model), Endpointer(pause, model.frame_seconds)

    @cached_property
    def second_search(self) -> Search:
        """The second passes take turns with it, as its tables are slow to make anew."""
        return self.search.fresh()


class DecodingPass:
    """Its owner takes each frame from `scores`, and then calls `advance`."""

    def __init__(self, task: Task, scores: FusedScores, search: Search | None = None) -> None:
        """It starts the `search` afresh, which by default is the task's live one."""
        self.task, self.scores, self.search = task, scores, search or task.search
        self.search.restart()
        self._margins = task.model.calibration.margins
        self.input_start = 0  # the first frame since the input last ended
        # The speech of an earlier command is no evidence against the next. These are the frames in
        # which the last one ended, and one that may yet go on.
        self.command_end = self.provisional_end = 0
        self._candidate: tuple[int, Candidate | None] = -1, None  # and the frame that it is of

    def advance(self, effort: Effort) -> tuple[int, int, int]:
        """Search the frame. Return the best path's phase, its frames of silence, and its age."""
        return self.search.advance(self.scores, effort.beam * self._margins.beam, effort.max_active)

    def is_over(self, phase: int, quiet: int) -> bool:
        """Apply the endpoint rules to what `advance` returned."""
        return quiet > 0 and self.task.endpointer.is_over(phase, quiet, self)

    def command_end_before(self, frame: int) -> int:
        """Return where the command ended that came before a path which starts in this `frame`."""
        stands = self.command_end < self.provisional_end <= frame
        return self.provisional_end if stands else self.command_end

    def candidate(self, input_ended: bool = False) -> Candidate | None:
        """Return the best sentence, or else the start of one. None if the best path has no word."""
        if input_ended or self._candidate[0] != self.scores.count:
            self._candidate = self.scores.count, self._examine(input_ended)
        return self._candidate[1]

    def _examine(self, input_ended: bool) -> Candidate | None:
        task, search = self.task, self.search
        slot, deficit = search.best, None
        if (ending := search.best_sentence()) and ending[1] <= self._margins.sentence:
            slot, deficit = ending
        path = search.path(slot)
        if not path.words:
            return None
        excused = self.command_end_before(self.scores.count - len(path.states) + 1)
        last = self._candidate[1]
        context = self.input_start, excused, input_ended, last.hypothesis if last else None
        hypothesis = task.examiner.examine(
            self.scores, search, path, task.grammar, deficit, *context
        )
        if hypothesis is None:
            return None
        if (spoken := hypothesis.spoken)[len(spoken) // 2] < self.command_end:
            return None  # Another pass has given this command already.
        confidence = confidence_in(hypothesis, task.model.calibration)
        accepted = hypothesis.whole and confidence.command >= task.threshold
        return Candidate(hypothesis, confidence, accepted)

    def heard(self, first: int, candidate: Candidate | None) -> str:
        """Return the best guess in free words at the frames from `first` on. It needs phones."""
        scores, topology = self.scores, self.task.model.topology
        rows = scores.frames.rows(
            max(first - LEAD_IN_FRAMES, self.command_end, self.input_start), scores.count
        )
        if candidate and candidate.hypothesis.rehearing and candidate.hypothesis.first <= first:
            words = candidate.hypothesis.rehearing.words
        elif topology.phones and len(rows) and scores.frames.heard[rows].all():
            words = hear(topology, scores.table(rows)).words
        else:
            return ""
        return " ".join(each.word for each in words)

    def is_hushed(self) -> bool:
        """Whether silence beats speech in the last two frames."""
        return not len(self.scores.speech(self.scores.count - 2, self.scores.count, nats=0.0))

    def length(self) -> float:
        """Return the seconds that the candidate's words take."""
        candidate = self.candidate()
        return candidate.hypothesis.in_word.sum() * self.scores.frames.seconds if candidate else 0.0

    def confidence(self) -> float:
        candidate = self.candidate()
        return candidate.confidence.chance if candidate else 0.0

    def follows_talk(self) -> bool:
        """Whether speech as loud as the candidate came shortly before it, and was no command."""
        candidate, frames = self.candidate(), self.scores.frames
        assert candidate
        hypothesis, start = candidate.hypothesis, candidate.hypothesis.spoken.start
        first = max(start - round(TALK_SECONDS / frames.seconds), self.command_end_before(start))
        rows = self.scores.speech(max(first, self.input_start), start)
        loud = frames.cues[rows, LEVEL] > hypothesis.level - AS_LOUD_DB
        recent = frames.time[rows] > hypothesis.interval()[0] - TALK_SECONDS
        return int(np.count_nonzero(loud & recent)) * frames.seconds > LEAST_TALK_SECONDS
