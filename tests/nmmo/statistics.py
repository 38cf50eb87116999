"""Whole episodes of the Default game, summed up as the original's are."""

from functools import partial

import jax
import numpy as np

import jaxenv
from jaxenv.core.sharding import devices_for
from jaxenv.games.nmmo import Cause, Scripted

FOG = {"fog_onset": 240, "fog_speed": 1 / 16, "fog_final_size": 15}
SETTINGS = {
    "random_legal": {},
    "scripted_professions": {},
    "scripted_teams_fog": {"team_size": 8, **FOG},
}


def play(setting, episodes, seed=0, mended=False):
    """A dict of `[episode]` figures."""
    game = jaxenv.make("nmmo", observation="compact", **SETTINGS[setting])
    env = game
    if setting != "random_legal":
        env = jaxenv.Opponents(game, Scripted(game, "mixture_team", mended), lineups=[[0] * game.players])
    batch = jaxenv.Batch(env, episodes, auto_reset=False, devices=devices_for(episodes))
    state = jax.device_get(env.unwrap(_to_the_end(batch, jax.random.key(seed), batch.params).game))
    events = {name: counts.sum(axis=1) for name, counts in state.events.items()}
    lifetimes = state.players.time_alive
    return {
        **events,
        "mean_lifetime": lifetimes.mean(axis=1),
        **{f"alive_at_{tick}": (lifetimes > tick).sum(axis=1) for tick in (30, 128, 512)},
        "players_killed_by_players": events["kill_player"],
        "players_killed_by_npcs": (state.cause == Cause.NPC).sum(axis=1),
        "npcs_killed_by_players": events["kill_npc"],
        "starved": (state.cause == Cause.HUNGER).sum(axis=1),
        "killed_by_fog": (state.cause == Cause.FOG).sum(axis=1),
        "consume_item": events["eat_ration"] + events["drink_potion"],
    }


@partial(jax.jit, static_argnums=0)
def _to_the_end(batch, key, params):
    def step(carry):
        key, state, ts = carry
        key, own = jax.random.split(key)
        # Bots overwrite the action, and then drawing it would be most of the work.
        action = jax.tree.map(lambda spec: np.zeros(ts.done.shape, np.int32), batch.env.action_spec)
        action = action if isinstance(batch.env, jaxenv.Opponents) else batch.sample_action(own, ts)
        state, ts = batch.step(state, action, params=params)
        return key, state, ts.replace(obs=None)

    state, ts = batch.reset(key, params=params)
    return jax.lax.while_loop(lambda carry: ~carry[2].done.all(), step, (key, state, ts.replace(obs=None)))[1]
