"""What a scenario does at the end of each game loop: it keeps the scores, judges the game and sends waves."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import Kind
from jaxenv.games.sc2.levels import arrivals
from jaxenv.games.sc2.rules import pickups
from jaxenv.games.sc2.state import SC2State, sides, widened
from jaxenv.games.sc2.state.level import WHEN_CLEARED, Points
from jaxenv.kit import Dice, rarely, take


@jax.named_scope("script")
def play(before: SC2State, state: SC2State, dice: Dice, is_late: jax.Array) -> SC2State:
    """One loop of the script.

    Args:
        before: The state before this loop.
        state: The state after the units have moved, fought and worked.
        dice: This loop's random draws.
        is_late: `bool[]`. Whether the timer had run out before this loop.
    """
    assert state.script is not None
    level = state.script.level
    points = level.points
    # The rest of a step after the end changes neither a score nor the result.
    counts = ~is_late & ~state.script.is_decided
    earned = _points_of_fighting(before, state, points)
    if state.scenario.has_economy:
        earned += _points_of_working(before, state, points)
    if state.scenario.pickups:
        state, collected = _collect_pickups(state)
        earned += collected
    earned += points.clear * (_is_cleared(state) & ~_is_cleared(before))
    scores = sides.scores(before) + counts * earned

    ends, outcome = _verdict(state, scores)
    ends &= counts
    outcome *= ends
    scores += jnp.where(outcome > 0, points.win, 0) + jnp.where(outcome < 0, points.defeat, 0)
    script = state.script
    assert script is not None
    state = state.replace(
        script=script._replace(is_decided=script.is_decided | ends, outcome=script.outcome + outcome),
        ledger=state.ledger._replace(score=scores[0]),
        rival=None if state.rival is None else state.rival._replace(score=scores[1]),
    )
    return _send_wave(state, dice, counts & ~ends) if len(level.delays) else state


def _points_of_fighting(before: SC2State, state: SC2State, points: Points) -> jax.Array:
    """`int32[player]`. What one player kills or deals, the other loses or takes."""
    players = state.scenario.players

    def whole_points(hit_points: jax.Array) -> jax.Array:
        return hit_points.astype(jnp.int32)

    kills = sides.kills(state) - sides.kills(before)
    losses = sides.losses(state) - sides.losses(before)
    dealt = whole_points(state.ledger.dealt) - whole_points(before.ledger.dealt)
    taken = whole_points(state.ledger.taken) - whole_points(before.ledger.taken)
    deaths = points.kill * jnp.stack([kills, losses][:players]) + points.loss * jnp.stack(
        [losses, kills][:players]
    )
    damage_dealt = points.damage_dealt * jnp.stack([dealt, taken][:players])
    damage_taken = points.damage_taken * jnp.stack([taken, dealt][:players])
    return deaths.sum(axis=1, dtype=jnp.int32) + damage_dealt + damage_taken


def _points_of_working(before: SC2State, state: SC2State, points: Points) -> jax.Array:
    """`int32[1]`. For what the lone player's workers have delivered, and for what it has finished making."""
    layout, units = state.scenario, state.units
    trained = widened((units.tag != before.units.tag)[: layout.own], layout.size)
    # An orbital command was finished before it changed its kind.
    is_new = ~before.finished | (units.kind != before.units.kind)[layout.sites]
    made = trained | state.on_units(state.finished & is_new)
    making = jnp.where(made, take(points.make[0], units.kind), 0).sum(dtype=jnp.int32)
    minerals = state.ledger.collected_minerals - before.ledger.collected_minerals
    vespene = state.ledger.vespene - before.ledger.vespene
    return making + points.minerals * minerals + points.vespene * vespene


def _collect_pickups(state: SC2State) -> tuple[SC2State, jax.Array]:
    """A pickup scores for whoever reached it first, or for both if they did on one loop."""
    assert state.script is not None
    layout, script = state.scenario, state.script
    blocks = [slice(layout.own), slice(layout.own, layout.movers)][: layout.players]
    touched = jnp.stack([pickups.touched(state, by=block) for block in blocks])
    claims = jnp.where(state.fading > 0, script.claims, touched)
    is_shard = state.units.kind[pickups.rows_of_pickups(state)] == Kind.SHARD
    collect = script.level.points.collect
    worth = jnp.where(is_shard, collect[:, Kind.SHARD, None], collect[:, Kind.BEACON, None])
    state, gone = pickups.fade(state, touched.any(axis=0))
    points = jnp.where(claims & gone, worth, 0).sum(axis=1, dtype=jnp.int32)
    return state.replace(script=script._replace(claims=claims)), points


def _is_cleared(state: SC2State) -> jax.Array:
    """`bool[]`. Whether no pickup is left, and no enemy of a lone player."""
    layout = state.scenario
    rows = np.arange(layout.size)
    is_enemy = (rows >= layout.own * layout.players) & (rows < layout.movers)
    return ~((state.units.kind != Kind.NONE) & (is_enemy | (rows >= layout.sites.stop))).any()


def _verdict(state: SC2State, scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Whether the game is over, as `bool[]`, and if so the outcome, as `int32[player]`."""
    assert state.script is not None
    layout, script, level = state.scenario, state.script, state.script.level
    survives = sides.owned(state).any()
    if state.rival is None:
        wins = level.won_by_clearing & _is_cleared(state) & (script.waves_done == level.num_waves)
        return wins | ~survives, jnp.where(survives, 1, -1).astype(jnp.int32)[None]
    rival_survives = (state.units.kind[layout.own : layout.movers] != Kind.NONE).any()
    both_survive = survives & rival_survives
    on_points = level.score_decides & (state.loop >= level.loops)
    lead = jnp.where(
        both_survive, jnp.sign(scores[0] - scores[1]), survives.astype(jnp.int32) - rival_survives
    )
    return ~both_survive | on_points, jnp.stack([lead, -lead])


@jax.named_scope("waves")
def _send_wave(state: SC2State, dice: Dice, goes_on: jax.Array) -> SC2State:
    """Bring on the next wave if the game `goes_on` and the wave is due."""
    assert state.script is not None
    script, level = state.script, state.script.level
    wave = script.waves_done + 1
    delay = take(level.delays, script.waves_done)
    is_time = jnp.where(delay == WHEN_CLEARED, _is_cleared(state), state.loop - script.last_wave_at >= delay)
    comes = goes_on & (wave <= level.num_waves) & is_time
    comes_again = level.repeats & (wave == level.num_waves)
    script = script._replace(
        waves_done=script.waves_done + (comes & ~comes_again),
        last_wave_at=jnp.where(comes, state.loop, script.last_wave_at),
    )
    # The backlog is large, and a newcomer needs nothing of it.
    without_backlog = state.replace(backlog=None, script=script)
    arrived = rarely(comes, arrivals.with_wave, without_backlog, wave, dice, accelerator_one_in=1)
    return arrived.replace(backlog=state.backlog)
