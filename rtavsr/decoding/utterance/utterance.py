"""What becomes of one utterance: its partials, and the results that it puts in the queue."""

from rtavsr.decoding.grammar.words import GARBAGE, TEXT
from rtavsr.decoding.streams.frames import PEAK_SNR
from rtavsr.decoding.utterance.decoding_pass import Candidate, DecodingPass
from rtavsr.decoding.utterance.queue import ResultQueue
from rtavsr.events import Partial, Rejected
from rtavsr.model.model import AUDIO

MIN_SPEECH_SECONDS = 0.12  # Less than this is noise, and gives no event.
CLEAR_DB = 25.0  # over the noise. Words so clear give one, even if the network doubts them.


class Utterance:
    """It lasts from the frame in which the best path `began` to leave silence, to an endpoint."""

    def __init__(self, live: DecodingPass, queue: ResultQueue, began: int) -> None:
        self._live, self._queue, self.began = live, queue, began
        self.checked = began  # the frame in which the voice alone was last searched
        self._score_before = live.search.total
        self._shown = ""  # the last partial
        self._provisional: Candidate | None = None
        live.provisional_end = 0

    @property
    def is_owed_a_result(self) -> bool:
        """Whether it has shown a partial or held a command, and so may not end without an event."""
        return bool(self._shown or self._provisional)

    def speech(self, first: int, stop: int | None = None) -> tuple[float, float] | None:
        """Return the times between which the frames from `first` on held speech, if they did."""
        scores, step = self._live.scores, self._live.scores.frames.seconds
        times = scores.frames.time[scores.speech(first, stop or scores.count)].tolist()
        enough = len(times) * step >= MIN_SPEECH_SECONDS
        return (times[0] - step / 2, times[-1] + step / 2) if enough else None

    def partial(self, at: float, in_word: bool) -> Partial | None:
        """Return the best path's words if they are news, less the last if it is `in_word`."""
        search, scores, calibration = (
            self._live.search,
            self._live.scores,
            self._live.task.model.calibration,
        )
        if not self._shown:  # Babble would keep guesses flickering, so this takes clear speech.
            if search.total - self._score_before <= calibration.margins.first_partial:
                return None
            clearly = calibration.scoring.clear_speech * calibration.scoring.sharpness[AUDIO]
            clear = scores.speech(self.began, scores.count, clearly)
            if len(clear) * scores.frames.seconds < MIN_SPEECH_SECONDS:
                return None
        words = search.path(search.best).words
        text = " ".join(
            word for word, _ in words[: len(words) - in_word] if word not in (GARBAGE, TEXT)
        )
        if not text or text == self._shown:
            return None
        self._shown = text
        return Partial(at, text)

    def hold(self, command: Candidate, at: float) -> None:
        """Keep a `command` that may yet go on. It stands if another command follows it."""
        self._settle_provisional(command, at)
        self._provisional, self._live.provisional_end = command, command.hypothesis.spoken.stop

    def accept(self, commands: list[Candidate], at: float) -> None:
        self._settle_provisional(commands[0], at)
        for command in commands:
            self._queue.add(command.final(at), command)
        self._live.command_end = self._live.scores.count

    def recover(self, command: Candidate, at: float) -> None:
        """Queue a `command` that the best path has passed by, and go on from its end."""
        self._settle_provisional(command, at)
        self._queue.add(command.final(at), command)
        self.began = self._live.command_end = command.hypothesis.spoken.stop

    def reject(
        self, at: float, candidate: Candidate | None, reason: str = "out_of_grammar"
    ) -> None:
        """A `candidate` that was not accepted gives its own reason. Noise gives no event."""
        interval = self.speech(self.began) or ((at, at) if self.is_owed_a_result else None)
        guess, chance = "", 0.0
        if candidate:
            guess, sure = candidate.hypothesis.text, candidate.confidence
            reason, chance = sure.reason, sure.command
            if not interval and candidate.hypothesis.cues[:, PEAK_SNR].max() > CLEAR_DB:
                interval = candidate.hypothesis.interval()
        heard = self._live.heard(self.began, candidate) if interval else ""
        self._queue.add(
            interval and Rejected(at, *interval, reason, guess, chance, heard), candidate
        )

    def _settle_provisional(self, command: Candidate, at: float) -> None:
        earlier, start = self._provisional, command.hypothesis.spoken.start
        if earlier is None or start < (end := earlier.hypothesis.spoken.stop):
            return  # There was none, or the speaker went on with it.
        final = earlier.final(at)
        if self.speech(end, start):  # Other words came between, and may have taken it back.
            self._queue.add(Rejected(at, final.start, final.end, "out_of_grammar", final.text))
        else:
            self._queue.add(final, earlier)
        self.began = self._live.command_end = end
        self._provisional = None
