import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.microrts import state_from_engine
from tests.helpers import assert_trees_equal
from tests.microrts.positions import DOWN, LEFT, RIGHT, WORKER, Game, attack, harvest, move, produce


def unit(number, kind, player, x, y, hp, resources=0):
    return {
        "type": kind,
        "ID": number,
        "player": player,
        "x": x,
        "y": y,
        "resources": resources,
        "hitpoints": hp,
    }


POSITION = {
    "time": 3,
    "pgs": {
        "width": 5,
        "height": 2,
        "terrain": "0000000001",
        "players": [{"ID": 0, "resources": 5}, {"ID": 1, "resources": 5}],
        "units": [
            unit(7, "Resource", -1, 0, 0, 1, 5),
            unit(8, "Worker", 0, 1, 0, 1),
            unit(9, "Base", 0, 2, 0, 10),
            unit(12, "Ranged", 1, 4, 0, 1),
            unit(13, "Light", 1, 0, 1, 4),
        ],
    },
    "actions": [
        {"ID": 8, "time": 0, "action": {"type": 2, "parameter": LEFT}},
        {"ID": 9, "time": 0, "action": {"type": 4, "parameter": DOWN, "unitType": "Worker"}},
        {"ID": 12, "time": 0, "action": {"type": 5, "x": 2, "y": 0}},
        {"ID": 13, "time": 0, "action": {"type": 1, "parameter": RIGHT}},
    ],
}


def test_a_position_of_the_engine_looks_as_the_same_game_does_here():
    orders = {
        (1, 0): harvest(LEFT),
        (2, 0): produce(DOWN, WORKER),
        (4, 0): attack(-2, 0),
        (0, 1): move(RIGHT),
    }
    game = Game("$wb.R/L...#").order(orders).until(3)
    rich = jaxenv.make("microrts", map="basesWorkers8x8", observation="rich")
    look = jax.jit(lambda state: (rich.observe(state), rich.action_mask(state)))
    seen = look(state_from_engine(rich, POSITION))
    assert_trees_equal(seen, look(game.state))
    assert np.count_nonzero(seen[0]["ticks_left"][0]) == 4


@pytest.mark.parametrize(
    ("options", "message"), [({"fog": "sound"}, "fog"), ({"map": "empty4x4"}, "does not fit")]
)
def test_a_game_that_cannot_hold_the_position_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        state_from_engine(jaxenv.make("microrts", **options), POSITION)
