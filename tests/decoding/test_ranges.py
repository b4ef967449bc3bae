from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtavsr.decoding.grammar import parse_grammar
from rtavsr.decoding.grammar.numerals import cardinals
from rtavsr.errors import RtavsrError


def ranged(bounds):
    return parse_grammar(f"public <set> = set ({bounds}) {{amount}};", "g")


def amount(grammar, said):
    words = ["set", *said.split()]
    value = grammar.interpret(words)[1].get("amount")
    assert grammar.accepts(words) == (value is not None)
    return value


@pytest.mark.parametrize(
    ("bounds", "said", "value"),
    [
        ("1..100", "twenty five", "25"),
        ("1..100", "a hundred", "100"),
        ("1..100", "one hundred", "100"),
        ("1..100", "zero", None),
        ("1..100", "one hundred one", None),
        ("1..100", "a hundred and", None),
        ("0..100,5", "thirty five", "35"),
        ("0..100,5", "thirty six", None),
        ("1000..6500,100", "twenty seven hundred", "2700"),
        ("0..999999", "a hundred and two thousand and three", "102003"),
        ("-10..10", "minus three", "-3"),
        ("-10..10", "minus zero", None),
        ("15..25,0.5", "twenty and a half", "20.5"),
        ("15..25,0.5", "twenty", "20"),
        ("15..25,0.5", "twenty five point five", None),
        ("-1..1,0.05", "minus zero point zero five", "-0.05"),
    ],
)
def test_numbers_are_heard_as_words_and_given_as_digits(bounds, said, value):
    assert amount(ranged(bounds), said) == value


@settings(max_examples=60)
@given(
    st.integers(-300, 3000) | st.integers(0, 10**8),
    st.integers(0, 400),
    st.sampled_from([1, 1, 2, 3, 5, 7, 10, 25, 30, 100, 150, 1000, 1234]),
)
def test_a_range_has_exactly_its_numbers(first, steps, step):
    values = range(first, first + steps * step + 1, step)
    grammar, rng = ranged(f"{first}..{values[-1]},{step}"), np.random.default_rng(0)
    for value in (first, values[-1], *map(int, rng.choice(values, 8))):
        for number in (value - step, value - 1, value, value + 1, value + step):
            for said in cardinals(number):
                assert amount(grammar, said) == (str(number) if number in values else None)
    assert all(int(amount(grammar, " ".join(grammar.sample(rng)[1:]))) in values for _ in range(20))


def test_decimal_steps_keep_to_their_grid():
    grammar, rng = ranged("0.25..3,0.75"), np.random.default_rng(0)
    drawn = {amount(grammar, " ".join(grammar.sample(rng)[1:])) for _ in range(100)}
    assert set(map(Decimal, drawn)) == set(map(Decimal, ["0.25", "1", "1.75", "2.5"]))


def test_numbers_are_equally_likely():
    grammar, rng = ranged("18..32"), np.random.default_rng(0)
    counts = Counter(grammar.sample(rng) for _ in range(3000))
    assert len(counts) == 15 and 150 < min(counts.values()) < max(counts.values()) < 250


@pytest.mark.parametrize(
    ("bounds", "most"), [("1..1000", 150), ("0..999999999", 1000), ("0..999999999,2.5", 1000)]
)
def test_long_ranges_stay_small(bounds, most):
    assert len({(arc.word, arc.target) for arc in ranged(bounds).arcs}) < most


def test_what_was_no_range_keeps_its_meaning():
    text = 'public <a> = (twenty {=20} five {=5}) {n} | "1..3" {n};'
    grammar = parse_grammar(text, "g")
    assert grammar.interpret(["twenty", "five"])[1] == {"n": "20 5"}
    assert grammar.accepts(["1..3"])
    assert parse_grammar("public <a> = 1..3;", "g").interpret(["two"]) == (None, {})


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ("9..1", "goes upwards"),
        ("1..9,0", "goes upwards"),
        ("1..1000000000", "under a billion"),
        ("0..1,0.001", "at most 2 decimals"),
        ("0..9999999,7", "at most 10,000 numbers"),
        ("1 .. 9", "without spaces"),
        ("1...9", "without spaces"),
        ("0..100, 5", "without spaces"),
    ],
)
def test_a_wrong_range_is_named(bounds, message):
    with pytest.raises(RtavsrError, match=f"^g:1: .*{message}"):
        ranged(bounds)


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("lamp one to a hundred and five", "lamp one to 105"),
        ("lamp one to minus three twenty and a half", "lamp one to -3 20.5"),
        ("no sentence of two", "no sentence of two"),
    ],
)
def test_only_the_numbers_of_ranges_are_written_as_digits(said, written):
    grammar = parse_grammar("public <a> = lamp one {=x} to (-5..200) [(15..25,0.5) {t}];", "g")
    assert " ".join(grammar.with_digits(said.split())) == written
