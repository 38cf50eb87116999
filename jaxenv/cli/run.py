"""`jaxenv run`: random play, with a report of the episodes that ended."""

import argparse
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

import jaxenv
from jaxenv.cli.options import (
    MOST_PLAYERS_LISTED,
    add_batch_arguments,
    add_game_command,
    describe_devices,
    make_batch,
    output_path,
    positive,
)
from jaxenv.kit import jit_with_env, trees
from jaxenv.kit.outputs import GIF, require_replaceable
from jaxenv.viewer import save_gif

_GIF_FRAMES = 200
_MOST_STEPS_PER_CALL = 20  # keeps the progress bar moving and Ctrl-C prompt


class _Totals(NamedTuple):
    """Sums over the episodes that each slot has finished."""

    episodes: jax.Array  # int32[env]
    timeouts: jax.Array  # int32[env]
    steps: jax.Array  # int32[env]
    returns: jax.Array  # float32[player, env]
    wins: jax.Array  # int32[player, env]


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "run", run)
    add_batch_arguments(parser)
    parser.add_argument("--steps", type=positive, help="steps for each slot (the game's max_steps)")
    parser.add_argument("--gif", type=output_path, metavar="FILE", help="save slot 0's play")


def run(args: argparse.Namespace) -> None:
    """Play a batch with random legal actions, and report the episodes that end."""
    if args.gif:
        require_replaceable(args.gif, GIF)
    batch = make_batch(args)
    env, steps = batch.env, args.steps or batch.env.max_steps
    stride = max(1, steps // _GIF_FRAMES)
    print(
        f"{args.game}: {batch.num_envs:,} games for {steps:,} steps on {describe_devices(batch)}", flush=True
    )

    reset_key, action_key = jax.random.split(jax.random.key(args.seed))
    state, ts = batch.reset(reset_key)
    counts, wins = ts.info["episode_length"], jnp.zeros_like(ts.reward, jnp.int32)
    totals = _Totals(counts, counts, counts, ts.reward, wins)
    # Copies, because the loop reuses its buffers, and a call with no steps, which compiles it.
    carry = _play(batch, jax.tree.map(jnp.copy, (state, ts, totals)), action_key, 0, 0, batch.params)
    del state, ts
    positions, played, started = [], 0, time.perf_counter()
    with tqdm(total=steps, unit="step") as progress:
        while played < steps:
            if args.gif and played % stride == 0:
                positions.append(jax.device_get(trees.index(carry[0].game, 0)))
            until = min(steps, played + _MOST_STEPS_PER_CALL, played - played % stride + stride)
            carry = jax.block_until_ready(_play(batch, carry, action_key, played, until, batch.params))
            progress.set_postfix(episodes=int(np.sum(jax.device_get(carry[2].episodes))), refresh=False)
            progress.update(until - played)
            played = until
    rate = steps * batch.num_envs / (time.perf_counter() - started)
    _report(jax.device_get(carry[2]), "outcome" in carry[1].info)
    print(f"{rate:,.0f} game steps/s, choosing actions included")
    if args.gif:
        save_gif(map(env.render, positions), args.gif)
        print(f"Saved {args.gif}")


@jit_with_env(static_argnums=0, donate_argnums=1)
def _play(batch: jaxenv.Batch, carry: Any, key: jax.Array, start: int, stop: int, params: Any) -> Any:
    def step(index: jax.Array, carry: Any) -> Any:
        state, ts, totals = carry
        action = batch.sample_action(jax.random.fold_in(key, index), ts)
        state, ts = batch.step(state, action, last_obs=ts.obs, params=params)
        ended = ts.done.all(axis=0)
        won = ts.info.get("outcome", 0) > 0
        now = _Totals(
            ended, ts.truncated.any(axis=0), ts.info["episode_length"], ts.info["episode_return"], won
        )
        return (
            state,
            ts,
            jax.tree.map(
                lambda total, new: total + jnp.where(ended, new, 0).astype(total.dtype), totals, now
            ),
        )

    return jax.lax.fori_loop(start, stop, step, carry)


def _report(totals: _Totals, has_winners: bool) -> None:
    episodes = int(np.sum(totals.episodes))
    print(f"{episodes:,} episodes finished, {np.sum(totals.timeouts):,} of them at the step limit")
    if not episodes:
        return
    print(f"mean length {np.sum(totals.steps) / episodes:,.1f}")
    if len(totals.returns) > MOST_PLAYERS_LISTED:
        print(f"mean return of a seat {np.mean(totals.returns.sum(axis=1)) / episodes:,.2f}")
        return
    for player, (returns, wins) in enumerate(zip(totals.returns, totals.wins, strict=True)):
        record = f", {np.sum(wins):,} wins" if has_winners else ""
        print(f"player {player}: mean return {np.sum(returns) / episodes:,.2f}{record}")
