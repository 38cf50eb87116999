"""A game of your own, with levels, masks, params and a loop from the kit.

python examples/own_game.py
jaxenv train examples/own_game.toml --import examples/own_game.py --out runs/rink
jaxenv watch runs/rink --import examples/own_game.py --opponent random
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv import kit, specs
from jaxenv.testing import check_env

MOVES = np.array([[0, 0], [-1, 0], [0, 1], [1, 0], [0, -1]], np.int32)  # (dy, dx); action 0 is the no-op
ICE, ROCK, COIN, RED, BLUE = (225, 240, 250), (70, 70, 80), (240, 190, 40), (210, 60, 60), (50, 90, 210)
PIXELS_A_CELL = 24


class Level(NamedTuple):
    """All levels of a pool have the same shapes."""

    rocks: jax.Array | np.ndarray  # bool[size, size], with rocks all round the edge
    coins: jax.Array | np.ndarray  # bool[size, size]


class RinkState(jaxenv.State):
    rocks: jax.Array  # bool[size, size]
    coins: jax.Array  # bool[size, size]; those that are left
    position: jax.Array  # int32[player, 2]; (y, x)
    score: jax.Array  # int32[player]


class RinkParams(jaxenv.Params):
    """Numbers that fix no shape, so that another value compiles nothing."""

    coins_to_win: jax.Array | np.int32  # int32[]

    limits: ClassVar = {"coins_to_win": (1, 100)}


class Glide(NamedTuple):
    """The state of the loop in which the skaters move."""

    position: jax.Array  # int32[player, 2]
    coins: jax.Array  # bool[size, size]
    collected: jax.Array  # int32[player]


def make_level(seed: int, size: int) -> Level:
    """A rink that is the same when turned half round, and so fair to both skaters."""
    draws = np.random.default_rng(seed).random((size, size))
    draws = np.maximum(draws, draws[::-1, ::-1])
    draws[1, 1] = draws[-2, -2] = 0  # the skaters start on bare ice
    rocks = np.pad(draws[1:-1, 1:-1] > 0.92, 1, constant_values=True)
    return Level(rocks=rocks, coins=(draws > 0.6) & ~rocks)


def at(board: jax.Array, cells: jax.Array) -> jax.Array:
    """The board's values in `cells`, which is `int32[..., 2]`."""
    return board[cells[..., 0], cells[..., 1]]


@dataclass(frozen=True, kw_only=True)
class Rink(jaxenv.Environment[RinkState, RinkParams]):
    """Rink: two skaters glide until they meet a rock, and race to collect coins."""

    size: int = 8
    num_levels: int = 64
    coins_to_win: int = 6
    max_steps: int = 30

    num_players = 2
    action_spec = specs.Discrete(len(MOVES))

    # The rules read these options only through `params`.
    params_options: ClassVar[tuple[str, ...]] = ("max_steps", "coins_to_win")

    def __post_init__(self) -> None:
        super().__post_init__()
        kit.require_int("size", self.size, 4, 64)
        kit.require_int("num_levels", self.num_levels, 1)
        kit.require_int("coins_to_win", self.coins_to_win, *RinkParams.limits["coins_to_win"])

    @property
    def observation_spec(self) -> specs.Box:
        return specs.Box(0, 1, (self.size, self.size, 4), np.uint8)

    def make_params(self) -> RinkParams:
        pool = jaxenv.LevelPool.of([make_level(seed, self.size) for seed in range(self.num_levels)])
        return RinkParams(coins_to_win=np.int32(self.coins_to_win), levels=pool)

    def start(self, key: jax.Array, level: Level, params: RinkParams) -> RinkState:
        return RinkState(
            rocks=jnp.asarray(level.rocks),
            coins=jnp.asarray(level.coins),
            position=jnp.array([[1, 1], [self.size - 2, self.size - 2]], jnp.int32),
            score=jnp.zeros(2, jnp.int32),
        )

    def transition(
        self, key: jax.Array, state: RinkState, action: jax.Array, params: RinkParams
    ) -> tuple[RinkState, jaxenv.Feedback]:
        move = jnp.asarray(MOVES)[action]

        def is_moving(glide: Glide) -> jax.Array:
            return (action != 0) & ~at(state.rocks, glide.position + move)

        def move_one_cell(glide: Glide) -> Glide:
            # The loop turns until every slot of a batch is at rest, so this must change nothing at rest.
            position = jnp.where(is_moving(glide)[:, None], glide.position + move, glide.position)
            coins = glide.coins.at[position[:, 0], position[:, 1]].set(False)
            return Glide(position, coins, glide.collected + at(glide.coins, position))

        glide = Glide(state.position, state.coins, jnp.zeros(2, jnp.int32))
        glide = kit.repeat_while(lambda now: is_moving(now).any(), move_one_cell, glide, state.rocks, action)

        score = state.score + glide.collected
        is_over = (score.max() >= params.coins_to_win) | ~glide.coins.any()
        outcome = jnp.where(is_over, jnp.sign(score - score[::-1]), 0)  # what a tournament counts
        feedback = jaxenv.Feedback(reward=glide.collected, terminated=is_over, info={"outcome": outcome})
        return state.replace(position=glide.position, coins=glide.coins, score=score), feedback

    def observe(self, state: RinkState, params: RinkParams) -> jax.Array:
        """Four planes: rocks, coins, oneself and the other skater."""
        own = jnp.zeros((2, self.size, self.size), bool)
        own = own.at[jnp.arange(2), state.position[:, 0], state.position[:, 1]].set(True)
        planes = jnp.broadcast_arrays(state.rocks, state.coins, own, own[::-1])
        return jnp.stack(planes, axis=-1).astype(jnp.uint8)

    def action_mask(self, state: RinkState, params: RinkParams | None = None) -> jax.Array:
        """A skater cannot set off into a rock."""
        return ~at(state.rocks, state.position[:, None] + MOVES)

    def render(self, state: RinkState, *, params: RinkParams | None = None) -> np.ndarray:
        picture = np.full((self.size, self.size, 3), ICE, np.uint8)
        picture[np.asarray(state.rocks)] = ROCK
        picture[np.asarray(state.coins)] = COIN
        for (y, x), colour in zip(np.asarray(state.position), (RED, BLUE), strict=True):
            picture[y, x] = colour
        return picture.repeat(PIXELS_A_CELL, axis=0).repeat(PIXELS_A_CELL, axis=1)


jaxenv.register("rink", Rink)


def main() -> None:
    check_env(jaxenv.make("rink", size=6, num_levels=3))
    print("Rink keeps the contract")


if __name__ == "__main__":
    main()
