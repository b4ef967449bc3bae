import math

import pytest

from rtavsr.daemon.server.phrase_list import read_phrase_list
from rtavsr.errors import RtavsrError

WORDS = {"do", "open", "close", "it", 'a"b', "x|y", "c#"}


def grammar_of(*entries, spells=False):
    return read_phrase_list(list(entries)).grammar(WORDS, spells)


def probability(grammar, sentence):
    node, total = 0, 0.0
    for word in sentence.split():
        (arc,) = (arc for arc in grammar.arcs_from[node] if arc.word == word)
        node, total = arc.target, total + arc.log_weight
    return math.exp(total + grammar.finals[node])


def test_words_may_mix_but_the_phrases_are_likelier():
    grammar = grammar_of("open it", "close it")
    assert grammar.accepts(["open", "it", "close", "it"]) and grammar.accepts(["open"])
    assert probability(grammar, "open it") > 10 * probability(grammar, "it open") > 0


def test_a_single_string_is_a_vocabulary():
    grammar = grammar_of("open close", "[unk]")
    assert probability(grammar, "open close") == pytest.approx(probability(grammar, "close open"))
    assert read_phrase_list(["open close", "[unk]"]).marks_other_speech
    assert not read_phrase_list(["open close"]).marks_other_speech


def test_only_the_word_that_cannot_be_heard_is_left_out():
    assert grammar_of("do not open", "close it").words == {"do", "open", "close", "it"}
    assert grammar_of("do not 東京", spells=True).words == {"do", "not"}


def test_no_character_is_syntax():
    assert grammar_of('a"b x|y', "c#").words == {'a"b', "x|y", "c#"}


def test_nothing_usable_is_an_error():
    with pytest.raises(RtavsrError, match="does not know shut, up"):
        grammar_of("shut up", "shut")
    with pytest.raises(RtavsrError, match="no words"):
        grammar_of("[unk]", " ")
