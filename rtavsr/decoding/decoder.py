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
from rtavsr.decoding.judging.hindsight import Hindsight
from rtavsr.decoding.judging.hypothesis import CONTEXT_SECONDS, Examiner, Hypothesis
from rtavsr.decoding.judging.lip_review import (
    LONGEST_WAIT,
    Agreement,
    LipReview,
    Spoken,
)
from rtavsr.decoding.judging.outcomes import final_event, speech_interval
from rtavsr.decoding.judging.presence import follows_talk, speech_frames
from rtavsr.decoding.judging.verdict import DEFAULT_THRESHOLD, Verdict, is_accepted, verdict_on
from rtavsr.decoding.scoring.frame_scorer import FrameScorer
from rtavsr.decoding.scoring.frames import Frames
from rtavsr.decoding.scoring.lip_memory import LipMemory
from rtavsr.decoding.scoring.lip_reader import LipReader, share_learnt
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


Judged = tuple[Hypothesis, Verdict]
Compared = tuple[Spoken, Agreement]


class Decoder:
    def __init__(
        self,
        model: Model,
        grammar: Grammar,
        threshold: float | None,
        pause: float,
        wake: str | None,
        memory: LipMemory,
    ) -> None:
        self._model, self.threshold, self._margins = model, threshold, model.calibration.margins
        step = model.frame_seconds
        self._memory, self._longest = round(MEMORY_SECONDS / step), LONGEST_COMMAND_SECONDS / step
        self._partial_frames = round(PARTIAL_SECONDS / step)
        self._between_commands = round(BETWEEN_COMMANDS / step)
        self.frames = Frames(model, round((MEMORY_SECONDS + WAITING_SECONDS) / step))
        self.reader = LipReader(model, memory) if model.video and model.lip_reading else None
        self.scorer = FrameScorer(model, self.frames, self.reader)
        self.longest_wait = LONGEST_WAIT
        self._endpointer, self._examiner = Endpointer(pause, step), Examiner(model, self.frames)
        self.wake = None if wake is None else WakeWatch(model, wake, self.frames, self._examiner)
        # Sees the hypothesis of every utterance that ends; calibration learns from them.
        self.on_hypothesis: Callable[[Hypothesis], None] | None = None
        self._utterance: _Utterance | None = None
        self._forget_lips()
        self.set_grammar(grammar)
        self.reset()

    def set_grammar(self, grammar: Grammar) -> None:
        self.search = search_for(self._model, grammar, MEMORY_SECONDS)
        graph, visemes = self.search.graph, self._model.topology.visemes
        own = (graph.mixture[VIDEO] != NO_MIXTURE) & (graph.phase == _WORD)
        if visemes:
            own &= graph.mixture[VIDEO] < visemes.first
        share = len(np.unique(graph.word[own])) / len(grammar.words)
        # Without visemes, lips can choose only among the words that have states of their own.
        self._lips_known = 1.0 if self.reader else min(2 * share, 1.0)
        if self.reader:
            self.reader.expect(share)
        self.grammar, self._utterance = grammar, None
        self.hindsight.drop()

    def reset(self) -> None:
        self.frames.written = self.frames.decoded = 0
        self.frames.weights[:] = self.frames.cues[:] = 0
        self._forget_lips()
        if self.wake:
            self.wake.reset()
        self.search.restart()
        self._utterance = None
        self._told = 0  # the frame in which the last command ended
        self._rewound = 0  # the frame that decoding last went back to
        self._overrun = False  # whether the speech under way was cut off for its length
        self._judged: tuple[int, Judged | None] = -1, None  # and in which frame

    def _forget_lips(self) -> None:
        self.lip_review = LipReview(self._model, self.frames, self.longest_wait)
        self.hindsight = Hindsight(self.lip_review, self.frames, self.reader, self._model.topology)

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
        if self.hindsight.kept:
            return self.hindsight.step(frames.time.item(row), at) + self._advance(row, effort, at)
        return self._advance(row, effort, at)

    def _advance(self, row: int, effort: Effort, at: float) -> list[Event]:
        frames = self.frames
        if self.wake:
            if event := self.wake.step(
                self.scorer, *self._limits(effort), self.threshold, self._told, at
            ):
                return [*self.hindsight.settle(at), *self._start_afresh(at), event]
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
        if self.frames.decoded < self.frames.written:  # it ended sooner than the lips had it
            while self.frames.decoded < self.frames.written:
                events += self.step(effort, at)
            return events + self.finish(effort, at)
        self.search.restart()
        self._overrun = False
        return events + self.hindsight.settle(at)

    def warm_up(self) -> None:
        """Run the kernels that only the end of an utterance needs."""
        self.search.rivals(self.search.path(self.search.best))

    @property
    def _lip_trust(self) -> float:
        return self.lip_review.trust * self._lips_known

    def _limits(self, effort: Effort) -> tuple[float, int]:
        return effort.beam * self._margins.beam, effort.max_active

    def _partial(self, utterance: _Utterance, at: float, in_word: bool) -> list[Event]:
        if self.hindsight.held:
            return []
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

    def _judge(self) -> Judged | None:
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
            compared = self._compared(judged)
            if not (compared and self.lip_review.objection(*compared)):
                utterance.earlier = event, self.frames.decoded - self._between_commands

    def _conclude(self, at: float, effort: Effort, restart: bool) -> list[Event]:
        """Without a `restart`, the paths live on: a command may just be starting."""
        assert self._utterance
        judged, earlier = self._judge(), self._utterance.earlier
        if judged and self.on_hypothesis:
            self.on_hypothesis(judged[0])
        events = self.hindsight.settle(at) if judged else []
        judged, compared = self._with_lips_in_doubt(judged, effort)
        if self.wake and judged and self._began_asleep(judged[0]):
            judged = compared = None
        if self._overrun:
            event = compared = None
        else:
            event = self._outcome(at, *judged) if judged else self._rejection(at, "out_of_grammar")
        events += self.hindsight.settle(at) if event or compared else []
        if isinstance(event, Final):
            self._told, restart = self.frames.decoded, True
            if earlier and earlier[0].end <= event.start:
                events.append(replace(earlier[0], at=at))
        if judged and compared:
            held = None
            if isinstance(event, Final) and self.lip_review.objection(*compared):
                held, event = event, None
            self.hindsight.keep(compared[0], judged[1].confidence, held)
        if restart:
            self.search.restart()
        self._utterance = None
        return [*events, event] if event else events

    def _with_lips_in_doubt(
        self, judged: Judged | None, effort: Effort
    ) -> tuple[Judged | None, Compared | None]:
        """The best reading. Lips may be late or another person's, so the voice has its own say."""
        review, compared = self.lip_review, self._compared(judged)
        confirmed, accepted = compared and review.confirms(compared[1]), self._accepts(judged)
        first = self._first_frame()
        weighed = self.frames.weights[self.frames.last_decoded(self.frames.decoded - first)]
        if not (confirmed and accepted) and weighed.all(axis=1).any():
            weights = self.frames.weights.copy()
            by_ear = self._decode_again(first, effort, lip_trust=0.0)
            self.frames.weights[:] = weights
            if self._accepts(by_ear) or not (confirmed or accepted):
                judged, compared = by_ear, self._compared(by_ear)
        if compared and review.realign(*compared):
            again = self._decode_again(first, effort, self._lip_trust)
            judged = again if self._accepts(again) or not self._accepts(judged) else judged
            compared = self._compared(judged)
        return judged, compared

    def _accepts(self, judged: Judged | None) -> bool:
        return judged is not None and is_accepted(*judged, self.threshold)

    def _compared(self, judged: Judged | None) -> Compared | None:
        learnt = share_learnt(self.reader.commands) if self.reader else 0.0
        spoken = judged and self.lip_review.spoken(judged[0], self._accepts(judged), learnt)
        return (spoken, self.lip_review.agreement(spoken)) if spoken else None

    def _first_frame(self) -> int:
        """A little before the utterance, as lips that are still hold back its start."""
        assert self._utterance
        frames, earlier = self.frames, self._utterance.earlier
        first = self._utterance.began - round(CONTEXT_SECONDS / frames.seconds)
        first = max(first, self._told, self._rewound, frames.decoded - self._memory)
        if earlier and self._starts_after(earlier[1], self.search.path(self.search.best)):
            first = max(first, earlier[1])
        return min(first, frames.decoded - 1)

    def _decode_again(self, first: int, effort: Effort, lip_trust: float) -> Judged | None:
        """Up to now, or to where a command ends: late lips may have drawn the utterance out.

        The frames after such an end count as not yet decoded.
        """
        frames, now = self.frames, self.frames.decoded
        self.search.restart()
        self._judged, frames.decoded, ended = (-1, None), first, False
        while frames.decoded < now and not ended:
            self.scorer.prepare(frames.decoded % frames.size, lip_trust)
            frames.decoded += 1
            phase, quiet, age = self.search.advance(self.scorer, *self._limits(effort))
            if phase >= _EXTENDABLE and self._endpointer.is_over(
                phase, quiet, age, self._confidence
            ):
                ended = self._accepts(self._judge())
        if ended:
            self._rewound = frames.decoded
        return self._judge()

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

    def _outcome(self, at: float, hypothesis: Hypothesis, verdict: Verdict) -> Event | None:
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
