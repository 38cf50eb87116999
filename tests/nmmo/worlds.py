"""Hand-built positions in one small world, so that the tests share its compiled code."""

import jax
import numpy as np

import jaxenv
from jaxenv.games.nmmo import Births, Chance, Level, Material, row_of
from jaxenv.games.nmmo.state import Items
from tests.helpers import KEY

OPTIONS = {
    **{"players": 6, "team_size": 2, "npcs": 4, "npc_attempts": 4, "map_center": 16, "map_border": 8},
    **{
        "clusters": 2,
        "uniforms": 4,
        "entity_rows": 8,
        "market_rows": 2,
        "inventory_size": 3,
        "max_steps": 40,
    },
    **{"spawn_immunity": 0, "fog_onset": 1000, "map": "generated:2"},
}
WORLD = jaxenv.make("nmmo", **OPTIONS)
APART = [(10, 10), (10, 22), (22, 10), (22, 22), (16, 9), (16, 23)]
TOGETHER = [(16, 16)] * 6

_refresh = jax.jit(WORLD.refresh)
_look = jax.jit(lambda state, params: (WORLD.observe(state, params), WORLD.action_mask(state, params)))


def births(*npcs):
    """Each is a row, a column and an offence."""
    columns = np.zeros((len(Births._fields), WORLD.npc_attempts), np.int32)
    for index, (row, col, offense) in enumerate(npcs):
        columns[:, index] = 1, row, col, 0, 0, offense, 0, 2, 8
    return Births(columns[0] > 0, *columns[1:])


class Game:
    """On grass, with no NPC unless one is given. Players and slots count from 0."""

    def __init__(self, places=TOGETHER, tiles=(), npcs=(), items=(), numbers=(), **columns):
        grid = np.full((WORLD.map_size,) * 2, Material.GRASS, np.int8)
        for place, material in dict(tiles).items():
            grid[place] = material
        self.params = WORLD.params.replace(**{"foliage_regrowth": 0, "weapon_drop": 0, **dict(numbers)})
        level = Level(grid, np.array(places, np.int32))
        state = WORLD.reset(
            KEY, level=level, params=self.params.replace(chance=Chance(births=births(*npcs)))
        )[0]
        held = np.zeros((len(Items._fields), WORLD.inventory_size, WORLD.players), np.int32)
        for player, own in dict(items).items():
            for slot, item in enumerate(own):  # a type, and perhaps a level, a quantity, equipped and a price
                item = np.atleast_1d(item).tolist()
                held[:5, slot, player] = [*item, *(0, 1, 1, 0, 0)[len(item) :]]
        state = state.replace(items=Items(*held)._replace(equipped=held[3] > 0))
        given = {
            name: np.broadcast_to(np.int32(value), getattr(state.players, name).shape)
            for name, value in columns.items()
        }
        self.state = _refresh(state.with_players(**given))
        self.obs, self.mask = jax.device_get(_look(self.state, self.params))

    def step(self, orders=(), key=KEY, spawns=False):
        """`{player: {kind: (arguments)}}`, in which a Target is an id."""
        action = jax.tree.map(lambda spec: np.full(WORLD.players, spec.noop), WORLD.action_spec)
        for player, own in dict(orders).items():
            for kind, values in own.items():
                for name, value in zip(WORLD.action_spec[kind], np.atleast_1d(values), strict=True):
                    action[kind][name][player] = (
                        row_of(self.obs["Entity"][player], value) if name == "Target" else value
                    )
        params = self.params if spawns else self.params.replace(chance=Chance(births=births()))
        self.state, self.ts = jax.device_get(WORLD.step(key, self.state, action, params=params))
        self.obs, self.mask = self.ts.obs, self.ts.action_mask
        return self

    def __getattr__(self, column):
        return np.asarray(getattr(self.state.players, column)).tolist()

    def carried(self, player):
        """Types and quantities."""
        return sorted(
            map(
                tuple,
                self.obs["Inventory"][player][self.obs["Inventory"][player, :, 0] > 0][:, [1, 5]].tolist(),
            )
        )
