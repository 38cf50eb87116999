"""The script for battles and all other scenarios. It knows only what its player is shown."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.bots.base import Base
from jaxenv.games.sc2.bots.rules import Rule, at_unit
from jaxenv.games.sc2.config import Alliance
from jaxenv.games.sc2.config.enums import PICKUPS
from jaxenv.games.sc2.config.functions import Command
from jaxenv.games.sc2.rules import selection, sight
from jaxenv.games.sc2.rules.calls import GROUND, Call
from jaxenv.games.sc2.rules.interface import FeatureInterface, Interface
from jaxenv.games.sc2.state import SC2State, count, is_any, sides
from jaxenv.games.sc2.state.geometry import length, only_least

# The round through the fog, in shares of the board's sides. The second player's is its mirror image.
_ROUND = np.array(
    [(5, 5), (9, 5), (9, 3), (1, 3), (1, 1), (9, 1), (9, 9), (1, 9), (1, 7), (9, 7), (1, 5)], np.float32
) / np.float32(10)
_ROUND_REACH = 3  # how near a corner will do


def rules_of(state: SC2State, interface: Interface, waypoint: jax.Array) -> tuple[list[Rule], jax.Array]:
    """Keep a base at work, and send the army at the nearest enemy, or to the nearest pickup, or to search.

    Also returns the corner of the search that the army is now bound for.
    """
    layout, units = state.scenario, state.units
    commands = {function.command for function in interface.functions}
    army = sides.army(state)
    if Command.SELECT_IDLE_WORKER in commands or not isinstance(interface, FeatureInterface):
        army = jnp.where(army.any(), army, selection.idle_workers(state))
    x, y = (jnp.where(army, each, 0).sum() / jnp.maximum(count(army), 1) for each in (units.x, units.y))
    distance = length(units.x - x, units.y - y)
    shown = sight.visible(state)

    rules = []
    if layout.has_economy:
        base = Base(state, interface)
        work = [base.employ_the_idle(), base.train(True, Command.TRAIN_MARINE, 1)]
        rules += [rule for rule in work if rule.call.command in commands]
    if layout.enemies:
        prey = only_least(shown & (sides.alliance(state) == Alliance.ENEMY), distance)
        rules.append(Rule(prey.any(), at_unit(state, Command.ATTACK, army, prey)))
    if layout.pickups:
        pickup = only_least(shown & is_any(units.kind, *PICKUPS), distance)
        rules.append(Rule(pickup.any(), at_unit(state, Command.MOVE, army, pickup)))
    if layout.fog and (layout.enemies or layout.pickups):
        across, up = jnp.asarray(_ROUND)[waypoint]
        x = jnp.where(sides.seat(state) == 0, across, 1 - across) * state.area.right
        y = up * state.area.top
        has_arrived = (army & (length(units.x - x, units.y - y) < _ROUND_REACH)).any()
        waypoint = (waypoint + has_arrived) % len(_ROUND)
        rules.append(Rule(True, Call(Command.ATTACK if layout.enemies else Command.MOVE, army, x, y)))
    return [_unless_friendly_fire(state, interface, rule) for rule in rules], waypoint


def with_whole_army_or_none_selected(state: SC2State) -> SC2State:
    """A selection that lacks a part of the army counts as none, so that reinforcements are selected too."""
    army, selected = sides.army(state), state.units.selected
    is_partial = (army & selected).any() & (army & ~selected).any()
    return state.replace(units=state.units._replace(selected=selected & ~is_partial))


def _unless_friendly_fire(state: SC2State, interface: Interface, rule: Rule) -> Rule:
    """With a mouse, an attack on a pixel that an own unit covers would hit that unit. Then the bot waits."""
    if rule.call.command != Command.ATTACK or not isinstance(interface, FeatureInterface):
        return rule
    screen = interface.screen(state)
    column, row = screen.pixel(rule.call.x, rule.call.y)
    is_clicked = (
        screen.holds(column, row) | ~interface.takes("minimap")[interface.commands == Command.ATTACK].any()
    )
    target = selection.clicked(
        state, screen, column.clip(0, screen.width - 1), row.clip(0, screen.height - 1)
    )
    hits_own = is_clicked & (target != GROUND) & sides.owned(state)[target]
    return rule._replace(call=rule.call._replace(units=rule.call.units & ~hits_own))
