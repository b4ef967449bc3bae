import pytest

from rtavsr.daemon.budget import Budget, built_in_budgets, load_budget, save_budget
from rtavsr.effort import Effort
from rtavsr.errors import RtavsrError


def test_the_laptop_budget_is_the_default():
    assert load_budget("laptop") == Budget()


def test_smaller_boards_do_less_and_are_marked_as_estimates():
    boards = ["pi5", "pi4", "pi-zero2"]
    assert [load_budget(name).effort.beam for name in boards] == [75, 65, 55]
    assert all("estimates" in built_in_budgets()[name].read_text() for name in boards)


def test_a_saved_budget_loads_back(tmp_path):
    budget = Budget(2.5, 450, Effort(beam=33.5, max_active=200, aam_iterations=2, video_rate=0))
    save_budget(budget, tmp_path / "mine.toml", "measured\non this machine")
    assert load_budget(tmp_path / "mine.toml") == budget


def test_a_file_from_a_windows_editor_sets_only_what_it_names(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbfbeam = 30 \r\n\r\nmax_active = 500.0\r\n")
    assert load_budget(tmp_path / "mine.toml") == Budget(effort=Effort(beam=30, max_active=500))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Beam = 30", "'Beam'; did you mean beam"),
        ("colour = 3", "'colour'; the keys are frame_ms"),
        ("[budget]\nbeam = 30", r"remove the line \[budget\]"),
        ('beam = "30"', "beam must be a number.*without quotes"),
        ("beam = nan", "beam must be"),
        ("video_rate = true", "video_rate must be"),
        ("delay_ms = 0.3", "delay_ms must be a number from 50"),
        ("aam_iterations = 2.5", "a whole number"),
        ("beam = 30\nframe_ms = 2,5", "line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(RtavsrError, match=f"mine.toml: .*{message}"):
        load_budget(tmp_path / "mine.toml")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(RtavsrError, match=r"pi3: .*laptop, pi-zero2, pi4, pi5"):
        load_budget("pi3")
