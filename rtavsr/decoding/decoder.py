"""From frames to events: score, search, endpoint, and queue the results. It never goes back."""

import math
from collections.abc import Callable

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.grammar.passable import mean_the_same
from rtavsr.decoding.scoring.frame_scorer import FrameScorer
from rtavsr.decoding.scoring.fusion import FusedScores
from rtavsr.decoding.scoring.lip_reader import LipReader
from rtavsr.decoding.scoring.projector import BATCH
from rtavsr.decoding.search.graph import Phase
from rtavsr.decoding.streams.frames import Frames
from rtavsr.decoding.streams.lip_history import LipHistory
from rtavsr.decoding.utterance.agreement import Spoken
from rtavsr.decoding.utterance.camera_lag import CameraLag
from rtavsr.decoding.utterance.decoding_pass import MEMORY_SECONDS, Candidate, DecodingPass, Task
from rtavsr.decoding.utterance.endpoint import LONGEST_COMMAND_SECONDS
from rtavsr.decoding.utterance.hypothesis import Hypothesis
from rtavsr.decoding.utterance.lip_check import LipCheck
from rtavsr.decoding.utterance.queue import ResultQueue
from rtavsr.decoding.utterance.second_pass import are_commands, second_pass
from rtavsr.decoding.utterance.spotting import Spot
from rtavsr.decoding.utterance.utterance import Utterance
from rtavsr.decoding.utterance.wake import FADING_FRAMES, WakeSpotter
from rtavsr.effort import Effort
from rtavsr.events import Event, Wake
from rtavsr.model.model import VIDEO, Model
from rtavsr.model.topology import NO_MIXTURE

WAITING_SECONDS = 3.0  # room in the rings for frames that wait for their video
PARTIAL_SECONDS = 0.1  # between looks at the best path
BETWEEN_COMMANDS = 0.3  # seconds of silence, after which further speech may be another command
# Lips that are out of step can fill every pause, so that no utterance ends. Until the camera's lag
# is known, the voice alone is searched for commands after every so many seconds of one.
CHECK_SECONDS = 3.0
PLAUSIBLE = 0.05  # the least chance of a command that the lips can confirm
_WORD, _IDLE, _EXTENDABLE = int(Phase.WORD), int(Phase.IDLE), int(Phase.EXTENDABLE)


class Decoder:
    def __init__(
        self,
        model: Model,
        grammar: Grammar,
        threshold: float,
        pause: float,
        wake: WakeSpotter | None = None,
        reader: LipReader | None = None,
    ) -> None:
        """A model with visemes needs a `reader` for its lips."""
        self._model, self._threshold, self._pause = model, threshold, pause
        self.wake, self.reader, self.lag = wake, reader, CameraLag()
        self._longest, self._check_frames, self._partial_frames, self._between = (
            round(each / model.frame_seconds)
            for each in (LONGEST_COMMAND_SECONDS, CHECK_SECONDS, PARTIAL_SECONDS, BETWEEN_COMMANDS)
        )
        # It is shown the hypothesis of every utterance that ends. Calibration learns from them.
        self.on_hypothesis: Callable[[Hypothesis], None] | None = None
        self.compares = False  # whether finals get a `voice_confidence`, which costs a second pass
        self._adopt(grammar)
        self.reset()

    def set_grammar(self, grammar: Grammar) -> None:
        """Listen for other commands from the next frame on, and drop what is under way."""
        self._adopt(grammar)
        self.live = DecodingPass(self.task, self.scores)
        self._queue.clear()
        self._start_input()

    def reset(self, faces: list[LipHistory] | None = None) -> None:
        """Start on new, empty `frames`. Of the `faces` in view, whichever is first is read.

        That list may change at any time, and the face that spoke a command is moved to its front.
        """
        self._faces = faces or []
        model, wake = self._model, self.wake
        self.frames = Frames(model, round((MEMORY_SECONDS + WAITING_SECONDS) / model.frame_seconds))
        self.scorer = FrameScorer(model, self.frames, None, self.reader)
        self.scores = FusedScores(model, self.scorer.scores)
        self.live = DecodingPass(self.task, self.scores)
        self.lag.reset()
        self.lip_check = LipCheck(model, self.scorer.scores, self.lag, self.reader)
        self._queue = ResultQueue(
            self.lip_check, self._another_face_spoke, wake.admits if wake else None
        )
        if wake:
            wake.awake_until = -math.inf
        self._start_input()

    @property
    def busy(self) -> bool:
        """Whether an utterance may be under way, or its lips are still awaited."""
        return self._utterance is not None or bool(self._queue)

    @property
    def hears_speech(self) -> bool:
        """Whether an utterance is under way, and its last moments held speech."""
        return bool(self._utterance and self._utterance.speech(self.scores.count - self._between))

    @property
    def slack(self) -> int:
        """How many frames may wait to be taken together, which is cheaper, and delay no final."""
        ending = self.live.search.ending if self._utterance else -math.inf
        usual = self.wake.slack if self.wake else 2 * BATCH
        return 1 if ending > -self._model.calibration.margins.sentence else usual

    def decode(self, stop: int, effort: Effort, at: float, last: bool = False) -> list[Event]:
        """Decode the frames before `stop`. The events say that input up to `at` was consumed."""
        self.scorer.lips = self._faces[0] if self._faces else None
        self.scorer.score(stop, self.lag.seconds, self._uses_lips)
        events: list[Event] = []
        # The search waits at a possible wake phrase, as a command may follow.
        if wake := self.wake:
            for spot in wake.listen(last):
                events += self._search(spot.stop, effort, at) + self._wake_up(wake, spot, at)
            stop = wake.search.undecided
        return events + self._search(stop, effort, at)

    def _search(self, stop: int, effort: Effort, at: float) -> list[Event]:
        events: list[Event] = []
        frames, scores = self.frames, self.scores
        while scores.count < stop:
            time = frames.time.item(scores.count % frames.size)
            scores.advance(self._uses_lips)
            events += self._step(time, effort, at)
            if self._queue:
                events += self._queue.release(time, at)
        return events

    def finish(self, effort: Effort, at: float) -> list[Event]:
        """Give every result, as the input has ended. What comes later has no part in any of it."""
        events = self.decode(self.frames.count, effort, at, last=True)
        if self._utterance:
            self._conclude(self._utterance, effort, at, input_ended=True)
        events += self._queue.release(math.inf, at)
        self._start_input()
        return events

    def warm_up(self) -> None:
        """Run the kernels that only the end of an utterance needs."""
        search = self.live.search
        search.rivals(search.path(search.best))
        self.live.heard(0, None)
        nothing = np.zeros((2, 0), int)
        self.task.examiner.fits(self.scores, nothing[0], nothing, nothing)

    def _adopt(self, grammar: Grammar) -> None:
        self.task = Task(self._model, grammar, self._threshold, self._pause)
        graph, visemes = self.task.search.graph, self._model.topology.visemes
        own = (graph.mixture[VIDEO] != NO_MIXTURE) & (graph.phase == _WORD)
        if visemes:
            own &= graph.mixture[VIDEO] < visemes.first
        share = len(np.unique(graph.word[own])) / max(len(grammar.words), 1)
        # Without visemes, lips can choose only among the words that have states of their own.
        self._reads_grammar = bool(self.reader) or share >= 0.5
        if self.reader:
            self.reader.expect(share)

    @property
    def _uses_lips(self) -> bool:
        return self._reads_grammar and self.lag.in_step

    def _start_input(self) -> None:
        self._utterance: Utterance | None = None
        self._overrun = False  # whether the speech under way was cut off for its length
        self.live.input_start = self.scores.count
        self.live.search.restart()
        if self.wake:
            self.wake.restart(self.scorer.scores, self.scores.count)

    def _step(self, time: float, effort: Effort, at: float) -> list[Event]:
        """Search one frame. Results go into the queue, and only partials come back."""
        live, now = self.live, self.scores.count
        if self.wake and time > self.wake.awake_until and not self._utterance:
            if live.search.frames:
                live.search.restart()
            return []
        phase, quiet, age = live.advance(effort)
        if self._utterance is None:
            if phase == _IDLE:
                if self._overrun:
                    self._overrun = len(self.scores.speech(now - self.task.context, now)) > 0
                return []
            self._utterance = Utterance(live, self._queue, now - max(age, 1))
        utterance = self._utterance
        endless = not age and now - utterance.began >= self._longest  # other talk without a pause
        if age >= self._longest:
            if not self._overrun:
                utterance.reject(at, None, "too_long")
            # What follows, until a long pause, is the rest of it and no command either.
            self._utterance, self._overrun = None, True
            live.search.restart()
        elif endless or live.is_over(phase, quiet):
            # Unless a command was under way, the paths live on, as one may just be starting.
            if self._conclude(utterance, effort, at) or age:
                live.search.restart()
        elif self._overrun:
            pass
        elif phase >= _EXTENDABLE and quiet == self._between:
            if (candidate := live.candidate()) and candidate.accepted:
                utterance.hold(candidate, at)
        elif now - utterance.checked >= self._check_frames and not self.lag.is_known:
            self._recover(utterance, now - age, effort, at)
        elif age and now % self._partial_frames == 0 and not self._queue.holds_result:
            partial = utterance.partial(at, in_word=phase == _WORD)
            return [partial] if partial else []
        return []

    def _wake_up(self, wake: WakeSpotter, spot: Spot, at: float) -> list[Event]:
        live, words = self.live, spot.words
        event = Wake(at, words[0].start, words[-1].end, words[0].confidence)
        if self._utterance and self._utterance.is_owed_a_result:
            self._utterance.reject(at, None)
        events = self._queue.release(math.inf, at)  # so that none of them spends this wake phrase
        wake.wake_up(event.end)
        self._utterance, self._overrun = None, False
        live.command_end = self.scores.count + FADING_FRAMES
        live.search.restart()
        return [*events, event]

    def _conclude(
        self, utterance: Utterance, effort: Effort, at: float, input_ended: bool = False
    ) -> bool:
        """Queue the results of an `utterance` that has ended. Return whether it held a command."""
        self._utterance = None
        if self._overrun:
            return False
        candidate = self.live.candidate(input_ended)
        if candidate and self.on_hypothesis:
            self.on_hypothesis(candidate.hypothesis)
        found, by_ear = self._reconsidered(utterance, candidate, effort)
        if accepted := are_commands(found):
            utterance.accept(found, at)
            if self.compares and by_ear is not None:
                self._queue.compare(found, by_ear)
        else:
            utterance.reject(at, found[0] if found else None)
            if by_ear is not None:  # The lips were seen.
                self._queue.add_talk(range(utterance.began, self.scores.count), at)
        return accepted

    def _recover(self, utterance: Utterance, start: int, effort: Effort, at: float) -> None:
        """Queue the commands that the voice alone gives before the best path's `start`."""
        now = utterance.checked = self.scores.count
        first = self._first_frame(max(utterance.began, now - 2 * self._check_frames), start)
        if start - utterance.began > self._between and self._weighed_lips(first):
            for found in self._by_ear(first, effort):
                if found.accepted and found.hypothesis.spoken.stop + self._between <= start:
                    utterance.recover(found, at)

    def _first_frame(self, began: int, start: int) -> int:
        """Return where a second pass begins, for speech that `began` then and a path's `start`."""
        # Still lips hold back an utterance's start.
        earliest = max(began, self.scores.count - self._longest) - self.task.context
        return max(earliest, self.live.command_end_before(start), self.live.input_start)

    def _weighed_lips(self, first: int) -> bool:
        return self.scores.weights[self.frames.rows(first, self.scores.count)].all(axis=1).any()

    def _by_ear(self, first: int, effort: Effort) -> list[Candidate]:
        scores = self.scorer.scores
        if self._model.audio.projection.side:  # The voice's own scores saw the lips.
            frames = range(first - self.task.context, self.scores.count)
            scores = self.scorer.again(frames, self.lag.seconds, with_lips=False)
        return second_pass(self.live, scores, first, False, effort)

    def _another_face_spoke(self, spoken: Spoken) -> bool:
        """Whether any face in view goes with a command that the lips as they were read deny."""
        if len(self._faces) < 2:
            return False
        frames, support = range(spoken.candidate.hypothesis.first, self.scores.count), {}
        for face in self._faces:
            scores = self.scorer.again(frames, self.lag.seconds, with_lips=False, face=face)
            support[face] = LipCheck(self._model, scores, self.lag, None).support(spoken)
        if max(support.values()) <= 0:
            return False
        self._faces.sort(key=support.__getitem__, reverse=True)
        return True

    def _reconsidered(
        self, utterance: Utterance, candidate: Candidate | None, effort: Effort
    ) -> tuple[list[Candidate], list[Candidate] | None]:
        """Return the live `candidate`, or what a second pass finds where the lips are in doubt.

        Also return what the voice alone gave, if it had a pass.
        """
        live, now = self.live, self.scores.count
        found, by_ear = [candidate] if candidate else [], None
        start = now - len(live.search.path(live.search.best).states) + 1
        first = self._first_frame(utterance.began, start)
        if self._weighed_lips(first):
            # Lips that are out of step bend the path to themselves, and then confirm nonsense.
            likely = candidate and (candidate.accepted or candidate.confidence.chance > PLAUSIBLE)
            confirmed = bool(likely) and self.lip_check.confirms(candidate)
            doubted = not (confirmed and are_commands(found))
            if doubted or self.compares:
                by_ear = self._by_ear(first, effort)
                if doubted and confirmed and are_commands(by_ear):  # They may fit it at a lag.
                    confirmed = self.lip_check.fit(found[0]) > self.lip_check.fit(by_ear[-1])
                if confirmed:  # The voice may settle what the lips said, but not overrule them.
                    sentences = (each.hypothesis.sentence for each in (*found, *by_ear[-1:]))
                    wins = are_commands(by_ear) and mean_the_same(self.task.grammar, *sentences)
                else:
                    wins = are_commands(by_ear) or not are_commands(found)
                found = by_ear if doubted and wins else found
        if found and self.lip_check.realigns(found[0]):  # This happens once for each change of lag.
            frames = range(first - self.task.context, now)
            scores = self.scorer.again(frames, self.lag.seconds, self._uses_lips)
            again = second_pass(live, scores, first, self._uses_lips, effort)
            found = again if are_commands(again) or not are_commands(found) else found
        if found and not are_commands(found) and (later := found[0].later_start(self.task.grammar)):
            found = again if are_commands(again := self._by_ear(later, effort)) else found
        return found, by_ear
