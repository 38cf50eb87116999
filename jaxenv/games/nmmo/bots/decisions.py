"""Where a scripted player goes and whom it attacks, after the baselines of Neural MMO 2.1."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.bots.search import EXPANSIONS, Routes, Wishes, search
from jaxenv.games.nmmo.bots.senses import Role, Senses
from jaxenv.games.nmmo.bots.shopping import shop
from jaxenv.games.nmmo.config import MAX_VALUE, NOBODY, Direction, Kind, Material, Style
from jaxenv.games.nmmo.config.options import Numbers, Options
from jaxenv.games.nmmo.rules.actions import action_spec
from jaxenv.games.nmmo.rules.division import float_quotient, times_reciprocal
from jaxenv.games.nmmo.rules.fog import fog_depth
from jaxenv.games.nmmo.state.geometry import distance
from jaxenv.kit import Dice

_SOUGHT = {
    Role.FISHER: Material.FISH,
    Role.HERBALIST: Material.HERB,
    Role.PROSPECTOR: Material.ORE,
    Role.CARVER: Material.TREE,
    Role.ALCHEMIST: Material.CRYSTAL,
}
_HUNGRY_WITHIN = 7  # ticks of running out
_FOG_NOTICE, _FOG_MARGIN = 64, 4  # ticks before it sets in, and tiles before it arrives


class Mind(NamedTuple):
    """What is the same for all scripted players."""

    game: Options
    numbers: Numbers
    mended: bool


def decide(mind: Mind, roles: jax.Array, senses: Senses, dice: Dice) -> Any:
    """Actions for `[player]` of each argument."""
    wishes = jax.vmap(lambda *own: _wishes(mind, *own))(roles, senses)
    # The original queues most tiles four times.
    routes = search(senses.tiles, wishes, mind.numbers.max_resource, EXPANSIONS // (1 if mind.mended else 4))
    return jax.vmap(lambda *own: _action(mind, *own))(roles, senses, routes, dice)


def _attacker(role: jax.Array, senses: Senses) -> jax.Array:
    """A row, if the player is one that minds."""
    is_it = (senses.others.id == senses.me.attacker_id) & (senses.me.attacker_id != 0)
    return jnp.where((role <= Role.MAGE) & is_it.any(), is_it.argmax(), NOBODY)


def at_the_windows_edge(vision: int, heading: jax.Array) -> jax.Array:
    """The place, from the player, at which `heading` leaves its window. Both are `int32[2]`."""
    return jnp.round(times_reciprocal(vision * heading, jnp.abs(heading).max())).astype(jnp.int32)


def _wishes(mind: Mind, role: jax.Array, senses: Senses) -> Wishes:
    vision = mind.game.vision
    me, attacker = senses.me, _attacker(role, senses)
    place = jnp.stack([me.row, me.col])
    away = place - jnp.stack([senses.others.row[attacker], senses.others.col[attacker]])
    flight = at_the_windows_edge(vision, away) if mind.mended else place + away
    goal = jnp.where(attacker != NOBODY, flight, at_the_windows_edge(vision, mind.game.map_size // 2 - place))
    material = jnp.asarray([_SOUGHT.get(each, NOBODY) for each in Role], jnp.int32)[role]
    return Wishes(me.food, me.water, material, *goal)


def _action(mind: Mind, role: jax.Array, senses: Senses, routes: Routes, dice: Dice) -> Any:
    game, attacker = mind.game, _attacker(role, senses)
    chosen: dict[str, Any] = {"Move": {"Direction": _direction(mind, role, senses, routes, attacker, dice)}}
    if game.has("combat"):
        target = jnp.where(attacker != NOBODY, attacker, _weak_neighbour(mind, senses))
        fights = role <= Role.MAGE
        chosen["Attack"] = {"Style": fights * role, "Target": jnp.where(fights, target, NOBODY)}
    if game.has("item"):
        *rows, price = shop(game, mind.numbers, mind.mended, role, senses, dice)
        use, sell, buy = (jnp.where(role <= Role.ALCHEMIST, row, NOBODY) for row in rows)
        chosen |= {"Use": {"InventoryItem": use}, "Buy": {"MarketItem": buy}}
        chosen["Sell"] = {"InventoryItem": sell, "Price": (sell != NOBODY) * (price - 1)}

    def or_nothing(value: Any, noop: np.ndarray) -> jax.Array:
        return jnp.where(value == NOBODY, noop, value).astype(jnp.int32)

    return {
        kind: {
            name: or_nothing(chosen.get(kind, {}).get(name, NOBODY), spec.noop) for name, spec in each.items()
        }
        for kind, each in action_spec(game).items()
    }


def _direction(
    mind: Mind, role: jax.Array, senses: Senses, routes: Routes, attacker: jax.Array, dice: Dice
) -> jax.Array:
    hungry = jnp.minimum(senses.me.food, senses.me.water) <= _HUNGRY_WITHIN * mind.numbers.depletion
    alarmed = _fog_alarm(mind, senses)
    preoccupied = (attacker != NOBODY) | (role <= Role.MAGE) & alarmed & (not mind.mended)
    step = jnp.where(~alarmed & (routes.gather != Direction.STAY), routes.gather, routes.head)
    step = jnp.where(hungry & mind.game.has("resource") & ~preoccupied, routes.forage, step)
    return jnp.where(
        (role == Role.RANDOM) | (step == Direction.STAY), dice.below(len(Direction), "step"), step
    )


def _fog_alarm(mind: Mind, senses: Senses) -> jax.Array:
    numbers, me = mind.numbers, senses.me
    if numbers.fog_onset is None:
        return jnp.bool_(False)
    is_near = me.time_alive > numbers.fog_onset - _FOG_NOTICE
    if mind.mended:
        return is_near & (fog_depth(mind.game, numbers, me.time_alive, me.row, me.col) > -_FOG_MARGIN)
    ticks_for_a_tile = jnp.clip(float_quotient(1, numbers.fog_speed), 1, MAX_VALUE + 1).astype(jnp.int32)
    return is_near & (me.time_alive % ticks_for_a_tile != 0)


def _weak_neighbour(mind: Mind, senses: Senses) -> jax.Array:
    """The nearest entity on another tile, if it is weak."""
    me, others = senses.me, senses.others
    apart = distance(me.row, me.col, others.row, others.col)
    counts = (others.id != 0) & (apart > 0) & ~(others.is_teammate & mind.mended)
    nearest = jnp.where(counts, apart, mind.game.vision + 1).argmin()
    own, theirs = me.level[: len(Style)].max(), others.combat_level[nearest]
    is_weak = (others.kind[nearest] == Kind.PASSIVE) | (theirs <= own) & (own <= 5) | (own >= theirs + 3)
    return jnp.where(counts.any() & is_weak, nearest, NOBODY)
