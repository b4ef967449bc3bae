import click
import pytest

from rtavsr.cli.recipe_options import recipe_from, recipe_options
from rtavsr.training.buried.design import Burial
from rtavsr.training.recipe import Recipe


def recipe(arguments):
    command = click.command()(recipe_options(lambda **settings: recipe_from(**settings)))
    return command.main(arguments.split(), standalone_mode=False)


def test_no_options_give_the_default_recipe():
    assert recipe("") == Recipe()


def test_options_override_the_preset():
    chosen = recipe("--preset reikeras --asynchrony 0 --prior-means 3 --bmm-side --bmm-links 1")
    assert (chosen.states, chosen.asynchrony, chosen.mmi) == (8, 0, None)
    assert (chosen.priors.means, chosen.priors.variances) == (3, 20)
    assert chosen.bmm == Burial(side=True, links=1)


@pytest.mark.parametrize(
    "arguments", ["--learner em --prior-means 1", "--fusion hmm --asynchrony 1", "--bmm-past 0"]
)
def test_refuses_options_that_would_have_no_effect(arguments):
    with pytest.raises(click.UsageError):
        recipe(arguments)
