from rtavsr.daemon.server.grammar_summary import EXAMPLES, describe_grammar
from rtavsr.decoding.grammar import grammar_from_phrases, load_grammar, parse_grammar


def test_columns_are_offered_only_where_any_mixture_is_a_command():
    assert [len(words) for words in describe_grammar(load_grammar("grid"))["columns"]] == [
        *(4, 4, 4, 25, 10, 4)
    ]
    assert describe_grammar(load_grammar("digits"))["columns"] is None
    phrases = describe_grammar(grammar_from_phrases(["set red", "lay blue"]))
    assert phrases["columns"] is None and set(phrases["examples"]) == {"set red", "lay blue"}


def test_commands_are_counted_and_listed_unless_they_are_too_many():
    small = describe_grammar(parse_grammar("public <a> = (set | lay) red [now];", "small"))
    assert (small["count"], small["examples"]) == (
        4,
        ["lay red", "lay red now", "set red", "set red now"],
    )
    grid = describe_grammar(load_grammar("grid"))
    assert (grid["count"], len(grid["examples"])) == (64_000, EXAMPLES)
    assert describe_grammar(load_grammar("digits"))["count"] is None
