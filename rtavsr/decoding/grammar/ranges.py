"""A range of numbers as English words, and those words as a number again.

Numbers that end alike share their words, so a range grows with its digits and not with its length.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from rtavsr.decoding.grammar.numerals import spell_out
from rtavsr.decoding.grammar.rules import NULL, Choice, Expansion, Numbers, Sequence, Tagged, Words

LIMIT = 10**9
MAX_DECIMALS = 2
MAX_IRREGULAR = 10_000  # numbers, with a step such as 7, whose endings repeat too seldom to share

_SCALES = {10**6: "million", 1000: "thousand", 100: "hundred"}
Options = list[tuple[float, Expansion]]  # weighted by how many numbers each stands for


def range_mistake(numbers: Numbers) -> str | None:
    first, last, step, _ = numbers
    if max(abs(first), abs(last), step) >= LIMIT or _decimals(numbers) > MAX_DECIMALS:
        return f"a range's numbers must be under a billion, with at most {MAX_DECIMALS} decimals"
    if first > last or step <= 0:
        return "a range goes upwards, by a step above zero, as in (0..100,5)"
    if (last - first) / step > MAX_IRREGULAR and 1000 % step and step % 1000:
        return f"a range with this step may have at most {MAX_IRREGULAR:,} numbers"
    return None


def spoken_range(numbers: Numbers) -> Expansion:
    """Each number is equally likely, and stands in slots as digits."""
    decimals = _decimals(numbers)
    first, last, step = (int(number.scaleb(decimals)) for number in numbers[:3])
    values = range(first, last + 1, step)
    speller = _Speller(numbers.line, decimals)
    options: Options = []
    if positive := _between(values, 0, last + 1):
        options.append((len(positive), speller.unsigned(positive)))
    if negative := _between(values, first, 0):
        sizes = range(-negative[-1], -negative[0] + 1, step)
        sign = speller.either("minus", "negative")
        options.append((len(sizes), Sequence((sign, speller.unsigned(sizes)))))
    return Tagged(_choice(options), "", in_digits)


def in_digits(words: list[str]) -> str:
    """Of the words that `spoken_range` allows."""
    text = " ".join(words).replace("and a half", "point five")
    whole, _, fraction = (part.split() for part in text.partition("point"))
    total = group = 0
    for word in whole:
        value = _values().get(word, 0)
        if value >= 1000:
            total, group = total + group * value, 0
        else:
            group = group * value if value == 100 else group + value
    decimals = "".join(str(_values()[word]) for word in fraction)
    sign = "-" if words[0] in ("minus", "negative") else ""
    return f"{sign}{total + group}.{decimals}".rstrip(".")


class _Speller:
    def __init__(self, line: int, decimals: int) -> None:
        self._line, self._decimals = line, decimals

    def either(self, *phrases: str) -> Expansion:
        return _choice([(1, Words(tuple(phrase.split()), self._line)) for phrase in phrases])

    def unsigned(self, values: range) -> Expansion:
        """`values` count in units of the last decimal."""
        options: Options = []
        for wholes, fractions in _split(values, 10**self._decimals):
            ends = [(1.0, self._fraction(fraction)) for fraction in reversed(fractions)]
            said = Sequence((self._whole(wholes), _choice(ends)))
            options.append((len(wholes) * len(fractions), said))
        return _choice(options)

    def _fraction(self, fraction: int) -> Expansion:
        digits = f"{fraction:0{self._decimals}}".rstrip("0")
        plain = " ".join(["point", *(spell_out(int(digit)) for digit in digits)])
        return self.either(plain, *["and a half"] * (digits == "5")) if digits else NULL

    def _whole(self, values: range) -> Expansion:
        options = self._cardinal(values, leading=True)
        # "twenty seven hundred"
        if hundreds := _between(values, 1100, 10_000):
            options += self._scaled(hundreds, 100, leading=False)
        return _choice(options)

    def _cardinal(self, values: range, leading: bool, joined: bool = False) -> Options:
        """`leading`: they start the number, as "a hundred" can. `joined`: "and" can come first."""
        options: Options = []
        for scale in _SCALES:
            options += self._scaled(_between(values, scale, LIMIT), scale, leading)
            values = _between(values, 0, scale)
        small: Options = []
        for tens, units in _split(_between(values, 20, 100), 10):
            ends = [spell_out(unit) if unit else "" for unit in reversed(units)]
            said = self.either(*(spell_out(10 * ten) for ten in tens)), self.either(*ends)
            small.append((len(tens) * len(units), Sequence(said)))
        small += [(1, self.either(spell_out(value))) for value in _between(values, 0, 20)]
        if small and joined:
            small = [(len(values), Sequence((self.either("and", ""), _choice(small))))]
        return options + small

    def _scaled(self, values: range, scale: int, leading: bool) -> Options:
        options: Options = []
        for heads, rests in _split(values, scale):
            starts = self._cardinal(heads, leading)
            starts += [(1, self.either("a"))] if leading and 1 in heads else []
            ends = self._cardinal(_between(rests, 1, scale), leading=False, joined=True)
            # People mostly say round numbers, so one is as likely as all that go on from it.
            ends += [(max(len(rests) - 1, 1), NULL)] if 0 in rests else []
            said = Sequence((_choice(starts), self.either(_SCALES[scale]), _choice(ends)))
            options.append((len(heads) * len(rests), said))
        return options


def _split(values: range, scale: int) -> Iterator[tuple[range, range]]:
    """As quotients and remainders, such that each quotient goes with each remainder."""
    if not values:
        return
    low, high = values[0] // scale + 1, values[-1] // scale
    period = math.lcm(values.step, scale) // scale  # of the remainders, between the two ends
    pieces = [_first_block(values, scale)]
    middle = _between(values, low * scale, min(low + period, high) * scale)
    while middle:
        heads, rests = _first_block(middle, scale)
        pieces.append((range(heads[0], high, period), rests))
        middle = middle[len(rests) :]
    pieces.append(_first_block(_between(values, high * scale, values.stop), scale))
    by_rests: dict[range, list[int]] = defaultdict(list)
    for heads, rests in pieces:
        by_rests[rests] += [heads[0], *heads[1:2], heads[-1]]
    for rests, found in by_rests.items():
        stride = math.gcd(*(head - found[0] for head in found)) or 1
        yield range(found[0], found[-1] + 1, stride), rests


def _first_block(values: range, scale: int) -> tuple[range, range]:
    head, rest = divmod(values[0], scale)
    return range(head, head + 1), range(rest, min(values.stop - head * scale, scale), values.step)


def _between(values: range, low: int, high: int) -> range:
    start, stop = (max(-((values.start - bound) // values.step), 0) for bound in (low, high))
    return values[start:stop]


def _choice(options: Options) -> Expansion:
    return options[0][1] if len(options) == 1 else Choice(tuple(options))


def _decimals(numbers: Numbers) -> int:
    return max(len(f"{number:f}".partition(".")[2].rstrip("0")) for number in numbers[:3])


@cache
def _values() -> dict[str, int]:
    small = {spell_out(number): number for number in (*range(20), *range(20, 100, 10))}
    return small | {word: scale for scale, word in _SCALES.items()} | {"a": 1}
