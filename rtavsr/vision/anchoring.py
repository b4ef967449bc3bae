"""When the landmark network runs."""

# Seconds after an anchor: a new face's first two, one with a poor view, and any other.
_FIRST_WAITS, _POOR_VIEW_WAIT, _WAIT = (0.15, 0.45), 0.9, 2.5
_CLEAR_VIEW = 0.8  # quality
_LONGER_AT_REST = 7.5  # seconds

# The budget, in frames: each frame earns one.
_PRICE = 6
_AT_FIRST, _AT_MOST = 15, 24


class AnchorSchedule:
    """By time, and sooner when the fit is in doubt, but on one frame in six at most."""

    def __init__(self) -> None:
        self._saved = _AT_FIRST
        self._due = 0.0

    def is_due(self, time: float, in_doubt: bool, resting: bool) -> bool:
        """Ask once a frame."""
        self._saved = min(self._saved + 1, _AT_MOST)
        if in_doubt:
            return self._saved >= _PRICE
        due = self._due + _LONGER_AT_REST * resting
        return time >= due and self._saved >= 2 * _PRICE  # keeping one in hand for a slip

    def spend(self, time: float, lessons: int, quality: float) -> None:
        """`lessons` is how many anchors this face has been learned from."""
        self._saved -= _PRICE
        later = _WAIT if quality >= _CLEAR_VIEW else _POOR_VIEW_WAIT
        self._due = time + (
            _FIRST_WAITS[lessons - 1] if 0 < lessons <= len(_FIRST_WAITS) else later
        )
