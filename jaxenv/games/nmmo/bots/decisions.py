"""Where a scripted player goes and whom it attacks, after the baselines of Neural MMO 2.1."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.bots.search import EXPANSIONS, Goals, Routes, search
from jaxenv.games.nmmo.bots.senses import Role, Senses
from jaxenv.games.nmmo.bots.shopping import shop
from jaxenv.games.nmmo.config.constants import MAX_VALUE, NOBODY
from jaxenv.games.nmmo.config.numbers import Numbers
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Kind, Material, Style
from jaxenv.games.nmmo.rules.actions import Action, action_spec
from jaxenv.games.nmmo.rules.division import float_quotient, times_reciprocal
from jaxenv.games.nmmo.rules.fog import fog_depth
from jaxenv.games.nmmo.state.geometry import Ints, distance
from jaxenv.kit import Dice, larger_magnitude

_SOUGHT = {
    Role.FISHER: Material.FISH,
    Role.HERBALIST: Material.HERB,
    Role.PROSPECTOR: Material.ORE,
    Role.CARVER: Material.TREE,
    Role.ALCHEMIST: Material.CRYSTAL,
}
_HUNGRY_WITHIN = 7  # ticks of running out
_FOG_NOTICE = 64  # ticks before it sets in
_FOG_MARGIN = 4  # tiles before it arrives


class Settings(NamedTuple):
    """What is the same for all scripted players."""

    game: Options
    """The options that are compiled in."""

    numbers: Numbers
    """The numbers in `params`."""

    mended: bool
    """Whether the defects of the original's baselines are mended."""


@jax.named_scope("bot_decisions")
def decide(settings: Settings, roles: jax.Array, senses: Senses, dice: Dice) -> Action:
    """The actions of some players. `roles`, `senses`, `dice` and the result all have a leading player
    axis."""
    goals = jax.vmap(lambda *own: _goals(settings, *own))(roles, senses)
    # The original queues most tiles four times.
    routes = search(
        senses.tiles, goals, settings.numbers.max_resource, EXPANSIONS // (1 if settings.mended else 4)
    )
    return jax.vmap(lambda *own: _action(settings, *own))(roles, senses, routes, dice)


def _attacker(role: jax.Array, senses: Senses) -> jax.Array:
    """The Entity row of a fighter's attacker, or NOBODY. The other roles ignore attacks."""
    is_it = (senses.others.id == senses.me.attacker_id) & (senses.me.attacker_id != 0)
    return jnp.where((role <= Role.MAGE) & is_it.any(), is_it.argmax(), NOBODY)


def at_the_windows_edge(vision: int, heading: jax.Array) -> jax.Array:
    """The place, from the player, at which `heading` leaves its window. Both are `int32[2]`."""
    return jnp.round(times_reciprocal(vision * heading, larger_magnitude(*heading))).astype(jnp.int32)


def _goals(settings: Settings, role: jax.Array, senses: Senses) -> Goals:
    """A player heads for the centre, unless it flees from an attacker."""
    vision = settings.game.vision
    me = senses.me
    attacker = _attacker(role, senses)
    place = jnp.stack([me.row, me.col])
    away = place - jnp.stack([senses.others.row[attacker], senses.others.col[attacker]])
    flight = at_the_windows_edge(vision, away) if settings.mended else place + away
    inward = at_the_windows_edge(vision, settings.game.map_size // 2 - place)
    goal = jnp.where(attacker != NOBODY, flight, inward)
    material = jnp.asarray([_SOUGHT.get(each, NOBODY) for each in Role], jnp.int32)[role]
    return Goals(me.food, me.water, material, *goal)


def _action(settings: Settings, role: jax.Array, senses: Senses, routes: Routes, dice: Dice) -> Action:
    game = settings.game
    attacker = _attacker(role, senses)
    chosen = {"Move": {"Direction": _direction(settings, role, senses, routes, attacker, dice)}}
    if game.has("combat"):
        target = jnp.where(attacker != NOBODY, attacker, _weak_neighbour(settings, senses))
        fights = role <= Role.MAGE
        chosen["Attack"] = {"Style": fights * role, "Target": jnp.where(fights, target, NOBODY)}
    if game.has("item"):
        shopping = shop(game, settings.numbers, settings.mended, role, senses, dice)
        rows = shopping.use, shopping.sell, shopping.buy
        use, sell, buy = (jnp.where(role <= Role.ALCHEMIST, row, NOBODY) for row in rows)
        chosen |= {"Use": {"InventoryItem": use}, "Buy": {"MarketItem": buy}}
        chosen["Sell"] = {"InventoryItem": sell, "Price": (sell != NOBODY) * (shopping.price - 1)}

    def or_nothing(value: Ints, noop: np.ndarray) -> jax.Array:
        return jnp.where(value == NOBODY, noop, value).astype(jnp.int32)

    return {
        kind: {
            name: or_nothing(chosen.get(kind, {}).get(name, NOBODY), spec.noop) for name, spec in each.items()
        }
        for kind, each in action_spec(game).items()
    }


def _direction(
    settings: Settings, role: jax.Array, senses: Senses, routes: Routes, attacker: jax.Array, dice: Dice
) -> jax.Array:
    """Forage when hungry, else gather, else head for the goal. With no way to go, step at random."""
    hungry = jnp.minimum(senses.me.food, senses.me.water) <= _HUNGRY_WITHIN * settings.numbers.depletion
    alarmed = _fog_alarm(settings, senses)
    fog_stops_eating = (role <= Role.MAGE) & alarmed & (not settings.mended)
    preoccupied = (attacker != NOBODY) | fog_stops_eating
    step = jnp.where(~alarmed & (routes.gather != Direction.STAY), routes.gather, routes.head)
    step = jnp.where(hungry & settings.game.has("resource") & ~preoccupied, routes.forage, step)
    return jnp.where(
        (role == Role.RANDOM) | (step == Direction.STAY), dice.below(len(Direction), "step"), step
    )


def _fog_alarm(settings: Settings, senses: Senses) -> jax.Array:
    """Whether the player makes for the centre because of the fog. The original goes by a timer."""
    numbers = settings.numbers
    me = senses.me
    if numbers.fog_onset is None:
        return jnp.bool_(False)
    is_near = me.time_alive > numbers.fog_onset - _FOG_NOTICE
    if settings.mended:
        return is_near & (fog_depth(settings.game, numbers, me.time_alive, me.row, me.col) > -_FOG_MARGIN)
    ticks_for_a_tile = jnp.clip(float_quotient(1, numbers.fog_speed), 1, MAX_VALUE + 1).astype(jnp.int32)
    return is_near & (me.time_alive % ticks_for_a_tile != 0)


def _weak_neighbour(settings: Settings, senses: Senses) -> jax.Array:
    """The nearest entity on another tile, if it is weak."""
    me, others = senses.me, senses.others
    apart = distance(me.row, me.col, others.row, others.col)
    counts = (others.id != 0) & (apart > 0) & ~(others.is_teammate & settings.mended)
    nearest = jnp.where(counts, apart, settings.game.vision + 1).argmin()
    own = me.level[: len(Style)].max()
    theirs = others.combat_level[nearest]
    is_passive = others.kind[nearest] == Kind.PASSIVE
    is_fair_at_low_level = (theirs <= own) & (own <= 5)
    is_outclassed = own >= theirs + 3
    is_weak = is_passive | is_fair_at_low_level | is_outclassed
    return jnp.where(counts.any() & is_weak, nearest, NOBODY)
