"""Plugins declare their inward actions, and the config prices them."""

import pytest

from conation.errors import ConfigError
from conation.plugin import Plugin
from tests.framework.support import BARE

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Dreamer(Plugin):
    actions = {"dream": 2.0}


@pytest.mark.parametrize(
    ("costs", "dream"),
    [({}, 2), ({"dream": 7}, 7), ({"dream": None}, 2), ({"wrong": 100, "question": 10}, 20)],
)
def test_an_actions_cost_is_stated_or_scales_with_the_table(make_engine, costs, dream):
    table = make_engine({"costs": costs, "plugins": BARE}, plugins=[Dreamer]).config.costs
    assert table.of("dream") == table.changed(handoff=1).of("dream") == dream


def test_the_keys_of_a_plugin_that_is_turned_off_stay_valid(make_engine):
    assert make_engine({"costs": {"retrieve": 3}, "plugins": BARE}).config.costs.of("retrieve") == 3


@pytest.mark.parametrize(
    ("costs", "error"),
    [
        ({"retreive": 1}, "costs: unknown key 'retreive'. Did you mean 'retrieve'"),
        ({"wrnog": 1}, "costs: unknown key 'wrnog'. Did you mean 'wrong'"),
        ({"dream": 1}, "costs: unknown key 'dream'"),
        ({"retrieve": -1}, r"costs\.retrieve: got -1"),
        ({"retrieve": float("nan")}, r"costs\.retrieve: got nan"),
    ],
)
def test_bad_costs_are_refused(make_engine, costs, error):
    with pytest.raises(ConfigError, match=error):
        make_engine({"costs": costs, "plugins": BARE})
