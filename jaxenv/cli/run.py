"""`jaxenv run`: random play, with a report of the episodes that ended."""

import argparse
import time
from typing import NamedTuple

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


class _Progress(NamedTuple):
    """The loop state of a run."""

    state: jaxenv.BatchState
    timestep: jaxenv.TimeStep
    totals: _Totals


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `run` to the command's parser."""
    parser = add_game_command(commands, "run", run)
    add_batch_arguments(parser)
    parser.add_argument("--steps", type=positive, help="steps for each slot (the game's max_steps)")
    parser.add_argument("--gif", type=output_path, metavar="FILE", help="save slot 0's play")


def run(args: argparse.Namespace) -> None:
    """Play a batch with random legal actions, and report the episodes that end."""
    if args.gif:
        require_replaceable(args.gif, GIF)
    batch = make_batch(args)
    steps = args.steps or batch.env.max_steps
    steps_per_frame = max(1, steps // _GIF_FRAMES)
    print(
        f"{args.game}: {batch.num_envs:,} games for {steps:,} steps on {describe_devices(batch)}", flush=True
    )

    reset_key, action_key = jax.random.split(jax.random.key(args.seed))
    # A call with no steps compiles the loop, before the clock starts.
    progress = _play(batch, _start(batch, reset_key), action_key, 0, 0, batch.params)
    gif_states = []
    played = 0
    started = time.perf_counter()
    with tqdm(total=steps, unit="step") as bar:
        while played < steps:
            since_frame = played % steps_per_frame
            if args.gif and since_frame == 0:
                gif_states.append(jax.device_get(trees.index(progress.state.game, 0)))
            next_frame = played - since_frame + steps_per_frame
            until = min(steps, played + _MOST_STEPS_PER_CALL, next_frame)
            progress = jax.block_until_ready(_play(batch, progress, action_key, played, until, batch.params))
            bar.set_postfix(episodes=int(np.sum(jax.device_get(progress.totals.episodes))), refresh=False)
            bar.update(until - played)
            played = until
    rate = steps * batch.num_envs / (time.perf_counter() - started)
    _report(jax.device_get(progress.totals), has_winners="outcome" in progress.timestep.info)
    print(f"{rate:,.0f} game steps/s, choosing actions included")
    if args.gif:
        save_gif(map(batch.env.render, gif_states), args.gif)
        print(f"Saved {args.gif}")


def _start(batch: jaxenv.Batch, key: jax.Array) -> _Progress:
    state, ts = batch.reset(key)
    zeros = ts.info["episode_length"]  # a reset's, so that they are placed as a step's are
    no_wins = jnp.zeros_like(ts.reward, jnp.int32)
    totals = _Totals(episodes=zeros, timeouts=zeros, steps=zeros, returns=ts.reward, wins=no_wins)
    # Copies, because the loop writes over its buffers, so that no two leaves may share one.
    return jax.tree.map(jnp.copy, _Progress(state, ts, totals))


@jit_with_env(static_argnums=0, donate_argnums=1)
def _play(
    batch: jaxenv.Batch, progress: _Progress, key: jax.Array, start: int, stop: int, params: jaxenv.Params
) -> _Progress:
    """Play the steps from `start` up to `stop`."""

    def step(index: jax.Array, before: _Progress) -> _Progress:
        action = batch.sample_action(jax.random.fold_in(key, index), before.timestep)
        state, ts = batch.step(before.state, action, last_obs=before.timestep.obs, params=params)
        return _Progress(state, ts, _with_ended(before.totals, ts))

    return jax.lax.fori_loop(start, stop, step, progress)


def _with_ended(totals: _Totals, ts: jaxenv.TimeStep) -> _Totals:
    """`totals`, with the episodes that ended on this step."""
    ended = ts.done.all(axis=0)
    won = ts.info.get("outcome", 0) > 0
    latest = _Totals(
        episodes=ended,
        timeouts=ts.truncated.any(axis=0),
        steps=ts.info["episode_length"],
        returns=ts.info["episode_return"],
        wins=won,
    )
    return jax.tree.map(
        lambda total, new: total + jnp.where(ended, new, 0).astype(total.dtype), totals, latest
    )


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
