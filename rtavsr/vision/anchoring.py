"""When the landmark network runs."""

_FIRST_WAITS = 0.1, 0.22, 0.38  # seconds after a new face's first anchors, while it is learned
_WAIT = 0.55  # seconds after any later one
_FRAMES_AN_ANCHOR = 6  # at least, in the long run
_MOST_SAVED = 3.0  # anchors that may be spent in quick succession


class AnchorSchedule:
    """By time, and sooner when the fit is in doubt, within a budget counted in frames."""

    def __init__(self) -> None:
        self._saved = _MOST_SAVED + 1  # finding the face takes the first
        self._due = 0.0

    def is_due(self, time: float, in_doubt: bool) -> bool:
        """Ask once a frame."""
        self._saved = min(self._saved + 1 / _FRAMES_AN_ANCHOR, _MOST_SAVED)
        # A routine anchor leaves one in hand for a slip.
        return self._saved >= 1 if in_doubt else self._saved >= 2 and time >= self._due

    def spend(self, time: float, lessons: int) -> None:
        """`lessons` is how many anchors this face has been learned from."""
        self._saved -= 1
        self._due = time + (
            _FIRST_WAITS[lessons - 1] if 0 < lessons <= len(_FIRST_WAITS) else _WAIT
        )
