"""The NPCs of the mini-games Sandwich and Radio Raid, which come in waves and have no levels or equipment."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import betainc  # type: ignore[import-untyped]

from jaxenv.games.nmmo.config.chance import Births, Recruits
from jaxenv.games.nmmo.config.constants import RAID_WAVE
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import QUADRANTS, Kind, Style
from jaxenv.games.nmmo.rules import births
from jaxenv.games.nmmo.rules.places import circle_of_teams, edge_ring, open_places
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.tasks import Waves
from jaxenv.kit import Dice, take

# A raid's next wave comes when so few NPCs are left, or so many ticks have passed.
_FEW_LEFT = 3
_LONGEST_PAUSE = 20
_WAVE_RADIUS = 5
_WAVES_AT_CENTRE = 4  # the later ones appear in a random quadrant
_RISING_WAVES = 10  # the danger rises from 0 to 1 over so many


def first_wave(game: Options, state: NMMOState, dice: Dice, params: NMMOParams) -> NMMOState:
    """Give the state its `waves`. In a sandwich, soldiers start both inside and outside the teams' circle."""
    state = state.replace(waves=Waves(jnp.zeros((2, game.npcs), jnp.int32), jnp.int32(0), jnp.int32(0)))
    if game.npc_waves != "sandwich":
        return state
    centre, side = game.map_size // 2, game.map_center // 8
    teams = circle_of_teams(game.map_size, game.map_center, game.num_teams).repeat(game.inner_npcs, axis=0).T
    # Each team's soldiers start in the square beside the centre that lies on its side.
    corner = np.where(teams < centre, centre - side, centre + 1)
    inner, is_open = open_places(state.tiles, jnp.int32(corner), side, dice, "inner")
    ring = edge_ring(game.map_border, game.map_center)
    outer = jnp.asarray(ring)[jnp.argsort(dice.turns("outer", len(ring)))[: game.outer_npcs]].T
    soldiers = _recruits(
        born=jnp.concatenate([is_open, jnp.ones(game.outer_npcs, bool)]),
        place=jnp.concatenate([inner, outer], axis=1),
        kind=Kind.HOSTILE,
        rally=np.concatenate([teams, np.full((2, game.outer_npcs), centre)], axis=1),
        dice=dice,
    )
    return _enlisted(game, state, soldiers, params)


@jax.named_scope("npc_waves")
def next_wave(game: Options, state: NMMOState, dice: Dice, params: NMMOParams) -> NMMOState:
    """Add the NPCs that are due after a step."""
    if game.npc_waves == "sandwich":
        return _enlisted(game, state, _reinforcements(game, state, dice), params)
    assert state.npcs is not None
    assert state.waves is not None
    npcs = state.npcs.alive.sum()
    fighters = state.players.alive if state.status is None else state.players.alive & ~state.status.is_scout
    has_paused = state.steps - state.waves.last_tick > _LONGEST_PAUSE
    is_due = (fighters.sum() >= npcs) & ((npcs <= _FEW_LEFT) | has_paused)
    raiders = _raiders(game, state, dice)
    waves = state.waves._replace(
        sent=state.waves.sent + is_due, last_tick=jnp.where(is_due, state.steps, state.waves.last_tick)
    )
    return _enlisted(game, state.replace(waves=waves), raiders._replace(born=raiders.born & is_due), params)


def _reinforcements(game: Options, state: NMMOState, dice: Dice) -> Recruits:
    """Soldiers near the centre, for as long as there are fewer than half of `inner_npcs` in all."""
    assert state.npcs is not None
    most = max(game.inner_npcs // 2, 1)
    lacking = jnp.minimum(state.players.alive.sum(), game.inner_npcs) // 2 - state.npcs.alive.sum()
    centre, radius = game.map_size // 2, game.map_center // 6
    place, is_open = open_places(
        state.tiles, jnp.full((2, most), centre - radius), 2 * radius + 1, dice, "wave"
    )
    return _recruits(is_open & (np.arange(most) < lacking), place, Kind.HOSTILE, centre, dice)


def _raiders(game: Options, state: NMMOState, dice: Dice) -> Recruits:
    """The next wave of a raid. The later it is, the likelier its NPCs are to fight."""
    assert state.waves is not None
    wave = state.waves.sent
    quadrants = np.array([game.landmarks[name] for name in QUADRANTS], np.int32)
    quadrant = take(quadrants, dice.below(len(QUADRANTS), "quadrant"))
    middle = jnp.where(wave < _WAVES_AT_CENTRE, game.map_size // 2, quadrant)
    corner = jnp.broadcast_to(middle[:, None] - _WAVE_RADIUS, (2, RAID_WAVE))
    place, is_open = open_places(state.tiles, corner, 2 * _WAVE_RADIUS + 1, dice, "wave")
    chances = take(_chances_of_calm(game), wave)
    kind = Kind.PASSIVE + (dice.uniform("danger", RAID_WAVE)[:, None] >= chances).sum(axis=1, dtype=jnp.int32)
    return _recruits(is_open, place, kind, 0, dice)


def _chances_of_calm(game: Options) -> np.ndarray:
    """`float32[wave, 2]`: the chance that an NPC is passive, and that it is not hostile.

    The original draws each NPC's danger from a beta distribution round that of its wave, except in the first.
    """
    thresholds = np.array([game.npc_neutral_from, game.npc_hostile_from])
    danger = np.linspace(0, 1, _RISING_WAVES + 1)[:, None]
    drawn = betainc(10 * danger + 0.01, 10.01 - 10 * danger, thresholds)
    return np.where(danger > 0, drawn, thresholds > 0).astype(np.float32)


def _recruits(born: jax.Array, place: jax.Array, kind: object, rally: object, dice: Dice) -> Recruits:
    return Recruits(
        born=born,
        place=place,
        style=dice.below(len(Style), "style", len(born)),
        kind=jnp.full(len(born), kind, jnp.int32),  # type: ignore[arg-type]
        rally=jnp.full(place.shape, rally, jnp.int32),  # type: ignore[arg-type]
    )


def _enlisted(game: Options, state: NMMOState, recruits: Recruits, params: NMMOParams) -> NMMOState:
    assert state.npcs is not None
    assert state.waves is not None
    recruits = recruits if params.given.recruits is None else params.given.recruits
    seats = births.Seats.of(~state.npcs.alive, recruits.born)
    place, style, kind, rally = (
        jnp.asarray(each).at[..., seats.attempt].get(mode="clip") for each in recruits[1:]
    )
    zeros = jnp.zeros(game.npcs, jnp.int32)
    unarmed = Births._make([seats.filled, *place, style, *[zeros] * 5])
    waves = state.waves._replace(rally=jnp.where(seats.filled, rally, state.waves.rally))
    origin = births.Origin(kind, level=zeros, ring=zeros)
    assert state.traits is not None
    population = births.Population(state.npcs, state.traits, state.npcs_born)
    npcs, traits, born = births.with_newborn(game, population, seats, unarmed, origin, params)
    return state.replace(npcs=npcs, traits=traits, npcs_born=born, waves=waves)
