"""Plays each game for ten million player-steps of legal, illegal and malformed actions, checking every step.

python -m tests.stress.soak [GAME ...] [--steps N]
"""

import argparse
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import psutil

import jaxenv
from jaxenv.cli.options import use_all_cores
from jaxenv.core.sharding import devices_for
from jaxenv.kit import trees
from tests.stress import invariants

STEPS_PER_CALL = 32
MOST_GROWTH = 32 * 2**20  # bytes, from the first half of a run to the second

LAYERS = {
    "screen": 16,
    "minimap": 8,
    "minimap_layers": "player_relative",
    "tables": ["player", "score_cumulative"],
}
# For each game, some set-ups: their shares of the steps, their batch sizes and their options.
SETUPS = {
    "drive": [
        (0.5, 256, {"scenes": "generated:64", "max_controlled": 14, "road_rows": 32}),
        (
            0.5,
            256,
            {
                "scenes": "generated:64",
                "max_controlled": 14,
                "road_rows": 32,
                "dynamics": "jerk",
                "continuous": True,
                "goal_behavior": "new_goal",
                "collision_behavior": "remove",
                "offroad_behavior": "stop",
            },
        ),
    ],
    "microrts": [(1, 512, {"map": "random8x8", "observation": "compact", "fog": "sound"})],
    "nmmo": [
        (1, 32, {"preset": "small", "team_size": 4, "entity_rows": 24, "market_rows": 16, "max_steps": 256})
    ],
    "pistonball": [(1, 256, {"observation": "vector"})],
    "sc2": [
        (0.45, 1024, {"map": "MoveToBeacon", **LAYERS}),
        (0.35, 1024, {"map": "CollectMineralShards", **LAYERS}),
        (0.06, 256, {"map": "FindAndDefeatZerglings", **LAYERS}),
        (0.07, 256, {"map": "DefeatRoaches", **LAYERS}),
        (0.04, 256, {"map": "DefeatZerglingsAndBanelings", **LAYERS}),
        (0.015, 64, {"map": "CollectMineralsAndGas", "action_space": "raw", **LAYERS}),
        (0.015, 64, {"map": "BuildMarines", **LAYERS}),
    ],
}


def careless_action(batch, key, ts):
    """Of every 16 players, 10 keep to the mask, 5 ignore it, and one sends values out of range or NaN."""
    keys = jax.random.split(key, 3)
    kind = jax.random.randint(keys[0], ts.done.shape, 0, 16)

    def careless(spec, legal):
        draws = jax.random.uniform(jax.random.fold_in(keys[1], spec.high.size + legal.size), legal.shape)
        if jnp.issubdtype(spec.dtype, jnp.floating):
            unmasked, wild = 6 * draws - 3, jnp.array([np.nan, np.inf, -np.inf, 3e38])
        else:
            unmasked, wild = (
                (draws * (spec.high + 1)).astype(spec.dtype),
                jnp.array([-1, 10**6, 2**31 - 1, -(2**31)]),
            )
        malformed = wild.astype(spec.dtype)[(draws * 4096).astype(jnp.int32) % 4]
        return trees.select(kind < 10, legal, trees.select(kind < 15, unmasked, malformed))

    return jax.tree.map(careless, batch.env.action_spec, batch.sample_action(keys[2], ts))


def claims(name, batch, before, state, ts):
    game, ended = batch.env, ts.done.all(axis=0)
    floats = [
        leaf
        for leaf in jax.tree.leaves((state, ts.reward, ts.info))
        if jnp.issubdtype(leaf.dtype, jnp.floating)
    ]
    was_out = ~before.active
    return {
        "nothing is NaN or infinite": [jnp.isfinite(leaf) for leaf in floats],
        "observations fit their spec": jax.tree.map(
            lambda spec, leaf: spec.in_range(leaf), game.observation_spec, ts.obs
        ),
        "one flag marks each ending": (ts.terminated | ts.truncated) == (ts.done & ~was_out),
        "no player has both flags": ~(ts.terminated & ts.truncated),
        "who is out gets nothing": (ts.reward == 0) | ~was_out,
        "a slot restarts when all are done": ts.first == ended,
        "no episode passes the limit": ts.info["episode_length"] <= game.max_steps,
        **jax.vmap(partial(getattr(invariants, name), game))(state.game),
    }


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def play(name, batch, carry, key, params):
    def step(carry, key):
        state, before = carry
        state, ts = batch.step(state, careless_action(batch, key, before), last_obs=before.obs, params=params)
        held = {
            claim: jnp.stack([leaf.all() for leaf in jax.tree.leaves(flags)]).all()
            for claim, flags in claims(name, batch, before, state, ts).items()
        }
        counts = before.active.sum(), ts.info["invalid_action"].sum(), ts.done.all(axis=0).sum()
        return (state, ts), (held, jnp.stack(counts))

    return jax.lax.scan(step, carry, jax.random.split(key, STEPS_PER_CALL))


def soak(name, player_steps, num_envs, options, seed=0):
    """The player-steps, flagged actions and episodes that were played, and the growth of memory in bytes."""
    batch = jaxenv.Batch(jaxenv.make(name, **options), num_envs, devices=devices_for(num_envs))
    key, totals, memory = jax.random.key(seed), np.zeros(3, np.int64), []
    carry = jax.tree.map(jnp.copy, batch.reset(key))
    while totals[0] < player_steps or len(memory) < 4:
        carry, (held, counts) = play(name, batch, carry, jax.random.fold_in(key, len(memory)), batch.params)
        broken = [claim for claim, steps in held.items() if not steps.all()]
        assert not broken, f"{name} {options}, after {len(memory) * STEPS_PER_CALL} steps: {broken}"
        totals += np.sum(jax.device_get(counts), axis=0)
        memory.append(psutil.Process().memory_info().rss)
    growth = max(memory[len(memory) // 2 :]) - max(memory[: len(memory) // 2])
    assert growth < MOST_GROWTH, f"{name} {options}: memory grew by {growth >> 20} MiB"
    return *totals.tolist(), growth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=list(SETUPS), metavar="GAME")
    parser.add_argument("--steps", type=int, default=10**7)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    use_all_cores()
    for name in args.games:
        for share, num_envs, options in SETUPS[name]:
            started = time.perf_counter()
            steps, flagged, episodes, growth = soak(name, share * args.steps, num_envs, options, args.seed)
            print(
                f"{name} {options.get('map', '')}: {steps:,} player-steps, {flagged:,} flagged, "
                f"{episodes:,} episodes, memory {growth / 2**20:+.0f} MiB, "
                f"{time.perf_counter() - started:.0f} s",
                flush=True,
            )
            jax.clear_caches()


if __name__ == "__main__":
    main()
