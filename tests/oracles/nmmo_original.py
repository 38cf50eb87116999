"""Plays the original, in its own environment: for timing, or for whole-episode statistics."""

import json
import sys
import time

import nmmo
import numpy as np
from nmmo.core.game_api import TeamBattle
from nmmo.lib.event_code import EventCode
from scripted import baselines

PROFESSIONS = ["Fisher", "Herbalist", "Prospector", "Carver", "Alchemist", "Melee", "Range", "Mage"]
EVENTS = [
    *("eat_food", "drink_water", "go_farthest", "harvest_item", "level_up", "score_hit", "fire_ammo"),
    *("loot_item", "loot_gold", "consume_item", "equip_item", "give_item", "destroy_item", "give_gold"),
    *("list_item", "buy_item", "earn_gold"),
]


def make(seed, scripted=False, team_size=1, game_for=TeamBattle, **fields):
    fields["PLAYERS"] = [getattr(baselines, name) for name in PROFESSIONS] if scripted else [nmmo.Agent]
    if team_size > 1:
        firsts = range(1, fields.get("PLAYER_N", 128), team_size)
        fields["TEAMS"] = {team: list(range(first, first + team_size)) for team, first in enumerate(firsts)}
    env = nmmo.Env(type("Config", (nmmo.config.Default,), fields)(), seed=seed)
    return env, env.reset(
        seed=seed, game=game_for(env) if team_size > 1 or game_for is not TeamBattle else None
    )[0]


def random_legal(rng, obs):
    return {
        kind: {name: int(rng.choice(np.flatnonzero(mask))) for name, mask in arguments.items()}
        for kind, arguments in obs["ActionTargets"].items()
    }


def episode(seed, scripted=False, **fields):
    """Only `step` is timed."""
    (env, obs), rng = make(seed, scripted, **fields), np.random.default_rng(seed)
    players, seconds = dict(env.realm.players.entities), 0.0
    while env.agents:
        actions = (
            {} if scripted else {player: random_legal(rng, obs[player]) for player in sorted(env.agents)}
        )
        started = time.perf_counter()
        obs = env.step(actions)[0]
        seconds += time.perf_counter() - started
    log, columns = env.realm.event_log.get_data(), env.realm.event_log.attr_to_col
    actor, code, target = (log[:, columns[name]] for name in ("ent_id", "event", "target_ent"))
    lifetimes, kills = [int(each.time_alive.val) for each in players.values()], code == EventCode.PLAYER_KILL
    return {
        "seconds": seconds,
        "agent_steps": sum(lifetimes),
        "mean_lifetime": np.mean(lifetimes),
        "players_killed_by_players": int((kills & (actor > 0) & (target > 0)).sum()),
        "players_killed_by_npcs": int((kills & (actor < 0)).sum()),
        "npcs_killed_by_players": int((kills & (target < 0)).sum()),
        **{name: int(((actor > 0) & (code == getattr(EventCode, name.upper()))).sum()) for name in EVENTS},
    }


if __name__ == "__main__":
    print(json.dumps(episode(**json.loads(sys.argv[1]))))
