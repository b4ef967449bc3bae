from collections import Counter
from itertools import chain

import numpy as np
import pytest

from rtavsr.decoding.grammar import grammar_from_phrases, load_grammar, parse_grammar
from rtavsr.enrolment.prompts import plan_prompts
from rtavsr.errors import RtavsrError


def plan(grammar, each=1, recorded=(), **bounds):
    wanted = each if isinstance(each, dict) else dict.fromkeys(grammar.words, each)
    prompts = plan_prompts(grammar, recorded, wanted, np.random.default_rng(0), **bounds)
    assert all(map(grammar.accepts, prompts))
    return prompts


@pytest.mark.parametrize(
    ("name", "each", "fewest"),
    [("grid", 1, 25), ("grid", 4, 100), ("digit", 10, 100), ("digits", 1, 2)],
)
def test_the_words_are_covered_in_the_fewest_takes(name, each, fewest):
    grammar = load_grammar(name)
    prompts = plan(grammar, each)
    counts = Counter(chain(*prompts))
    assert all(counts[word] >= each for word in grammar.words)
    assert len(prompts) == fewest


@pytest.mark.parametrize(("each", "least"), [(4, 0), (1, 30)])
def test_digits_are_prompted_alone_first_last_and_in_the_middle(each, least):
    grammar = load_grammar("digits")
    prompts = plan(grammar, each, least=least)
    strings = [prompt for prompt in prompts if len(prompt) > 1]
    assert {prompt[0] for prompt in prompts if len(prompt) == 1} == grammar.words
    assert {s[0] for s in strings} == {s[-1] for s in strings} == grammar.words
    assert {word for s in strings for word in s[1:-1]} == grammar.words
    assert plan(grammar, each, prompts) == []


def test_a_number_is_prompted_alone_and_in_a_longer_one():
    rules = "public <t> = set a timer for (<n> | twenty [<n>]) minutes; <n> = one | two;"
    amounts = {" ".join(prompt[4:-1]) for prompt in plan(parse_grammar(rules, "timer"), 2)}
    assert amounts >= {"one", "two", "twenty one", "twenty two"}


def test_further_takes_spread_evenly_in_varied_sentences():
    prompts = plan(load_grammar("grid"), least=30)
    assert len(set(prompts)) == 30
    for slot in zip(*prompts, strict=True):
        counts = Counter(slot).values()
        assert max(counts) - min(counts) <= 1


def test_resuming_asks_only_for_what_is_lacking():
    grammar = load_grammar("grid")
    recorded = plan(grammar, most=10)
    rest = plan(grammar, recorded=recorded)
    assert (len(recorded), len(rest)) == (10, 15)
    assert set(chain(*recorded, *rest)) == grammar.words


def test_each_word_gets_its_own_number_of_takes_in_any_script():
    grammar = grammar_from_phrases(["свет", "電気 つけて", "stop"])
    prompts = plan(grammar, {"свет": 3, "電気": 2, "つけて": 2, "stop": 1})
    assert Counter(prompts) == {("свет",): 3, ("電気", "つけて"): 2, ("stop",): 1}


def test_a_word_deep_in_a_long_sentence_is_reached():
    grammar = parse_grammar("public <s> = go | a b c d e f g h (i | j) k*;", "deep")
    assert set(chain(*plan(grammar))) == grammar.words


@pytest.mark.parametrize(
    ("phrases", "message"),
    [([f"w{n}" for n in range(1300)], "over 2000 takes"), (["la " * 41], "over 40 words")],
)
def test_a_hopeless_grammar_is_refused(phrases, message):
    with pytest.raises(RtavsrError, match=message):
        plan(grammar_from_phrases(phrases), 10)


def test_garbage_is_never_prompted():
    grammar = parse_grammar("public <a> = [<GARBAGE>] stop;", "g")
    assert plan(grammar, 2) == [("stop",)] * 2
