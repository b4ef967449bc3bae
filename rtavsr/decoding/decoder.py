"""From aligned frames to events: score, search, endpoint and judge."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.grammar.words import GARBAGE
from rtavsr.decoding.judging.endpoint import (
    BETWEEN_COMMANDS,
    LONGEST_COMMAND_SECONDS,
    SHORT_COMMAND,
    Endpointer,
)
from rtavsr.decoding.judging.hypothesis import CONTEXT_SECONDS, Examiner, Hypothesis
from rtavsr.decoding.judging.lip_review import LipReview
from rtavsr.decoding.judging.outcomes import final_event, speech_interval
from rtavsr.decoding.judging.presence import face_was_still, follows_talk, speech_frames
from rtavsr.decoding.judging.verdict import DEFAULT_THRESHOLD, Verdict, is_accepted, verdict_on
from rtavsr.decoding.scoring.frame_scorer import FrameScorer
from rtavsr.decoding.scoring.frames import Frames
from rtavsr.decoding.scoring.projector import BATCH
from rtavsr.decoding.search.building import search_for
from rtavsr.decoding.search.graph import Phase
from rtavsr.decoding.search.viterbi import Path
from rtavsr.decoding.wake import WakeWatch
from rtavsr.effort import Effort
from rtavsr.events import Event, Final, Partial, Rejected
from rtavsr.model.model import VIDEO, Model
from rtavsr.model.topology import NO_MIXTURE

MEMORY_SECONDS = LONGEST_COMMAND_SECONDS + CONTEXT_SECONDS
WAITING_SECONDS = 3.0  # room in the rings for frames that wait for their video
PARTIAL_SECONDS = 0.1  # between looks at the best path
FADING_FRAMES = 4
_WORD, _IDLE, _EXTENDABLE = int(Phase.WORD), int(Phase.IDLE), int(Phase.EXTENDABLE)


@dataclass
class _Utterance:
    began: int  # the frame at which the best path left silence
    score_before: float  # the best path's, in that frame
    shown: str = ""  # the last partial
    # A command that was waited on, and the frame in which it ended. If what follows turns out
    # to be a command of its own, this one stands too.
    earlier: tuple[Final, int] | None = None


class Decoder:
    def __init__(
        self,
        model: Model,
        grammar: Grammar,
        threshold: float | None,
        pause: float,
        wake: str | None,
    ) -> None:
        self._model, self.threshold, self._margins = model, threshold, model.calibration.margins
        step = model.frame_seconds
        self._memory, self._longest = round(MEMORY_SECONDS / step), LONGEST_COMMAND_SECONDS / step
        self._partial_frames = round(PARTIAL_SECONDS / step)
        self._between_commands = round(BETWEEN_COMMANDS / step)
        self.frames = Frames(model, round((MEMORY_SECONDS + WAITING_SECONDS) / step))
        self.scorer = FrameScorer(model, self.frames)
        self._endpointer, self._examiner = Endpointer(pause, step), Examiner(model, self.frames)
        self.wake = None if wake is None else WakeWatch(model, wake, self.frames, self._examiner)
        # Sees the hypothesis of every utterance that ends; calibration learns from them.
        self.on_hypothesis: Callable[[Hypothesis], None] | None = None
        self._utterance: _Utterance | None = None
        self.set_grammar(grammar)
        self.reset()

    def set_grammar(self, grammar: Grammar) -> None:
        self.search = search_for(self._model, grammar, MEMORY_SECONDS)
        # Lips can choose only among words that have a model of them.
        graph = self.search.graph
        seen = np.unique(graph.word[(graph.mixture[VIDEO] != NO_MIXTURE) & (graph.phase == _WORD)])
        self._lips_known = min(2 * len(seen) / len(grammar.words), 1.0)
        self.grammar, self._utterance = grammar, None

    def reset(self) -> None:
        self.frames.written = self.frames.decoded = 0
        self.frames.weights[:] = self.frames.cues[:] = 0
        self.lip_review = LipReview(self._model)
        if self.wake:
            self.wake.reset()
        self.search.restart()
        self._utterance = None
        self._told = 0  # the frame in which the last command ended
        self._overrun = False  # whether the speech under way was cut off for its length
        self._judged: tuple[int, tuple[Hypothesis, Verdict] | None] = -1, None  # and in which frame

    @property
    def busy(self) -> bool:
        """Whether an utterance may be under way."""
        return self._utterance is not None

    @property
    def slack(self) -> int:
        """Frames that may wait to be taken together, which is cheaper, and not delay a final."""
        ending = max(self.search.ending, self.wake.ending if self.wake else -np.inf)
        return 1 if ending > -self._margins.sentence and (self.busy or self.wake) else 2 * BATCH

    @property
    def hears_speech(self) -> bool:
        """In the last moments."""
        count = min(self.frames.decoded, self._between_commands)
        return bool(
            speech_interval(self.frames, count, self._model.calibration.scoring.clear_speech)
        )

    def step(self, effort: Effort, at: float) -> list[Event]:
        """Decode the oldest frame that has not been."""
        frames, row = self.frames, self.frames.decoded % self.frames.size
        self.scorer.prepare(row, self._lip_trust)
        frames.decoded += 1
        if self.wake:
            if event := self.wake.step(
                self.scorer, *self._limits(effort), self.threshold, self._told, at
            ):
                return [*self._start_afresh(at), event]
            if frames.time.item(row) > self.wake.awake_until and not self.busy:
                if self.search.frames:
                    self.search.restart()
                return []
        phase, quiet, age = self.search.advance(self.scorer, *self._limits(effort))
        if self._utterance is None:
            if phase == _IDLE:
                self._overrun &= quiet * frames.seconds < CONTEXT_SECONDS
                return []
            self._utterance = _Utterance(frames.decoded - max(age, 1), self.search.total)
        utterance = self._utterance
        if age >= self._longest:
            return self._cut_off(at)
        if quiet and self._endpointer.is_over(phase, quiet, age, self._confidence):
            return self._conclude(at, effort, restart=bool(age))
        if not age and frames.decoded - utterance.began >= self._longest:  # talk without a pause
            return self._conclude(at, effort, restart=False)
        if phase >= _EXTENDABLE and quiet == self._between_commands:
            self._keep_for_later(utterance, at)
        if age and frames.decoded % self._partial_frames == 0:
            return self._partial(utterance, at, in_word=phase == _WORD)
        return []

    def finish(self, effort: Effort, at: float) -> list[Event]:
        """End the utterance here, as the input has ended."""
        self._examiner.input_ended, self._judged = True, (-1, None)
        events = self._conclude(at, effort, restart=True) if self.busy else []
        self._examiner.input_ended = False
        self.search.restart()
        self._overrun = False
        return events

    def warm_up(self) -> None:
        """Run the kernels that only the end of an utterance needs."""
        self.search.rivals(self.search.path(self.search.best))

    @property
    def _lip_trust(self) -> float:
        return self.lip_review.trust * self._lips_known

    def _limits(self, effort: Effort) -> tuple[float, int]:
        return effort.beam * self._margins.beam, effort.max_active

    def _partial(self, utterance: _Utterance, at: float, in_word: bool) -> list[Event]:
        search = self.search
        gain = search.total - utterance.score_before
        if not utterance.shown and not (gain > self._margins.first_partial and self._speech()):
            return []
        words = search.path(search.best).words
        text = " ".join(word for word, _ in words[: len(words) - in_word] if word != GARBAGE)
        if not text or text == utterance.shown or self._overrun:
            return []
        utterance.shown = text
        return [Partial(at, text)]

    def _judge(self) -> tuple[Hypothesis, Verdict] | None:
        """The best sentence, or else the start of one. None if the best path holds no word."""
        if self._judged[0] != self.frames.decoded:
            search, judged = self.search, None
            ending = search.best_sentence()
            slot, deficit = search.best, None
            if ending and ending[1] <= self._margins.sentence:
                slot, deficit = ending
            path = search.path(slot)
            if any(word != GARBAGE for word, _ in path.words):
                earlier = self._utterance and self._utterance.earlier
                told = (
                    earlier[1] if earlier and self._starts_after(earlier[1], path) else self._told
                )
                hypothesis = self._examiner.examine(search, path, self.grammar, deficit, told)
                judged = hypothesis, verdict_on(hypothesis, self._model.calibration.judge)
            self._judged = self.frames.decoded, judged
        return self._judged[1]

    def _starts_after(self, frame: int, path: Path) -> bool:
        return self.frames.decoded - len(path.states) >= frame

    def _confidence(self) -> float:
        """In the command so far; none while only waiting can show that it stands by itself."""
        judged = self._judge()
        if (
            not judged
            or self.search.lead_over(Phase.WORD, Phase.INCOMPLETE) < self._margins.endpoint
        ):
            return 0.0
        hypothesis, verdict = judged
        short = hypothesis.in_word.sum() * self.frames.seconds < SHORT_COMMAND
        clear = self._model.calibration.scoring.clear_speech
        if short and follows_talk(self.frames, hypothesis, self._told, clear):
            return 0.0
        # A path takes some frames to leave its pause, when in truth the speech has gone on.
        goes_on = len(speech_frames(self.frames, hypothesis.rows[-2:], 0.0))
        return min(verdict.confidence, DEFAULT_THRESHOLD) if goes_on else verdict.confidence

    def _keep_for_later(self, utterance: _Utterance, at: float) -> None:
        judged = self._judge()
        if judged and isinstance(event := self._outcome(at, *judged), Final):
            utterance.earlier = event, self.frames.decoded - self._between_commands

    def _conclude(self, at: float, effort: Effort, restart: bool) -> list[Event]:
        """Without a `restart`, the paths live on: a command may just be starting."""
        assert self._utterance
        judged, earlier = self._judge(), self._utterance.earlier
        if self.wake and judged and self._began_asleep(judged[0]):
            judged = None
        if judged and judged[0].whole and self._learn_lag(*judged, effort):
            judged = self._judge()
        if judged and self.on_hypothesis:
            self.on_hypothesis(judged[0])
        if self._overrun:
            event = None
        else:
            event = self._outcome(at, *judged) if judged else self._rejection(at, "out_of_grammar")
        events: list[Event] = [event] if event else []
        if isinstance(event, Final):
            self._told, restart = self.frames.decoded, True
            if earlier and earlier[0].end <= event.start:
                events.insert(0, replace(earlier[0], at=at))
        if restart:
            self.search.restart()
        self._utterance = None
        return events

    def _began_asleep(self, hypothesis: Hypothesis) -> bool:
        """Talk that goes on past the wake phrase's time may end in a command."""
        first = hypothesis.rows[hypothesis.words[0].frames.start]
        return self.wake is not None and self.frames.time.item(first) > self.wake.awake_until

    def _start_afresh(self, at: float) -> list[Event]:
        """After the wake phrase, whose last sound may still be fading."""
        shown = self._utterance and self._utterance.shown
        event = self._rejection(at, "out_of_grammar") if shown else None
        self._utterance, self._overrun, self._told = (
            None,
            False,
            self.frames.decoded + FADING_FRAMES,
        )
        self.search.restart()
        return [event] if event else []

    def _cut_off(self, at: float) -> list[Event]:
        """What follows, until a long pause, is the rest of it and no command either."""
        event = None if self._overrun else self._rejection(at, "too_long")
        self._overrun, self._utterance = True, None
        self.search.restart()
        return [event] if event else []

    def _learn_lag(self, hypothesis: Hypothesis, verdict: Verdict, effort: Effort) -> bool:
        """Whether the camera was found to be late or early, and the utterance decoded again."""
        frames, review, before = self.frames, self.lip_review, self.lip_review.lag
        if hypothesis.weights.all(axis=0).any() and not face_was_still(frames, hypothesis):
            review.learn(hypothesis, frames, is_accepted(hypothesis, verdict, self.threshold))
        if not (shift := round((review.lag - before) / frames.seconds)):
            return False
        length = len(hypothesis.rows) - hypothesis.words[0].frames.start + 2 * abs(shift)
        rows = frames.last_decoded(min(length, frames.decoded, self._memory))
        frames.advance_lips(rows, shift)
        self.search.restart()
        for row in rows.tolist():
            self.scorer.prepare(row, self._lip_trust)
            self.search.advance(self.scorer, *self._limits(effort))
        self._judged = -1, None
        return True

    def _outcome(self, at: float, hypothesis: Hypothesis, verdict: Verdict) -> Event | None:
        if hypothesis.whole and face_was_still(self.frames, hypothesis):
            # Still lips fit no words, so it takes the voice alone to tell whether these were any.
            by_ear = hypothesis.by_ear()
            verdict = verdict_on(by_ear, self._model.calibration.judge)
            if is_accepted(by_ear, verdict, self.threshold):
                return self._rejection(at, "still_face", hypothesis.text)
            return self._rejection(at, verdict.reason, hypothesis.text, verdict.confidence)
        if not is_accepted(hypothesis, verdict, self.threshold):
            return self._rejection(at, verdict.reason, hypothesis.text, verdict.confidence)
        return final_event(at, hypothesis, verdict, self.frames)

    def _rejection(
        self, at: float, reason: str, guess: str = "", confidence: float = 0.0
    ) -> Rejected | None:
        """Only speech is rejected; noise gives nothing, unless a partial has to be taken back."""
        assert self._utterance
        interval = self._speech()
        if interval is None and not self._utterance.shown:
            return None
        return Rejected(at, *(interval or (at, at)), reason, guess, confidence)

    def _speech(self) -> tuple[float, float] | None:
        assert self._utterance
        count = min(self.frames.decoded - self._utterance.began, self._memory)
        return speech_interval(self.frames, count, self._model.calibration.scoring.clear_speech)
