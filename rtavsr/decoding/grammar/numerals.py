"""The English words in which numerals are said."""

import re
from functools import cache, lru_cache
from typing import Any

# Without its sign and unit. Only "1,000" has a comma: "3,5" is two numerals.
NUMERAL = (
    r"\d{1,2}:[0-5]\d(?![\d:])|\d/\d{1,2}(?![\d/])|\d+(?i:st|nd|rd|th)(?![a-z])|\d+0'?s(?![a-z])"
    r"|(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*|^\.\d+"
)
_MAX_DIGITS = 15  # of a number that is read as a whole


def read_numeral(numeral: str) -> list[str]:
    """The ways to say a lower-case match of `NUMERAL`, the most usual first."""
    numeral = numeral.replace(",", "")
    if ":" in numeral:
        ways = _time(*map(int, numeral.split(":")))
    elif "/" in numeral:
        ways = _fraction(*map(int, numeral.split("/")))
    elif "." in numeral:
        ways = _decimal(*numeral.split("."))
    elif numeral.isdigit():
        ways = _whole(numeral)
    elif len(numeral) > _MAX_DIGITS:
        ways = []
    elif numeral.endswith("s"):
        ways = [re.sub("y$", "ie", spell_out(int(numeral.rstrip("'s")), "numbering-year")) + "s"]
    else:
        ways = _with_variants(spell_out(int(numeral[:-2]), "ordinal"))
    return list(dict.fromkeys(ways))


def cardinals(number: int) -> list[str]:
    """Such as "one hundred five", "one hundred and five" and "a hundred and five"."""
    return _with_variants(spell_out(number, "cardinal"))


def _with_variants(plain: str) -> list[str]:
    joined = re.sub(r"(hundred) (?!thousand|\w+illion)", r"\1 and ", plain)
    joined = re.sub(r"(thousand|illion) (?!.*(hundred|thousand|illion))", r"\1 and ", joined)
    ways = [plain, joined]
    ways += [re.sub(r"^one (?=hundred|thousand|\w+illion)", "a ", way) for way in ways[::-1]]
    return list(dict.fromkeys(ways))


def _whole(digits: str) -> list[str]:
    if len(digits) > _MAX_DIGITS or digits.startswith("0"):
        return _one_by_one(digits)
    ways = cardinals(int(digits))
    if len(digits) in (3, 4) and not digits.endswith("000"):  # as years and rooms are said
        ways.insert(1, f"{spell_out(int(digits[:-2]))} {_last_pair(int(digits[-2:]))}")
    return ways + (_one_by_one(digits) if len(digits) > 2 else [])


def _one_by_one(digits: str) -> list[str]:
    said = " ".join(spell_out(int(digit)) for digit in digits)
    return [said, said.replace("zero", "oh")]


def _last_pair(number: int) -> str:
    return ("oh " if number < 10 else "") + spell_out(number) if number else "hundred"


def _decimal(whole: str, *fractions: str) -> list[str]:
    starts = ["zero ", "", "nought "] if whole == "0" else [whole and _whole(whole)[0] + " "]
    ends = zip(*map(_one_by_one, fractions), strict=True)
    return [f"{start}point {' point '.join(end)}" for end in ends for start in starts]


def _time(hour: int, minute: int) -> list[str]:
    hours = [spell_out(hour), spell_out((hour - 1) % 12 + 1)]
    if not minute:
        on_the_hour = [f"{hours[1]} o'clock", hours[0]]
        return on_the_hour + ([] if 0 < hour <= 12 else [f"{hours[0]} hundred"])
    ways = [f"{said} {_last_pair(minute)}" for said in hours]
    if minute % 5 == 0:
        gap = min(minute, 60 - minute)
        amounts = {15: ["quarter", "a quarter"], 30: ["half"]}.get(gap, [spell_out(gap)])
        side = f"past {hours[1]}" if minute <= 30 else f"to {spell_out(hour % 12 + 1)}"
        ways += [f"{amount} {side}" for amount in amounts]
    return ways


def _fraction(above: int, below: int) -> list[str]:
    top, bottom = spell_out(above), spell_out(below)
    if not 0 < above < below:
        return [f"{top} {bottom}", f"{top} slash {bottom}"]
    part = {2: "half", 4: "quarter"}.get(below) or spell_out(below, "ordinal")
    named = [f"{top} {part}s"] if above > 1 else [f"one {part}", f"a {part}", part]
    return [*named, f"{top} over {bottom}"]


@lru_cache(maxsize=200)
def spell_out(number: int, rules: str = "cardinal") -> str:
    said = _engine().format_number(number, ruleset_names=[f"spellout-{rules}"])
    return said.text.replace("-", " ")


@cache
def _engine() -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")
