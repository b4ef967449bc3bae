"""The bundled model on words that it was never taught, in voices that it never heard."""

import numpy as np
import pytest

from rtavsr import Final, Recognizer, Rejected, RtavsrError, Wake, load_grammar, load_model
from rtavsr.decoding.grammar import parse_grammar
from tests.speech import RATE, recording

COMMANDS = """
turn off the lights
turn on the lights
stop
play some jazz
Set the EcoBee to 72
switch on the TV
wake me at 7:30
call Siobhan
pronounce Siobhan [shiv awn]
"""


@pytest.fixture(scope="module")
def model():
    return load_model()


def events(model, samples, grammar=COMMANDS, kinds=(Final, Rejected, Wake), **options):
    recognizer = Recognizer(model, parse_grammar(grammar, "commands"), **options)
    found = recognizer.push_audio(samples, RATE) + recognizer.finish()
    return [event for event in found if isinstance(event, kinds)]


def texts(model, samples, grammar=COMMANDS, **options):
    return [final.text for final in events(model, samples, grammar, Final, **options)]


@pytest.mark.parametrize("voice", ["slt", "rms"])
@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("turn off the lights", "turn off the lights"),
        ("stop", "stop"),
        ("play some jazz", "play some jazz"),
        ("set the eco bee to seventy two", "set the ecobee to 72"),
        ("switch on the tee vee", "switch on the tv"),
        ("wake me at seven thirty", "wake me at 7:30"),
        ("call shivawn", "call siobhan"),
    ],
)
def test_typed_words_are_heard_and_keep_their_spelling(model, voice, said, text):
    assert texts(model, recording(said, voice=voice)) == [text]


def test_the_default_grammar_is_home_and_gives_intents_and_numbers(model):
    recognizer = Recognizer(model)
    assert recognizer.grammar.text == load_grammar("home").text
    found = recognizer.push_audio(recording("set a timer for twenty five minutes"), RATE)
    (final,) = (event for event in found if isinstance(event, Final))
    assert (final.intent, final.slots) == ("timer", {"amount": "25", "unit": "minutes"})


@pytest.mark.parametrize("voice", ["slt", "rms", "awb"])
@pytest.mark.parametrize(
    "said",
    [
        "don't turn off the lights",
        "don't stop",
        "stop the music",
        "turn off the lights tomorrow",
        "turn off the oven",
    ],
)
def test_a_command_within_other_words_is_not_obeyed(model, voice, said):
    found = events(model, recording(said, voice=voice))
    assert found
    assert all(isinstance(event, Rejected) for event in found)


@pytest.mark.parametrize(
    "said",
    ["to play the part of some old music teacher", "the next moment she sang a song to them"],
)
def test_a_commands_words_strewn_through_talk_are_no_command(model, said):
    assert texts(model, recording(said, voice="slt"), "next song\nplay some music\nstop") == []


def test_garbage_lets_a_command_be_picked_out_of_longer_speech(model):
    grammar = "public <halt> = [<GARBAGE>] stop the robot [<GARBAGE>];"
    for said in ("stop the robot", "could somebody please stop the robot before it falls"):
        assert texts(model, recording(said), grammar) == ["stop the robot"]
    assert texts(model, recording("could somebody please open the window"), grammar) == []


@pytest.mark.parametrize(
    ("said", "reason"), [("wake me at", "incomplete"), ("what a lovely morning", "out_of_grammar")]
)
def test_the_reason_is_true(model, said, reason):
    assert [event.reason for event in events(model, recording(said, 2))] == [reason]


@pytest.mark.parametrize("hesitation", [(1.2,), (1.8,), (0.3, "um", 0.4)])
def test_a_speaker_may_hesitate(model, hesitation):
    assert texts(model, recording("turn off", *hesitation, "the lights")) == ["turn off the lights"]


def test_a_longer_pause_needs_the_option(model):
    samples = recording("turn off", 3, "the lights")
    assert (texts(model, samples), texts(model, samples, pause=4)) == ([], ["turn off the lights"])


def over_a_television(*parts, voice, lead):
    own = recording(lead, *parts, 2, voice=voice)
    programme = "please turn to page seven and stop when the jazz is over then call the office "
    return own + np.resize(recording(programme * 2, voice="awb")[RATE:], len(own)) / 4


@pytest.mark.parametrize("voice", ["slt", "rms"])
def test_weaker_talk_neither_starts_a_command_nor_adds_to_it(model, voice):
    grammar = "public <a> = [please] (turn | switch) off the lights [in the office | at seven];"
    said = "turn off the lights"
    heard = [
        texts(model, over_a_television(said, voice=voice, lead=n), grammar) for n in (1, 2, 3, 4)
    ]
    assert heard == [[said]] * 4


@pytest.mark.parametrize("wait", [1.5, 30])
def test_what_was_rejected_is_not_taken_up_with_later_talk(model, wait):
    first = recording("don't turn off the lights", wait)
    found = events(model, np.r_[first, recording("what a lovely morning") / 5])
    assert [event.type for event in found] == ["rejected"] * 2


def test_a_false_start_does_not_cost_the_command_after_it(model):
    assert texts(model, recording("turn on the", 1, "play some jazz")) == ["play some jazz"]


@pytest.mark.parametrize("more", ["", "turn off the lights upstairs"])
def test_two_commands_half_a_second_apart_are_two(model, more):
    samples = recording("turn off the lights", 0.5, "play some jazz")
    assert texts(model, samples, COMMANDS + more) == ["turn off the lights", "play some jazz"]


@pytest.mark.parametrize("gap", [0.5, 0.7])
@pytest.mark.parametrize("count", [2, 3])
def test_commands_that_could_go_on_all_come_in_order(model, gap, count):
    said = ["turn on the kitchen lights", "pause the music", "turn off the bedroom lights"][:count]
    recognizer = Recognizer(model, "home")
    found = recognizer.push_audio(recording(*(x for own in said for x in (own, gap))), RATE)
    assert [event.text for event in found if isinstance(event, Final)] == said


@pytest.mark.parametrize("voice", ["rms", "awb"])
def test_the_reply_to_a_command_is_not_obeyed_without_another_wake_phrase(model, voice):
    samples = recording("hey kitchen turn off the lights", 1.5, "play some jazz", voice=voice)
    assert texts(model, samples, wake=["computer", "hey kitchen"]) == ["turn off the lights"]
    assert len(texts(model, samples, wake="hey kitchen", follow_up=True)) == 2


def test_a_grammar_may_be_a_list_of_phrases(model):
    recognizer = Recognizer(model, ["lights on", "lights off"])
    found = recognizer.push_audio(recording("lights off"), RATE)
    assert [event.text for event in found if isinstance(event, Final)] == ["lights off"]
    for bad in ([], ["lights on", 3], 3):
        with pytest.raises(RtavsrError, match="grammar"):
            Recognizer(model, bad)


@pytest.mark.parametrize("voice", ["rms", "awb"])
def test_no_part_of_an_overlong_command_is_a_final(model, voice):
    digits = [part for _ in range(12) for part in ("four seven one nine two", 0.5)]
    samples = recording(*digits, 2, "eight five three", voice=voice)
    assert len(samples) > 27 * RATE
    grammar = "public <digits> = (one | two | three | four | five | six | seven | eight | nine)+;"
    first, second = events(model, samples, grammar)
    assert (first.reason, second.text) == ("too_long", "eight five three")


@pytest.mark.parametrize(
    ("parts", "heard"),
    [
        (["turn off the lights"], []),
        (["hey kitchen turn off the lights"], ["wake", "turn off the lights"]),
        (["hey kitchen", 6, "turn off the lights"], ["wake", "turn off the lights"]),
        (["hey kitchen", 9, "turn off the lights"], ["wake"]),
        (["hello there", 1, "turn off the lights"], []),
    ],
)
@pytest.mark.parametrize("voice", ["rms", "awb"])
def test_a_command_counts_only_soon_after_the_wake_phrase(model, parts, heard, voice):
    found = events(model, recording(*parts, voice=voice), wake="Hey, kitchen!")
    assert [getattr(event, "text", event.type) for event in found] == heard
    assert all(event.at - event.end < 0.3 for event in found if isinstance(event, Wake))


@pytest.mark.parametrize("start", [None, 1000.0, -100.0])
def test_waking_by_hand_is_as_good_as_the_phrase(model, start):
    recognizer = Recognizer(model, parse_grammar(COMMANDS, "commands"), wake="hey kitchen")
    assert not recognizer.snapshot().awake
    recognizer.wake_up()
    assert recognizer.snapshot().awake
    found = recognizer.push_audio(recording("play some jazz"), RATE, start)
    assert [event.text for event in found if isinstance(event, Final)] == ["play some jazz"]


@pytest.mark.parametrize(
    "options",
    [{"wake": " "}, {"wake": "!"}, {"wake": "你好"}, {"pause": 0}, {"pause": np.nan}, {"awake": 0}],
)
def test_a_bad_wake_phrase_or_pause_is_named(model, options):
    with pytest.raises(RtavsrError, match=next(iter(options))):
        Recognizer(model, **options)
