"""What NPCs decide."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import IMMUNE, NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Kind
from jaxenv.games.nmmo.rules import marching
from jaxenv.games.nmmo.rules.pursuit import first_steps
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.geometry import distance, is_walkable, materials_around
from jaxenv.games.nmmo.state.tasks import Waves
from jaxenv.kit import Dice, across_slots, take, update_cheaply

_CPU_CHUNK = 64
_WANDER_CYCLE = np.array([Direction.NORTH, Direction.SOUTH, Direction.WEST, Direction.EAST], np.int32)


class Intents(NamedTuple):
    """What the NPCs do in this step."""

    target: jax.Array
    """`int32[npc]`. The index of the player that it pursues, or NOBODY."""

    victim: jax.Array
    """`int32[npc]`. The same, but NOBODY in place of a player who is immune."""

    direction: jax.Array
    """`int32[npc]`. The Direction of its move."""

    waves: Waves | None
    """The state's `waves`, less the rally points that have been reached."""


class _Hunt(NamedTuple):
    """What the search for prey reads. Each field has a world axis in front when it does so."""

    hunts: jax.Array  # bool[npc]
    alive: jax.Array  # bool[player]
    npc_places: tuple[jax.Array, jax.Array]  # int32[npc]; rows and columns
    player_places: tuple[jax.Array, jax.Array]  # int32[player]


@jax.named_scope("npc_decisions")
def decide(game: Options, state: NMMOState, dice: Dice, params: NMMOParams) -> Intents:
    """An NPC keeps a target that it sees, or turns on its attacker. A hostile one otherwise looks for prey.

    Those with a target walk towards it. The others, and all passive NPCs, wander.
    """
    npcs, players = state.npcs, state.players
    assert npcs is not None
    assert state.traits is not None

    def place_of(player: jax.Array) -> jax.Array:
        return jnp.stack([take(players.row, player), take(players.col, player)])

    target = state.traits.target
    is_prey = players.alive & (players.kind != IMMUNE) if game.has_status else players.alive
    in_sight = take(is_prey, target) & (distance(npcs.row, npcs.col, *place_of(target)) <= game.vision)
    # An attacker is taken unseen, so an NPC may take one step towards a player who has died.
    keeps_target = (target != NOBODY) & in_sight & (not game.immortal)
    target = jnp.where(keeps_target, target, npcs.attacker_id - 1)  # the id 0 gives NOBODY
    hunts = npcs.alive & (npcs.kind == Kind.HOSTILE) & (target == NOBODY)
    hunt = _Hunt(hunts, is_prey, (npcs.row, npcs.col), (players.row, players.col))
    prey = across_slots(partial(_nearest_in_sight, game.vision), hunt, None)
    target = jnp.where(hunts, prey, target)
    target = jnp.where(npcs.alive & (npcs.kind != Kind.PASSIVE), target, NOBODY)

    victim = jnp.where(take(players.kind, target) == IMMUNE, NOBODY, target) if game.has_status else target

    place, goal, searches = jnp.stack([npcs.row, npcs.col]), place_of(target), target != NOBODY
    walkable = is_walkable(materials_around(state.tiles, npcs.row, npcs.col))
    wander, waves = _wander(walkable, dice), state.waves
    if game.npc_waves == "sandwich":
        assert waves is not None
        can_attack = (victim != NOBODY) & (distance(*place, *goal) <= game.reach)
        march = marching.plan(place, waves.rally, searches, can_attack, goal)
        goal, searches, waves = march.goal, npcs.alive & march.searches, waves._replace(rally=march.rally)
        wander = jnp.where(march.drifts, marching.drift(walkable, goal - place, dice), wander)
    wander = wander if params.given.wander is None else params.given.wander
    return Intents(
        target, victim, jnp.where(searches, first_steps(state.tiles, searches, place, goal), wander), waves
    )


def _nearest_in_sight(vision: int, of_worlds: _Hunt, _: None) -> jax.Array:
    """`int32[world, npc]`: the lowest of the nearest players, or NOBODY. Only the few NPCs that hunt look."""
    hunts, alive, npc_places, player_places = of_worlds
    count = alive.shape[1]

    def look(_old: jax.Array, chosen: jax.Array) -> jax.Array:
        world = chosen // hunts.shape[1]
        own = (take(each.ravel(), chosen)[:, None] for each in npc_places)
        apart = distance(*own, *(each[world] for each in player_places))
        # One number orders by distance and then by index, so that one minimum finds both.
        ranks = jnp.where(alive[world], apart, vision + 1) * count + np.arange(count, dtype=np.int32)
        nearest, player = jnp.divmod(ranks.min(axis=1), count)
        return jnp.where(nearest <= vision, player, NOBODY)

    nobody = jnp.full(hunts.size, NOBODY, jnp.int32)
    return update_cheaply(hunts.ravel(), look, nobody, _CPU_CHUNK).reshape(hunts.shape)


def _wander(walkable: jax.Array, dice: Dice) -> jax.Array:
    """The first open direction from a random point of the cycle."""
    start = dice.below(4, "wander", walkable.shape[1])
    wait = _modulo_4(np.arange(4, dtype=np.int32)[:, None] - start)
    # One number orders by the wait and holds the direction, so that one minimum finds it.
    ranks = jnp.where(walkable[_WANDER_CYCLE], wait, 4) * 4 + _WANDER_CYCLE[:, None]
    return _modulo_4(ranks.min(axis=0))


def _modulo_4(value: jax.Array | np.ndarray) -> jax.Array:
    """The low two bits, which need none of the corrections that `%` makes for a negative value."""
    return jnp.bitwise_and(value, 3)
