"""Players who come back after dying, and scouts, who never die. Both are frozen and immune."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import IMMUNE, MAX_VALUE
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import QUADRANTS, Cause, Kind
from jaxenv.games.nmmo.rules.actions import Action, action_spec
from jaxenv.games.nmmo.rules.places import open_places
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.tasks import Status
from jaxenv.kit import Dice, take


def first_status(game: Options, state: NMMOState, dice: Dice) -> NMMOState:
    """Give the state its `status`. With `scouts`, each team puts a random member in each quadrant."""
    is_scout = jnp.zeros(game.players, bool)
    if game.scouts:
        lots = dice.turns("scouts", game.players).reshape(game.num_teams, game.team_size)
        rank = (lots[:, :, None] > lots[:, None, :]).sum(axis=2).ravel()
        is_scout = rank < len(QUADRANTS)
        row, col = take(np.array([game.landmarks[name] for name in QUADRANTS], np.int32), rank).T
        state = state.with_players(
            row=jnp.where(is_scout, row, state.players.row),
            col=jnp.where(is_scout, col, state.players.col),
            kind=jnp.where(is_scout, IMMUNE, state.players.kind),
        )
    for_ever = is_scout * np.int32(MAX_VALUE)
    return state.replace(status=Status(frozen_for=for_ever, immune_until=for_ever, is_scout=is_scout))


def thawed(game: Options, state: NMMOState, action: Action) -> tuple[NMMOState, Action]:
    """Count the frozen players' time down, and drop the actions of those who stay frozen."""
    assert state.status is not None
    status = state.status._replace(frozen_for=jnp.maximum(state.status.frozen_for - 1, 0))
    is_frozen = status.frozen_for > 0

    def allowed(kind: str, argument: str, noop: np.ndarray) -> jax.Array:
        is_held_back = is_frozen & ~status.is_scout if kind == "Comm" else is_frozen
        return jnp.where(is_held_back, noop, action[kind][argument])

    action = {
        kind: {name: allowed(kind, name, spec.noop) for name, spec in arguments.items()}
        for kind, arguments in action_spec(game).items()
    }
    return state.replace(status=status), action


def with_immunity_ended(state: NMMOState) -> NMMOState:
    """Those whose time is up can be attacked from this tick on."""
    assert state.status is not None
    return state.with_players(
        kind=jnp.where(state.steps >= state.status.immune_until, Kind.PLAYER, state.players.kind)
    )


@jax.named_scope("respawn")
def respawn(game: Options, state: NMMOState, died: jax.Array, dice: Dice, params: NMMOParams) -> NMMOState:
    """Bring back those who `died`, a `bool[player]`, rested and with their skills, but with no items."""
    assert state.status is not None
    places = params.given.respawns
    if places is None:
        places = _on_the_edge(game, dice) if game.respawn == "edge" else _anywhere(game, state.tiles, dice)
    supplies = params.max_resource * game.has("resource")
    rested = {"health": params.max_health, "food": supplies, "water": supplies, "message": 0}
    changes: dict[str, Any] = {"row": places[0], "col": places[1], "kind": IMMUNE, **rested}
    state = state.with_players(
        **{name: jnp.where(died, value, getattr(state.players, name)) for name, value in changes.items()}
    )
    assert state.status is not None
    status = state.status._replace(
        frozen_for=jnp.where(died, params.respawn_freeze, state.status.frozen_for),
        immune_until=jnp.where(died, state.steps + params.respawn_freeze, state.status.immune_until),
    )
    return state.replace(status=status, cause=jnp.where(died, Cause.NONE, state.cause))


def _on_the_edge(game: Options, dice: Dice) -> jax.Array:
    """`int32[2, player]`."""
    along = game.map_border + dice.below(game.map_center, "respawn_along", game.players)
    across = game.map_border + game.map_center * dice.below(2, "respawn_side", game.players)
    place = jnp.stack([along, across])
    return jnp.where(dice.below(2, "respawn_axis", game.players) == 0, place, place[::-1])


def _anywhere(game: Options, tiles: jax.Array, dice: Dice) -> jax.Array:
    """`int32[2, player]`. One who finds no walkable tile comes back on the edge, which is all grass."""
    corner = jnp.full((2, game.players), game.map_border)
    places, is_open = open_places(tiles, corner, game.map_center, dice, "respawn")
    return jnp.where(is_open, places, _on_the_edge(game, dice))
