"""What a mini-game does at the end of each game loop: it scores pickups, and renews a cleared wave."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import Kind, constants
from jaxenv.games.sc2.config.scenarios import MiniGame
from jaxenv.games.sc2.levels import mini_games
from jaxenv.games.sc2.levels.empty import at_rest
from jaxenv.games.sc2.rules import pickups
from jaxenv.games.sc2.rules.skips import if_any_slot
from jaxenv.games.sc2.state import SC2State, count
from jaxenv.kit import Dice, materialize, on_accelerator, rarely


def play(state: SC2State, dice: Dice) -> SC2State:
    """One loop of the script."""
    scenario = state.scenario
    assert isinstance(scenario, MiniGame)
    if scenario.pickups:
        state = _collect_pickups(state)
    return _renew_wave(scenario, state, dice) if scenario.wave else state


def is_defeated(state: SC2State) -> jax.Array:
    """`bool[]`. Whether the player has no units left, on a map with enemies."""
    return (state.units.kind[: state.scenario.own] == Kind.NONE).all() & bool(state.scenario.enemies)


@jax.named_scope("pickups")
def _collect_pickups(state: SC2State) -> SC2State:
    state, gone = pickups.fade(state, pickups.touched(state, by=slice(state.scenario.own)))
    worth = constants.SHARD_MINERALS if Kind.SHARD in state.scenario.kinds else 0
    return state.booked(score=count(gone), minerals=worth * count(gone))


@jax.named_scope("waves")
def _renew_wave(scenario: MiniGame, state: SC2State, dice: Dice) -> SC2State:
    """Bring on the next wave if the last is cleared."""
    cleared = (state.units.kind[scenario.own :] == Kind.NONE).all() & ~is_defeated(state)
    renew = partial(_with_next_wave, scenario, cleared=cleared, dice=dice)
    # With pickups, a batch has a new wave on most loops.
    return if_any_slot(cleared, renew, state, dice) if scenario.enemies else renew(state)


def _with_next_wave(scenario: MiniGame, state: SC2State, cleared: jax.Array, dice: Dice) -> SC2State:
    # An accelerator would fuse the fight and the new wave into the kernel of a count, which is very slow.
    apart: Any = materialize if on_accelerator() else lambda tree: tree
    units = apart(state.units)
    survivors, cleared = apart((count(units.kind == Kind.MARINE), cleared))
    next_wave = partial(mini_games.next_wave, scenario)
    state = state.replace(units=apart(rarely(cleared, next_wave, units, dice, accelerator_one_in=1)))
    if not scenario.enemies:
        return state
    # Where marines are reinforced, the survivors are made anew too.
    renewed = (np.arange(scenario.movers) >= scenario.own) | bool(scenario.reinforcements)
    left_out = jnp.maximum(survivors + scenario.reinforcements - scenario.own, 0)
    return at_rest(state, cleared & renewed).booked(overflow=cleared * left_out)
