"""A scenario that a test plays by the step. All are levels of a few games, and share compiled rules."""

from functools import cache

import jax
import numpy as np

import jaxenv
from jaxenv.games.sc2 import PLAYER_COLUMNS, SCORE_COLUMNS, UNIT_COLUMNS, Scenario, UnitGroup
from jaxenv.games.sc2.levels.capacity import Capacity

BOARD = (40, 24)
_ROOM = {"own": 6, "enemies": 6, "pickups": 3, "groups": 6, "waves": 2, "width": 40, "height": 24, "fog": 1}
LAYERS = ("visibility_map", "player_relative", "player_id", "selected")


@cache
def roomy(players, action_space):
    """With one player it has an economy."""
    sites = 2 if players == 1 else 0
    capacity = Capacity(**_ROOM, players=players, buildings=sites, resources=sites)
    return jaxenv.make(
        "sc2",
        map=f"blank:{capacity.as_text()}",
        action_space=action_space,
        screen=24,
        minimap=64,
        screen_layers=LAYERS,
        tables=("player", "raw_units", "score_cumulative", "control_groups", "selected_units"),
        max_orders=2,
        max_steps=1000,
    )


def group(kind, x, y, count=1, **rest):
    return UnitGroup(kind, count, at=(x, y), **rest)


class Episode:
    def __init__(self, *units, seed=0, action_space="raw", **settings):
        scenario = Scenario(units=units, **{"board": BOARD, **settings})
        self.env, self.key = roomy(scenario.players, action_space), jax.random.key(seed)
        self.state, ts = self.env.reset(self.key, level=self.env.level_of(scenario))
        self.ts = jax.device_get(ts)
        self.returns = np.zeros(scenario.players)
        self.overflow = 0

    @property
    def units(self):
        return jax.device_get(self.state.units)

    def rows(self, kind):
        return np.flatnonzero(self.units.kind == kind).tolist()

    def places(self, kind):
        return np.transpose([self.units.x, self.units.y])[self.rows(kind)]

    def column(self, name, player=0):
        """Of the units that the player is shown."""
        table = self.ts.obs["raw_units"][player]
        return table[table[:, 0] != 0, UNIT_COLUMNS.index(name)].tolist()

    def entry(self, name):
        """For each player."""
        table, names = (
            ("player", PLAYER_COLUMNS) if name in PLAYER_COLUMNS else ("score_cumulative", SCORE_COLUMNS)
        )
        return self.ts.obs[table][:, names.index(name)].tolist()

    def layer(self, name):
        return self.ts.obs["feature_screen"][:, LAYERS.index(name)]

    def step(self, action):
        self.state, ts = self.env.step(
            jax.random.fold_in(self.key, int(self.state.steps)), self.state, action
        )
        self.ts = jax.device_get(ts)
        self.returns += self.ts.reward
        self.overflow += self.ts.info["overflow"]
        return self

    def call(self, function, *args, player=0):
        return self.step(self.env.call(function, *args, player=player))

    def cell(self, x, y):
        """That of the minimap and the raw grid in which a point of the board lies."""
        return [int(each) for each in self.env.interface.raw_view(self.state).pixel(x, y)]

    def order(self, function, rows, x, y, player=0):
        return self.call(function, "now", rows, self.cell(x, y), player=player)

    def wait(self, steps):
        for _ in range(steps):
            self.call("no_op")
        return self

    def until(self, condition, limit=200):
        for _ in range(limit):
            if condition():
                return self
            self.wait(1)
        raise AssertionError(f"Nothing came of {limit} steps")

    def to_the_end(self):
        return self.until(lambda: self.ts.done.all())
