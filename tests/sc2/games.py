"""One game that a test arranges and plays by the loop. Games on one map share their compiled rules."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv.games.sc2 import PLAYER_COLUMNS, UNIT_COLUMNS, Kind, Result
from jaxenv.games.sc2.config import STATS
from jaxenv.games.sc2.observation import layers
from jaxenv.games.sc2.rules import game_loop
from jaxenv.kit import Dice, trees

CAPACITIES = {
    "DefeatRoaches": {"max_units": 16},
    "DefeatZerglingsAndBanelings": {"max_units": 16},
    "CollectMineralsAndGas": {"max_units": 24, "max_buildings": 6},
    "BuildMarines": {"max_units": 24, "max_buildings": 6},
}


@cache
def small(name, **options):
    usual = {"screen": 84, "minimap": 64, "screen_layers": "all", "minimap_layers": "all", "tables": "all"}
    return jaxenv.make("sc2", map=name, max_orders=3, **CAPACITIES.get(name, {}), **usual | options)


@partial(jax.jit, static_argnums=0)
def _begin(env, key):
    return env.begin(key, 0)


@partial(jax.jit, static_argnums=0)
def _apply(env, state, action):
    return trees.strongly_typed(env.interface.apply(state, trees.index(action, 0)))


@jax.jit
def _run(state, key, loops):
    return trees.strongly_typed(game_loop.run(state, Dice.of(jax.random.fold_in(key, state.loop)), loops))


@partial(jax.jit, static_argnums=0)
def _observe(env, state):
    return trees.index(env.observe(state), 0)


@partial(jax.jit, static_argnums=0)
def _available(env, state):
    return env.interface.available(state)


class Game:
    def __init__(self, name, seed=0, **options):
        self.env, self.key = small(name, **options), jax.random.key(seed)
        self.state = _begin(self.env, self.key)

    @property
    def units(self):
        return jax.device_get(self.state.units)

    @property
    def score(self):
        return int(self.state.ledger.score)

    @property
    def minerals(self):
        return int(self.state.ledger.minerals)

    @property
    def selected(self):
        return np.flatnonzero(self.units.selected).tolist()

    @property
    def obs(self):
        return jax.device_get(_observe(self.env, self.state))

    @property
    def available(self):
        return np.array(self.env.function_ids)[np.asarray(_available(self.env, self.state))].tolist()

    def layer(self, name):
        return self.obs["feature_screen"][list(layers.SCREEN).index(name)]

    def minimap(self, name):
        return self.obs["feature_minimap"][list(layers.MINIMAP).index(name)]

    def player(self, name):
        return self.obs["player"][PLAYER_COLUMNS.index(name)]

    def column(self, name, table="raw_units"):
        return self.obs[table][:, UNIT_COLUMNS.index(name)]

    def slots(self, kind):
        return np.flatnonzero(self.units.kind == kind).tolist()

    def place(self, slot):
        return np.array([self.units.x[slot], self.units.y[slot]])

    def pixel(self, x, y):
        return [int(each) for each in self.env.interface.screen(self.state).pixel(x, y)]

    def edit(self, slots, **fields):
        units = self.units._asdict()
        for name, values in fields.items():
            units[name] = units[name].copy()
            units[name][slots] = values
        self.state = self.state.replace(units=type(self.state.units)(**units))
        return self

    def only(self, places):
        """Leaves the movers and pickups of `{slot: (x, y)}` alone, at those places."""
        gone = np.ones(self.env.scenario.size, bool)
        gone[self.env.scenario.sites] = gone[list(places)] = False
        x, y = np.transpose(list(places.values()))
        return self.edit(gone, kind=Kind.NONE, selected=False).edit(list(places), x=x, y=y)

    def put(self, slots, kind, x, y):
        return self.edit(slots, kind=kind, x=x, y=y, health=STATS.health[kind])

    def select(self, *slots):
        return self.edit(slice(None), selected=False).edit(list(slots), selected=True)

    def funded(self, minerals):
        self.state = self.state.replace(ledger=self.state.ledger._replace(minerals=jnp.int32(minerals)))
        return self

    def call(self, function, *args, expect=Result.SUCCESS):
        self.state, result, _ = _apply(self.env, self.state, self.env.call(function, *args))
        assert Result(int(result)) == expect
        return self

    def order(self, function, x, y, queued="now", **options):
        return self.call(f"{function}_screen", queued, self.pixel(x, y), **options)

    def wait(self, loops):
        self.state = _run(self.state, self.key, np.int32(loops))
        return self

    def loops_until(self, condition, limit=2000):
        for loops in range(limit):
            if condition():
                return loops
            self.wait(1)
        raise AssertionError(f"Nothing came of {limit} loops")
