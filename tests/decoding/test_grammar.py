import math
from collections import Counter

import numpy as np
import pytest

from rtavsr.decoding.grammar import BUILT_IN, grammar_from_phrases, load_grammar, parse_grammar
from rtavsr.decoding.grammar.words import GARBAGE
from rtavsr.errors import RtavsrError


def accepted(text, *sentences):
    grammar = parse_grammar(text, "g")
    return [grammar.accepts(sentence.split()) for sentence in sentences]


def meaning(text, sentence):
    return parse_grammar(text, "g").interpret(sentence.split())


def test_grid_is_six_slots():
    grid = load_grammar("grid")
    assert (grid.node_count, len(grid.arcs), len(grid.words), grid.finals) == (7, 51, 51, {6: 0})
    sizes = Counter(arc.source for arc in grid.arcs)
    assert list(sizes.values()) == [4, 4, 4, 25, 10, 4]
    assert all(math.isclose(arc.log_weight, -math.log(sizes[arc.source])) for arc in grid.arcs)


def test_grid_is_the_corpus_grammar(corpus):
    assert load_grammar(corpus / "grid/grid.jsgf").arcs == load_grammar("grid").arcs


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_grammars_need_no_guess_and_parse_again(name):
    grammar = load_grammar(name)
    assert all(grammar.pronunciations(w) and not grammar.is_guessed(w) for w in grammar.words)
    assert parse_grammar(grammar.text, name).arcs == grammar.arcs


def test_strings_have_any_length():
    assert load_grammar("digits").accepts(["one"] * 50) and load_grammar("spell").accepts("abz")
    assert not load_grammar("digit").accepts(["one", "one"])


def test_the_whole_syntax():
    text = r"""#JSGF V1.0 UTF-8 en-GB;
        /** @example open the door */
        grammar com.acme.home;  // a comment; with <marks>
        public <do+it> = <home.verb> [the] <com.acme.home.thing> /* aside */ very* now+;
        public <keywords> = import public grammar <NULL> | never <VOID>;
        <verb> = /3.1e2/ Open | /8f/ close | /0/ smash;
        <thing> = door {a {\} b} {c} | "New  York" | "a|b";
    """
    good = "open the door now", "close new york very very now now", "open a|b now"
    assert accepted(text, *good, "import public grammar") == [True] * 4
    assert accepted(text, "open door", "never", "smash door now", "open") == [False] * 4
    assert "never" not in parse_grammar(text, "g").words


def test_operators_bind_before_sequences_and_sequences_before_alternatives():
    assert accepted("public <a> = a b+ | c;", "a b b", "c", "a b a b", "a c") == [1, 1, 0, 0]


def test_right_recursion_through_another_rule():
    text = "public <a> = stop | go <b>; <b> = and <a>;"
    assert accepted(text, "stop", "go and go and stop", "go and") == [True, True, False]


def test_samples_follow_the_weights():
    grammar = parse_grammar("public <a> = /9/ yes | /1/ no | /5/ <VOID>;", "g")
    rng = np.random.default_rng(0)
    counts = Counter(grammar.sample(rng) for _ in range(1000))
    assert counts["no",] == pytest.approx(100, abs=30) and len(counts) == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("public <a> = x\npublic <b> = y;", "4: .*end with ';'"),
        ("public <a> = x", "3: .*expected ';'"),
        ("public <a> = (x\n| y;", r"4: .*expected '\)'"),
        ("public <a> = x | | y;", "3: .*expected a word"),
        ("public <a> = x | ?;", "3: an alternative has no words"),
        ("public <a> x;", "3: .*expected '='"),
        ("public a = x;", "3: syntax error"),
        ('public <a> = "x;', "3: .*quotation mark"),
        ("public <a> = x {y;", "3: .*tag is not closed"),
        ("public <a> = x; /* y", "3: .*not closed"),
        ("public <a> = x;\nstray", "4: .*expected a rule"),
        ("public <a> =\n<b>;", "4: the rule <b> is not defined"),
        ("public <a> = x;\n<a> = y;", "4: the rule <a> is already defined"),
        ("<NULL> = x;", "3: the rule <NULL> is already defined"),
        (
            "import <other.*>;",
            "3: cannot import <other.\\*>: only a grammar that is loaded from a file",
        ),
        ("public <a> = x | <a> y;", "3: <a> may refer to itself only as its last item"),
        ("public <a> = x | y <b> z;\n<b> = <a>;", "4: <a> may refer to itself"),
        ("public <a> = x <a>*;", "3: <a> may refer to itself"),
        ("public <a> = /2/ x | y;", "3: give every alternative a weight"),
        ("public <a> = /-2/ x | /1/ y;", "3: /-2/ is not a weight"),
        ("public <a> = /0,5/ x | /1/ y;", "3: /0,5/ is not a weight"),
        ("public <a> = /0/ x | /0/ y;", "3: at least one weight"),
        ("<a> = x;", " no rule is public"),
        ("public <a> = x <a> | <NULL> <VOID>;", " the grammar allows no sentence"),
    ],
)
def test_mistakes_are_named_with_their_line(body, message):
    with pytest.raises(RtavsrError, match=f"^my.jsgf:{message}"):
        parse_grammar(f"#JSGF V1.0;\r\ngrammar my;\r\n{body}", "my.jsgf")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x " * 600_000, "larger than the limit"),
        ("public <a> = " + "(" * 3000 + "x" + ")" * 3000 + ";", "nested too deeply"),
        ("public <a> = " + "[x] " * 3000 + ";", "too large"),
        (
            "public " + "".join(f"<{n}> = <{n + 1}> <{n + 1}>;" for n in range(40)) + "<40> = x;",
            "too large",
        ),
    ],
    ids=["size", "nesting", "optionals", "doubling"],
)
def test_limits(text, message):
    with pytest.raises(RtavsrError, match=message):
        parse_grammar(text, "g")


def test_unknown_words_are_named_with_their_line():
    grammar = parse_grammar("public <a> = go\n  <b>;\n<b> = left\n | right | up;", "my.jsgf")
    grammar.require_words(("go", "left", "right", "up", "down"))
    with pytest.raises(RtavsrError, match=r"^my.jsgf:4: .*'right' \(nor 'up'\).*adapt --grammar"):
        grammar.require_words(("go", "left"))


def test_tags_give_an_intent_and_slots():
    text = """
        public <lights> = turn (on | off) {state} [the (living room | hall) {room}] light;
        public <other> = stop {intent=halt} | (dim {level: "low"} | red) {colour};
        public <alarm> = wake me at <n> {hour} [<n>+ {minute}];
        <n> = one {=1} | two {=2};
    """
    slots = {"state": "on", "room": "living room"}
    assert meaning(text, "turn on the living room light") == ("lights", slots)
    assert meaning(text, "turn off light") == ("lights", {"state": "off"})
    assert meaning(text, "stop") == ("halt", {})
    assert meaning(text, "dim") == ("other", {"level": "low", "colour": "dim"})
    assert meaning(text, "wake me at two one two") == ("alarm", {"hour": "2", "minute": "1 2"})
    assert meaning(text, "turn on") == (None, {})


def test_a_slot_that_is_filled_again_collects_its_values():
    assert meaning("public <a> = (x {s} | y)+;", "x y x") == ("a", {"s": "x x"})


def test_the_earlier_alternative_and_the_longer_repeat_win():
    assert meaning("public <a> = x {first} | x {second};", "x")[1] == {"first": "x"}
    assert meaning("public <a> = x* {p} x* {q};", "x x")[1] == {"p": "x x"}


def test_a_tag_around_recursion_ends_with_its_rule():
    text = "public <a> = <b> z; <b> = y | x <b> {rest};"
    assert meaning(text, "x y z") == ("a", {"rest": "y"})


def test_without_tags_there_is_no_intent():
    assert meaning("public <a> = x;", "x") == meaning("x", "x") == (None, {})


def test_a_phrase_list_as_saved(tmp_path):
    path = tmp_path / "phrases.txt"
    path.write_bytes('\ufeff# lights\r\nLights on!\r\n\r\n"Lights,  off"\t\r\n- lights on'.encode())
    assert load_grammar(path).arcs == grammar_from_phrases(["lights on", "lights off"]).arcs
    with pytest.raises(RtavsrError, match=r"phrases\.txt:4: .*'off'"):
        load_grammar(path).require_words({"lights", "on"})


def test_jsgf_marks_in_a_phrase_list_are_refused():
    with pytest.raises(RtavsrError, match=r"^g:2: '\|' has no meaning"):
        parse_grammar("stop\nturn (on | off)", "g")


def test_given_phrases_are_never_syntax():
    grammar = grammar_from_phrases(["#jsgf", "<a> = b", "c|d"])
    assert parse_grammar(grammar.text, "again").words == {"#jsgf", "<a>", "=", "b", "c|d"}


def test_files_that_cannot_be_read(tmp_path):
    with pytest.raises(RtavsrError, match=r"^gird: no such file .*grid, digit"):
        load_grammar("gird")
    (tmp_path / "g").write_text("stop", "utf-16")
    with pytest.raises(RtavsrError, match="save it as UTF-8"):
        load_grammar(tmp_path / "g")


def test_a_default_fills_a_slot_that_nothing_else_does():
    text = "public <a> = (dim [(hall | attic) {room}]) {room?=here};"
    assert meaning(text, "dim")[1] == {"room": "here"}
    assert meaning(text, "dim hall")[1] == {"room": "hall"}


def test_garbage_is_an_arc_but_no_word_and_is_in_no_slot():
    grammar = parse_grammar("public <a> = [<GARBAGE>] (stop [<GARBAGE>] now) {what};", "g")
    assert grammar.words == {"stop", "now"} and GARBAGE in {arc.word for arc in grammar.arcs}
    grammar.require_words({"stop", "now"})
    assert grammar.interpret([GARBAGE, "stop", GARBAGE, "now"]) == ("a", {"what": "stop now"})
    assert grammar.accepts([GARBAGE, "stop", "now"]) and not grammar.accepts(["x", "stop", "now"])


def test_garbage_alone_is_no_sentence():
    text = "public <a> = <GARBAGE>* [stop] [<GARBAGE>];"
    assert accepted(text, "<garbage>", "<garbage> " * 3, "<garbage> stop <garbage>") == [0, 0, 1]
    with pytest.raises(RtavsrError, match="allows no sentence"):
        parse_grammar("public <a> = <GARBAGE>+;", "g")


def test_an_own_rule_may_be_called_garbage():
    assert accepted("public <a> = <GARBAGE> go; <GARBAGE> = um;", "um go", "<garbage> go") == [1, 0]


@pytest.mark.parametrize(
    ("said", "intent", "slots"),
    [
        ("turn on the kitchen lights", "lights", {"state": "on", "room": "kitchen"}),
        ("lights off please", "lights", {"state": "off"}),
        ("switch all the lights off", "lights", {"state": "off", "room": "all"}),
        ("dim the lights to twenty five percent", "brightness", {"percent": "25"}),
        ("set a timer for five minutes", "timer", {"amount": "5", "unit": "minutes"}),
        ("set a timer for half an hour", "timer", {"amount": "30", "unit": "minutes"}),
        ("start a forty five second timer", "timer", {"amount": "45", "unit": "seconds"}),
        ("pause the music", "pause", {}),
        ("turn the volume up", "volume", {"change": "up"}),
    ],
)
def test_home_understands(said, intent, slots):
    assert load_grammar("home").interpret(said.split()) == (intent, slots)


def test_home_has_no_command_of_one_word():
    home = load_grammar("home")
    assert not any(home.accepts([word]) for word in home.words)
