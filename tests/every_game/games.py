"""Each game at a small size with a limit of 7 steps. The tests of this folder share their compiled code."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games import BUILT_IN

LIMIT = 7
OPTIONS = {
    "drive": {"scenes": "generated:17", "max_controlled": 4, "road_rows": 8},
    "microrts": {"map": "random10x8"},
    "nmmo": {
        **{"players": 4, "team_size": 2, "map_center": 16, "map_border": 4, "vision": 3, "entity_rows": 4},
        **{
            "clusters": 2,
            "uniforms": 4,
            "map": "generated:17",
            "disabled": ["combat", "item"],
            "reward": "death",
        },
    },
    "pistonball": {"n_pistons": 8, "size": [24, 16], "random_rotate": False},
    "sc2": {"screen": [20, 16]},
}
GAMES = {name: jaxenv.make(name, max_steps=LIMIT, **options) for name, options in OPTIONS.items()}

every_game = pytest.mark.parametrize("name", BUILT_IN)
with_levels = pytest.mark.parametrize("name", ["drive", "microrts", "nmmo"])
with_teams = with_levels  # in Pistonball and the mini-games, all players are on one side


def noop(game):
    """One player's."""
    return jax.tree.map(lambda spec: np.array(np.broadcast_to(spec.noop, spec.shape)), game.action_spec)


def fingerprint(tree):
    return b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree))
